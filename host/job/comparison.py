"""Compares the samples of one class with one another, to learn how it varies and which views are worth keeping."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from occam.host.job.search import ViewSearcher
from occam.host.job.views import SCENE_MARGIN, Appearance, View
from occam.host.models.detection.matching import icp

_MOST_VIEWS = 32
_MOST_TOLERANCE = 2.5
# Likenesses from which two views show the same side of an object, and from which one can stand in for the other.
_SAME_SIDE, _SAME_VIEW = 0.65, 0.87
_MOST_FOLDS, _SYMMETRIC = 36, 0.88


@dataclass(frozen=True, eq=False)
class Comparison:
    """`views` are the samples', and then their mirror images if the object turns over. Those `chosen` are enough.

    `similarity[i, j]` is the share of their contours that two have in common, or 0 where they show the same object.
    A `partial` one shows only a piece of what others do. `tolerance` and `usual` are as in an `Appearance`.
    `class_similarity` is a sample's median similarity to its third nearest. The nearest may be the same object.
    """

    views: list[View]
    chosen: list[int]
    similarity: np.ndarray
    partial: np.ndarray
    tolerance: float
    usual: float
    any_way_up: bool
    class_similarity: float


def _share(view: View, gaps: np.ndarray, tolerance: float) -> float:
    return float(view.weights @ (1 / (1 + gaps**2 / (6 * tolerance**2))) / view.weights.sum())


def _angles(similarity: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Each sample's angle from the first, by way of those that are most alike."""
    angles, known = np.zeros(len(similarity)), np.arange(len(similarity)) == 0
    links, sources = similarity[:, 0].copy(), np.zeros(len(similarity), int)
    while not known.all():
        new = int(np.where(known, -1, links).argmax())
        angles[new], known[new] = angles[sources[new]] + turns[new, sources[new]], True
        sources[similarity[:, new] > links] = new
        links = np.maximum(links, similarity[:, new])
    return angles


def _symmetry(view: View) -> float:
    """The least turn in degrees after which a view looks the same, or 0 if any will do."""
    folds, outlines, edges = np.arange(1, _MOST_FOLDS + 1), icp.Outlines.of([view.points]), view.as_scene().edge_map()
    poses, same = np.zeros((len(folds), icp.POSE_LENGTH)), np.zeros(len(folds), bool)
    poses[:, icp.TURN] = 2 * np.pi / folds
    # The mask's middle is rough, and the contours' is thrown off by a gap.
    for middle in (0j, complex(*view.points[:, :2].mean(axis=0))):
        origins = complex(*np.subtract(SCENE_MARGIN, view.corner)) + middle * (1 - np.exp(1j * poses[:, icp.TURN]))
        poses[:, 0], poses[:, 1] = origins.real, origins.imag
        pairs = icp.pair_up(outlines, 0 * folds, poses, edges)
        misses = np.where(pairs.partners < 0, np.inf, pairs.gaps).reshape(len(folds), -1)
        same |= [_share(view, gaps, 1) > _SYMMETRIC for gaps in misses]
    # Any shape looks much the same after a small turn, so all the larger turns that follow from it must do too.
    fold = max((fold for fold in folds if same[:fold][fold % folds[:fold] == 0].all()), default=1)
    return 0.0 if same[:8].all() else 360 / int(fold)


def _cover(stands_in: np.ndarray, usable: np.ndarray, quality: np.ndarray) -> list[int]:
    """Few views that between them stand in for all, where `stands_in[i, j]` says that view `j` does for `i`."""
    chosen: list[int] = []
    left = usable.copy()
    while left.any() and len(chosen) < _MOST_VIEWS:
        chosen.append(int(np.where(usable, stands_in[left].sum(axis=0) + quality / 2, 0).argmax()))
        left &= ~stands_in[:, chosen[-1]]
    return sorted(chosen)


class _Matches:
    """How each of some views fits each of the others, taken as a scene. Rows are scenes, and columns views."""

    def __init__(self, views: Sequence[View]) -> None:
        count = len(views)
        searcher, self.turns = ViewSearcher([Appearance(list(views))]), np.zeros((count, count))
        self.gaps: dict[tuple[int, int], np.ndarray] = {}
        for scene, view in enumerate(views):
            fits = searcher.fit_each(view.as_scene(), np.arange(count) != scene)
            distances = np.where(fits.pairs.partners < 0, np.inf, np.abs(fits.pairs.gaps))
            for other, own in zip(fits.views.tolist(), np.split(distances, fits.pairs.starts[1:-1]), strict=False):
                self.gaps[scene, other] = own
            self.turns[scene, fits.views] = -np.degrees(fits.poses[:, icp.TURN])

    def met(self, views: Sequence[View], tolerance: float) -> np.ndarray:
        """The share of each view that is met in each scene, of the first so many."""
        met = np.zeros((len(views), len(views)))
        for pair, gaps in self.gaps.items():
            if max(pair) < len(views):
                met[pair] = _share(views[pair[1]], gaps, tolerance)
        return met

    def similarity(self, views: Sequence[View], tolerance: float) -> np.ndarray:
        """The share that two views have in common, whichever is taken as the scene, as (N, N)."""
        met = self.met(views, tolerance)
        return np.asarray(np.minimum(met, met.T))


def _turns_over(similarity: np.ndarray) -> bool:
    """Whether some samples are one another's mirror images and not their own. The second half are the mirror images."""
    count = len(similarity) // 2
    mirrored = similarity[:count, count:] * ~np.eye(count, dtype=bool)
    return bool(((mirrored > 0.75) & (mirrored > similarity[:count, :count] + 0.12)).any(axis=1).sum() > 2)


def _upright(turns: np.ndarray, repeats: int) -> bool:
    """Whether alike samples fit at no turn, or half of one, far more often than by chance. Each pair `repeats`."""
    share, chance = np.mean(np.abs(np.sin(np.radians(turns))) < np.sin(np.pi / 12)), 1 / 6
    return bool(share > max(chance + 3.3 * math.sqrt(chance * (1 - chance) * repeats / len(turns)), 0.45))


def _partial(views: Sequence[View], met: np.ndarray) -> np.ndarray:
    """Whether each view is a piece of larger ones, or is unlike the rest and lacks much of its outline."""
    areas, closures = np.array([(np.count_nonzero(view.mask), view.closure()) for view in views]).T
    radii = icp.Outlines.of([view.points for view in views]).radii
    larger = (met > _SAME_SIDE) & (radii[:, None] > 1.2 * radii) & (areas[:, None] > 1.15 * areas)
    piece = larger.sum(axis=0) > 1 + 2 * (np.minimum(met, met.T) > _SAME_SIDE).sum(axis=0)
    closest = np.minimum(met, met.T).max(axis=1)
    return np.asarray(piece | (closures < min(np.median(closures) - 0.15, 0.75)) & (closest < np.median(closest) - 0.1))


def compare(samples: Sequence[View], objects: np.ndarray) -> Comparison:
    """Fit a class's samples to one another. Samples with the same number in `objects` show the same member."""
    views = [*samples, *(view.mirrored() for view in samples)]
    matches = _Matches(views)
    either_way = matches.similarity(views, 1.5)[: len(samples)].reshape(len(samples), 2, -1).max(axis=1)
    class_similarity = np.median(
        np.sort(either_way * (objects[:, None] != objects))[:, -min(len(samples) // 4, 3) or -1]
    )
    if not _turns_over(similarity := matches.similarity(views, 1)):
        views = list(samples)
    count, objects = len(views), np.resize(objects, len(views))
    apart = objects[:, None] != objects
    closest = similarity[:count, :count] * apart
    pairs = [pair for pair in enumerate(closest.argmax(axis=1).tolist()) if closest[pair]]
    misfit = np.median([np.quantile(np.minimum(matches.gaps[pair], 9), 0.6) for pair in pairs] or [0])
    tolerance = float(np.clip(misfit / 0.8, 1, _MOST_TOLERANCE))
    partial, similarity = _partial(views, matches.met(views, tolerance)), matches.similarity(views, tolerance)
    for index, angle in enumerate(_angles(similarity, matches.turns)):
        # A contour that the other views of this side do not have is noise.
        alike = np.flatnonzero((similarity[index] > _SAME_SIDE) & (np.arange(count) != (index + len(samples)) % count))
        trust = (np.sum([matches.gaps[other, index] < 2.5 * tolerance for other in alike.tolist()], axis=0) + 0.7) / (
            len(alike) + 0.7
        )
        weights = (views[index].weights * trust).astype(np.float32)
        views[index] = replace(views[index], weights=weights, angle=math.remainder(angle, 360))
    similarity = matches.similarity(views, tolerance) * apart
    stands_in = (matches.similarity(views, 1) > _SAME_VIEW) | np.eye(count, dtype=bool)
    chosen = _cover(stands_in, ~partial, 0.5 * (np.arange(count) < len(samples)) + similarity.mean(axis=0) / 2)
    for index in chosen:
        views[index] = replace(views[index], symmetry=_symmetry(views[index]))
    usual = float(np.median(similarity.max(axis=1)))
    any_way_up = not _upright(matches.turns[:count, :count][similarity >= 0.7 * usual], 2 * count // len(samples))
    return Comparison(views, chosen, similarity, partial, tolerance, usual, any_way_up, float(class_similarity))

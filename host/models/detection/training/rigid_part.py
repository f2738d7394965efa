"""Learns a rigid part: the edges that all of its samples share, however roughly they were marked."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.edges import Edges
from occam.host.models.detection.matching.fitting import OutlineFitter, Placed
from occam.host.models.detection.matching.plane_matcher import PlaneMatcher
from occam.host.models.detection.training.alignment import Alignment
from occam.host.models.detection.training.strategy import PosedObject
from occam.shared.contours.chains import unit_vectors
from occam.shared.contours.settings import CannySettings
from occam.shared.image import resize

_OUTLINE_POINTS, _FEWEST_POINTS, _MOST_POINTS = 96, 24, 400
# In the model's pixels: how far a mask may be from the part's edge.
_ROUGHNESS = 6
_FAINTEST = 5
_NUDGES = np.array(sorted(range(-12, 13), key=abs))
_SHARED_BY, _RIGID_SUPPORT, _RIM_SEEN, _LONE_RIM_SEEN = 0.6, 0.9, 0.85, 0.6
_TRIED_TURNS, _MOST_FOLDS, _SYMMETRIC = 24, 36, 0.975


class RigidPart(NamedTuple):
    """Its edges and its `outline`, as rows of x, y and normal in the model's frame; and its least turn in degrees."""

    points: np.ndarray
    outline: np.ndarray
    symmetry: float


def outline_of(mask: np.ndarray, pose: np.ndarray) -> np.ndarray:
    """A mask's outer contour in the model's frame, in order: rows of x, y and normal."""
    ring = max(cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0], key=len)[:, 0]
    smooth = np.mean([np.roll(ring, shift, axis=0) for shift in range(-2, 3)], axis=0)
    some, back = np.linspace(0, len(ring), _OUTLINE_POINTS, endpoint=False).astype(int), poses.inverse(pose)
    run_x, run_y = (np.roll(smooth, -2, axis=0) - np.roll(smooth, 2, axis=0))[some].T
    normals = np.degrees(np.arctan2(-run_y, run_x)) + 90
    # The ring runs through the middles of the outermost pixels, half of one within the edge.
    return np.column_stack(
        [poses.placed(smooth[some] - 0.5 * unit_vectors(normals), back), poses.turned(normals, back)]
    )


def _marked(edges: Edges, mask: np.ndarray, *, boxed: bool) -> Edges:
    """The edges on a mask or near it. In a box, less the lines that run on far beyond it, if that leaves enough."""
    inside = edges.within(cv2.dilate(mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * _ROUGHNESS + 1,) * 2)) > 0)
    if boxed:
        drawn, (x, y) = (
            np.zeros_like(mask),
            np.clip(np.rint(edges.points), 0, np.subtract(mask.shape[::-1], 1)).astype(int).T,
        )
        drawn[y, x] = 1
        lines = cv2.connectedComponents(drawn)[1][y, x].astype(int)
        own = inside & (np.bincount(lines, inside) > 0.7 * np.bincount(lines))[lines]
        inside = own if own.sum() > inside.sum() / 2 else inside
    return edges.select(inside)


def _thinned(points: np.ndarray) -> np.ndarray:
    """No more than about `_MOST_POINTS` rows, evenly spread."""
    cells = np.floor(points[:, :2] / max(len(points) / _MOST_POINTS, 0.7))
    return np.asarray(points[np.sort(np.unique(cells, axis=0, return_index=True)[1])])


def _snapped(outline: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, float]:
    """An outline with each point moved onto the part's edge across from it, and the share that have one."""
    normals, apart = unit_vectors(outline[:, 2]), points[:, :2] - outline[:, None, :2]
    across, along = (apart * normals[:, None]).sum(axis=2), (apart * (normals[:, ::-1] * (1, -1))[:, None]).sum(axis=2)
    is_near = (
        (np.abs(across) < _ROUGHNESS) & (np.abs(along) < 3) & (np.abs(normals @ unit_vectors(points[:, 2]).T) > 0.6)
    )
    nearest, has_one = np.where(is_near, np.hypot(across, 2 * along), np.inf).argmin(axis=1), is_near.any(axis=1)
    moved = np.column_stack([points[nearest, :2], outline[:, 2]])
    return moved[has_one], float(has_one.mean())


def _wrapped(points: np.ndarray) -> np.ndarray:
    """An outline for a part that was only boxed: its edges' convex hull."""
    middle, fine = 4 * round(np.abs(points[:, :2]).max()) + 16, 4
    hull = cv2.convexHull(np.rint(fine * points[:, :2] + middle).astype(np.int32))
    mask = cv2.fillPoly(np.zeros((2 * middle, 2 * middle), np.uint8), [hull], 1) > 0
    return outline_of(mask, poses.pose(middle, middle, fine))


def _symmetry(points: np.ndarray, *, sided: bool) -> float:
    """The least turn that lays a part's edges on themselves; 0 if every turn does."""
    middle = np.abs(points[:, :2]).max() * 1.5 + 8
    own = Edges((round(2 * middle),) * 2, points[:, :2] + middle, points[:, 2], np.ones(len(points)), sided)
    fitter, centre = OutlineFitter(points, own, sided=sided), points[:, :2].mean(axis=0)

    def about(turns: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Poses at these angles that put the centre at these places."""
        turned = [poses.pose(angle=turn) for turn in turns]
        return np.array(
            [each + np.pad(at - poses.placed(centre, each), (0, 3)) for each, at in zip(turned, places, strict=True)]
        )

    def holds(turns: np.ndarray) -> bool:
        # The fit gives only the place, or it would slide back to no turn at all.
        fitted = fitter.fit(about(turns, np.tile(middle + centre, (len(turns), 1))))
        placed = fitter.placed(about(turns, np.array([poses.placed(centre, each) for each in fitted])))
        return bool(placed.met.mean(axis=1).min() > _SYMMETRIC * itself)

    itself = fitter.placed(poses.pose(middle, middle)[None]).met.mean()
    if holds(np.array([7.0, 17.0, 41.0, 101.0, 157.0])):
        return 0
    return next((360 / n for n in range(_MOST_FOLDS, 1, -1) if holds(360 / n * np.array([1, n // 2]))), 360)


def learn_rigid_part(
    shown: Sequence[PosedObject], mask: np.ndarray, alignment: Alignment, matcher: PlaneMatcher, canny: CannySettings
) -> RigidPart | None:
    """The part that objects at rough poses all show, or None if they differ. `mask` is the first's, or its box."""

    def at_its_level(each: PosedObject) -> tuple[Edges, np.ndarray, float]:
        level = matcher.level(1 / each.pose[poses.SCALE])
        return each.pyramid.fine_edges(level, canny), poses.zoomed(each.pose, level), level

    def seen_in(each: PosedObject) -> Placed:
        edges, pose, _ = at_its_level(each)
        # A mask can be round where the part is not.
        turns = np.arange(_TRIED_TURNS if alignment.any_way_up else 1) * 360 / _TRIED_TURNS
        fitter = OutlineFitter(points, edges, sided=matcher.sided)
        fitted = fitter.fit(fitter.fit(pose + np.outer(turns, poses.pose(scale=0, angle=1))))
        best = fitted[(fitter.placed(fitted).met @ weights).argmax()]
        # The fit uses too few points to feel a small key.
        placed = fitter.placed(best + np.outer(_NUDGES, poses.pose(scale=0, angle=1)))
        return Placed(*(own[(placed.met @ weights).argmax()] for own in placed))

    (edges, pose, level), boxed = at_its_level(shown[0]), shown[0].mask is None
    own = _marked(edges, resize(mask * np.uint8(255), level) // 128, boxed=boxed).placed(poses.inverse(pose))
    points = np.column_stack([own.points, own.normals])
    if len(points) < _FEWEST_POINTS:
        return None
    # Noise and shading are in one picture only, and much fainter than a part's edges.
    faintness = 1 / own.strengths - 1
    points = points[faintness <= (np.inf if shown[1:] else _FAINTEST * np.quantile(faintness, 0.25))]
    # Clutter about the mask must not decide how a nearly round part is turned.
    weights = own.strengths**16
    if others := list(map(seen_in, shown[1:])):
        met, gaps = np.array([each.met for each in others]), np.array([each.gaps for each in others])
        points[:, :2] += unit_vectors(points[:, 2]) * ((gaps * met).sum(axis=0) / (1 + met.sum(axis=0)))[:, None]
        shared = met.mean(axis=0) >= _SHARED_BY
        if (
            shared.sum() < max(_FEWEST_POINTS, boxed * len(shared) / 2)
            or np.median(met[:, shared].mean(axis=1)) < _RIGID_SUPPORT
        ):
            return None
        points = points[shared]
    outline, seen = (_wrapped(points), 1.0) if boxed else _snapped(outline_of(mask, shown[0].pose), points)
    if seen < (_RIM_SEEN if others else _LONE_RIM_SEEN):
        return None
    symmetry = _symmetry(points, sided=matcher.sided)
    return RigidPart(_thinned(points), outline, symmetry)

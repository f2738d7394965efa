"""Looks for an ensemble's object at every place, scale, angle and facing."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.ensemble import Ensemble
from occam.host.models.detection.matching.matcher import Matcher
from occam.host.models.detection.matching.peaks import Peaks, suppress
from occam.host.models.detection.matching.pyramid import EdgePyramid
from occam.host.models.detection.settings import DetectorSettings
from occam.shared.box import Box
from occam.shared.errors import OccamError

SCALE_STEP, ANGLE_STEP = 1.19, 12.0
SCALE_RANGE = (0.125, 16.0)
_ALWAYS_REFINED = 3
_MEMBERS_SPREAD, _SCALE_LEEWAY = 1.15, 1.13


@dataclass(frozen=True)
class PoseRange:
    """The poses to search. Scales are relative to the trained size, and angles are degrees."""

    scales: tuple[float, float] = (1, 1)
    angles: tuple[float, float] = (0, 0)
    mirror: bool = False

    def __post_init__(self) -> None:
        (low, high), (least, most) = self.scales, SCALE_RANGE
        if not least <= low <= high <= most:
            raise OccamError(f"scales {low:g}:{high:g} must run from low to high, within {least}:{most:g}")
        low, high = self.angles
        if not (-360 <= low <= high <= 360 and high - low <= 360):
            raise OccamError(f"angles {low:g}:{high:g} must run from low to high, over at most 360 degrees")

    @property
    def is_narrow(self) -> bool:
        """Whether its scales are so close that three of them are finer than whole steps."""
        return self.scales[1] < self.scales[0] * SCALE_STEP**2

    def on_ladder(self) -> "PoseRange":
        """With its scales at the nearest whole steps, so that a wider range tries all that a narrower one does."""
        if self.is_narrow:
            return self
        low, high = (SCALE_STEP ** min(max(round(math.log(each, SCALE_STEP)), -11), 15) for each in self.scales)
        return replace(self, scales=(low, high))

    def admits(self, found: np.ndarray, symmetry: float) -> np.ndarray:
        """Whether each of (n, 5) poses is in the range or about a step from it, for a part of that `symmetry`."""
        (low, high), (first, last), scales = self.scales, self.angles, found[:, poses.SCALE]
        turned = (found[:, poses.ANGLE] - first + ANGLE_STEP) % (symmetry or 1) <= last - first + 2 * ANGLE_STEP
        sized = (scales > low / _SCALE_LEEWAY) & (scales < high * _SCALE_LEEWAY)
        return np.asarray(turned & sized & (found[:, poses.MIRRORED] <= self.mirror))


def usual_scales(*, is_quick: bool, rigid: bool, any_way_up: bool) -> tuple[float, float]:
    """The scales that are searched by default.

    A class's members differ in size. A step either way is tried where that `is_quick`, unless angles multiply it.
    """
    return (1 / _MEMBERS_SPREAD, _MEMBERS_SPREAD) if is_quick and not (rigid or any_way_up) else (1, 1)


@lru_cache(maxsize=256)
def poses_by_level[Field](within: PoseRange, matcher: Matcher[Field], zoom: float) -> dict[float, np.ndarray]:
    """Poses at the origin, in the pixels of each level's field, from the smallest to the largest."""
    (low, high), (first, last) = within.scales, within.angles
    scales = np.geomspace(low, high, math.ceil(math.log(high / low, SCALE_STEP) - 1e-9) + 1)
    angles = np.linspace(first, last, math.ceil((last - first) / ANGLE_STEP) + 1)[: -1 if last - first == 360 else None]
    by_level: dict[float, list[np.ndarray]] = {}
    for scale in scales.tolist():
        level, facings = matcher.level(zoom / scale), range(1 + within.mirror)
        by_level.setdefault(level, []).extend(
            poses.pose(0, 0, level * scale / zoom, a, m) for m in facings for a in angles
        )
    return {level: np.array(own) for level, own in by_level.items()}


@dataclass(frozen=True, eq=False)
class PoseSearcher[Field]:
    """Sweeps an ensemble over a sample.

    `zoom` brings an object of the trained size to the model's, and `box` is the object's there, about its centroid.
    `rescore`, if there is one, adds to the score of each peak that survives suppression.
    """

    ensemble: Ensemble
    matcher: Matcher[Field]
    settings: DetectorSettings
    zoom: float
    box: Box
    rescore: Callable[[Field, np.ndarray], float] | None = None

    def field_for(self, pyramid: EdgePyramid, pose: np.ndarray) -> tuple[Field, float]:
        """The field in which an object at this pose is matched, and that field's zoom."""
        level = self.matcher.level(1 / pose[poses.SCALE])
        return pyramid.field(self.matcher, level, self.settings.observe.canny), level

    def peaks(self, pyramid: EdgePyramid, within: PoseRange, step: int) -> Peaks:
        """Every local maximum on a grid of `step` px, with poses that take the model to the sample."""
        found = []
        for level, at_origin in poses_by_level(within, self.matcher, self.zoom).items():
            field = pyramid.field(self.matcher, level, self.settings.observe.canny)
            own = self.matcher.peaks(field, self.ensemble, at_origin, step)
            found.append(own if level == 1 else Peaks(poses.zoomed(own.poses, 1 / level), own.scores))
        return Peaks.join(found)

    def refined(self, pyramid: EdgePyramid, pose: np.ndarray, score: float = 0, *, closely: bool = True) -> float:
        """A peak's whole score. To look `closely` sums the votes anew, and moves the pose in place."""
        field, level = self.field_for(pyramid, pose)
        there = pose if level == 1 else poses.zoomed(pose, level)
        if closely:
            there, score = self.matcher.refined(field, self.ensemble, there, score)
            pose[:] = there if level == 1 else poses.zoomed(there, 1 / level)
        return score + (self.rescore(field, there) if self.rescore else 0)

    def objects(self, pyramid: EdgePyramid, within: PoseRange, most: int, sure: float = math.inf) -> Peaks:
        """Up to `most` peaks after suppression, best first. The first few, and all above `sure`, are refined."""
        found = suppress(self.peaks(pyramid, within, self.settings.grid), self.box, self.settings.overlap, most)
        refined = max(_ALWAYS_REFINED, int(np.count_nonzero(found.scores > sure)))
        for rank, pose in enumerate(found.poses if self.rescore else found.poses[:refined]):
            found.scores[rank] = self.refined(pyramid, pose, found.scores[rank], closely=rank < refined)
        return found.best()

    def between_steps(self, pyramid: EdgePyramid, pose: np.ndarray, within: PoseRange) -> np.ndarray:
        """A peak's pose, moved to the softmax of the scores about it in each of scale and angle that is searched."""
        field, level = self.field_for(pyramid, pose)
        steps = poses.pose(scale=(SCALE_STEP - 1) * pose[poses.SCALE]), poses.pose(scale=0, angle=ANGLE_STEP)
        for step, is_coarse in zip(steps, (not within.is_narrow, within.angles[0] < within.angles[1]), strict=True):
            if is_coarse:
                tried = pose + np.outer(np.linspace(-1, 1, 7), step)
                scores = self.matcher.votes(field, self.ensemble, poses.zoomed(tried, level)).sum(axis=0)
                pose = np.average(tried, 0, np.exp(2 * (scores - scores.max()) / (scores.std() + 1e-6)))
        return pose

"""Looks for an ensemble's object at every place, scale, angle and facing."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.edges import Edges, edges_of
from occam.host.models.detection.matching.ensemble import Ensemble
from occam.host.models.detection.matching.matcher import Matcher
from occam.host.models.detection.matching.peaks import suppress
from occam.host.models.detection.matching.template import Template
from occam.host.models.detection.settings import DetectorSettings
from occam.shared.box import Box
from occam.shared.contours.settings import CannySettings
from occam.shared.errors import OccamError
from occam.shared.observation.observer import Sample

SCALE_STEP, ANGLE_STEP = 1.19, 12.0
HEIGHT = 5
"""The column of a peak that follows its pose."""
SCALE_RANGE = (0.125, 16.0)
_MOST_POLISHED = 3
_MEMBERS_SPREAD = 1.15


class EdgePyramid:
    """One sample, with the work on it that scales and models share."""

    def __init__(self, sample: Sample) -> None:
        self.sample = sample
        self._edges: dict[object, Edges] = {}
        self._fields: dict[object, Any] = {}

    def edges(self, zoom: float, canny: CannySettings) -> Edges:
        if (zoom, canny) not in self._edges:
            self._edges[zoom, canny] = edges_of(self.sample, zoom, canny)
        return self._edges[zoom, canny]

    def field(self, matcher: Matcher, zoom: float, canny: CannySettings) -> Any:
        if (matcher, zoom, canny) not in self._fields:
            self._fields[matcher, zoom, canny] = matcher.field(self.edges(zoom, canny))
        return self._fields[matcher, zoom, canny]


@dataclass(frozen=True)
class PoseRange:
    """The ways that an object may lie. Scales are relative to the trained size, and angles are degrees."""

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


def usual_scales(*, sided: bool, rigid: bool, any_way_up: bool) -> tuple[float, float]:
    """A class's members differ in size. On a rig a step either way is cheap, unless angles multiply it."""
    return (1 / _MEMBERS_SPREAD, _MEMBERS_SPREAD) if sided and not (rigid or any_way_up) else (1, 1)


@lru_cache(maxsize=256)
def _lies_by_level(within: PoseRange, matcher: Matcher, zoom: float) -> dict[float, np.ndarray]:
    """Poses at the origin, in the pixels of each level's field, from the smallest to the largest."""
    (low, high), (first, last) = within.scales, within.angles
    scales = np.geomspace(low, high, math.ceil(math.log(high / low, SCALE_STEP) - 1e-9) + 1)
    angles = np.linspace(first, last, math.ceil((last - first) / ANGLE_STEP) + 1)[: -1 if last - first == 360 else None]
    lies: dict[float, list[np.ndarray]] = {}
    for scale in scales.tolist():
        level, facings = matcher.level(zoom / scale), range(1 + within.mirror)
        lies.setdefault(level, []).extend(poses.pose(0, 0, level * scale / zoom, a, m) for m in facings for a in angles)
    return {level: np.array(own) for level, own in lies.items()}


@dataclass(frozen=True, eq=False)
class PoseSearcher:
    """`zoom` brings an object of the trained size to the model's. `box` is the object's there, about its centroid."""

    ensemble: Ensemble
    matcher: Matcher
    settings: DetectorSettings
    zoom: float
    box: Box
    template: Template | None = None

    def field_for(self, pyramid: EdgePyramid, pose: np.ndarray) -> tuple[Any, float]:
        """The field in which an object at this pose is matched, and its zoom."""
        level = self.matcher.level(1 / pose[poses.SCALE])
        return pyramid.field(self.matcher, level, self.settings.observe.canny), level

    def peaks(self, pyramid: EdgePyramid, within: PoseRange, step: int, smoothing: float) -> np.ndarray:
        """A row for each: the pose that takes the model to the sample, and then the height."""
        found = []
        for level, lies in _lies_by_level(within, self.matcher, self.zoom).items():
            field = pyramid.field(self.matcher, level, self.settings.observe.canny)
            found.append(self.matcher.peaks(field, self.ensemble, lies, step, smoothing))
            if level != 1:
                found[-1][:, :HEIGHT] = poses.zoomed(found[-1][:, :HEIGHT], 1 / level)
        return np.concatenate(found)

    def objects(self, pyramid: EdgePyramid, within: PoseRange, most: int, sure: float = math.inf) -> np.ndarray:
        """Those peaks that no higher one overlaps, highest first. The first few, and all above `sure`, are polished."""
        found = self.peaks(pyramid, within, self.settings.grid, self.settings.smoothing)
        found = found[suppress(found, self.box, self.settings.overlap, most)]
        polished = max(_MOST_POLISHED, int(np.count_nonzero(found[:, HEIGHT] > sure)))
        for rank, peak in enumerate(found if self.template else found[:polished]):
            field, level = self.field_for(pyramid, peak)
            if level != 1:
                peak[:HEIGHT] = poses.zoomed(peak[:HEIGHT], level)
            if rank < polished:
                peak[:] = self.matcher.polished(field, self.ensemble, peak)
            if self.template:
                peak[HEIGHT] += self.template.height(field, peak)
            if level != 1:
                peak[:HEIGHT] = poses.zoomed(peak[:HEIGHT], 1 / level)
        return np.asarray(found[np.argsort(-found[:, HEIGHT], kind="stable")])

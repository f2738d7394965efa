"""A trained detector, and what it finds."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Annotated, ClassVar

import msgspec
import numpy as np
from msgspec import Meta

from occam.host.models.boxes import SAME_OBJECT_OVERLAP, overlaps
from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.ensemble import Ensemble
from occam.host.models.detection.matching.matcher import Matcher
from occam.host.models.detection.matching.nearest_matcher import NearestMatcher
from occam.host.models.detection.matching.plane_matcher import PlaneMatcher
from occam.host.models.detection.matching.template import Template
from occam.host.models.detection.rigid import fit_pose, is_mirror_image
from occam.host.models.detection.search import HEIGHT, EdgePyramid, PoseRange, PoseSearcher, usual_scales
from occam.host.models.detection.settings import DetectorSettings
from occam.host.models.findings import Detection
from occam.shared.box import Box
from occam.shared.errors import OccamError
from occam.shared.observation.observer import Sample

DEFAULT_THRESHOLD = 0.5
MAX_DETECTIONS = 1000
_LEAST_RIGID_SUPPORT, _ECHO_SCORE = 0.5, 0.7
_OUTLINE_STEP = 2

type Span = tuple[float, float]


def matcher_for(settings: DetectorSettings, *, sided: bool) -> Matcher:
    return PlaneMatcher(sided, settings.size) if settings.matcher == "planes" else NearestMatcher(settings.tau)


class Detector(msgspec.Struct, frozen=True, tag="detector", dict=True):
    """`zoom` brings an object of the trained size to the model's; `box` and `outline` are there, about its centroid.

    A peak of height `level` scores one half, and one `spread` higher scores three quarters.
    """

    channels: ClassVar[tuple[str, ...]] = ("contours",)

    label: str
    settings: DetectorSettings
    ensemble: Ensemble
    sided: bool
    mirror: bool
    any_way_up: bool
    symmetry: Annotated[float, Meta(ge=0, le=360)]
    rigid: bool
    zoom: Annotated[float, Meta(gt=0, le=4)]
    box: Box
    outline: np.ndarray
    level: float
    spread: Annotated[float, Meta(gt=0)]
    training: dict[str, int]
    template: Template | None = None

    def __post_init__(self) -> None:
        if self.outline.shape[1:] != (3,) or not len(self.outline) or not np.isfinite(self.outline).all():
            raise ValueError("the outline is not one")
        if self.template and (self.sided or self.settings.matcher != "planes"):
            raise ValueError("a template is only for photographs' cost planes")

    @cached_property
    def searcher(self) -> PoseSearcher:
        return PoseSearcher(
            self.ensemble,
            matcher_for(self.settings, sided=self.sided),
            self.settings,
            self.zoom,
            self.box,
            self.template,
        )

    def within(self, scales: Span | None, angles: Span | None) -> PoseRange:
        """What is searched: by default about the trained size, and every angle if objects were shown any way up."""
        low, high = PoseRange(angles=angles or (0, 360 * self.any_way_up)).angles
        usual = usual_scales(sided=self.sided, rigid=self.rigid, any_way_up=self.any_way_up)
        return PoseRange(scales or usual, (low, min(high, low + self.symmetry)), self.mirror)

    def detect(
        self,
        sample: Sample,
        *,
        threshold: float = DEFAULT_THRESHOLD,
        scales: Span | None = None,
        angles: Span | None = None,
    ) -> list[Detection]:
        """The objects in an observation or a grey uint8 photograph, the surest first. Scores run from 0 to 1."""
        return search_with([self], threshold=threshold, scales=scales, angles=angles)(sample)

    def find(self, pyramid: EdgePyramid, within: PoseRange, threshold: float) -> list[Detection]:
        found = []
        for peak in self.searcher.objects(pyramid, within, MAX_DETECTIONS, self.level - self.spread):
            # Unlike a logistic, this curve does not round high peaks into ties.
            above = (float(peak[HEIGHT]) - self.level) / self.spread
            if (score := 0.5 + 0.5 * above / (1 + abs(above))) >= threshold:
                found.append(self._detection(pyramid, peak[:HEIGHT], score))
        # Fragments of a rigid part also match one of its own arms, at a pose where most of the outline is missing.
        exact = np.array([each.box for each, fits in filter(None, found) if fits]).reshape(-1, 4)
        return [
            each
            for each, fits in filter(None, found)
            if fits
            or not DEFAULT_THRESHOLD <= each.score < _ECHO_SCORE
            or not overlaps(np.array(each.box), exact).any()
        ]

    def _detection(self, pyramid: EdgePyramid, pose: np.ndarray, score: float) -> tuple[Detection, bool] | None:
        """Also whether its outline fits. None for a rigid part's mirror image, which shares many fragments."""
        exact = False
        if self.rigid and score >= DEFAULT_THRESHOLD:
            edges = pyramid.edges(1, self.settings.observe.canny)
            fitted, support = fit_pose(self.outline, edges, pose, sided=self.sided)
            if not self.mirror and is_mirror_image(self.outline, edges, pose, support, sided=self.sided):
                return None
            pose, exact = (fitted, True) if support >= _LEAST_RIGID_SUPPORT else (pose, False)
        x, y, scale, angle, mirrored = pose.tolist()
        outline = poses.placed(self.outline[:, :2], pose)
        if exact or angle:
            corner = outline.min(axis=0) + 0.5
            (left, top), (width, height) = corner.tolist(), np.ptp(outline, axis=0).tolist()
        else:
            left, top, width, height = (scale * side for side in self.box)
            left, top = x + 0.5 + (-left - width if mirrored else left), y + 0.5 + top
        box = round(left, 2), round(top, 2), round(width, 2), round(height, 2)
        angle = (angle + self.symmetry / 2) % self.symmetry - self.symmetry / 2 if self.symmetry else 0.0
        corners = outline[::_OUTLINE_STEP].round(1).tolist()
        return Detection(
            self.label,
            score,
            box,
            (round(x, 2), round(y, 2)),
            round(scale * self.zoom, 3),
            round(angle, 2),
            bool(mirrored),
            corners,
        ), exact


def suppress_across_classes(found: Sequence[Detection]) -> list[Detection]:
    """The surest first, less each that a surer one of another class covers."""
    ranked = sorted(found, key=lambda detection: -detection.score)
    if len({detection.label for detection in ranked}) < 2:
        return ranked
    kept: list[Detection] = []
    for detection in ranked:
        rivals = np.array([each.box for each in kept if each.label != detection.label]).reshape(-1, 4)
        if overlaps(np.array(detection.box), rivals).max(initial=0) < SAME_OBJECT_OVERLAP:
            kept.append(detection)
    return kept


def search_with(
    detectors: Sequence[Detector],
    *,
    threshold: float = DEFAULT_THRESHOLD,
    scales: Span | None = None,
    angles: Span | None = None,
) -> Callable[[Sample], list[Detection]]:
    """Detection of several classes at once, which share the work on each sample. The options are checked now."""
    if not 0 <= threshold <= 1:
        raise OccamError(f"the threshold is a score from 0 to 1, not {threshold:g}")
    ranges = [detector.within(scales, angles) for detector in detectors]

    def search(sample: Sample) -> list[Detection]:
        pyramid = EdgePyramid(sample)
        return suppress_across_classes(
            [d for model, within in zip(detectors, ranges, strict=True) for d in model.find(pyramid, within, threshold)]
        )

    return search

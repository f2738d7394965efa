"""A trained detector, and what it finds."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import Annotated, Any, ClassVar, cast

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from occam.host.models.boxes import SAME_OBJECT_OVERLAP, overlaps
from occam.host.models.conditions import at_taught_size, quality_for
from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.ensemble import Ensemble
from occam.host.models.detection.matching.fitting import OutlineFitter
from occam.host.models.detection.matching.gradients import GradientTemplate
from occam.host.models.detection.matching.peaks import Peaks
from occam.host.models.detection.matching.plane_matcher import PlaneMatcher
from occam.host.models.detection.matching.pyramid import EdgePyramid
from occam.host.models.detection.matching.template import Template
from occam.host.models.detection.rigid import RigidSearcher
from occam.host.models.detection.search import PoseRange, PoseSearcher, usual_scales
from occam.host.models.detection.settings import CascadeSettings, DetectorSettings
from occam.host.models.detection.two_stage import BEYOND_DOUBT, TwoStageSearcher
from occam.host.models.detection.veto import ShapeVeto
from occam.host.models.file import StoredModel
from occam.host.models.findings import Detection, Detections, Findings, SceneObject, is_blind
from occam.host.models.model import FindOptions, Role, Span
from occam.shared.box import Box
from occam.shared.io.samples import Sample, SampleSource, as_sample
from occam.shared.observation.observation import Observation
from occam.shared.observation.settings import ObserveSettings
from occam.shared.settings import flatten

DEFAULT_THRESHOLD = 0.5
MAX_DETECTIONS = 1000
_WORTH_REFINING, _FITS, _FITS_CLOSELY = 0.25, 0.5, 0.75
_OUTLINE_STEP = 2


# A rig's detectors are given the same observation one after another.
_shared_pyramid: Callable[[Any], EdgePyramid] = lru_cache(maxsize=1)(EdgePyramid)


def _scores(peaks: Peaks) -> np.ndarray:
    """From spreads past the threshold to 0 to 1. Unlike a logistic, this curve does not round high peaks into ties."""
    return np.asarray(0.5 + 0.5 * peaks.scores / (1 + np.abs(peaks.scores)))


class Detector(StoredModel, frozen=True, tag="detector", dict=True):
    """Finds one class, also in cluttered photographs. `train_detector` makes one, and `detect` uses it.

    `zoom` brings an object of the trained size to the model's; `box` and `outline` are there, about its centroid. A
    peak whose votes sum to `level` scores one half, and one `spread` higher scores three quarters. If it has
    `points`, which are a rigid part's own edges, the share of those that is seen takes the place of that sum. In a
    photograph, `gradients` are weighed with the votes, and on a rig a `veto` may lower them. A peak's size is corrected
    by the factor `enlargement`.
    """

    role: ClassVar[Role] = Role.DETECT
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
    shape: tuple[int, int] | None = None
    points: np.ndarray | None = None
    gradients: GradientTemplate | None = None
    enlargement: Annotated[float, Meta(ge=0.5, le=2)] = 1.0
    veto: ShapeVeto | None = None

    def __post_init__(self) -> None:
        for rows in (self.outline, self.outline if self.points is None else self.points):
            if rows.shape[1:] != (3,) or not len(rows) or not (np.abs(rows) < 3600).all():
                raise ValueError("the outline is not one")
        if self.gradients:
            self.gradients.check(self.box)
        if self.template and (self.sided or not isinstance(self.settings, CascadeSettings)):
            raise ValueError("a template is only for photographs' cost planes")

    @cached_property
    def searcher(self) -> PoseSearcher[Any]:
        """What sweeps its ensemble over a sample."""
        matcher, rescore = self.settings.make_matcher(sided=self.sided), self.template.score if self.template else None
        return PoseSearcher(self.ensemble, matcher, self.settings, self.zoom, self.box, rescore)

    @cached_property
    def rigid_searcher(self) -> RigidSearcher:
        """What finds a part by its edges, or else by its outline."""
        points, matcher = (
            self.outline if self.points is None else self.points,
            PlaneMatcher(self.sided, self.settings.size),
        )
        return RigidSearcher(points, self.outline, matcher, self.settings.observe.canny, self.zoom, self.symmetry)

    def within(self, scales: Span | None, angles: Span | None) -> PoseRange:
        """What is searched: by default about the trained size, and every angle if objects were shown any way up."""
        low, high = PoseRange(angles=angles or (0, 360 * self.any_way_up)).angles
        usual = usual_scales(is_quick=self.sided or bool(self.gradients), rigid=self.rigid, any_way_up=self.any_way_up)
        return PoseRange(scales or usual, (low, min(high, low + self.symmetry)), self.mirror)

    def detect(
        self,
        sample: SampleSource,
        *,
        threshold: float = DEFAULT_THRESHOLD,
        scales: Span | None = None,
        angles: Span | None = None,
    ) -> Detections:
        """Find the objects in a stack, an observation, a picture or the path of one, the surest first.

        Scores run from 0 to 1. `scales` are relative to the trained size, and `angles` are degrees; each is (low,
        high).
        """
        return search_with([self], threshold=threshold, scales=scales, angles=angles)(sample)

    def _peaks(self, pyramid: EdgePyramid, within: PoseRange) -> tuple[Peaks, bool]:
        """Peaks, scored in spreads from the threshold; and whether their poses still lie on the steps searched."""
        if self.points is not None:
            peaks = self.rigid_searcher.objects(pyramid, within, self.level)
        elif self.gradients and isinstance(pyramid.sample, np.ndarray):
            both = TwoStageSearcher(self.searcher, self.gradients, self.level, self.spread)
            is_turned = self.rigid or any(within.angles)
            return (both.turned if is_turned else both.upright)(pyramid, within.on_ladder(), MAX_DETECTIONS), is_turned
        else:
            peaks = self.searcher.objects(pyramid, within.on_ladder(), MAX_DETECTIONS, self.level - self.spread)
        return Peaks(peaks.poses, (peaks.scores - self.level) / self.spread), self.points is None

    def find(self, pyramid: EdgePyramid, within: PoseRange, threshold: float) -> list[Detection]:
        """The detections that score at least `threshold`, for poses `within` a range."""
        peaks, is_on_steps = self._peaks(pyramid, within)
        if self.veto and isinstance(pyramid.sample, Observation):
            doubtful = np.flatnonzero((_scores(peaks) >= threshold) & (peaks.scores < BEYOND_DOUBT))
            boxes = [self._detection(pose, 0, exact=False).box for pose in peaks.poses[doubtful]]
            peaks.scores[doubtful] -= self.veto.penalties(pyramid.sample.contours, boxes)
            peaks = peaks.best()
        scores, found = _scores(peaks), []
        fitters: dict[float, OutlineFitter] = {}
        for pose, score in zip(peaks.poses[scores >= threshold], scores[scores >= threshold].tolist(), strict=True):
            if is_on_steps and score >= _WORTH_REFINING:
                pose = self.searcher.between_steps(pyramid, pose, within)
            exact = self.points is not None
            if not exact and score >= DEFAULT_THRESHOLD and (self.rigid or within.angles[0] < within.angles[1]):
                pose, exact = self._fitted(pyramid, pose, fitters)
                # Fragments of a rigid part also match its mirror image.
                if self.rigid and self.rigid_searcher.is_outdone(pyramid, pose, within):
                    continue
            found.append(self._detection(pose, score, exact=exact))
        return found

    def _fitted(
        self, pyramid: EdgePyramid, pose: np.ndarray, fitters: dict[float, OutlineFitter]
    ) -> tuple[np.ndarray, bool]:
        """The pose at which the outline itself fits, and True; or else the peak's, and False."""
        level = self.rigid_searcher.matcher.level(1 / pose[poses.SCALE])
        if level not in fitters:
            edges = pyramid.fine_edges(level, self.observe_settings.canny)
            fitters[level] = OutlineFitter(self.outline, edges, sided=self.sided)
        fitted = fitters[level].fit(poses.zoomed(pose[None], level))
        if fitters[level].placed(fitted).met.mean() < (_FITS if self.rigid else _FITS_CLOSELY):
            return pose, False
        return poses.zoomed(fitted[0], 1 / level), True

    def judged(self, sample: Sample, pyramid_of: Callable[[Sample], EdgePyramid], options: FindOptions) -> Detections:
        """As `find`, at the size that it was taught. A capture that is not to be trusted has its scores halved."""
        threshold = DEFAULT_THRESHOLD if options.threshold is None else options.threshold
        within, quality = self.within(options.scales, options.angles), quality_for(self, sample)

        def find(seen: Sample) -> list[Detection]:
            return self.find(pyramid_of(seen), within, threshold)

        resizable = isinstance(sample, Observation) and not options.scales
        found = at_taught_size(cast(Observation, sample), self.shape, find)[0] if resizable else find(sample)
        if is_blind(quality):
            found = [replace(each, score=each.score / 2) for each in found if each.score / 2 >= threshold]
        return Detections(found, quality)

    def _detection(self, pose: np.ndarray, score: float, *, exact: bool) -> Detection:
        pose = pose if exact else pose * (1, 1, self.enlargement, 1, 1)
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
        )

    @property
    def labels(self) -> list[str]:
        """Its one class."""
        return [self.label]

    @property
    def observe_settings(self) -> ObserveSettings:
        """The settings of the observations that it was trained on."""
        return self.settings.observe

    def check_options(self, options: FindOptions) -> None:
        """Refuse a threshold, scales or angles that are out of range."""
        options.check(sweeps=True)
        self.within(options.scales, options.angles)

    def prepare(self) -> None:
        """There is nothing to do ahead."""

    def find_objects(self, observation: Observation, options: FindOptions) -> Findings:
        """The detections that `detect` gives."""
        found = self.judged(observation, _shared_pyramid, options)
        return Findings(list(map(SceneObject.of, found)), found.quality)

    def summary(self) -> dict[str, Any]:
        """What training concluded about the object, and how many of its examples it then found."""
        return {
            "kind": "detector",
            "label": self.label,
            "size": [round(side / self.zoom) for side in self.box[2:]],
            "faces both ways": self.mirror,
            "lies any way up": self.any_way_up,
            "symmetry in degrees": self.symmetry,
            "rigid": self.rigid,
            "fragments": len(self.ensemble.fragments),
            "training": self.training,
            "settings": flatten(self.settings),
        }


def suppress_across_classes(found: Sequence[Detection]) -> list[Detection]:
    """Sort detections by score, and drop each that a surer one of another class covers."""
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
) -> Callable[[SampleSource], Detections]:
    """A function that runs several detectors on a sample, sharing the work. The options are checked now."""
    options = FindOptions(threshold, scales, angles)
    for detector in detectors:
        detector.check_options(options)

    observe = detectors[0].settings.observe.only(Detector.channels)

    def search(source: SampleSource) -> Detections:
        pyramid = EdgePyramid(sample := as_sample(source, observe))
        found = [
            each.judged(sample, lambda seen: pyramid if seen is sample else EdgePyramid(seen), options)
            for each in detectors
        ]
        quality = {flag: advice for own in found for flag, advice in own.quality.items()}
        return Detections(suppress_across_classes([each for own in found for each in own]), quality)

    return search

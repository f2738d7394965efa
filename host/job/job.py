"""A job: one model of all the objects at a station."""

import pickle
from collections.abc import Callable
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, override

import msgspec
import numpy as np
from msgspec import Meta

from occam.host.job.background import StaticBackground
from occam.host.job.calibration.camera import Calibration, as_calibration
from occam.host.job.categories import CategoryClassifier, CategoryExample, picture_of
from occam.host.job.curves import curves_of
from occam.host.job.explanation import left_over, visibility
from occam.host.job.gauging.edges import PixelEdges
from occam.host.job.gauging.gauge import Gauge
from occam.host.job.gauging.inspection import Inspection
from occam.host.job.leftovers import leftover_groups, leftover_object
from occam.host.job.objects import fitted_objects
from occam.host.job.picking import mark_pick, with_picks
from occam.host.job.rules import parse_rules, read_rules, with_pick
from occam.host.job.search import ViewSearcher
from occam.host.job.views import Appearance, View
from occam.host.models.conditions import at_taught_size, quality_for
from occam.host.models.detection.matching import icp
from occam.host.models.file import StoredModel
from occam.host.models.findings import (
    UNKNOWN,
    Failure,
    Findings,
    SceneObject,
    is_blind,
    largest_label,
    unknown_below,
    unnamed_if_blind,
)
from occam.host.models.model import FindOptions, Role
from occam.shared.contours.chains import Contours
from occam.shared.errors import OccamError, error_context, wrong_type
from occam.shared.io.samples import SampleSource, as_sample
from occam.shared.observation.observation import Observation
from occam.shared.observation.settings import ObserveSettings
from occam.shared.settings import flatten

THRESHOLD = 0.5
"""The least score at which a fitted view is given its name."""


class JobSettings(msgspec.Struct, frozen=True):
    """What can be set when training a job: how its samples are observed."""

    observe: ObserveSettings = ObserveSettings()


class TaughtClass(msgspec.Struct, frozen=True):
    """One class of a job.

    A class that `varies` is named by the category classifier, which its `examples` teach. `held_out` counts what its
    samples were called by views that did not include them. `warnings` are about its samples.
    """

    label: str
    appearance: Appearance
    varies: bool = False
    any_way_up: bool = True
    examples: list[CategoryExample] = []
    held_out: dict[str, int] = {}
    warnings: list[str] = []

    @property
    def samples(self) -> int:
        """How many it was taught from."""
        return sum(self.held_out.values())

    @property
    def right(self) -> int:
        """How many of its samples were given its name when held out."""
        return self.held_out.get(self.label, 0)

    @property
    def confusions(self) -> dict[str, int]:
        """How many of its samples were given each other class's name."""
        return {label: count for label, count in self.held_out.items() if label not in (self.label, UNKNOWN)}

    @override
    def __repr__(self) -> str:
        return f"<TaughtClass {self.label}: {self}>"

    @override
    def __str__(self) -> str:
        if self.label == UNKNOWN:
            notes = [f"{self.right} of {self.samples} counter-examples given no name when held out"]
        else:
            by = "named by words" if self.varies else f"{len(self.appearance.views)} views"
            notes = [by, f"{self.right} of {self.samples} samples found when held out"]
        return ", ".join(notes + [f"{count} taken for {label}" for label, count in self.confusions.items()])


class JobAnswer(msgspec.Struct, frozen=True):
    """What a job says of one scene.

    `label` and `score` are the largest object's, or `empty`. `objects` are in the order for picking, uncovered ones
    first. `quality` is the capture's. `failures` say why it does not pass, and `calibration` names the one used.
    """

    label: str
    score: float
    passed: bool = msgspec.field(name="pass")
    objects: list[SceneObject]
    quality: dict[str, str]
    failures: list[Failure] = []
    calibration: str | None = None


def observation_for_a_job(source: SampleSource, settings: ObserveSettings) -> Observation:
    """The observation of a sample, which must have contours from shadows."""
    sample = as_sample(source, settings.only(("preview", "relief")))
    if not isinstance(sample, Observation) or sample.contours.source != "shadows":
        raise OccamError("a job needs a stack's shadows, which a photograph lacks; use a classifier or a detector")
    return sample


class Job(StoredModel, frozen=True, tag="job", dict=True):
    """A model of all the objects at a station. `train_job` makes one, and `run` uses it.

    Its views are measured in units of `unit` pixels, in pictures of this `shape`.
    Counter-examples are the class `unknown`. `rules` is the text of its rules, as TOML.
    """

    role: ClassVar[Role] = Role.INSPECT

    classes: list[TaughtClass]
    unit: Annotated[float, Meta(ge=0.5, le=64)]
    settings: JobSettings = JobSettings()
    background: StaticBackground | None = msgspec.field(default=None, name="scenery")
    words: CategoryClassifier | None = None
    shape: tuple[int, int] | None = None
    gauge: Gauge | None = None
    rules: str = ""

    def __post_init__(self) -> None:
        if not (self.classes and all(each.appearance.views for each in self.classes)):
            raise ValueError("a job's class has no views")

    @property
    def labels(self) -> list[str]:
        """The classes that it can name."""
        return [each.label for each in self.classes if each.label != UNKNOWN]

    @property
    def accuracy(self) -> float:
        """The share of the samples that were given their own label when held out."""
        return sum(each.right for each in self.classes) / max(sum(each.samples for each in self.classes), 1)

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the observation's channels that it reads."""
        return ("contours", "preview") if self.words else ("contours",)

    @cached_property
    def searcher(self) -> ViewSearcher:
        """The index of its views, built on first use."""
        return ViewSearcher([each.appearance for each in self.classes])

    @cached_property
    def views(self) -> list[tuple[str, View]]:
        """Every view with its label, in the searcher's order."""
        return [(each.label, view) for each in self.classes for view in each.appearance.views]

    @cached_property
    def _rims(self) -> icp.Outlines:
        return icp.Outlines.of([view.rim() for _, view in self.views])

    def prepare(self) -> None:
        """Index the views now, and not in the first run."""
        _ = self.searcher, self._rims

    @override
    def __reduce__(self) -> tuple[Callable[[bytes], "Job"], tuple[bytes]]:
        return _unpickled, (pickle.dumps(msgspec.structs.astuple(self)),)

    def fitted(
        self, contours: Contours, threshold: float = THRESHOLD, allowed: np.ndarray | None = None
    ) -> tuple[list[SceneObject], list[Contours]]:
        """The objects that views explain, all of them or the `allowed` ones; and the groups of contours left over."""
        curves, packed = curves_of(contours, self.unit), self.searcher.packed
        found = self.searcher.search(curves, allowed)
        fits, explanation = found.fits, found.explanation
        is_chosen = np.append(explanation.kept & (explanation.scores >= threshold), False)
        chosen, owners = np.flatnonzero(is_chosen), explanation.owners.copy()
        owners[~is_chosen[owners]] = -1
        visible = visibility(curves, packed, fits, owners, chosen)
        objects = fitted_objects(found, chosen, visible, self.views, self._rims, self.unit, contours.shape)
        left = left_over(curves, packed, fits, owners, chosen)
        return objects, leftover_groups(contours, curves, left, self.unit)

    def _objects(self, observation: Observation, threshold: float | None) -> list[SceneObject]:
        contours = self.background.removed_from(observation.contours) if self.background else observation.contours
        objects, groups = self.fitted(contours, THRESHOLD if threshold is None else threshold)
        if self.words and (objects or groups):
            return unknown_below(self.words.settle(objects, groups, contours, picture_of(observation)), threshold)
        return objects + [leftover_object(group, UNKNOWN, 1.0) for group in groups]

    @property
    def calibration(self) -> Calibration | None:
        """The calibration that it was taught with, if any."""
        return self.gauge.camera if self.gauge and self.gauge.calibrated else None

    def with_rules(self, rules: str) -> "Job":
        """The job with these rules, as TOML text, in place of its own. Nothing is trained again."""
        if not isinstance(rules, str):
            raise wrong_type("the rules as TOML text", rules)
        parse_rules(rules).check_labels(self.labels)
        return msgspec.structs.replace(self, rules=rules)

    def with_pick(
        self,
        sample: SampleSource,
        pixel: tuple[float, float],
        *,
        angle: float = 0.0,
        width: float = 0.0,
        finger: float = 8.0,
        calibration: Calibration | str | Path | None = None,
    ) -> "Job":
        """The job with a pick point, which is marked by a `pixel` on an object in a sample.

        The jaws open to `width` mm along `angle` degrees on the table, and each finger is `finger` mm square.
        """
        if not (camera := as_calibration(calibration) or self.calibration):
            raise OccamError("a pick point is in millimetres, so it needs the rig's calibration; see `occam calibrate`")
        marked = mark_pick(self.run(sample, calibration=camera).objects, camera, pixel, angle)
        return self.with_rules(with_pick(self.rules, msgspec.structs.replace(marked, width=width, finger=finger)))

    def run(
        self,
        sample: SampleSource,
        *,
        threshold: float | None = None,
        calibration: Calibration | str | Path | None = None,
    ) -> JobAnswer:
        """Find and inspect every object in a stack, an observation or the path of one.

        One that scores below `threshold`, by default 0.5, is `unknown`. The `calibration` is that of the rig that took
        the sample, and by default the one that the job was taught with.
        """
        self.check_options(FindOptions(threshold))
        observation = observation_for_a_job(sample, self.settings.observe)
        objects, quality, digest = self.inspect(observation, threshold, as_calibration(calibration) or self.calibration)
        failures = parse_rules(self.rules).failures(objects, quality)
        return JobAnswer(*largest_label(objects, quality), not failures, objects, quality, failures, digest)

    @property
    def observe_settings(self) -> ObserveSettings:
        """The settings of the observations that it was trained on."""
        return self.settings.observe

    def check_options(self, options: FindOptions) -> None:
        """A job takes a threshold alone."""
        options.check(sweeps=False)

    def gauge_for(self, calibration: Calibration | None) -> Gauge | None:
        """The gauge to use with a calibration, or with none if the rules allow that."""
        if calibration is None:
            if parse_rules(self.rules).need_millimetres:
                raise OccamError(
                    "the job's rules are in millimetres, so it needs this rig's calibration; see `occam calibrate`"
                )
            return self.gauge
        return (
            self.gauge.suited_to(calibration) if self.gauge else Gauge(calibration, True, calibration.pixel_mm, {}, {})
        )

    def inspect(self, observation: Observation, threshold: float | None, calibration: Calibration | None) -> Findings:
        """Every object with its pose and faults, in the order for picking. Only this calibration gives millimetres."""
        observation, rules = observation_for_a_job(observation, self.settings.observe), parse_rules(self.rules)
        # The job's own says nothing of a picture of another size, which can still be answered in pixels.
        if calibration and calibration is self.calibration and calibration.size != observation.shape[::-1]:
            calibration = None
        if calibration:
            calibration.check_shape(observation.shape)
        gauge, quality = self.gauge_for(calibration), quality_for(self, observation)
        digest = calibration.digest if calibration else None
        known = gauge.camera.pixel_mm / calibration.pixel_mm if gauge and calibration else None
        objects, factor = at_taught_size(observation, self.shape, partial(self._objects, threshold=threshold), known)
        objects.sort(key=lambda each: (-(each.visible or 0), each.label == UNKNOWN, -each.score))
        if is_blind(quality) or not objects:
            return Findings(unnamed_if_blind(objects, quality), quality, digest)
        if gauge:
            camera = calibration or gauge.camera_for(observation.shape, factor)
            own = self.background.removed_from(observation.contours) if self.background else None
            edges = PixelEdges.of(observation, gauge.unit_mm / camera.pixel_mm, own)
            scene = Inspection(gauge, camera, edges, objects, metric=calibration is not None)
            objects = scene.objects(rules.tolerance_mm)
        if calibration and rules.pick:
            objects = with_picks(objects, rules.pick, calibration)
        return Findings(objects, quality, digest)

    def find_objects(self, observation: Observation, options: FindOptions) -> Findings:
        """As `inspect`, with no calibration."""
        return self.inspect(observation, options.threshold, None)

    def summary(self) -> dict[str, Any]:
        """Each class's score on samples held out, and the samples that were left out."""
        left_out = dict(text.rpartition(": ")[::2] for each in self.classes for text in each.warnings)
        return {
            "kind": "job",
            "samples": sum(each.samples for each in self.classes),
            "held-out accuracy": round(self.accuracy, 3),
            "classes": {each.label: str(each) for each in self.classes},
            "samples left out": left_out or None,
            "calibration": self.calibration and self.calibration.digest,
            "ignores the background": self.background is not None,
            "settings": flatten(self.settings),
        }


def with_rules_from(job: Job, path: Path | None) -> Job:
    """The job with the rules in a file, or as it is."""
    if path is None:
        return job
    text = read_rules(path)
    with error_context(path):
        return job.with_rules(text)


@lru_cache(maxsize=4)
def _unpickled(fields: bytes) -> Job:
    """A job travels to a cluster's worker with every task, and is indexed there only once."""
    return Job(*pickle.loads(fields))

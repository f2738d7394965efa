"""A job: one model of all the objects at a station."""

import pickle
from collections.abc import Callable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, override

import msgspec
import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from occam.host.job.background import StaticBackground
from occam.host.job.categories import CategoryClassifier, CategoryExample, picture_of
from occam.host.job.curves import curves_of
from occam.host.job.explanation import left_over, visibility
from occam.host.job.leftovers import leftover_groups, leftover_object
from occam.host.job.objects import fitted_objects
from occam.host.job.search import ViewSearcher
from occam.host.job.views import Appearance, View
from occam.host.models.detection.matching import icp
from occam.host.models.findings import UNKNOWN, SceneObject, largest_label, passes
from occam.shared.contours.chains import Contours
from occam.shared.errors import OccamError
from occam.shared.observation.observation import Observation
from occam.shared.observation.observer import Sample, observe
from occam.shared.observation.settings import ObserveSettings
from occam.shared.stack import Stack

THRESHOLD = 0.5
"""The least score at which a fitted view is given its name."""


class JobSettings(msgspec.Struct, frozen=True):
    observe: ObserveSettings = ObserveSettings()


class TaughtClass(msgspec.Struct, frozen=True):
    """A class that `varies` is named by words, which its `examples` teach. One that is rigid has none.

    `held_out` counts what its samples were called by views that did not include them. `warnings` are on its samples.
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
        return sum(self.held_out.values())

    @property
    def right(self) -> int:
        return self.held_out.get(self.label, 0)

    @property
    def confusions(self) -> dict[str, int]:
        """How many of its samples were given each other class's name."""
        return {label: count for label, count in self.held_out.items() if label not in (self.label, UNKNOWN)}

    @override
    def __str__(self) -> str:
        if self.label == UNKNOWN:
            notes = [f"{self.right} of {self.samples} counter-examples given no name when held out"]
        else:
            by = "named by words" if self.varies else f"{len(self.appearance.views)} views"
            notes = [by, f"{self.right} of {self.samples} samples found when held out"]
        return ", ".join(notes + [f"{count} taken for {label}" for label, count in self.confusions.items()])


class JobAnswer(msgspec.Struct, frozen=True):
    """`label` and `score` are the largest object's. `objects` are in the order for picking: uncovered ones first."""

    label: str
    score: float
    passed: bool = msgspec.field(name="pass")
    objects: list[SceneObject]
    quality: dict[str, str]


def observation_for_a_job(sample: Sample | Stack, settings: ObserveSettings) -> Observation:
    sample = observe(sample, settings) if isinstance(sample, Stack) else sample
    if not isinstance(sample, Observation) or sample.contours.source != "shadows":
        raise OccamError("a job needs a stack's shadows, which a photograph lacks; use a classifier or a detector")
    return sample


class Job(msgspec.Struct, frozen=True, tag="job", dict=True):
    """Views are measured in units of `unit` pixels. Counter-examples are the class `unknown`."""

    classes: list[TaughtClass]
    unit: Annotated[float, Meta(ge=0.5, le=64)]
    settings: JobSettings = JobSettings()
    scenery: StaticBackground | None = None
    words: CategoryClassifier | None = None

    def __post_init__(self) -> None:
        if not (self.classes and all(each.appearance.views for each in self.classes)):
            raise ValueError("a job's class has no views")

    @property
    def labels(self) -> list[str]:
        return [each.label for each in self.classes if each.label != UNKNOWN]

    @property
    def accuracy(self) -> float:
        """The share of the samples that were given their own label when held out."""
        return sum(each.right for each in self.classes) / max(sum(each.samples for each in self.classes), 1)

    @property
    def channels(self) -> tuple[str, ...]:
        return ("contours", "preview") if self.words else ("contours",)

    @cached_property
    def searcher(self) -> ViewSearcher:
        return ViewSearcher([each.appearance for each in self.classes])

    @cached_property
    def views(self) -> list[tuple[str, View]]:
        """Each with its label, in the searcher's order."""
        return [(each.label, view) for each in self.classes for view in each.appearance.views]

    @cached_property
    def _rims(self) -> icp.Outlines:
        return icp.Outlines.of([view.rim() for _, view in self.views])

    def prepare(self) -> None:
        """Index the views now, and not in the first run."""
        _ = self.searcher, self._rims

    def save(self, path: str | Path) -> None:
        from occam.host.models.file import save_model  # It imports every kind of model.

        save_model(self, path)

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

    def run(self, sample: Sample | Stack, *, threshold: float | None = None) -> JobAnswer:
        """Find every object in an observation or a stack. One that scores below `threshold` is `unknown`."""
        if threshold is not None and not 0 <= threshold <= 1:
            raise OccamError(f"the threshold is a score from 0 to 1, not {threshold:g}")
        observation = observation_for_a_job(sample, self.settings.observe)
        contours = self.scenery.removed_from(observation.contours) if self.scenery else observation.contours
        objects, groups = self.fitted(contours, THRESHOLD if threshold is None else threshold)
        if self.words and (objects or groups):
            objects = self.words.settle(objects, groups, contours, picture_of(observation))
            objects = [replace(each, label=UNKNOWN) if each.score < (threshold or 0) else each for each in objects]
        else:
            objects += [leftover_object(group, UNKNOWN, 1.0) for group in groups]
        objects.sort(key=lambda each: (-(each.visible or 0), each.label == UNKNOWN, -each.score))
        return JobAnswer(*largest_label(objects), passes(objects, observation.quality), objects, observation.quality)


@lru_cache(maxsize=4)
def _unpickled(fields: bytes) -> Job:
    """A job travels to a cluster's worker with every task, and is indexed there only once."""
    return Job(*pickle.loads(fields))

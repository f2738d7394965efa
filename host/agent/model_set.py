"""The models that run on one rig's observations."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from occam.host.agent.config import ModelConfig
from occam.host.job.answer import Answer
from occam.host.job.job import Job
from occam.host.models.boxes import SAME_OBJECT_OVERLAP, overlaps
from occam.host.models.classification.classifier import Classifier
from occam.host.models.detection.detector import DEFAULT_THRESHOLD, Detector
from occam.host.models.detection.search import EdgePyramid
from occam.host.models.file import Model
from occam.host.models.findings import UNKNOWN, SceneObject, largest_label, passes
from occam.shared.errors import OccamError, error_context
from occam.shared.observation.observation import Observation
from occam.shared.observation.settings import ObserveSettings
from occam.shared.settings import flatten

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class LoadedModel:
    """`digest` is the start of the file's SHA-256."""

    name: str
    model: Model
    digest: str


@dataclass(frozen=True, eq=False)
class ModelBinding:
    loaded: LoadedModel
    options: ModelConfig

    def __post_init__(self) -> None:
        model, options = self.loaded.model, self.options
        with error_context(options.file):
            if isinstance(model, Detector):
                model.within(options.scales, options.angles)
            elif options.scales or options.angles:
                raise OccamError("only a detector has scales or angles; leave them out")

    def _in_region(self, found: SceneObject) -> bool:
        if self.options.region is None:
            return True
        (left, top, width, height), (x, y, across, down) = self.options.region, found.box
        return left <= x + across / 2 <= left + width and top <= y + down / 2 <= top + height

    def find(self, observation: Observation, view: EdgePyramid) -> list[SceneObject]:
        model, least = self.loaded.model, self.options.threshold
        if isinstance(model, Job):
            found = model.run(observation, threshold=least).objects
        elif isinstance(model, Classifier):
            named = map(SceneObject.of, model.classify(observation).objects)
            found = [replace(each, label=UNKNOWN) if each.score < (least or 0) else each for each in named]
        else:
            within = model.within(self.options.scales, self.options.angles)
            found = list(map(SceneObject.of, model.find(view, within, DEFAULT_THRESHOLD if least is None else least)))
        return list(filter(self._in_region, found))


def _one_each(by_model: Sequence[Sequence[SceneObject]]) -> list[SceneObject]:
    """One entry for what several models found. A name beats none, a job a detector, and that a classifier."""
    if len(by_model) == 1:
        return list(by_model[0])
    listed = [(each, model) for model, own in enumerate(by_model) for each in own]
    boxes, models = np.array([each.box for each, _ in listed]).reshape(-1, 4), np.array([model for _, model in listed])
    ranks = [(each.label == UNKNOWN, each.visible is None, not each.outline, -each.score) for each, _ in listed]
    kept = np.zeros(len(listed), bool)
    for index in sorted(range(len(listed)), key=ranks.__getitem__):
        (each, model), box = listed[index], boxes[index]
        rivals = boxes[kept & (models != model)]
        same = overlaps(box, rivals) >= SAME_OBJECT_OVERLAP
        if each.label == UNKNOWN or not each.outline:  # It may be several objects that touch.
            same |= (np.abs(rivals[:, :2] + rivals[:, 2:] / 2 - box[:2] - box[2:] / 2) < box[2:] / 2).all(axis=1)
        kept[index] = not same.any()
    return [each for each, _ in itertools.compress(listed, kept)]


@dataclass(frozen=True, eq=False)
class ModelSet:
    """A rig's models: as a rule one job. There is at most one classifier."""

    bindings: Sequence[ModelBinding]

    def __post_init__(self) -> None:
        classifiers = [each.options.file for each in self.bindings if isinstance(each.loaded.model, Classifier)]
        if len(classifiers) > 1:
            raise OccamError(f"{classifiers[0]} and {classifiers[1]} are both classifiers; give at most one")

    def answer(self, blank: Answer, observation: Observation | None) -> Answer:
        """A model that fails leaves an error, and the others still run."""
        judged = any(isinstance(each.loaded.model, Job) for each in self.bindings)
        if observation is None:
            return replace(blank, passed=False if judged else None)
        answer, view = replace(blank, label=None, score=None, errors=[], models={}), EdgePyramid(observation)
        found, sees_all = [], False
        for binding in self.bindings:
            answer.models[binding.loaded.name] = binding.loaded.digest
            try:
                found.append(binding.find(observation, view))
                sees_all |= not isinstance(binding.loaded.model, Detector)
            except Exception as error:  # One odd scene must not stop the agent or block its cursor.
                answer.errors.append(
                    f"{binding.loaded.name}: {error if isinstance(error, OccamError) else repr(error)}"
                )
        answer.objects = _one_each(found)
        if answer.objects or sees_all:
            answer.label, answer.score = largest_label(answer.objects)
        answer.passed = (not answer.errors and passes(answer.objects, observation.quality)) if judged else None
        return answer

    def mention_other_settings(self, rig: str, settings: ObserveSettings) -> None:
        running = flatten(settings)
        for loaded in (binding.loaded for binding in self.bindings):
            trained = flatten(loaded.model.settings.observe).items()
            if changes := [f"{k}={v}" for k, v in trained if v != running[k] and k.startswith(loaded.model.channels)]:
                log.warning(
                    "%s was trained with other settings than %s runs; to match, set: %s",
                    loaded.name,
                    rig,
                    " ".join(changes),
                )

"""Runs the models on a result."""

import logging
from collections.abc import Mapping

import msgspec

from occam.host.classification.classifier import Classifier, LabelledObject
from occam.host.detection.detector import DEFAULT_THRESHOLD, Detection, best_claims
from occam.host.detection.search import View
from occam.host.model_file import Model
from occam.host.subscriber import Result
from occam.shared.errors import OccamError
from occam.shared.observation import Observation
from occam.shared.settings import flatten

log = logging.getLogger(__name__)


class Answer(msgspec.Struct):
    """A result as the host prints and stores it. `label` and `score` are None where no classifier ran."""

    rig: str
    epoch: str
    seq: int
    source: str
    utc_ns: int | None = None
    label: str | None = None
    score: float | None = None
    objects: list[LabelledObject] = []
    detections: list[Detection] = []
    quality: dict[str, str] = {}
    errors: list[str] = []
    lost: int = 0


class Models:
    """At most one classifier and any number of detectors, by the names of their files."""

    def __init__(self, models: Mapping[str, Model]) -> None:
        classifiers = [name for name, model in models.items() if isinstance(model, Classifier)]
        if len(classifiers) > 1:
            raise OccamError(f"{classifiers[0]} and {classifiers[1]} are both classifiers; give at most one")
        self._models = models
        self._compared: set[tuple[str, object]] = set()

    def answer(self, result: Result) -> Answer:
        answer = Answer(result.rig, result.epoch, result.seq, result.source, lost=result.lost)
        if (observation := result.observation) is None:
            answer.errors.append(str(result.error))
            return answer
        answer.utc_ns, answer.quality = observation.capture.utc_ns, observation.quality
        self._mention_other_settings(result.rig, observation)
        view = View(observation)
        for name, model in self._models.items():
            try:
                if isinstance(model, Classifier):
                    found = model.classify(observation)
                    answer.label, answer.score, answer.objects = found.label, found.score, found.objects
                else:
                    answer.detections += model.find(view, model.within(None, None), DEFAULT_THRESHOLD)
            except OccamError as error:
                answer.errors.append(f"{name}: {error}")
        answer.detections = best_claims(answer.detections)
        return answer

    def _mention_other_settings(self, rig: str, observation: Observation) -> None:
        if (rig, observation.settings) in self._compared:
            return
        self._compared.add((rig, observation.settings))
        running = flatten(observation.settings)
        for name, model in self._models.items():
            trained = flatten(model.settings.observe).items()
            changes = [f"--set {k}={v}" for k, v in trained if v != running[k] and k.startswith(model.channels)]
            if changes:
                log.warning(
                    "%s was trained with other settings than %s runs; to match: %s", name, rig, " ".join(changes)
                )

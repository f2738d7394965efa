"""The models that run on one rig's observations."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from occam.host.answers import Answer
from occam.host.classification.classifier import Classifier
from occam.host.config import ModelConfig
from occam.host.detection.detector import DEFAULT_THRESHOLD, best_claims
from occam.host.detection.search import View
from occam.host.findings import EMPTY, UNKNOWN, Detection, LabelledObject
from occam.host.model_file import Model
from occam.shared.errors import OccamError, about
from occam.shared.observation import Observation
from occam.shared.observe_settings import ObserveSettings
from occam.shared.settings import flatten

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Loaded:
    """`digest` is the start of the file's SHA-256."""

    name: str
    model: Model
    digest: str


@dataclass(frozen=True, eq=False)
class Member:
    loaded: Loaded
    options: ModelConfig

    def __post_init__(self) -> None:
        model, options = self.loaded.model, self.options
        with about(options.file):
            if not isinstance(model, Classifier):
                model.within(options.scales, options.angles)
            elif options.scales or options.angles:
                raise OccamError("is a classifier, which has no scales or angles; leave them out")

    def _in_region(self, found: Detection | LabelledObject) -> bool:
        if self.options.region is None:
            return True
        (left, top, width, height), (x, y, across, down) = self.options.region, found.box
        return left <= x + across / 2 <= left + width and top <= y + down / 2 <= top + height

    def add_to(self, answer: Answer, observation: Observation, view: View) -> None:
        model, options = self.loaded.model, self.options
        if isinstance(model, Classifier):
            objects = filter(self._in_region, model.classify(observation).objects)
            answer.objects = [replace(e, label=UNKNOWN) if e.score < (options.threshold or 0) else e for e in objects]
            answer.label, answer.score = next(((each.label, each.score) for each in answer.objects), (EMPTY, 1.0))
        else:
            threshold = DEFAULT_THRESHOLD if options.threshold is None else options.threshold
            found = model.find(view, model.within(options.scales, options.angles), threshold)
            answer.detections += filter(self._in_region, found)


@dataclass(frozen=True, eq=False)
class Lineup:
    """At most one classifier, and any number of detectors."""

    members: Sequence[Member]

    def __post_init__(self) -> None:
        classifiers = [each.options.file for each in self.members if isinstance(each.loaded.model, Classifier)]
        if len(classifiers) > 1:
            raise OccamError(f"{classifiers[0]} and {classifiers[1]} are both classifiers; give at most one")

    def answered(self, blank: Answer, observation: Observation | None) -> Answer:
        """A model that fails leaves an error, and the others still run."""
        if observation is None:
            return blank
        answer = replace(blank, label=None, score=None, objects=[], detections=[], errors=[], models={})
        view = View(observation)
        for member in self.members:
            answer.models[member.loaded.name] = member.loaded.digest
            try:
                member.add_to(answer, observation, view)
            except Exception as error:  # One odd scene must not stop the agent or block its cursor.
                answer.errors.append(f"{member.loaded.name}: {error if isinstance(error, OccamError) else repr(error)}")
        answer.detections = best_claims(answer.detections)
        return answer

    def mention_other_settings(self, rig: str, settings: ObserveSettings) -> None:
        running = flatten(settings)
        for loaded in (member.loaded for member in self.members):
            trained = flatten(loaded.model.settings.observe).items()
            if changes := [f"{k}={v}" for k, v in trained if v != running[k] and k.startswith(loaded.model.channels)]:
                log.warning(
                    "%s was trained with other settings than %s runs; to match, set: %s",
                    loaded.name,
                    rig,
                    " ".join(changes),
                )

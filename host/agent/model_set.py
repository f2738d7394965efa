"""The models that run on one rig's observations."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
from msgspec.structs import replace

from occam.host.agent.config import ModelConfig
from occam.host.job.answer import Answer
from occam.host.job.calibration.camera import Calibration
from occam.host.job.job import Job
from occam.host.job.rules import parse_rules
from occam.host.models.boxes import SAME_OBJECT_OVERLAP, overlaps
from occam.host.models.file import digest_of, read_model
from occam.host.models.findings import UNKNOWN, Failure, Findings, SceneObject, largest_label
from occam.host.models.model import Model, Role
from occam.shared.errors import OccamError, error_context
from occam.shared.io.files import printable
from occam.shared.observation.observation import Observation


@dataclass(frozen=True, eq=False)
class LoadedModel:
    """A model with its file's name, and a `digest` that is the start of the file's SHA-256."""

    name: str
    model: Model
    digest: str

    @classmethod
    def read(cls, file: str | Path) -> "LoadedModel":
        """Load a model, ready to answer."""
        model, content = read_model(file)
        model.prepare()
        return cls(printable(Path(file).name), model, digest_of(content))


@dataclass(frozen=True, eq=False)
class ModelBinding:
    """A model with the options that it runs with on one rig, and for a job the calibration."""

    loaded: LoadedModel
    config: ModelConfig
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        with error_context(self.config.file):
            self.loaded.model.check_options(self.config.options)

    @property
    def role(self) -> Role:
        """The model's role."""
        return self.loaded.model.role

    @property
    def job(self) -> Job | None:
        """The model, if it inspects."""
        return cast(Job, self.loaded.model) if self.role == Role.INSPECT else None

    def _in_region(self, found: SceneObject) -> bool:
        if self.config.region is None:
            return True
        (left, top, width, height), (x, y, across, down) = self.config.region, found.box
        return left <= x + across / 2 <= left + width and top <= y + down / 2 <= top + height

    def find(self, observation: Observation) -> Findings:
        """The model's objects whose middles lie in the region."""
        if self.job:
            found = self.job.inspect(observation, self.config.threshold, self.calibration)
        else:
            found = self.loaded.model.find_objects(observation, self.config.options)
        return found._replace(objects=list(filter(self._in_region, found.objects)))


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
    """A rig's models: as a rule one job, and at most one classifier. `errors` say why others cannot be run.

    They are the `version` of the named `job` with this `number`; or a job's own file, which has only a name.
    """

    bindings: Sequence[ModelBinding]
    errors: Sequence[str] = ()
    job: str | None = None
    number: int = 0
    version: int | None = None

    def __post_init__(self) -> None:
        classifiers = [each.config.file for each in self.bindings if each.role == Role.CLASSIFY]
        if len(classifiers) > 1:
            raise OccamError(f"{classifiers[0]} and {classifiers[1]} are both classifiers; give at most one")

    @classmethod
    def read(cls, files: Iterable[str | Path], calibration: Calibration | None = None) -> "ModelSet":
        """The models in these files, each with its default options. A job's own calibration stands in for none."""
        bindings = [ModelBinding(LoadedModel.read(file), ModelConfig(str(file))) for file in files]
        own = [
            dataclasses.replace(each, calibration=calibration or each.job.calibration if each.job else None)
            for each in bindings
        ]
        return cls(own, job=next((Path(each.loaded.name).stem for each in own if each.job), None))

    @property
    def jobs(self) -> list[ModelBinding]:
        """Those that inspect."""
        return [each for each in self.bindings if each.job]

    @property
    def labels(self) -> list[str]:
        """Every class that they can name, in order."""
        return sorted({label for each in self.bindings for label in each.loaded.model.labels})

    def answer(self, blank: Answer, observation: Observation | None) -> Answer:
        """Fill in a blank answer by running every model. One that fails leaves an error, and the others still run."""
        answer = replace(blank, job=self.job, version=self.version, failures=[], calibration=None)
        if observation is not None:
            answer = replace(
                answer, label=None, score=None, errors=[*self.errors], models={}, quality=dict(observation.quality)
            )
            self._find(answer, observation)
        if not (self.errors or self.jobs):
            return replace(answer, passed=None)
        if answer.errors:
            cause = "capture" if observation is None else "model"
            return replace(answer, passed=False, failures=[Failure(cause, error) for error in answer.errors])
        rules = (parse_rules(each.job.rules) for each in self.bindings if each.job)
        answer.failures = list(
            dict.fromkeys(each for own in rules for each in own.failures(answer.objects, answer.quality))
        )
        answer.passed = not answer.failures
        return answer

    def _find(self, answer: Answer, observation: Observation) -> None:
        found, sees_all = [], False
        for binding in self.bindings:
            answer.models[binding.loaded.name] = binding.loaded.digest
            try:
                objects, quality, calibration = binding.find(observation)
            except Exception as error:  # One odd scene must not stop the agent or block its cursor.
                answer.errors.append(
                    f"{binding.loaded.name}: {error if isinstance(error, OccamError) else repr(error)}"
                )
                continue
            found.append(objects)
            answer.quality, answer.calibration = answer.quality | quality, answer.calibration or calibration
            sees_all |= binding.role >= Role.CLASSIFY
        answer.objects = _one_each(found)
        if answer.objects or (sees_all and not answer.errors):
            answer.label, answer.score = largest_label(answer.objects, answer.quality)

"""A trained classifier."""

from typing import Any, ClassVar

import msgspec
from msgspec.structs import replace

from occam.host.models.classification.backbone import Backbone
from occam.host.models.classification.bow import BowClassifier
from occam.host.models.classification.features import ObjectFeatures, object_features
from occam.host.models.classification.scores import ScoreModel
from occam.host.models.classification.settings import BowSettings, ClassifierSettings
from occam.host.models.classification.vlad import VladClassifier
from occam.host.models.conditions import at_taught_size, quality_for
from occam.host.models.file import StoredModel
from occam.host.models.findings import (
    UNKNOWN,
    Findings,
    LabelledObject,
    SceneObject,
    is_blind,
    largest_label,
    unknown_below,
    unnamed_if_blind,
)
from occam.host.models.model import FindOptions, Role
from occam.shared.io.samples import SampleSource, as_observation
from occam.shared.observation.observation import Observation
from occam.shared.observation.settings import ObserveSettings
from occam.shared.settings import flatten


class Classification(msgspec.Struct, frozen=True):
    """What a classifier says of one scene. `label` and `score` are the largest object's.

    A score is the probability that the label is right, given that the object is of a trained class. For `unknown` it is
    the share of known objects that have a higher open-set score.
    """

    label: str
    score: float
    objects: list[LabelledObject]
    quality: dict[str, str] = {}


class Classifier(StoredModel, frozen=True, tag="classifier"):
    """Names each separate object in view. `train_classifier` makes one, and `classify` uses it.

    For each label, it records how many `samples` it was trained on, and their `accuracies` in cross-validation.
    """

    role: ClassVar[Role] = Role.CLASSIFY

    labels: list[str]
    settings: ClassifierSettings
    method: VladClassifier | BowClassifier
    scores: ScoreModel = msgspec.field(name="calibration")
    backbone: Backbone | None
    samples: list[int]
    accuracies: list[float]
    shape: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        counts = {len(self.labels), len(self.samples), len(self.accuracies), self.method.classes}
        if len(counts) > 1 or isinstance(self.method, BowClassifier) != isinstance(self.settings, BowSettings):
            raise ValueError("the classifier's parts do not agree")

    @property
    def accuracy(self) -> float:
        """The share of all samples that cross-validation named rightly."""
        return sum(count * share for count, share in zip(self.samples, self.accuracies, strict=True)) / sum(
            self.samples
        )

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the observation's channels that it reads."""
        if isinstance(self.settings, BowSettings):
            return "contours", "features"
        return "contours", *["preview"] * bool(self.settings.appearance), *["crop"] * bool(self.backbone)

    def name(self, features: ObjectFeatures, *, closed: bool) -> tuple[str, float]:
        """One object's label and score. With `closed`, never `unknown`."""
        prediction = self.method.predict(features)
        if prediction.open_set_score < self.scores.least_open_set_score and not closed:
            return UNKNOWN, self.scores.novelty_rank(prediction)
        return self.labels[prediction.winner], round(self.scores.probability(prediction), 4)

    def classify(self, sample: SampleSource, *, closed: bool = False) -> Classification:
        """Name each object in a stack, an observation, a picture or the path of one.

        With `closed`, always as a trained class.
        """
        observation = as_observation(sample, self.settings.observe)

        def find(seen: Observation) -> list[LabelledObject]:
            boxed = [(each, each.box) for each in object_features(seen, self.settings, self.backbone) if each.box]
            return [LabelledObject(*self.name(features, closed=closed), box) for features, box in boxed]

        found, quality = at_taught_size(observation, self.shape, find)[0], quality_for(self, observation)
        if not closed:
            found = unnamed_if_blind(found, quality)
            return Classification(*largest_label(found[:1], quality), found, quality)
        found = [replace(each, score=0.0) for each in found] if is_blind(quality) else found
        if found:
            return Classification(found[0].label, found[0].score, found, quality)
        label, score = self.name(object_features(observation, self.settings, self.backbone)[0], closed=True)
        return Classification(label, 0.0 if quality else score, [], quality)

    @property
    def observe_settings(self) -> ObserveSettings:
        """The settings of the observations that it was trained on."""
        return self.settings.observe

    def check_options(self, options: FindOptions) -> None:
        """A classifier takes a threshold alone."""
        options.check(sweeps=False)

    def prepare(self) -> None:
        """There is nothing to do ahead."""

    def find_objects(self, observation: Observation, options: FindOptions) -> Findings:
        """The objects that `classify` gives. One that scores below the threshold is `unknown`."""
        found = self.classify(observation)
        return Findings(unknown_below(map(SceneObject.of, found.objects), options.threshold), found.quality)

    def summary(self) -> dict[str, Any]:
        """Each class's accuracy in cross-validation, and what tells it from its look-alikes."""
        classes = {
            label: ", ".join([f"{count} samples", f"{accuracy:.0%} right", *self.method.notes(index)])
            for index, (label, count, accuracy) in enumerate(
                zip(self.labels, self.samples, self.accuracies, strict=True)
            )
        }
        return {
            "kind": "classifier",
            "backbone": self.backbone and self.backbone.name,
            "samples": sum(self.samples),
            "cross-validated accuracy": round(self.accuracy, 3),
            "classes": classes,
            "settings": flatten(self.settings),
        }

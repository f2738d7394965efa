"""A trained classifier."""

import msgspec

from occam.host.models.classification.backbone import Backbone
from occam.host.models.classification.bow import BowClassifier
from occam.host.models.classification.features import ObjectFeatures, object_features
from occam.host.models.classification.scores import ScoreModel
from occam.host.models.classification.settings import ClassifierSettings
from occam.host.models.classification.vlad import VladClassifier
from occam.host.models.findings import EMPTY, UNKNOWN, LabelledObject
from occam.shared.observation.observer import Sample, as_observation


class Classification(msgspec.Struct, frozen=True):
    """`label` and `score` are the largest object's.

    A score is the probability that the label is right, given that the object is of a trained class. For `unknown` it
    is the share of known objects that look more familiar.
    """

    label: str
    score: float
    objects: list[LabelledObject]


class Classifier(msgspec.Struct, frozen=True, tag="classifier"):
    """For each label: how many `samples` it was trained on, and their `accuracies` in cross-validation."""

    labels: list[str]
    settings: ClassifierSettings
    method: VladClassifier | BowClassifier
    calibration: ScoreModel
    backbone: Backbone | None
    samples: list[int]
    accuracies: list[float]

    def __post_init__(self) -> None:
        counts = {len(self.labels), len(self.samples), len(self.accuracies), self.method.classes}
        if len(counts) > 1 or isinstance(self.method, BowClassifier) != (self.settings.describe == "sift"):
            raise ValueError("the classifier's parts do not agree")

    @property
    def accuracy(self) -> float:
        return sum(count * share for count, share in zip(self.samples, self.accuracies, strict=True)) / sum(
            self.samples
        )

    @property
    def channels(self) -> tuple[str, ...]:
        pictures = ("preview",) * bool(self.settings.appearance) + ("crop",) * bool(self.backbone)
        return ("contours", *(("features",) if isinstance(self.method, BowClassifier) else pictures))

    def name(self, features: ObjectFeatures, *, closed: bool) -> tuple[str, float]:
        prediction = self.method.predict(features)
        if prediction.open_set_score < self.calibration.least_familiarity and not closed:
            return UNKNOWN, self.calibration.novelty_rank(prediction)
        return self.labels[prediction.winner], round(self.calibration.probability(prediction), 4)

    def classify(self, sample: Sample, *, closed: bool = False) -> Classification:
        """Label each object in an observation or a grey uint8 photograph. With `closed`, always as a trained class."""
        objects = object_features(as_observation(sample, self.settings.observe), self.settings, self.backbone)
        if objects[0].box is None and not closed:
            return Classification(EMPTY, 1.0, [])
        names = [self.name(features, closed=closed) for features in objects]
        found = [LabelledObject(*name, each.box) for name, each in zip(names, objects, strict=True) if each.box]
        return Classification(*names[0], found)

"""A trained classifier."""

import msgspec

from occam.host.models.classification.backbone import Backbone
from occam.host.models.classification.bow import SiftWords
from occam.host.models.classification.features import Bag, bags_of
from occam.host.models.classification.scores import Calibration
from occam.host.models.classification.settings import ClassifierSettings
from occam.host.models.classification.vlad import ShapeWords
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
    method: ShapeWords | SiftWords
    calibration: Calibration
    backbone: Backbone | None
    samples: list[int]
    accuracies: list[float]

    def __post_init__(self) -> None:
        counts = {len(self.labels), len(self.samples), len(self.accuracies), self.method.classes}
        if len(counts) > 1 or isinstance(self.method, SiftWords) != (self.settings.describe == "sift"):
            raise ValueError("the classifier's parts do not agree")

    @property
    def accuracy(self) -> float:
        return sum(count * share for count, share in zip(self.samples, self.accuracies, strict=True)) / sum(
            self.samples
        )

    @property
    def channels(self) -> tuple[str, ...]:
        pictures = ("preview",) * bool(self.settings.appearance) + ("crop",) * bool(self.backbone)
        return ("contours", *(("features",) if isinstance(self.method, SiftWords) else pictures))

    def name(self, bag: Bag, *, closed: bool) -> tuple[str, float]:
        verdict = self.method.judge(bag)
        if verdict.familiarity < self.calibration.least_familiarity and not closed:
            return UNKNOWN, self.calibration.strangeness(verdict)
        return self.labels[verdict.winner], round(self.calibration.probability(verdict), 4)

    def classify(self, sample: Sample, *, closed: bool = False) -> Classification:
        """Label each object in an observation or a grey uint8 photograph. With `closed`, always as a trained class."""
        bags = bags_of(as_observation(sample, self.settings.observe), self.settings, self.backbone)
        if bags[0].box is None and not closed:
            return Classification(EMPTY, 1.0, [])
        names = [self.name(bag, closed=closed) for bag in bags]
        objects = [LabelledObject(*name, bag.box) for name, bag in zip(names, bags, strict=True) if bag.box]
        return Classification(*names[0], objects)

"""A trained classifier."""

import math

import msgspec
import numpy as np

from occam.host.classification.bags import DESCRIPTOR_LENGTHS, Bag, bags_of
from occam.host.classification.settings import ClassifierSettings
from occam.host.classification.svm import Svm
from occam.host.classification.vocabulary import histogram
from occam.shared.contours.objects import Box
from occam.shared.samples import Sample, as_observation

EMPTY = "empty"


class LabelledObject(msgspec.Struct, frozen=True):
    label: str
    score: float
    box: Box


class Classification(msgspec.Struct, frozen=True):
    """`label` and `score` are the largest object's. A score ranks answers from 0 to 1; it is not a probability."""

    label: str
    score: float
    objects: list[LabelledObject]


class Classifier(msgspec.Struct, frozen=True, tag="classifier"):
    """`accuracy` is that of cross-validation on the training samples."""

    labels: list[str]
    settings: ClassifierSettings
    vocabulary: np.ndarray
    svm: Svm
    accuracy: float

    def __post_init__(self) -> None:
        expected = self.svm.vectors.shape[1], DESCRIPTOR_LENGTHS[self.settings.describe]
        if self.vocabulary.shape != expected or len(self.labels) != len(self.svm.counts):
            raise ValueError("the classifier's arrays do not agree")

    @property
    def channels(self) -> tuple[str, ...]:
        return ("contours", "features") if self.settings.describe == "sift" else ("contours",)

    def name(self, bag: Bag) -> tuple[str, float]:
        """The trained class that fits a bag best, and its score."""
        winner, margin = self.svm.predict(histogram(bag.descriptors, self.vocabulary))
        return self.labels[winner], round(0.5 + 0.5 * math.tanh(1.5 * margin), 4)

    def classify(self, sample: Sample, *, closed: bool = False) -> Classification:
        """Label an observation or a grey uint8 photograph. One with no contours is `empty`, unless `closed`."""
        bags = bags_of(as_observation(sample, self.settings.observe), self.settings)
        if bags[0].box is None and not closed:
            return Classification(EMPTY, 1.0, [])
        names = [self.name(bag) for bag in bags]
        objects = [LabelledObject(*name, bag.box) for name, bag in zip(names, bags, strict=True) if bag.box]
        return Classification(*names[0], objects)

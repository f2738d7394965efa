"""Trains a classifier by either method, and calibrates it."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from occam.host.models.classification.backbone import CROP_SIDE, Backbone
from occam.host.models.classification.bow import BowClassifier
from occam.host.models.classification.classifier import Classifier
from occam.host.models.classification.data import LabelledSample
from occam.host.models.classification.scores import ScoreModel
from occam.host.models.classification.settings import ClassifierSettings
from occam.host.models.classification.vlad import VladClassifier
from occam.shared.errors import OccamError

MAX_SAMPLES = 50_000


def with_crops(settings: ClassifierSettings) -> ClassifierSettings:
    """The settings for a model with a backbone."""
    if settings.describe == "sift":
        raise OccamError("a backbone adds to the default method; leave out --preset paper")
    return replace(settings, observe=replace(settings.observe, crop=settings.observe.crop or CROP_SIDE))


def train_classifier(
    samples: Sequence[LabelledSample], settings: ClassifierSettings, *, backbone: Backbone | None = None, seed: int = 0
) -> Classifier:
    """`backbone` is the one that the samples' bags were made with."""
    labels, classes, counts = np.unique([each.label for each in samples], return_inverse=True, return_counts=True)
    if len(labels) < 2 or len(samples) > MAX_SAMPLES:
        raise OccamError(f"a classifier needs at least two classes, and at most {MAX_SAMPLES} samples")
    if counts.min() < 2:
        raise OccamError(f"the class {labels[counts.argmin()]} has one sample to learn from; give it five or more")
    bags, groups = [each.bag for each in samples], np.array([each.group for each in samples])
    fit = BowClassifier.fit if settings.describe == "sift" else VladClassifier.fit
    method, held_out = fit(bags, classes, groups, settings, np.random.default_rng(seed))
    tried = classes[list(held_out)]
    right = tried == [prediction.winner for prediction in held_out.values()]
    accuracies = np.bincount(tried, right, len(labels)) / np.maximum(np.bincount(tried, minlength=len(labels)), 1)
    if isinstance(method, BowClassifier):
        settings = replace(settings, tau=method.tau)
    calibration = ScoreModel.fit(list(held_out.values()), right)
    return Classifier(labels.tolist(), settings, method, calibration, backbone, counts.tolist(), accuracies.tolist())

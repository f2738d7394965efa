"""Trains a classifier by either method, and calibrates it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from occam.host.models.classification.backbone import CROP_SIDE, Backbone
from occam.host.models.classification.bow import BowClassifier
from occam.host.models.classification.classifier import Classifier
from occam.host.models.classification.data import LabelledSample, list_classifier_data, read_labelled
from occam.host.models.classification.scores import ScoreModel
from occam.host.models.classification.settings import CLASSIFIER_PRESETS, BowSettings, ClassifierSettings
from occam.host.models.classification.vlad import VladClassifier
from occam.host.models.conditions import Conditions
from occam.host.models.data import Data
from occam.shared.compute.threads import one_thread_each
from occam.shared.compute.workers import Progress, silent
from occam.shared.errors import OccamError
from occam.shared.settings import choose


def with_backbone(
    settings: ClassifierSettings, network: str | Path | None
) -> tuple[ClassifierSettings, Backbone | None]:
    """Read an ONNX network, if there is one, and turn on the crops that it is given."""
    if network is None:
        return settings, None
    if isinstance(settings, BowSettings):
        raise OccamError("a backbone adds to the default method; leave out --preset paper")
    observe = replace(settings.observe, crop=settings.observe.crop or CROP_SIDE)
    return replace(settings, observe=observe), Backbone.read(Path(network))


@one_thread_each()
def fit_classifier(
    samples: Sequence[LabelledSample], settings: ClassifierSettings, *, backbone: Backbone | None = None, seed: int = 0
) -> Classifier:
    """Fit a classifier to samples that were read with these settings and this backbone, and cross-validate it."""
    labels, classes, counts = np.unique([each.label for each in samples], return_inverse=True, return_counts=True)
    if counts.min() < 2:
        raise OccamError(f"the class {labels[counts.argmin()]} has one sample to learn from; give it five or more")
    objects, groups = [each.features for each in samples], np.array([each.group for each in samples])
    random = np.random.default_rng(seed)
    method: BowClassifier | VladClassifier
    if isinstance(settings, BowSettings):
        method, held_out = BowClassifier.fit(objects, classes, groups, settings, random)
        settings = replace(settings, tau=method.tau)
    else:
        method, held_out = VladClassifier.fit(objects, classes, groups, settings, random)
    tried = classes[list(held_out)]
    right = tried == [prediction.winner for prediction in held_out.values()]
    accuracies = np.bincount(tried, right, len(labels)) / np.maximum(np.bincount(tried, minlength=len(labels)), 1)
    scores = ScoreModel.fit(list(held_out.values()), right)
    observe, shape = Conditions.shared_by(
        (each.conditions or Conditions(settings.observe, None) for each in samples), settings.observe
    )
    settings = replace(settings, observe=observe)
    return Classifier(labels.tolist(), settings, method, scores, backbone, counts.tolist(), accuracies.tolist(), shape)


def train_classifier(
    data: Data,
    *,
    preset: str | ClassifierSettings = "default",
    backbone: str | Path | None = None,
    seed: int = 0,
    progress: Progress = silent,
    **changes: Any,
) -> Classifier:
    """Teach a classifier to name the classes in the data.

    Parameters
    ----------
    data : path, or dict of label to list of samples
        Five or more stacks, observations or pictures of each of two or more classes.
    preset : "default" or "paper"
    backbone : path, optional
        An ONNX network, whose embedding of each object is added.
    seed : int
        The same seed and data give the same model.
    progress : callable
        Is told each step in words.
    **changes
        Settings, as in `rotation=True` or `words=32`.
    """
    settings, network = with_backbone(choose(CLASSIFIER_PRESETS, preset, changes), backbone)
    samples = read_labelled(list_classifier_data(data), settings, network)
    progress(f"learning from {len(samples)} samples")
    return fit_classifier(samples, settings, backbone=network, seed=seed)

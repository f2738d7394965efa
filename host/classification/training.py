"""Trains a classifier: vocabulary, histograms, SVM (section 3.2 of the occluding-contour paper)."""

from collections.abc import Sequence

import numpy as np

from occam.host.classification.classifier import Classifier
from occam.host.classification.data import Labelled
from occam.host.classification.settings import ClassifierSettings
from occam.host.classification.svm import fit_svm
from occam.host.classification.vocabulary import histogram, learn_vocabulary
from occam.shared.errors import OccamError

MAX_SAMPLES = 20_000


def train_classifier(samples: Sequence[Labelled], settings: ClassifierSettings, *, seed: int = 0) -> Classifier:
    if len({sample.label for sample in samples}) < 2 or len(samples) > MAX_SAMPLES:
        raise OccamError(f"a classifier needs at least two classes, and at most {MAX_SAMPLES} samples")
    random = np.random.default_rng(seed)
    labels, classes = np.unique([sample.label for sample in samples], return_inverse=True)
    vocabulary = learn_vocabulary([sample.bag.descriptors for sample in samples], settings.words, random)
    histograms = np.array([histogram(sample.bag.descriptors, vocabulary) for sample in samples])
    groups = np.array([sample.group for sample in samples])
    svm, accuracy = fit_svm(histograms, classes, groups, settings.folds, random)
    return Classifier(labels.tolist(), settings, vocabulary, svm, accuracy)

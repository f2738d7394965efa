"""The paper's method: a histogram of the SIFT words near contours, and a Gaussian SVM (its section 3)."""

from collections.abc import Sequence

import msgspec
import numpy as np

from occam.host.models.classification.features import ObjectFeatures
from occam.host.models.classification.scores import Prediction
from occam.host.models.classification.settings import BowSettings
from occam.host.models.classification.svm import Svm, fit_svm
from occam.host.models.classification.vocabulary import histogram, learn_vocabulary
from occam.shared.observation.features import DESCRIPTOR_LENGTH, Features


def _features(bag: ObjectFeatures) -> Features:
    assert bag.features is not None
    return bag.features


def filtered(bag: ObjectFeatures, tau: float) -> np.ndarray:
    """The (N, 128) descriptors that lie within `tau` px of a contour (equation 2 of the paper)."""
    return _features(bag).descriptors[_features(bag).distances <= tau].astype(np.float32)


def _wide_enough(bags: Sequence[ObjectFeatures], settings: BowSettings) -> float:
    """`settings.tau`, raised until nine samples in ten keep enough features to make a histogram of."""
    nearest = [np.sort(_features(bag).distances)[: settings.least_features] for bag in bags]
    needed = [distances[-1] if len(distances) else 0 for distances in nearest]
    return max(settings.tau, float(np.quantile(needed, 0.9, method="higher")))


class BowClassifier(msgspec.Struct, frozen=True, tag="sift"):
    """A bag-of-words classifier: a (words, 128) SIFT `vocabulary`, and an SVM on its histograms."""

    tau: float
    vocabulary: np.ndarray
    svm: Svm

    def __post_init__(self) -> None:
        if self.vocabulary.shape != (self.svm.vectors.shape[1], DESCRIPTOR_LENGTH):
            raise ValueError("the vocabulary does not fit the SVM")

    @property
    def classes(self) -> int:
        """How many it tells apart."""
        return len(self.svm.counts)

    @classmethod
    def fit(
        cls,
        bags: Sequence[ObjectFeatures],
        classes: np.ndarray,
        groups: np.ndarray,
        settings: BowSettings,
        random: np.random.Generator,
    ) -> tuple["BowClassifier", dict[int, Prediction]]:
        """Train on objects with (N,) class indices. Also gives their predictions from cross-validation, by index.

        Objects of one group stay in one fold.
        """
        tau = _wide_enough(bags, settings)
        descriptors = [filtered(bag, tau) for bag in bags]
        vocabulary = learn_vocabulary(descriptors, settings.words, random)
        histograms = np.array([histogram(each, vocabulary) for each in descriptors])
        svm, held_out = fit_svm(histograms, classes, groups, settings.folds, random)
        return cls(tau, vocabulary, svm), held_out

    def histogram(self, bag: ObjectFeatures) -> np.ndarray:
        """The (words,) histogram of an object's features near contours."""
        return histogram(filtered(bag, self.tau), self.vocabulary)

    def predict(self, bag: ObjectFeatures) -> Prediction:
        """The likeliest class of one object."""
        return self.svm.predict(self.histogram(bag))

    def notes(self, index: int) -> list[str]:
        """Nothing, since this method does not treat look-alikes specially."""
        return []

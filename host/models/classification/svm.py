"""A Gaussian-kernel SVM: fitted by LIBSVM through scikit-learn, then kept and run as plain arrays."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from occam.host.models.classification.scores import Prediction
from occam.host.models.classification.splits import deal_folds
from occam.host.models.classification.vocabulary import squared_distances

_COSTS = (1.0, 10.0, 100.0)
# Gamma, which is 1 / (2 sigma^2) in the paper, over the reciprocal of the mean squared distance.
_SHARPNESSES = (0.125, 0.25, 0.5, 1.0, 2.0, 4.0)
_MOST_CROSS_VALIDATED = 2000


@dataclass(frozen=True, eq=False)
class Svm:
    """One machine for each pair of classes, laid out as LIBSVM does. `counts` is each class's support vectors."""

    vectors: np.ndarray
    counts: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray
    gamma: float
    cost: float

    def __post_init__(self) -> None:
        classes = len(self.counts)
        if not (
            self.vectors.ndim == 2
            and self.counts.dtype.kind == "i"
            and self.counts.min() > 0
            and self.counts.sum() == len(self.vectors)
            and self.coefficients.shape == (classes - 1, len(self.vectors))
            and self.intercepts.shape == (classes * (classes - 1) // 2,)
        ):
            raise ValueError("the SVM's arrays do not agree")

    def predict(self, histogram: np.ndarray) -> Prediction:
        """The class that wins most pairs, and its smallest margin over another."""
        kernel = np.exp(-self.gamma * squared_distances(histogram[None], self.vectors))
        pulls = np.add.reduceat(self.coefficients * kernel, self.counts.cumsum() - self.counts, axis=1)
        first, second = np.triu_indices(len(self.counts), 1)
        margins = np.full((len(self.counts),) * 2, np.inf)
        margins[first, second] = pulls[second - 1, first] + pulls[first, second] + self.intercepts
        margins[second, first] = -margins[first, second]
        winner = int((margins > 0).sum(axis=1).argmax())
        return Prediction(winner, float(margins[winner].min()))


def _fitted(kernel: np.ndarray, classes: np.ndarray, cost: float) -> Any:
    from sklearn.svm import SVC  # Slow to import, and classifying does without it.

    return SVC(C=cost, kernel="precomputed", class_weight="balanced").fit(kernel, classes)


def _held_out_hits(kernel: np.ndarray, classes: np.ndarray, folds: np.ndarray, cost: float) -> int:
    hits = 0
    for fold in np.unique(folds):
        held, rest = folds == fold, folds != fold
        if len(np.unique(classes[rest])) > 1:
            machine = _fitted(kernel[np.ix_(rest, rest)], classes[rest], cost)
            hits += int((machine.predict(kernel[np.ix_(held, rest)]) == classes[held]).sum())
    return hits


def fit_svm(
    histograms: np.ndarray, classes: np.ndarray, groups: np.ndarray, folds: int, random: np.random.Generator
) -> tuple[Svm, dict[int, Prediction]]:
    """The SVM whose cost and kernel width do best in cross-validation, and the verdicts on samples there."""
    distances = squared_distances(histograms, histograms)
    tried = random.permutation(len(classes))[:_MOST_CROSS_VALIDATED]
    fold_of = deal_folds(classes[tried], groups[tried], folds, random)
    gammas = np.array(_SHARPNESSES) / max(distances.mean(), 1e-9)
    kernels = (np.exp(-gamma * distances[np.ix_(tried, tried)]) for gamma in gammas)
    hits = [_held_out_hits(kernel, classes[tried], fold_of, cost) for kernel in kernels for cost in _COSTS]
    # Small sets give many ties. The middle one is further from the settings that fail than the first or last.
    best = np.flatnonzero(np.equal(hits, max(hits)))
    gamma, cost = list(itertools.product(gammas.tolist(), _COSTS))[best[len(best) // 2]]

    def trained(rows: np.ndarray) -> Svm:
        machine = _fitted(np.exp(-gamma * distances[np.ix_(rows, rows)]), classes[rows], cost)
        # scikit-learn turns LIBSVM's signs round when there are two classes.
        sign = -1 if len(machine.classes_) == 2 else 1
        support = histograms[rows[machine.support_]]
        return Svm(support, machine.n_support_, sign * machine.dual_coef_, sign * machine.intercept_, gamma, cost)

    held_out = {}
    for fold in np.unique(fold_of):
        rest = tried[fold_of != fold]
        if len(known := np.unique(classes[rest])) > 1:
            svm = trained(rest)
            for sample in tried[fold_of == fold].tolist():
                prediction = svm.predict(histograms[sample])
                held_out[sample] = prediction._replace(winner=int(known[prediction.winner]))
    return trained(np.arange(len(classes))), held_out

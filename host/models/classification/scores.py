"""What a method predicts for one object, and how that becomes a probability."""

from typing import NamedTuple

import msgspec
import numpy as np

# A tie is right about half of the time. Saying so keeps the curve steep where held-out answers were all right.
_TIES = 2.0
_UNKNOWN_SHARE = 0.04
# However alike the training samples were, a known object needs only this share of their familiarity, less a leeway.
_USUAL_SHARE, _LEEWAY = 0.4, 0.55


class Prediction(NamedTuple):
    """The `winner`'s index, its `margin` over the next class, and an open-set score.

    That is at most 1, for a training sample, and is lower the less an object is like any of them.
    """

    winner: int
    margin: float
    open_set_score: float = 1.0


class ScoreModel(msgspec.Struct, frozen=True):
    """Turns predictions into scores. It is fitted to those of cross-validation.

    Below `least_open_set_score` an object is unknown. `percentiles` are those of the known objects' open-set scores.
    """

    slope: float
    offset: float
    least_open_set_score: float = msgspec.field(name="least_familiarity")
    percentiles: tuple[float, ...] = msgspec.field(name="familiarities")

    @classmethod
    def fit(cls, predictions: list[Prediction], right: np.ndarray) -> "ScoreModel":
        """Platt's method (1999): a logistic curve of the margin, with targets that stop short of certainty.

        `right` is (N,) bool, and says which of the held-out predictions named the true class.
        """
        from sklearn.linear_model import LogisticRegression  # Slow to import, and classifying does without it.

        _, margins, open_set_scores = np.array(predictions).T
        targets = np.where(right, (right.sum() + 1) / (right.sum() + 2), 1 / ((~right).sum() + 2))
        # A soft target is a right and a wrong example that share one weight. The last pair is a tie.
        weights = np.concatenate([targets, [_TIES / 2], 1 - targets, [_TIES / 2]])
        inputs, outcomes = np.tile(np.append(margins, 0), 2)[:, None], np.repeat([True, False], len(margins) + 1)
        curve = LogisticRegression(alpha=1e-3, solver="newton-cholesky", tol=1e-8).fit(inputs, outcomes, weights)
        least = min(np.quantile(open_set_scores, _UNKNOWN_SHARE), _USUAL_SHARE * np.median(open_set_scores) - _LEEWAY)
        percentiles = tuple(np.percentile(open_set_scores, np.arange(100)).tolist())
        return cls(curve.coef_.item(), curve.intercept_.item(), float(least), percentiles)

    def probability(self, prediction: Prediction) -> float:
        """The chance that the winner is right, if the object is of a trained class."""
        return float(0.5 + 0.5 * np.tanh((self.slope * prediction.margin + self.offset) / 2))

    def novelty_rank(self, prediction: Prediction) -> float:
        """The share of known objects whose open-set score is higher."""
        return float(np.mean(np.greater(self.percentiles, prediction.open_set_score)))

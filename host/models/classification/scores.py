"""What a method says of one bag, and how that becomes a probability."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

# A tie is right about half of the time. Saying so keeps the curve steep where held-out answers were all right.
_TIES = 2.0
_UNKNOWN_SHARE = 0.04
# However alike the training samples were, a known object needs only this share of their familiarity, less a leeway.
_USUAL_SHARE, _LEEWAY = 0.4, 0.55


class Prediction(NamedTuple):
    """`margin` is the winner's lead over the next class. `open_set_score` is 1 at most, for a training sample."""

    winner: int
    margin: float
    open_set_score: float = 1.0


@dataclass(frozen=True, eq=False)
class ScoreModel:
    """Fitted to the verdicts of cross-validation. `familiarities` are their percentiles."""

    slope: float
    offset: float
    least_familiarity: float
    familiarities: tuple[float, ...]

    @classmethod
    def fit(cls, predictions: list[Prediction], right: np.ndarray) -> "ScoreModel":
        """Platt's method: a logistic curve of the margin, with targets that stop short of certainty."""
        _, margins, familiarities = np.array(predictions).T
        inputs = np.column_stack([np.append(margins, 0), np.ones(len(margins) + 1)])
        targets = np.append(np.where(right, (right.sum() + 1) / (right.sum() + 2), 1 / ((~right).sum() + 2)), 0.5)
        weights, line = np.append(np.ones(len(margins)), _TIES), np.zeros(2)
        for _ in range(25):
            chance = 1 / (1 + np.exp(-inputs @ line))
            curvature = inputs.T * weights * chance * (1 - chance) @ inputs + 1e-3 * np.eye(2)
            line += np.linalg.solve(curvature, inputs.T @ (weights * (targets - chance)) - 1e-3 * line)
        least = min(np.quantile(familiarities, _UNKNOWN_SHARE), _USUAL_SHARE * np.median(familiarities) - _LEEWAY)
        percentiles = tuple(np.percentile(familiarities, np.arange(100)).tolist())
        return cls(float(line[0]), float(line[1]), float(least), percentiles)

    def probability(self, prediction: Prediction) -> float:
        return float(0.5 + 0.5 * np.tanh((self.slope * prediction.margin + self.offset) / 2))

    def novelty_rank(self, prediction: Prediction) -> float:
        """The share of known objects that look more familiar."""
        return float(np.mean(np.greater(self.familiarities, prediction.open_set_score)))

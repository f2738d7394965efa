"""GentleBoost's weak learner: the decision stump with the least weighted squared error."""

from dataclasses import dataclass

import numpy as np

from occam.host.models.detection.matching.ensemble import activation
from occam.shared.compute.jit import kernel


@kernel
def _quantise(responses: np.ndarray, levels: int) -> np.ndarray:
    bins = np.empty(responses.shape, np.uint8)
    for row in range(len(responses)):
        values = responses[row]
        low = values.min()
        scale = levels / (values.max() - low + 1)
        for example in range(len(values)):
            bins[row, example] = (values[example] - low + 0.5) * scale
    return bins


@kernel
def _best_split(
    bins: np.ndarray, levels: int, rows: np.ndarray, weights: np.ndarray, positive: np.ndarray
) -> tuple[int, int]:
    total, signed_total = weights.sum(), np.where(positive, weights, -weights).sum()
    # Neighbouring examples often share a bin. Four histograms in turn keep each addition from waiting for the last.
    slots = np.empty(len(weights), np.uint16)
    for example in range(len(weights)):
        slots[example] = (2 * (example % 4) + positive[example]) * levels
    histogram = np.empty(8 * levels)
    best, best_row, best_level = -1.0, rows[0], 0
    for row in rows:
        histogram[:] = 0
        own = bins[row]
        for example in range(len(weights)):
            histogram[slots[example] + own[example]] += weights[example]
        below = signed_below = 0.0
        for level in range(levels - 1):
            for part in range(8):
                below += histogram[part * levels + level]
                signed_below += histogram[part * levels + level] * (2 * (part % 2) - 1)
            # The error of the best constant on each side is the total weight less this.
            gain = signed_below**2 / (below + 1e-12) + (signed_total - signed_below) ** 2 / (total - below + 1e-12)
            if gain > best:
                best, best_row, best_level = gain, row, level
    return best_row, best_level


class StumpSearch:
    """Searches rows of responses, at `levels` evenly spaced thresholds each. Doubling `levels` keeps all the old."""

    def __init__(self, responses: np.ndarray, levels: int) -> None:
        self.responses = np.ascontiguousarray(responses)
        self._levels = levels
        self._bins = _quantise(self.responses, levels)

    def best(self, weights: np.ndarray, positive: np.ndarray, rows: np.ndarray | None = None) -> tuple[int, float]:
        """The best of `rows`, or of all, and its threshold."""
        rows = np.arange(len(self._bins)) if rows is None else rows
        row, level = _best_split(self._bins, self._levels, rows, weights, positive)
        values, below = self.responses[row], self._bins[row] <= level
        last_below = int(values[below].max(initial=0))
        return row, (last_below + int(values[~below].min(initial=values.max()))) / 2


@dataclass(frozen=True)
class Stump:
    """Votes `a * activation + b`."""

    threshold: float
    width: float
    a: float
    b: float


def fit_stump(responses: np.ndarray, threshold: float, ramp: float, weights: np.ndarray, positive: np.ndarray) -> Stump:
    """Weighted least squares against targets of 1 and -1. `ramp` is the width in standard deviations."""
    width = ramp * float(responses.std())
    active, targets = activation(responses, threshold, width), np.where(positive, 1.0, -1.0)
    mean_active, mean_target = np.average(active, weights=weights), np.average(targets, weights=weights)
    centred = weights * (active - mean_active)
    a = float(centred @ targets / (centred @ active + 1e-12))
    return Stump(threshold, width, a, float(mean_target - a * mean_active))

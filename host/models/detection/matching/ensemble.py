"""The paper's classifier K: a sum of stumps, each on one fragment's response."""

from dataclasses import dataclass, replace

import numpy as np

from occam.host.models.detection.matching.fragments import Fragments


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A boosted classifier: one weak learner for each fragment, which votes `a * activation + b` on its response.

    Each array is (fragments,) float64. The cascade gives a place up once its sum so far is below `floors`.
    """

    fragments: Fragments
    lambdas: np.ndarray
    sigmas: np.ndarray
    thresholds: np.ndarray
    widths: np.ndarray
    a: np.ndarray
    b: np.ndarray
    floors: np.ndarray

    def __post_init__(self) -> None:
        for values in (self.lambdas, self.sigmas, self.thresholds, self.widths, self.a, self.b, self.floors):
            if values.shape != (len(self.fragments),) or values.dtype != float or np.isnan(values).any():
                raise ValueError("the ensemble's arrays do not agree")
        if self.sigmas.min() <= 0:
            raise ValueError("a window has no size")

    def exhaustive(self) -> "Ensemble":
        """The same ensemble with no cascade."""
        return replace(self, floors=np.full(len(self.floors), -np.inf))

    def votes(self, responses: np.ndarray, some: slice = slice(None)) -> np.ndarray:
        """The votes on (fragments, N) responses, of all fragments or of `some`."""
        active = activation(responses, self.thresholds[some, None], self.widths[some, None])
        return np.asarray(self.a[some, None] * active + self.b[some, None])


def activation(responses: np.ndarray, threshold: np.ndarray | float, width: np.ndarray | float) -> np.ndarray:
    """0 below the threshold and 1 above: a step, or with `width` a ramp of that width across it."""
    return np.asarray(np.clip((responses - threshold) / np.maximum(width, 1e-3) + 0.5, 0, 1))

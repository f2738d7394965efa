"""The paper's classifier K: a sum of stumps, each on one fragment's response."""

from dataclasses import dataclass, replace

import numpy as np

from occam.host.models.detection.matching.fragments import Fragments


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Each array has one value for each fragment. A place is given up once its sum so far is below `floors`."""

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
        """The same, giving no place up."""
        return replace(self, floors=np.full(len(self.floors), -np.inf))

    def votes(self, responses: np.ndarray, some: slice = slice(None)) -> np.ndarray:
        """For responses with a row for each of `some` fragments."""
        active = activation(responses, self.thresholds[some, None], self.widths[some, None])
        return np.asarray(self.a[some, None] * active + self.b[some, None])


def activation(responses: np.ndarray, threshold: np.ndarray | float, width: np.ndarray | float) -> np.ndarray:
    """0 below the threshold and 1 above: a step, or with `width` a ramp of that width across it."""
    return np.asarray(np.clip((responses - threshold) / np.maximum(width, 1e-3) + 0.5, 0, 1))

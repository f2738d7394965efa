"""What training and search need of a way to match fragments to edges."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from occam.host.models.detection.matching.edges import Edges
from occam.host.models.detection.matching.ensemble import Ensemble
from occam.host.models.detection.matching.fragments import Fragments


@dataclass(frozen=True, eq=False)
class LabelledPoses:
    """Poses in one picture's field, and for each whether an object is there."""

    field: Any
    poses: np.ndarray
    positive: np.ndarray

    @classmethod
    def of(cls, field: Any, objects: np.ndarray, others: np.ndarray) -> "LabelledPoses":
        return cls(field, np.vstack([objects, others]), np.arange(len(objects) + len(others)) < len(objects))


type Responder = Callable[[Fragments, np.ndarray, np.ndarray], np.ndarray]
"""Given lambdas and sigmas: a row for each fragment, lambda and sigma, in that order, and a column for each site."""


class Matcher(Hashable, Protocol):
    """Matchers that are equal make the same fields, which models then share."""

    def level(self, zoom: float) -> float:
        """The zoom of the field in which to look for an object that `zoom` brings to the model's size."""

    def field(self, edges: Edges) -> Any:
        """Whatever is worked out once for a picture."""

    def responder(self, pictures: Sequence[LabelledPoses], dictionary: Fragments) -> Responder: ...

    def votes(self, field: Any, ensemble: Ensemble, poses: np.ndarray) -> np.ndarray:
        """Fragments x poses."""

    def classification_map(self, field: Any, ensemble: Ensemble, pose: np.ndarray, step: int) -> np.ndarray:
        """Equation 8, for centroids `step` px apart from the top left corner. `pose` is a pose at the origin."""

    def peaks(self, field: Any, ensemble: Ensemble, lies: np.ndarray, step: int, smoothing: float) -> np.ndarray:
        """The local maxima of those maps: a row for each, with its pose and then its height."""

    def polished(self, field: Any, ensemble: Ensemble, peak: np.ndarray) -> np.ndarray:
        """One of those rows, after a closer look."""

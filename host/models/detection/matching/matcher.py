"""What training and search need of a way to match fragments to edges."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from occam.host.models.detection.matching.edges import Edges
from occam.host.models.detection.matching.ensemble import Ensemble
from occam.host.models.detection.matching.fragments import Fragments
from occam.host.models.detection.matching.peaks import Peaks


@dataclass(frozen=True, eq=False)
class LabelledPoses[Field]:
    """Training examples in one picture's field: (N, 5) `poses`, and (N,) bool for whether an object is at each."""

    field: Field
    poses: np.ndarray
    positive: np.ndarray

    @classmethod
    def of(cls, field: Field, objects: np.ndarray, others: np.ndarray) -> "LabelledPoses[Field]":
        """From the poses at which there are objects, and those at which there are none."""
        return cls(field, np.vstack([objects, others]), np.arange(len(objects) + len(others)) < len(objects))


type Responder = Callable[[Fragments, np.ndarray, np.ndarray], np.ndarray]
"""Given lambdas and sigmas: a row for each fragment, lambda and sigma, in that order, and a column for each pose."""


class Matcher[Field](Hashable, Protocol):
    """Prices fragments against a picture's `Field`. Equal matchers make the same fields, which models then share."""

    def level(self, zoom: float) -> float:
        """The zoom of the field in which to look for an object that `zoom` brings to the model's size."""

    def field(self, edges: Edges) -> Field:
        """Whatever is worked out once for a picture, such as its distance transform."""

    def responder(self, examples: Sequence[LabelledPoses[Field]], dictionary: Fragments) -> Responder:
        """Prepare to match any of the dictionary's fragments at the examples' poses, again and again."""

    def votes(self, field: Field, ensemble: Ensemble, poses: np.ndarray) -> np.ndarray:
        """Each weak learner's vote at each of (N, 5) poses, as (fragments, N)."""

    def classification_map(self, field: Field, ensemble: Ensemble, pose: np.ndarray, step: int) -> np.ndarray:
        """The summed votes (equation 8) as (rows, columns), with `pose` moved from the origin in steps of px."""

    def peaks(self, field: Field, ensemble: Ensemble, poses: np.ndarray, step: int) -> Peaks:
        """The local maxima of the classification maps of all these poses."""

    def refined(self, field: Field, ensemble: Ensemble, pose: np.ndarray, score: float) -> tuple[np.ndarray, float]:
        """One peak's pose and score, after a closer look."""

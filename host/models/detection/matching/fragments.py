"""Contour fragments: short runs of oriented edge points, placed about an object's centroid."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from occam.host.models.detection.matching import poses

MAX_EDGELS = 256
"""More would overflow the chamfer kernel's 16-bit sums."""
_FARTHEST_EDGEL = 1024


@dataclass(frozen=True, eq=False)
class Fragments:
    """Fragment `i` is rows `starts[i]:starts[i + 1]` of `edgels` (x, y) and `normals` (degrees), both float32.

    Edgels are measured from the object's centroid, so they hold the star model's offset as well as the shape.
    """

    edgels: np.ndarray
    normals: np.ndarray
    starts: np.ndarray

    def __post_init__(self) -> None:
        # The kernels do not check bounds, and these arrays can come from a file.
        sizes = np.diff(self.starts)
        if not (
            self.starts.dtype == np.int64
            and self.edgels.dtype == self.normals.dtype == np.float32
            and self.normals.ndim == self.starts.ndim == 1
            and self.edgels.shape == (len(self.normals), 2)
            and len(sizes) > 0
            and (self.starts[0], self.starts[-1]) == (0, len(self.edgels))
            and 0 < sizes.min() <= sizes.max() <= MAX_EDGELS
            and np.abs(self.edgels).max() <= _FARTHEST_EDGEL
            and np.abs(self.normals).max() <= 3600
        ):
            raise ValueError("the fragments' arrays do not agree")

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def radius(self) -> float:
        """The furthest that an edgel lies from the centroid, in px."""
        return float(np.sqrt(np.einsum("ij,ij->i", self.edgels, self.edgels).max()))

    @classmethod
    def join(cls, pieces: Sequence[tuple[np.ndarray, np.ndarray]]) -> "Fragments":
        """From each fragment's (N, 2) edgels and (N,) normals."""
        edgels, normals = (np.concatenate(part, dtype=np.float32) for part in zip(*pieces, strict=True))
        return cls(edgels, normals, np.cumsum([0, *(len(piece[0]) for piece in pieces)]))

    def piece(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """One fragment's edgels and normals."""
        rows = slice(self.starts[index], self.starts[index + 1])
        return self.edgels[rows], self.normals[rows]

    def select(self, indices: Sequence[int]) -> "Fragments":
        """The fragments at these indices, in that order."""
        return Fragments.join([self.piece(index) for index in indices])

    def placed(self, at: np.ndarray) -> "Fragments":
        """The fragments moved by a pose."""
        edgels, normals = poses.placed(self.edgels, at), poses.turned(self.normals, at) % 360
        return Fragments(edgels.astype(np.float32), normals.astype(np.float32), self.starts)

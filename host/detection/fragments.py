"""Contour fragments, and the dictionary of them that is cut from objects (section 3.1 of the detection paper)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from occam.host.detection import poses
from occam.host.detection.edges import Edges
from occam.host.detection.settings import MAX_EDGELS, DetectorSettings
from occam.shared.contours.chains import unit_vectors
from occam.shared.errors import OccamError

_LEAST_EDGELS = 8
_TRIES_PER_FRAGMENT = 200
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
        return float(np.sqrt(np.einsum("ij,ij->i", self.edgels, self.edgels).max()))

    @classmethod
    def join(cls, pieces: Sequence[tuple[np.ndarray, np.ndarray]]) -> "Fragments":
        edgels, normals = (np.concatenate(part, dtype=np.float32) for part in zip(*pieces, strict=True))
        return cls(edgels, normals, np.cumsum([0, *(len(piece[0]) for piece in pieces)]))

    def piece(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        rows = slice(self.starts[index], self.starts[index + 1])
        return self.edgels[rows], self.normals[rows]

    def select(self, indices: Sequence[int]) -> "Fragments":
        return Fragments.join([self.piece(index) for index in indices])

    def placed(self, at: np.ndarray) -> "Fragments":
        edgels, normals = poses.placed(self.edgels, at), poses.turned(self.normals, at) % 360
        return Fragments(edgels.astype(np.float32), normals.astype(np.float32), self.starts)


@dataclass(frozen=True, eq=False)
class Drawing:
    """One object's edges about its centroid, upright and at the model's size. `outer` is true on its outline."""

    edges: Edges
    outer: np.ndarray

    @cached_property
    def _box(self) -> tuple[np.ndarray, np.ndarray]:
        return self.edges.points.min(axis=0), np.ptp(self.edges.points, axis=0)

    def cut(self, settings: DetectorSettings, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray] | None:
        """A perturbed fragment from a random rectangle, or None if that has too little in it."""
        points, (corner, size) = self.edges.points, self._box
        centre = corner + random.random(2) * size
        smallest, largest = sorted([settings.smallest_fragment, settings.largest_fragment])
        half = random.uniform(smallest, largest, 2) * size.max() / 2
        inside = np.flatnonzero(
            (np.abs(points[:, 0] - centre[0]) <= half[0]) & (np.abs(points[:, 1] - centre[1]) <= half[1])
        )
        if len(inside) < _LEAST_EDGELS or not (self.outer[inside].any() or random.random() < settings.inner):
            return None
        cos, sin = unit_vectors(np.array(random.uniform(-settings.turn, settings.turn)))
        warp = np.diag(settings.stretch ** random.uniform(-1, 1, 2)) @ np.array([[cos, sin], [-sin, cos]])
        offset = centre + random.uniform(-settings.shift, settings.shift, 2)
        # Where there are too many, the stronger are likelier to stay.
        luck = random.exponential(size=len(inside)) / (self.edges.strengths[inside] + 0.01) ** settings.fussiness
        kept = np.sort(inside[np.argsort(luck)[: settings.edgels]])
        along_x, along_y = (unit_vectors(self.edges.normals[kept]) @ np.linalg.inv(warp).T).T
        return (points[kept] - centre) @ warp + offset, np.degrees(np.arctan2(-along_y, along_x))


def build_dictionary(drawings: Sequence[Drawing], settings: DetectorSettings, random: np.random.Generator) -> Fragments:
    """Fragments from each drawing in turn."""
    usable = [drawings[index] for index in random.permutation(len(drawings)) if len(drawings[index].outer)]
    pieces = []
    for attempt in range(_TRIES_PER_FRAGMENT * settings.fragments * bool(usable)):
        if piece := usable[attempt % len(usable)].cut(settings, random):
            pieces.append(piece)
        if len(pieces) == settings.fragments:
            return Fragments.join(pieces)
    raise OccamError("the objects have too few edges to cut fragments from; each mask should cover one whole object")

"""Cuts the dictionary of fragments from the training objects (section 3.1 of the detection paper)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from occam.host.models.detection.matching.edges import Edges
from occam.host.models.detection.matching.fragments import Fragments
from occam.host.models.detection.settings import DetectorSettings
from occam.shared.contours.chains import unit_vectors
from occam.shared.errors import OccamError

_LEAST_EDGELS = 8
_TRIES_PER_FRAGMENT = 200


@dataclass(frozen=True, eq=False)
class ObjectEdges:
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


def build_dictionary(
    drawings: Sequence[ObjectEdges], settings: DetectorSettings, random: np.random.Generator
) -> Fragments:
    """Cut `settings.fragments` perturbed fragments, from each object in turn."""
    usable = [drawings[index] for index in random.permutation(len(drawings)) if len(drawings[index].outer)]
    pieces = []
    for attempt in range(_TRIES_PER_FRAGMENT * settings.fragments * bool(usable)):
        if piece := usable[attempt % len(usable)].cut(settings, random):
            pieces.append(piece)
        if len(pieces) == settings.fragments:
            return Fragments.join(pieces)
    raise OccamError("the objects have too few edges to cut fragments from; each mask should cover one whole object")

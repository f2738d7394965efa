"""Contour fragments, and the dictionary of them that is cut from masks (section 3.1 of the detection paper)."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from occam.host.detection.edges import HALF_TURN, Edges, to_orientation
from occam.host.detection.settings import MAX_EDGELS, DetectorSettings
from occam.shared.contours.chains import unit_vectors
from occam.shared.errors import OccamError

_LEAST_SHARE = 0.05
_LEAST_EDGELS = 4
_TRIES_PER_FRAGMENT = 200
_FARTHEST_EDGEL = 4096


@dataclass(frozen=True, eq=False)
class Fragments:
    """Fragment `i` is rows `starts[i]:starts[i + 1]` of `edgels` (x, y) and `orientations`.

    Edgels are measured from the object's centroid, so they hold the star model's offset as well as the shape.
    """

    edgels: np.ndarray
    orientations: np.ndarray
    starts: np.ndarray

    def __post_init__(self) -> None:
        # The kernels do not check bounds, and these arrays can come from a file.
        sizes = np.diff(self.starts)
        if not (
            self.edgels.dtype == self.starts.dtype == np.int64
            and self.orientations.dtype == np.uint8
            and self.orientations.ndim == self.starts.ndim == 1
            and self.edgels.shape == (len(self.orientations), 2)
            and len(sizes) > 0
            and (self.starts[0], self.starts[-1]) == (0, len(self.edgels))
            and 0 < sizes.min() <= sizes.max() <= MAX_EDGELS
            and -_FARTHEST_EDGEL <= self.edgels.min() <= self.edgels.max() <= _FARTHEST_EDGEL
        ):
            raise ValueError("the fragments' arrays do not agree")

    def __len__(self) -> int:
        return len(self.starts) - 1

    @classmethod
    def join(cls, pieces: Sequence[tuple[np.ndarray, np.ndarray]]) -> "Fragments":
        edgels, orientations = zip(*pieces, strict=True)
        return cls(np.concatenate(edgels), np.concatenate(orientations), np.cumsum([0, *map(len, edgels)]))

    def select(self, indices: Sequence[int]) -> "Fragments":
        rows = [slice(self.starts[index], self.starts[index + 1]) for index in indices]
        return Fragments.join([(self.edgels[row], self.orientations[row]) for row in rows])

    def mirrored(self) -> "Fragments":
        return Fragments(self.edgels * (-1, 1), -self.orientations, self.starts)


def centroid(mask: np.ndarray) -> np.ndarray:
    centre: np.ndarray = np.argwhere(mask).mean(axis=0)[::-1]
    return centre


class _Outline:
    """One masked object's edgels: the mask's rim as outer contour, and the picture's edges within it as inner."""

    def __init__(self, mask: np.ndarray, edges: Edges) -> None:
        solid = mask.astype(np.uint8)
        rim = mask & (cv2.erode(solid, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) == 0)
        outer = Edges.from_gradient(rim, *cv2.spatialGradient(cv2.GaussianBlur(solid * 255, (0, 0), 1)))
        # The picture's own copy of the outline lies within a pixel or two of the rim, and would count it twice.
        inner = edges.mask & (cv2.erode(solid, np.ones((5, 5), np.uint8)) > 0)
        y, x = np.nonzero(rim | inner)
        self.mask, self.centroid, self.box = mask, centroid(mask), cv2.boundingRect(solid)
        self.points = np.column_stack([x, y])
        self.tangents = unit_vectors(np.where(rim, outer.orientation, edges.orientation)[y, x] * (180 / HALF_TURN))

    def cut(self, settings: DetectorSettings, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray] | None:
        """A perturbed fragment from a random rectangle, or None if that does not straddle the outline."""
        corner, size = np.array(self.box[:2]), np.array(self.box[2:])
        centre = corner + random.random(2) * size
        smallest, largest = sorted([settings.smallest_fragment, settings.largest_fragment])
        half = random.uniform(smallest, largest, 2) * size.max() / 2
        (left, top), (right, bottom) = np.maximum(centre - half, 0).astype(int), (centre + half + 1).astype(int)
        inside = ((self.points >= (left, top)) & (self.points < (right, bottom))).all(axis=1)
        share = self.mask[top:bottom, left:right].mean()
        if not _LEAST_SHARE <= share <= 1 - _LEAST_SHARE or inside.sum() < _LEAST_EDGELS:
            return None

        cos, sin = unit_vectors(np.array(random.uniform(-settings.turn, settings.turn)))
        warp = np.diag(settings.stretch ** random.uniform(-1, 1, 2)) @ np.array([[cos, sin], [-sin, cos]])
        offset = centre - self.centroid + random.uniform(-settings.shift, settings.shift, 2)
        kept = np.sort(random.permutation(np.flatnonzero(inside))[: settings.edgels])
        along_x, along_y = (self.tangents[kept] @ warp).T
        edgels = np.rint((self.points[kept] - centre) @ warp + offset).astype(np.int64)
        return edgels, to_orientation(np.degrees(np.arctan2(-along_y, along_x)))


def build_dictionary(
    segmented: Sequence[tuple[np.ndarray, Edges]], settings: DetectorSettings, random: np.random.Generator
) -> Fragments:
    """Fragments from each pair of a bool mask and its picture's edges in turn."""
    outlines = [_Outline(mask, edges) for mask, edges in segmented]
    pieces = []
    for attempt in range(_TRIES_PER_FRAGMENT * settings.fragments):
        if piece := outlines[attempt % len(outlines)].cut(settings, random):
            pieces.append(piece)
        if len(pieces) == settings.fragments:
            return Fragments.join(pieces)
    raise OccamError("the masks have too little outline to cut fragments from; each should cover one whole object")

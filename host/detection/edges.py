"""A sample's oriented edges, and the two planes that chamfer matching looks up."""

from dataclasses import dataclass

import cv2
import numpy as np

from occam.shared.contours.finder import canny
from occam.shared.distance import distance_transform
from occam.shared.observation import Observation
from occam.shared.observe_settings import CannySettings
from occam.shared.pictures import check_grey, resize, scaled_shape
from occam.shared.samples import Sample

HALF_TURN = 256
"""Orientations are uint8 with this many steps to half a turn, so that their differences wrap by themselves."""


def to_orientation(degrees: np.ndarray) -> np.ndarray:
    return np.asarray(np.rint(degrees * (HALF_TURN / 180)), np.int64).astype(np.uint8)


@dataclass(frozen=True, eq=False)
class Edges:
    """`mask` is bool; `orientation` is that of the edge's tangent, and means nothing off the mask."""

    mask: np.ndarray
    orientation: np.ndarray

    @classmethod
    def from_gradient(cls, mask: np.ndarray, along_x: np.ndarray, along_y: np.ndarray) -> "Edges":
        orientation = np.zeros(mask.shape, np.uint8)
        orientation[mask] = to_orientation(np.degrees(np.arctan2(along_x[mask], along_y[mask])))
        return cls(mask, orientation)

    def mirrored(self) -> "Edges":
        return Edges(self.mask[:, ::-1], -self.orientation[:, ::-1])


def edges_of(sample: Sample, zoom: float, settings: CannySettings) -> Edges:
    """An observation's contours, or a photograph's Canny edges, enlarged by `zoom`."""
    if not isinstance(sample, Observation):
        check_grey(sample)
        return Edges.from_gradient(*canny(sample if zoom == 1 else resize(sample, zoom), settings))
    contours, shape = sample.contours, scaled_shape(sample.shape, zoom)
    edges = Edges(np.zeros(shape, bool), np.zeros(shape, np.uint8))
    joined = np.diff(contours.chain_of, append=-1) == 0
    steps = np.where(joined[:, None], np.roll(contours.points, -1, axis=0) - contours.points, 0)
    # Enlarging pulls a chain's points apart, so each step is filled in.
    for part in np.arange(np.ceil(zoom)) / np.ceil(zoom):
        x, y = ((contours.points + part * steps + 0.5) * shape[::-1] / sample.shape[::-1]).astype(int).T
        edges.mask[y, x], edges.orientation[y, x] = True, to_orientation(contours.direction)
    return edges


@dataclass(frozen=True, eq=False)
class Field:
    """For each pixel, as uint8: the distance to the nearest edge, with 255 for `tau` or more, and its orientation."""

    distance: np.ndarray
    orientation: np.ndarray
    tau: float

    @classmethod
    def of(cls, edges: Edges, tau: float) -> "Field":
        distance, nearest = distance_transform(edges.mask)
        capped = cv2.convertScaleAbs(np.minimum(distance, tau), alpha=255 / tau)
        return cls(capped, edges.orientation.ravel().take(nearest), tau)

    def padded(self, margin_x: int, margin_y: int) -> "Field":
        """With no edges outside the picture, so that what cannot be seen is never taken as evidence."""
        distance, orientation = self._bordered(margin_x, margin_y, cv2.BORDER_REPLICATE)
        beyond_x, beyond_y = (
            np.pad(np.zeros(size, np.float32), margin, "linear_ramp", end_values=margin * 255 / self.tau) ** 2
            for size, margin in zip(self.distance.shape[::-1], (margin_x, margin_y), strict=True)
        )
        squared = np.square(distance, dtype=np.float32) + beyond_x + beyond_y[:, None]
        return Field(cv2.convertScaleAbs(np.sqrt(squared)), orientation, self.tau)

    def reflected(self, margin_x: int, margin_y: int) -> "Field":
        """With the inside reflected outside, or tight crops would teach that objects have bare surroundings."""
        return Field(*self._bordered(margin_x, margin_y, cv2.BORDER_REFLECT_101), self.tau)

    def _bordered(self, margin_x: int, margin_y: int, rule: int) -> tuple[np.ndarray, np.ndarray]:
        border = margin_y, margin_y, margin_x, margin_x, rule
        return cv2.copyMakeBorder(self.distance, *border), cv2.copyMakeBorder(self.orientation, *border)

"""A linear template on a photograph's histograms of gradients.

Edges are gradients that passed a threshold. These also have the faint ones, and the shading within an object.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from occam.host.models.detection.matching import poses
from occam.host.models.detection.matching.correlation import correlated
from occam.host.models.detection.matching.histograms import (
    FEATURES,
    MARGIN,
    TILE,
    UNIT,
    cells_of,
    mirrored,
    tiles_of,
)
from occam.host.models.detection.matching.peaks import Peaks
from occam.host.models.detection.matching.poses import X, Y
from occam.host.models.detection.matching.pyramid import EdgePyramid
from occam.shared.box import Box
from occam.shared.compute.jit import fastmath_kernel

_CELL = 8


def _grid(box: Box) -> tuple[int, int]:
    """The template's columns and rows, which reach a cell past the box."""
    return math.ceil(box[2] / _CELL) + 2, math.ceil(box[3] / _CELL) + 2


def cut_out(picture: np.ndarray, box: Box, pose: np.ndarray) -> np.ndarray:
    """The model's `box` at a pose in an (H, W) uint8 picture, upright and at the model's size, with its surround."""
    size, warp = np.add(_grid(box), 2) * _CELL, poses.matrix(pose)
    # A large object is sampled more finely and then averaged, or its texture would alias.
    fine = min(max(round(pose[poses.SCALE]), 1), 4)
    warp[:, 2] += warp[:, :2] @ (np.add(box[:2], np.divide(box[2:], 2)) - (size - 1 / fine) / 2)
    warp[:, :2] /= fine
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(picture, warp, (fine * size).tolist(), flags=flags, borderMode=cv2.BORDER_REFLECT_101)
    return cv2.resize(crop, size.tolist(), interpolation=cv2.INTER_AREA) if fine > 1 else crop


def describe(crop: np.ndarray) -> np.ndarray:
    """The features of what `cut_out` gave, as rows x columns x 24."""
    return np.asarray(cells_of(tiles_of(crop, 0), _CELL / TILE)[1:-1, 1:-1] * np.float32(1 / UNIT))


@fastmath_kernel
def _maxima(
    scores: np.ndarray, least: float, first: tuple[float, float, float, float, float], step: float
) -> np.ndarray:
    """Rows of a pose and a height for a map's local maxima, which parabolas place between its points.

    `first` is the pose at the map's first point, and the others are `step` px apart.
    """
    (rows, columns), found, count = scores.shape, np.empty((scores.size, len(first) + 1)), 0
    for y in range(rows):
        for x in range(columns):
            own = highest = scores[y, x]
            if own < least:
                continue
            top, bottom, left, right = max(y - 1, 0), min(y + 1, rows - 1), max(x - 1, 0), min(x + 1, columns - 1)
            for row in range(top, bottom + 1):
                highest = max(highest, scores[row, left], scores[row, x], scores[row, right])
            if own < highest:
                continue
            across = (right - left == 2) * (scores[y, right] - scores[y, left]) / 2
            down = (bottom - top == 2) * (scores[bottom, x] - scores[top, x]) / 2
            dx = across / max(2 * own - scores[y, left] - scores[y, right], 1e-6)
            dy = down / max(2 * own - scores[top, x] - scores[bottom, x], 1e-6)
            for part, value in enumerate(first):
                found[count, part] = value
            found[count, X] += (x + dx) * step
            found[count, Y] += (y + dy) * step
            found[count, -1] = own + (across * dx + down * dy) / 2
            count += 1
    return found[:count].copy()


@dataclass(frozen=True, eq=False)
class GradientTemplate:
    """Float32 `weights` for the features of `describe`. Its score is 0 for what is in doubt."""

    weights: np.ndarray
    bias: float

    def check(self, box: Box) -> None:
        """Raise `ValueError` unless it is for this box."""
        is_shaped = self.weights.shape == (*_grid(box)[::-1], FEATURES) and self.weights.dtype == np.float32
        if not (is_shaped and np.isfinite(self.weights).all()):
            raise ValueError("the gradients' template is not one")

    @cached_property
    def _whole_numbers(self) -> tuple[float, tuple[np.ndarray, np.ndarray]]:
        """What a score of 1 becomes, and the weights for each facing as int16, which multiply twice as fast."""
        sizes = np.abs(self.weights.astype(float))
        gain = min(2**14 / max(sizes.max(), 1e-9), 2**30 / UNIT / max(sizes.sum(), 1e-9))
        weights = np.rint(gain * self.weights).astype(np.int16)
        return gain * UNIT, (weights, mirrored(weights))

    def score(self, picture: np.ndarray, box: Box, pose: np.ndarray) -> float:
        """For an object at this pose."""
        return float(np.vdot(describe(cut_out(picture, box, pose)), self.weights)) + self.bias

    def peaks(self, pyramid: EdgePyramid, box: Box, by_level: dict[float, np.ndarray], least: float) -> Peaks:
        """The local maxima that score at `least` this, for upright poses at the origin of each level's picture."""
        rows, columns = self.weights.shape[:2]
        parts, (one, facings) = [], self._whole_numbers
        for level, at_origin in by_level.items():
            for _, _, scale, _, flipped in at_origin.tolist():
                features = pyramid.histograms(level, scale * _CELL / TILE)
                # From a window's corner to the object's centroid, in the model's px.
                x = columns * _CELL / 2 - (1 - 2 * flipped) * (box[0] + box[2] / 2)
                y = rows * _CELL / 2 - (box[1] + box[3] / 2)
                unit, beyond, scores = scale / level, MARGIN / level + 0.5, correlated(features, facings[int(flipped)])
                first = unit * x - beyond, unit * y - beyond, unit, 0.0, flipped
                parts.append(_maxima(scores, (least - self.bias) * one, first, unit * _CELL))
        found = np.concatenate(parts)
        return Peaks(np.ascontiguousarray(found[:, :-1]), found[:, -1] / one + self.bias)

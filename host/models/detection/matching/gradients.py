"""A second opinion on a photograph's peak, from histograms of its oriented gradients (Dalal and Triggs, 2005).

Edges are gradients that passed a threshold. These also have the faint ones, and the shading within an object.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from occam.host.models.detection.matching import poses
from occam.shared.box import Box
from occam.shared.compute.jit import fastmath_kernel

_CELL, _BINS = 8, 16
_FEATURES = _BINS + _BINS // 2


@fastmath_kernel
def _histograms(steepness: np.ndarray, radians: np.ndarray) -> np.ndarray:
    """Rows x columns x directions, with a ring of cells that only take what spills over."""
    height, width = steepness.shape
    cells = np.zeros((height // _CELL + 2, (width // _CELL + 2) * _BINS), np.float32)
    line, shares = np.empty_like(cells[0]), ((np.arange(_CELL) + 0.5) / _CELL).astype(np.float32)
    for y in range(height):
        line[:] = 0
        for x in range(width):
            at, turn = np.uint64(x + _CELL // 2), radians[y, x] * np.float32(_BINS / (2 * np.pi))
            way, cell, across = (
                np.uint64(turn),
                at // np.uint64(_CELL) * np.uint64(_BINS),
                shares[at % np.uint64(_CELL)],
            )
            more = steepness[y, x] * (turn - np.float32(way))
            less = steepness[y, x] - more
            one, other = cell + way % np.uint64(_BINS), cell + (way + np.uint64(1)) % np.uint64(_BINS)
            line[one] += less - less * across
            line[other] += more - more * across
            line[one + np.uint64(_BINS)] += less * across
            line[other + np.uint64(_BINS)] += more * across
        row, down = (y + _CELL // 2) // _CELL, shares[(y + _CELL // 2) % _CELL]
        for index in range(len(line)):
            cells[row, index] += line[index] - line[index] * down
            cells[row + 1, index] += line[index] * down
    return (cells * np.float32(1 / _CELL**2)).reshape(len(cells), -1, _BINS)


def _grid(box: Box) -> tuple[int, int]:
    return math.ceil(box[2] / _CELL) + 2, math.ceil(box[3] / _CELL) + 2


def describe(picture: np.ndarray, box: Box, pose: np.ndarray) -> np.ndarray:
    """The features of the model's `box` at a pose in an (H, W) uint8 picture, as a flat float32 array."""
    size, warp = np.multiply(_grid(box), _CELL), poses.matrix(pose)
    warp[:, 2] += warp[:, :2] @ (np.add(box[:2], np.divide(box[2:], 2)) - size / 2)
    # A large object is sampled more finely and then averaged, or its texture would alias.
    fine = min(max(round(pose[poses.SCALE]), 1), 4)
    warp[:, :2] /= fine
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(picture, warp, (fine * size).tolist(), flags=flags, borderMode=cv2.BORDER_REFLECT_101)
    crop = np.sqrt(cv2.resize(crop, size.tolist(), interpolation=cv2.INTER_AREA), dtype=np.float32)
    right, down = (cv2.Sobel(crop, cv2.CV_32F, 1 - axis, axis, ksize=1) for axis in range(2))
    signed = _histograms(*cv2.cartToPolar(right, down))[1:-1, 1:-1]
    unsigned = signed[..., : _BINS // 2] + signed[..., _BINS // 2 :]
    contrast = np.sqrt(cv2.blur(np.square(unsigned).sum(axis=2), (3, 3)) + 1e-3)[..., None]
    return np.asarray(np.sqrt(np.minimum(np.dstack([unsigned, signed / 2]) / contrast, 0.6)).ravel())


@dataclass(frozen=True, eq=False)
class GradientTemplate:
    """A linear model on the features of `describe`. Its score is 0 for what is in doubt."""

    weights: np.ndarray
    bias: float

    def check(self, box: Box) -> None:
        """Raise `ValueError` unless it is for this box."""
        if self.weights.shape != (math.prod(_grid(box)) * _FEATURES,) or not np.isfinite(self.weights).all():
            raise ValueError("the gradients' template is not one")

    def score(self, picture: np.ndarray, box: Box, pose: np.ndarray) -> float:
        """For an object at this pose."""
        return float(describe(picture, box, pose) @ self.weights) + self.bias

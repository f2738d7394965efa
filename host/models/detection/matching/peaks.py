"""From a classification map to the places where objects may be (section 2.3 of the detection paper)."""

import math

import cv2
import numpy as np

from occam.shared.box import Box
from occam.shared.compute.jit import fastmath_kernel

_GRID = 8


def find_peaks(confidence: np.ndarray, step: int, smoothing: float) -> tuple[np.ndarray, np.ndarray]:
    """The local maxima of a smoothed map, highest first: their places (x, y) in pixels, and their heights."""
    smooth = cv2.GaussianBlur(confidence, (0, 0), smoothing / step, borderType=cv2.BORDER_REPLICATE)
    rows, columns = np.nonzero(smooth >= cv2.dilate(smooth, np.ones((3, 3), np.uint8)))
    order = np.argsort(-smooth[rows, columns], kind="stable")
    rows, columns = rows[order], columns[order]
    heights = smooth[rows, columns]
    # A parabola through the neighbours places the peak between the grid's points.
    around = cv2.copyMakeBorder(smooth, 1, 1, 1, 1, cv2.BORDER_REFLECT_101)
    before = np.column_stack([around[rows + 1, columns], around[rows, columns + 1]])
    after = np.column_stack([around[rows + 1, columns + 2], around[rows + 2, columns + 1]])
    between = (after - before) / np.maximum(2 * (2 * heights[:, None] - before - after), 1e-9)
    return step * (np.column_stack([columns, rows]) + between), heights


@fastmath_kernel
def _covered(peak: np.ndarray, other: np.ndarray, box: Box) -> float:
    """The share of one pose's box that lies in another's, by a grid of points."""
    left, top, width, height = box
    cos, sin = peak[2] * math.cos(math.radians(peak[3])), peak[2] * math.sin(math.radians(peak[3]))
    back_cos, back_sin = math.cos(math.radians(other[3])) / other[2], math.sin(math.radians(other[3])) / other[2]
    count = 0
    for row in range(_GRID):
        for column in range(_GRID):
            u, v = (left + width * (column + 0.5) / _GRID) * (1 - 2 * peak[4]), top + height * (row + 0.5) / _GRID
            x, y = peak[0] - other[0] + cos * u + sin * v, peak[1] - other[1] - sin * u + cos * v
            u, v = (back_cos * x - back_sin * y) * (1 - 2 * other[4]), back_sin * x + back_cos * y
            count += (left <= u) & (u <= left + width) & (top <= v) & (v <= top + height)
    return count / _GRID**2


@fastmath_kernel
def _suppress(peaks: np.ndarray, order: np.ndarray, box: Box, overlap: float, most: int) -> np.ndarray:
    kept, count, reach = np.empty(most, np.int64), 0, box[2] + box[3]
    for index in order:
        peak = peaks[index]
        for at in range(count):
            other = peaks[kept[at]]
            if max(abs(peak[0] - other[0]), abs(peak[1] - other[1])) < reach * max(peak[2], other[2]):
                smaller, larger = (peak, other) if peak[2] < other[2] else (other, peak)
                if _covered(smaller, larger, box) >= overlap:
                    break
        else:
            kept[count] = index
            count += 1
            if count == most:
                break
    return kept[:count]


def suppress(peaks: np.ndarray, box: Box, overlap: float, most: int) -> np.ndarray:
    """The indices of up to `most` peaks, highest first, less each that shares `overlap` of a box with a higher one."""
    return _suppress(peaks, np.argsort(-peaks[:, -1], kind="stable"), box, overlap, most)

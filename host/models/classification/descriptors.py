"""A crop's descriptors: like SIFT, on a grid within the object, for its outline and for its surface."""

from typing import NamedTuple

import cv2
import numpy as np

from occam.host.models.classification.crop import SIDE, ObjectCrop
from occam.shared.compute.jit import fastmath_kernel

_CELL, _BINS = 4, 8
_CELLS = SIDE // _CELL
LENGTH = 16 * _BINS + 2
LAYOUT_LENGTH = (_CELLS // 3) ** 2 * _BINS
# Gradients much weaker than this are left faint, and not raised to the strength of their neighbours.
_FLAT = 20.0


class Descriptors(NamedTuple):
    """One object's dense descriptors: `shape` and `surface` as (N, `LENGTH`), and a coarse `layout` vector."""

    shape: np.ndarray
    surface: np.ndarray
    layout: np.ndarray


@fastmath_kernel
def _cells(strength: np.ndarray, direction: np.ndarray) -> np.ndarray:
    cells = np.zeros((_CELLS, _CELLS, _BINS), np.float32)
    for y in range(SIDE):
        for x in range(SIDE):
            lower = int(direction[y, x])
            upper_share = (direction[y, x] - lower) * strength[y, x]
            cells[y // _CELL, x // _CELL, lower % _BINS] += strength[y, x] - upper_share
            cells[y // _CELL, x // _CELL, (lower + 1) % _BINS] += upper_share
    return cells


@fastmath_kernel
def _gather(cells: np.ndarray, places: np.ndarray, stride: int, where: np.ndarray) -> np.ndarray:
    """4 x 4 cells about each place (row, column), square-rooted, with `where` appended."""
    roots, sums, rows = np.sqrt(cells), cells.sum(axis=2), np.zeros((len(places), LENGTH), np.float32)
    for index, (row, column) in enumerate(places):
        total = 1e-3
        for cell in range(16):
            y, x = row + (2 * (cell // 4) - 3) * stride // 2, column + (2 * (cell % 4) - 3) * stride // 2
            if 0 <= y < _CELLS and 0 <= x < _CELLS:
                total += sums[y, x]
                for direction in range(_BINS):
                    rows[index, cell * _BINS + direction] = roots[y, x, direction]
        scale = np.float32(1 / np.sqrt(total))
        for at in range(16 * _BINS):
            rows[index, at] *= scale
        rows[index, -2], rows[index, -1] = where[index, 0], where[index, 1]
    return rows


def _gradient(picture: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Strength, and direction in turns."""
    strength, radians = cv2.cartToPolar(cv2.Sobel(picture, cv2.CV_32F, 1, 0), cv2.Sobel(picture, cv2.CV_32F, 0, 1))
    return strength, radians * np.float32(1 / (2 * np.pi))


def describe(crop: ObjectCrop, *, with_surface: bool = True) -> Descriptors:
    """Gradient histograms of a crop's silhouette, and its surface if wanted, on a grid of 4 px within the object."""
    silhouette = cv2.GaussianBlur(crop.silhouette, (5, 5), 0.9)
    places = np.argwhere(cv2.resize(silhouette, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA) > 60)
    offsets = places - places.sum(axis=0) / max(len(places), 1)
    where = offsets / np.sqrt((offsets**2).sum() / max(len(places), 1) + 1)

    strength, turns = _gradient(silhouette)
    shape = _gather(cv2.GaussianBlur(_cells(strength, turns * _BINS), (5, 5), 0.9), places, 2, 0.25 * where)
    if not with_surface:
        return Descriptors(shape, shape[:0], np.zeros(LAYOUT_LENGTH, np.float32))
    # Whether an edge goes from dark to light depends on paint and background, so a half turn changes nothing here.
    strength, turns = _gradient(crop.picture)
    surface = _cells(strength / (cv2.blur(strength, (15, 15)) + _FLAT) * silhouette, turns * (2 * _BINS))
    layout = np.sqrt(cv2.GaussianBlur(surface, (7, 7), 1.5)[1::3, 1::3]).ravel()
    return Descriptors(
        shape,
        _gather(cv2.GaussianBlur(surface, (3, 3), 0.5), places, 1, 0.16 * where),
        layout / max(float(np.linalg.norm(layout)), 1e-6),
    )

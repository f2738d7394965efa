"""Describes points of a contour by where the rest of it lies (Belongie, Malik and Puzicha, 2002)."""

import numpy as np

from occam.shared.contours.chains import Contours

_POINTS = 128
_SECTORS = 12
# In units of the points' root-mean-square distance from their centre, which makes the descriptor blind to size.
_RING_EDGES = np.array([0.2, 0.45, 0.9, 1.6], np.float32)
LENGTH = _SECTORS * (len(_RING_EDGES) + 1)


def shape_contexts(contours: Contours) -> np.ndarray:
    """Log-polar histograms about evenly spaced points: float32, points x `LENGTH`."""
    if not len(contours.points):
        return np.empty((0, LENGTH), np.float32)
    x, y = contours.points[np.linspace(0, len(contours.points) - 1, _POINTS).astype(int)].T.astype(np.float32)
    dx, dy = x - x[:, None], y - y[:, None]
    ring = np.searchsorted(_RING_EDGES**2 * (x.var() + y.var()), dx * dx + dy * dy)
    sector = np.rint(np.arctan2(dy, dx) * (_SECTORS / (2 * np.pi))).astype(int) % _SECTORS
    cell = LENGTH * np.arange(_POINTS)[:, None] + _SECTORS * ring + sector
    counts = np.bincount(cell[(dx != 0) | (dy != 0)], minlength=_POINTS * LENGTH).reshape(_POINTS, LENGTH)
    return np.sqrt(counts / _POINTS, dtype=np.float32)

"""Which edges belong to an object, and which places other objects or the picture's border hide.

Regions are polygons of `CORNERS` float32 points on the table.
"""

import math

import numpy as np

from occam.shared.compute.jit import fastmath_kernel

CORNERS = 48
_MOST_EDGES = 1 << 14


@fastmath_kernel
def resampled(ring: np.ndarray) -> np.ndarray:
    """A closed (N, 2) line as `CORNERS` evenly spaced points."""
    lengths = np.zeros(len(ring) + 1)
    for at in range(len(ring)):
        lengths[at + 1] = lengths[at] + math.hypot(ring[at - 1, 0] - ring[at, 0], ring[at - 1, 1] - ring[at, 1]) + 1e-6
    corners, at = np.empty((CORNERS, 2), np.float32), 0
    for corner in range(CORNERS):
        due = lengths[-1] * corner / CORNERS
        while lengths[at + 1] < due:
            at += 1
        share = (due - lengths[at]) / (lengths[at + 1] - lengths[at])
        for axis in range(2):
            corners[corner, axis] = ring[at - 1, axis] + share * (ring[at, axis] - ring[at - 1, axis])
    return corners


@fastmath_kernel
def beyond(region: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> np.ndarray:
    """How far each point lies outside a region; negative within it."""
    squares, inside = np.full(len(xs), 1e12, np.float32), np.zeros(len(xs), np.bool_)
    for corner in range(len(region)):
        from_x, from_y, to_y = region[corner - 1, 0], region[corner - 1, 1], region[corner, 1]
        run_x, run_y = region[corner, 0] - from_x, to_y - from_y
        inverse, slope = np.float32(1 / (run_x**2 + run_y**2 + 1e-9)), np.float32(run_x / (run_y + 1e-9))
        for at in range(len(xs)):
            x, y = xs[at] - from_x, ys[at] - from_y
            share = min(max((x * run_x + y * run_y) * inverse, np.float32(0)), np.float32(1))
            squares[at] = min(squares[at], (x - share * run_x) ** 2 + (y - share * run_y) ** 2)
            inside[at] ^= ((from_y > ys[at]) != (to_y > ys[at])) & (x < slope * y)
    for at in range(len(xs)):
        squares[at] = math.sqrt(squares[at]) * (1 - 2 * inside[at])
    return squares


@fastmath_kernel
def edges_about(edges: np.ndarray, region: np.ndarray, margin: float) -> np.ndarray:
    """Those of (N, 5) edges that lie within `margin` of a region, as (5, n)."""
    left, right, low, high = region[:, 0].min(), region[:, 0].max(), region[:, 1].min(), region[:, 1].max()
    boxed, count = np.empty(len(edges), np.int64), 0
    for at in range(len(edges)):
        boxed[count] = at
        count += int((left - margin < edges[at, 0] < right + margin) & (low - margin < edges[at, 1] < high + margin))
    some = edges[boxed[:count]]
    some = some[beyond(region, some[:, 0].copy(), some[:, 1].copy()) < margin]
    return some[:: len(some) // _MOST_EDGES + 1].T.copy()


@fastmath_kernel
def hide(
    others: np.ndarray, picture: np.ndarray, margin: float, places: np.ndarray, distances: np.ndarray
) -> np.ndarray:
    """`distances`, with 0 for each of the (2 or more, n) places that is out of sight.

    That is within `margin` of one of the (n, CORNERS, 2) other regions, or of the picture's outside.
    """
    which, distances = np.flatnonzero(distances > 1), distances.copy()
    xs, ys = places[0][which], places[1][which]
    covered = beyond(picture, xs, ys) > -margin
    for other in others:
        covered |= beyond(other, xs, ys) < margin
    distances[which[covered]] = 0
    return distances

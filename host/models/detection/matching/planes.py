"""A picture's chamfer cost for an edgel at every place and in every direction, so that matching is only looking up.

The cost is that of the best edge for the edgel, by distance, angle and faintness together. In clutter that tells more
than the nearest edge does.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from occam.host.models.detection.matching.edges import Edges
from occam.shared.compute.jit import kernel

CELL = 2
"""Pixels to a cell of a plane."""
MOST_COST = 15
"""Sixteen of these fit in a byte."""
BIN_DEGREES = 22.5
_COST_PER_BIN, _COST_OF_FAINTNESS = 7.0, 14.0
# For an edge 1, 2 and 3 cells away along x or y.
_COST_OF_DISTANCE = (5, 11, 15)
_COST_OF_THE_UNSEEN = 10


@dataclass(frozen=True, eq=False)
class CostPlanes:
    """`costs` is directions x rows x columns, uint8, with `margin` cells beyond the picture on every side.

    `integral_image[y, x]` counts the edge points in the picture's cells above and left of (x, y).
    """

    costs: np.ndarray
    margin: int
    integral_image: np.ndarray


@kernel
def _spread(plane: np.ndarray, out: np.ndarray, stride: int, prices: tuple[int, int, int]) -> None:
    near, middle, far = np.uint8(prices[0]), np.uint8(prices[1]), np.uint8(prices[2])
    a, b, c, d = plane[stride:], plane[2 * stride :], plane[3 * stride :], plane[4 * stride :]
    e, f, target = plane[5 * stride :], plane[6 * stride :], out[3 * stride :]
    for at in range(len(f)):
        best = min(c[at], np.uint8(min(b[at], d[at]) + near))
        target[at] = min(best, min(np.uint8(min(a[at], e[at]) + middle), np.uint8(min(plane[at], f[at]) + far)))


@kernel
def _fill(
    costs: np.ndarray,
    margin: int,
    counts: np.ndarray,
    points: np.ndarray,
    normals: np.ndarray,
    strengths: np.ndarray,
    both_ways: bool,
    prices: tuple[float, float, int, tuple[int, int, int]],
) -> None:
    count, rows, columns = len(costs), costs.shape[1] - 2 * margin, costs.shape[2] - 2 * margin
    stride, per_bin, faintness, unseen, per_cell = columns + 6, prices[0], prices[1], prices[2], prices[3]
    seeds = np.full((count, (rows + 6) * stride), MOST_COST, np.uint8)
    for index in range(len(points)):
        x, y = math.floor(points[index, 0] / CELL + 0.5), math.floor(points[index, 1] / CELL + 0.5)
        if not (0 <= x < columns and 0 <= y < rows):
            continue
        counts[y, x] += counts[y, x] < 255
        at, turn, base = (
            (y + 3) * stride + x + 3,
            normals[index] / BIN_DEGREES,
            faintness * (1 - strengths[index]) + 0.5,
        )
        for direction in range(math.floor(turn) - 1, math.floor(turn) + 3):
            cost = np.uint8(base + per_bin * abs(direction - turn))
            for way in range(1 + both_ways):
                plane = np.uint64((direction + 8 * way) & (count - 1))
                seeds[plane, at] = min(seeds[plane, at], cost)
    across = np.full(seeds.shape[1], MOST_COST, np.uint8)
    for direction in range(count):
        own = seeds[direction]
        _spread(own, across, 1, per_cell)
        _spread(across, own, stride, per_cell)
        # What lies beyond the picture is unknown: neither a match nor a miss.
        costs[direction].fill(unseen)
        for y in range(rows):
            source, target = own[(y + 3) * stride + 3 :], costs[direction, margin + y, margin:]
            for x in range(columns):
                target[x] = source[x]


def planes_of(edges: Edges, margin: int, *, sided: bool) -> CostPlanes:
    """Compute a picture's cost planes: if `sided`, for 16 directions of a turn, and otherwise 8 of half a turn."""
    rows, columns = (size // CELL + 1 + 2 * margin for size in edges.shape)
    costs = np.empty((16 if sided else 8, rows, columns), np.uint8)
    prices = _COST_PER_BIN, _COST_OF_FAINTNESS, _COST_OF_THE_UNSEEN, _COST_OF_DISTANCE
    counts = np.zeros((rows - 2 * margin, columns - 2 * margin), np.uint8)
    _fill(costs, margin, counts, edges.points, edges.normals, edges.strengths, sided and not edges.sided, prices)
    return CostPlanes(costs, margin, cv2.integral(counts))

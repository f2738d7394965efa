"""Contours as smooth, evenly spaced oriented points, which is how a job sees both its views and a scene."""

import math
from typing import NamedTuple

import numpy as np

from occam.host.models.detection.matching.icp import SPACING, EdgeMap, edge_map
from occam.shared.compute.jit import fastmath_kernel
from occam.shared.contours.chains import Contours

_SHORTEST = 3


class Curves(NamedTuple):
    """Oriented `points` in a job's units; the `chain` that each is of; and the index of its `pixel` in the contours.

    `size` is the picture's width and height, in the same units.
    """

    points: np.ndarray
    chain: np.ndarray
    pixel: np.ndarray
    size: tuple[float, float]

    def edge_map(self) -> EdgeMap:
        """Index the points for the rigid fitter."""
        return edge_map(self.points, self.chain, (int(self.size[1]), int(self.size[0])))


@fastmath_kernel
def _resampled(pixels: np.ndarray, starts: np.ndarray, unit: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sums = np.zeros((len(pixels) + 1, 2), np.int64)
    for at in range(len(pixels)):
        sums[at + 1, 0], sums[at + 1, 1] = sums[at, 0] + pixels[at, 0], sums[at, 1] + pixels[at, 1]
    room = int(len(pixels) * 1.5 / (SPACING * unit)) + len(starts)
    points, chain = np.empty((room, 4), np.float32), np.empty(room, np.int32)
    pixel, smooth = np.empty(room, np.int32), np.empty((len(pixels), 2), np.float32)
    count, reach = 0, round(1.6 * unit)
    for own in range(len(starts) - 1):
        first, last, begun = starts[own], starts[own + 1] - 1, count
        for at in range(first, last + 1):
            half = min(reach, at - first, last - at)
            for axis in range(2):
                smooth[at, axis] = (sums[at + half + 1, axis] - sums[at - half, axis]) / ((2 * half + 1) * unit)
        due = SPACING / 2
        for at in range(first, last):
            x, y = smooth[at + 1, 0] - smooth[at, 0], smooth[at + 1, 1] - smooth[at, 1]
            length = math.sqrt(x * x + y * y)
            while due < length and count < room:
                behind, ahead = max(at - max(reach, 2) + 1, first), min(at + max(reach, 2), last)
                run_x, run_y = smooth[ahead, 0] - smooth[behind, 0], smooth[ahead, 1] - smooth[behind, 1]
                run = math.sqrt(run_x * run_x + run_y * run_y) + 1e-6
                points[count, 0], points[count, 1] = smooth[at, 0] + x * due / length, smooth[at, 1] + y * due / length
                points[count, 2], points[count, 3], chain[count], pixel[count] = run_y / run, -run_x / run, own, at
                count, due = count + 1, due + SPACING
            due = max(due - length, 0)
        count = begun if count - begun < _SHORTEST else count
    return points[:count], chain[:count], pixel[:count]


def curves_of(contours: Contours, unit: float) -> Curves:
    """Smooth and resample contours. `unit` is the number of pixels in one of the job's units, at least a half."""
    height, width = contours.shape
    return Curves(*_resampled(contours.points, contours.starts, unit), (width / unit, height / unit))

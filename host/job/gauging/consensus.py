"""Merges the edges of several samples into the outline that they agree on."""

import math

import numpy as np

from occam.shared.compute.jit import fastmath_kernel

_SPACING, _ALONG, _ACROSS, _ROUNDS = 1.7, 1.6, 0.9, 3
_NEIGHBOURHOOD, _GRAZING = 9.0, 0.03


@fastmath_kernel
def lifted(edges: np.ndarray, pose: np.ndarray, lens: np.ndarray) -> np.ndarray:
    """One object's (5, N) edges as an outline in its own frame, given its flat pose.

    Heights are smoothed. An edge that faces the camera weighs little, as it may be the foot of the object's side.
    """
    count = edges.shape[1]
    outline, heights = np.zeros((count, 8), np.float32), np.empty(count, np.float32)
    # The shadow beyond the foot of a side is narrower than the top's.
    facing = ((lens[0] - edges[0]) * edges[2] + (lens[1] - edges[1]) * edges[3]) / lens[2]
    known = (edges[4] >= 0) & (facing < _GRAZING)
    known = known if known.sum() > 5 else edges[4] >= 0
    for at in range(count):
        x, y, to_x, to_y = edges[0, at], edges[1, at], edges[2, at], edges[3, at]
        reach, found = _NEIGHBOURHOOD, 0
        while found < 3 and reach < 200:
            found = 0
            for other in range(count):
                if known[other] and (edges[0, other] - x) ** 2 + (edges[1, other] - y) ** 2 < reach**2:
                    heights[found], found = edges[4, other], found + 1
            reach *= 1.4
        top = min(np.sort(heights[:found])[found // 2], lens[2] / 2) if found else 0.0
        side = max(facing[at] * (top + 2), 0)
        x = lens[0] + (x - lens[0]) * (1 - top / lens[2]) - pose[0, 3]
        y = lens[1] + (y - lens[1]) * (1 - top / lens[2]) - pose[1, 3]
        outline[at, 0], outline[at, 1] = pose[0, 0] * x + pose[1, 0] * y, pose[0, 1] * x + pose[1, 1] * y
        outline[at, 2], outline[at, 3] = pose[0, 0] * to_x + pose[1, 0] * to_y, pose[0, 1] * to_x + pose[1, 1] * to_y
        outline[at, 4], outline[at, 5] = top, 0.03 + 0.97 / (1 + (2 * side) ** 2)
    return outline


@fastmath_kernel
def thinned(points: np.ndarray, across: float) -> np.ndarray:
    """Whether each point is the first one at its place that faces its way. Such a place is `across` units thick."""
    kept, chosen, count = np.zeros(len(points), np.bool_), np.empty((4, len(points)), np.float32), 0
    for at in range(len(points)):
        x, y, to_x, to_y, taken = points[at, 0], points[at, 1], points[at, 2], points[at, 3], False
        for other in range(count):
            off_x, off_y = chosen[0, other] - x, chosen[1, other] - y
            taken |= (
                (abs(off_x * to_y - off_y * to_x) < _SPACING)
                & (abs(off_x * to_x + off_y * to_y) < across)
                & (chosen[2, other] * to_x + chosen[3, other] * to_y > 0.6)
            )
        if not taken:
            kept[at], chosen[:, count], count = True, points[at, :4], count + 1
    return kept


@fastmath_kernel
def _shifted(points: np.ndarray, cloud: np.ndarray) -> None:
    """Move each point across to the middle of its neighbours in the (8, N) cloud. Its weight becomes their sum."""
    for point in points:
        for _ in range(_ROUNDS):
            x, y, to_x, to_y = point[0], point[1], point[2], point[3]
            total = gap = sum_x = sum_y = top = np.float32(1e-9)
            for other in range(cloud.shape[1]):
                off_x, off_y = cloud[0, other] - x, cloud[1, other] - y
                across, along = off_x * to_x + off_y * to_y, off_x * to_y - off_y * to_x
                far = (along * np.float32(0.5 / _ALONG)) ** 2 + (across * np.float32(0.5 / _ACROSS)) ** 2
                weight = max(np.float32(1) - far, np.float32(0)) ** 2 * cloud[5, other]
                weight *= np.float32(cloud[2, other] * to_x + cloud[3, other] * to_y > 0.6)
                total, gap, top = total + weight, gap + weight * across, top + weight * cloud[4, other]
                sum_x, sum_y = sum_x + weight * cloud[2, other], sum_y + weight * cloud[3, other]
            length = math.hypot(sum_x, sum_y)
            point[0], point[1], point[2], point[3] = (
                x + to_x * gap / total,
                y + to_y * gap / total,
                sum_x / length,
                sum_y / length,
            )
            point[4], point[5] = top / total, total


@fastmath_kernel
def in_order(points: np.ndarray) -> np.ndarray:
    """The points, each followed by the nearest of the rest, so that they run along the outline."""
    points = points.copy()
    for at in range(1, len(points)):
        squares = (points[at:, 0] - points[at - 1, 0]) ** 2 + (points[at:, 1] - points[at - 1, 1]) ** 2
        nearest, own = at + squares.argmin(), points[at].copy()
        points[at] = points[nearest]
        points[nearest] = own
    return points


def merged(cloud: np.ndarray) -> np.ndarray:
    """Evenly spaced points along the ridges of a cloud of outline points, with the cloud's density as their weight."""
    points = cloud[np.argsort(-cloud[:, 5], kind="stable")]
    points = points[thinned(points, 1.0)]
    _shifted(points, cloud.T.copy())
    points = points[np.argsort(-points[:, 5], kind="stable")]
    return np.asarray(points[thinned(points, 1.5)])

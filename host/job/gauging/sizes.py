"""An object's length, width and holes: its face's, moved to where its edges are seen."""

import math

import numpy as np

from occam.host.job.gauging.edges import HEIGHT
from occam.host.job.gauging.face import Face
from occam.host.job.gauging.pose import SIDE, TOP, Match
from occam.shared.compute.jit import fastmath_kernel

_END, _FARTHEST = 1.2, 12.0


@fastmath_kernel
def _extent(points: np.ndarray, found: Match, radians: float) -> float:
    """Between the two ends in a direction; -1 if one of them is not seen."""
    along = points[:, 0] * math.cos(radians) + points[:, 1] * math.sin(radians)
    extent, moved = 0.0, np.empty(len(points))
    for sign in (-1, 1):
        end, count = (sign * along).max(), 0
        for at in range(len(points)):
            facing = sign * (points[at, 2] * math.cos(radians) + points[at, 3] * math.sin(radians))
            is_seen = found.distances[at] < min(abs(found.gaps[at]) + 2, _FARTHEST)
            if sign * along[at] > end - _END and facing > 0.5 and is_seen:
                moved[count], count = sign * along[at] + found.gaps[at] * facing, count + 1
        if not count:
            return -1.0
        extent += np.sort(moved[:count])[count * 2 // 3]
    return extent


def sizes(face: Face, found: Match, holes: np.ndarray) -> list[float | None]:
    """Its length, its width, and each hole's diameter, given its `hole_changes`; None for what is not seen."""
    extents = (_extent(face.points, found, math.radians(face.axis + turn)) for turn in (0, 90))
    diameters = (
        diameter + 2 * growth if in_place > 0.25 or abs(growth) > 1 else -1
        for diameter, (_, _, growth, in_place) in zip(face.diameters, holes.tolist(), strict=True)
    )
    return [each if each > 0 else None for each in (*extents, *diameters)]


@fastmath_kernel
def rise_by_shadows(points: np.ndarray, found: Match, edges: np.ndarray) -> float:
    """How much higher an object's edges are than its face's, by the median of the shadows that are in plain view."""
    rises, count = np.empty(len(points)), 0
    for at in range(len(points)):
        if found.distances[at] < 2 and not found.seen[SIDE, at] and edges[HEIGHT, found.partners[at]] >= 0:
            rises[count], count = edges[HEIGHT, found.partners[at]] - points[at, TOP], count + 1
    return float(np.sort(rises[:count])[count // 2]) if count > 8 else 0.0

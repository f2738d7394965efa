"""Finds where an object's edges depart from its face.

Contours drop out, and false ones appear. So a fault needs both: taught outline that is not seen, and edges beside it
that nothing taught explains. A whole hole is the exception, either way.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from occam.host.job.gauging import pose as posing
from occam.host.job.gauging.face import HOLE, SLACK, Face
from occam.host.job.gauging.pose import WEIGHT, Match
from occam.host.models.findings import FaultKind
from occam.shared.compute.jit import fastmath_kernel

TOLERANCE = 2.0
"""By default, how far an edge may lie beyond the range of good samples, in the gauge's units."""

_UNEXPLAINED, _TRUSTED, _LINK = 1.1, 0.25, 6.0
_SCRAP, _USUAL_EDGES = 3.5, 12
_FEWEST_PAIRS, _FEWEST_BENT, _FEWEST_ROUND = 3, 10, 8


class Limit(NamedTuple):
    """How far an edge may stray: by the `tolerance`, and by the `doubt` about where it should be."""

    tolerance: float
    doubt: float

    def for_edges(self, count: float) -> float:
        """What is in doubt moves a short stretch much further than it moves a long one."""
        return self.tolerance + self.doubt * min(max(_USUAL_EDGES / count, 0.3), 2.5)


class Departure(NamedTuple):
    """A fault on the table: the (n, 2) places that it involves, and its size."""

    kind: FaultKind
    places: np.ndarray
    size: float


type Hidden = Callable[[np.ndarray], np.ndarray]
"""Says for each of (n, 2) places whether it is out of sight."""


def in_sight(places: np.ndarray) -> np.ndarray:
    """A `Hidden` that hides nothing."""
    return np.zeros(len(places), bool)


@fastmath_kernel
def _displaced(
    points: np.ndarray, found: Match, edges: np.ndarray, nearest: np.ndarray, strays: np.ndarray, tolerance: float
) -> np.ndarray:
    """Pairs of a point and an edge across from it, neither of which has a closer partner.

    Rows are the point's x and y, the edge's, the normal, the gap, the point's hole and the edge's index.
    """
    seen, rows, count = found.seen, np.empty((len(points) + len(nearest), 9), np.float32), 0
    for index in range(len(rows)):
        from_point = index < len(points)
        at, edge = (index, found.partners[index]) if from_point else (nearest[index - len(points)], index - len(points))
        if edge < 0 or at >= len(points) or points[at, WEIGHT] < _TRUSTED:
            continue
        own, other = (found.distances[at], strays[edge]) if from_point else (strays[edge], found.distances[at])
        gap = (edges[0, edge] - seen[0, at]) * seen[2, at] + (edges[1, edge] - seen[1, at]) * seen[3, at]
        gap -= min(max(gap, 0), seen[posing.SIDE, at])
        if min(own, abs(gap)) > tolerance + points[at, SLACK] and abs(gap) > own / 2 and other > _UNEXPLAINED:
            rows[count, 0], rows[count, 1], rows[count, 2], rows[count, 3] = (
                seen[0, at],
                seen[1, at],
                edges[0, edge],
                edges[1, edge],
            )
            rows[count, 4], rows[count, 5], rows[count, 6], rows[count, 7] = (
                seen[2, at],
                seen[3, at],
                gap,
                points[at, HOLE],
            )
            rows[count, 8], count = edge, count + 1
    return rows[:count]


@fastmath_kernel
def _groups(places: np.ndarray, kinds: np.ndarray, fewest: int) -> list[np.ndarray]:
    """The indices of each chain of neighbouring (n, 2) places of one kind, if it has so many."""
    groups, order, taken, count = (
        [np.empty(0, np.int64) for _ in range(0)],
        np.empty(len(places), np.int64),
        np.zeros(len(places), np.bool_),
        0,
    )
    for seed in range(len(places)):
        if taken[seed]:
            continue
        first = head = count
        order[count], taken[seed], count = seed, True, count + 1
        while head < count:
            at, head = order[head], head + 1
            for other in range(seed, len(places)):
                near = (places[other, 0] - places[at, 0]) ** 2 + (places[other, 1] - places[at, 1]) ** 2 < _LINK**2
                if near and not taken[other] and kinds[other] == kinds[at]:
                    order[count], taken[other], count = other, True, count + 1
        if count - first >= fewest:
            groups.append(order[first:count])
    return groups


@fastmath_kernel
def hole_changes(points: np.ndarray, found: Match) -> np.ndarray:
    """For each hole, a row of its shift (x, y), its radius's growth, and the share of its rim that is where taught."""
    changes = np.zeros((int(points[:, HOLE].max()), 4))
    for hole in range(len(changes)):
        own, change = np.flatnonzero(points[:, HOLE] == hole + 1), changes[hole]
        for tolerance in (8.0, 8.0, 3.0, 3.0, 1.0, 1.0, 1.0):
            for term in range(3):
                pull = total = 1e-3
                for at in own:
                    levers = found.seen[2, at], found.seen[3, at], np.float32(-1)
                    miss = found.gaps[at] - levers[0] * change[0] - levers[1] * change[1] + change[2]
                    weight = (found.partners[at] >= 0) / (1 + (miss / tolerance) ** 2) ** 2
                    pull, total = pull + weight * miss * levers[term], total + weight * levers[term] ** 2
                change[term] += pull / total
        change[3] = np.mean(found.distances[own] < 2.5 + points[own, SLACK])
    return changes


@fastmath_kernel
def _substantial(pairs: np.ndarray, edges: np.ndarray, strays: np.ndarray) -> np.ndarray:
    """Whether each pair's edge is one of enough unexplained ones. A scrap of false contour is not."""
    loose, sizes = np.flatnonzero(strays > _UNEXPLAINED), np.zeros(len(strays))
    for group in _groups(edges.T[loose], np.zeros(len(loose), np.bool_), 1):
        sizes[loose[group]] = len(group)
    return sizes[pairs[:, 8].astype(np.int64)] >= np.maximum(np.abs(pairs[:, 6]) / _SCRAP, _SCRAP)


def _radius(places: np.ndarray) -> float:
    return float(np.hypot(*(places - places.mean(axis=0)).T).mean())


def _with_bends(pieces: list[tuple[Departure, np.ndarray]], middle: np.ndarray, reach: float) -> list[Departure]:
    """Material that is missing on one side of a limb and extra on the other is a bend. Each comes with its pairs."""
    shifts = [(rows[:, 4:6] * rows[:, 6:7]).mean(axis=0) for _, rows in pieces]
    bent = set()
    for (one, (first, rows)), (other, (second, others)) in itertools.combinations(enumerate(pieces), 2):
        if first.kind != second.kind and min(len(rows), len(others)) >= _FEWEST_BENT:
            shift, arm = shifts[one] + shifts[other], first.places.mean(axis=0) - middle
            sideways = abs(shift @ arm) < 0.8 * np.hypot(*shift) * np.hypot(*arm)
            near = math.dist(first.places.mean(axis=0), second.places.mean(axis=0)) < reach / 2
            bent |= {one, other} if sideways and near and shifts[one] @ shifts[other] > 0 else set()
    rest = [each for at, (each, _) in enumerate(pieces) if at not in bent]
    limbs = [pieces[at][0] for at in bent]
    return rest + (
        [Departure("bent", np.vstack([each.places for each in limbs]), max(each.size for each in limbs))]
        if bent
        else []
    )


def find_faults(
    face: Face, pose: np.ndarray, lens: np.ndarray, found: Match, edges: np.ndarray, limit: Limit, hidden: Hidden
) -> list[Departure]:
    """The faults of an object whose (5, N) edges were `found` to match a face at a pose; the largest first."""
    tolerance = limit.for_edges(math.inf)
    nearest, strays = posing.departures(posing.as_seen(face.every_point, pose, lens), edges)
    pairs, faults = _displaced(face.points, found, edges, nearest, strays, tolerance), []
    if len(pairs) >= _FEWEST_PAIRS:
        pairs = pairs[_substantial(pairs, edges, strays)]
        pairs = pairs[~(hidden(pairs[:, :2]) | hidden(pairs[:, 2:4]))]
    for number, (x, y, growth, in_place) in enumerate(hole_changes(face.points, found).tolist(), 1):
        moves = np.count_nonzero(pairs[:, 7] == number) if len(pairs) else 0
        if in_place > 0.25 and moves < _FEWEST_PAIRS:
            continue
        own = face.points[:, HOLE] == number
        rim, shift = found.seen[:2, own].T, math.hypot(x, y)
        if hidden(rim).any() or (radius := _radius(rim)) < limit.for_edges(len(rim)):
            continue
        if (
            np.mean(found.distances[own] > radius / 2 + 2) > 0.7
            and np.mean(strays[found.partners[own]] > _UNEXPLAINED) < 0.5
        ):
            faults.append(Departure("hole_absent", rim, 2 * radius))
        elif moves >= _FEWEST_PAIRS and max(shift, abs(growth)) > 0.7 * limit.for_edges(len(rim)):
            faults.append(
                Departure("hole_moved", rim, shift)
                if shift > abs(growth)
                else Departure("hole_size", rim, 2 * abs(growth))
            )
        else:
            continue
        pairs = pairs[pairs[:, 7] != number]
    pieces = []
    for group in _groups(pairs[:, 2:4], pairs[:, 6] > 0, _FEWEST_PAIRS) if len(pairs) >= _FEWEST_PAIRS else ():
        rows = pairs[group]
        *_, third, size, _ = np.sort(np.abs(rows[:, 6])).tolist()
        if third < limit.for_edges(len(set(rows[:, 8].tolist()))):
            continue
        pieces.append((Departure("extra" if rows[0, 6] > 0 else "missing", rows[:, :4].reshape(-1, 2), size), rows))
    faults += _with_bends(pieces, pose[:2, 3], face.reach) if pieces else []
    loose = edges[:4, strays > sum(limit) + 1].T
    for group in (
        _groups(loose[:, :2], loose[:, 0] < np.inf, _FEWEST_ROUND) if len(loose) >= _FEWEST_ROUND and not faults else ()
    ):
        rim, normals = loose[group, :2], loose[group, 2:]
        inwards = np.mean(((rim - rim.mean(axis=0)) * normals).sum(axis=1) < -tolerance / 2) > 0.85
        if inwards and np.hypot(*normals.mean(axis=0)) < 0.25 and not hidden(rim).any():
            faults.append(Departure("hole_extra", rim, 2 * _radius(rim)))
    return sorted(faults, key=lambda each: -each.size)

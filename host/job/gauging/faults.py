"""Finds where an object's edges depart from its face.

Contours drop out, and false ones appear. So a fault needs both: taught outline that is not seen, and edges beside it
that nothing taught explains. A whole hole is the exception, either way.
"""

import itertools
import math
from collections.abc import Callable, Iterator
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
_EDGE, _NORMAL, _GAP, _HOLE, _RUN = slice(2, 4), slice(4, 6), 6, 7, 8
_REVERSED = np.array([[1], [1], [-1], [-1], [1]], np.float32)
_SCRAP, _USUAL_EDGES, _FEWEST_POINTS = 3.5, 14, 3
_FEWEST_PAIRS, _FEWEST_BENT, _FEWEST_ROUND = 3, 10, 8


class Limit(NamedTuple):
    """How far an edge may stray: by the `tolerance`, and by the `doubt` about where it should be."""

    tolerance: float
    doubt: float

    def for_edges(self, count: float) -> float:
        """What is in doubt moves a short stretch much further than it moves a long one."""
        return self.tolerance + self.doubt * min(max((_USUAL_EDGES / count) ** 1.5, 0.3), 2.5)


class Departure(NamedTuple):
    """A fault on the table: the (n, 2) places that it involves, and its size."""

    kind: FaultKind
    places: np.ndarray
    size: float


type Hide = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Given rows of x and y, and how far each place is out, gives the same with 0 for those that are out of sight."""


def in_sight(_: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """A `Hide` that hides nothing."""
    return distances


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
def _rejoins(edges: np.ndarray, strays: np.ndarray, at: int, step: int) -> bool:
    """Whether an edge's contour, followed one way, soon runs on along the taught outline."""
    for other in range(at + step, at + 5 * step, step):
        if (
            not 0 <= other < len(strays)
            or math.hypot(edges[0, other] - edges[0, other - step], edges[1, other] - edges[1, other - step]) > _LINK
        ):
            return False
        if strays[other] <= _UNEXPLAINED:
            return True
    return False


@fastmath_kernel
def _substantial(pairs: np.ndarray, edges: np.ndarray, strays: np.ndarray) -> np.ndarray:
    """The pairs whose edge is no scrap of false contour, with the length of its unexplained run in place of its index.

    A short run counts if it is a short cut in an unbroken outline, as where a tooth is gone.
    """
    loose, sizes, kept = np.flatnonzero(strays > _UNEXPLAINED), np.zeros(len(strays)), np.empty(len(pairs), np.bool_)
    for group in _groups(edges[:2].T[loose], np.zeros(len(loose), np.bool_), 1):
        sizes[loose[group]] = len(group)
    pairs = pairs.copy()
    for at, pair in enumerate(pairs):
        edge = int(pair[_RUN])
        pair[_RUN] = size = sizes[edge]
        is_short_cut = (
            size >= 2
            and abs(pair[_GAP]) < 6 * size
            and _rejoins(edges, strays, edge, 1)
            and _rejoins(edges, strays, edge, -1)
        )
        kept[at] = is_short_cut or size >= max(abs(pair[_GAP]) / _SCRAP, _SCRAP)
    return pairs[kept]


def _radius(places: np.ndarray) -> float:
    return float(np.hypot(*(places - places.mean(axis=0)).T).mean())


def _with_bends(pieces: list[tuple[Departure, np.ndarray]], middle: np.ndarray, reach: float) -> list[Departure]:
    """Material that is missing on one side of a limb and extra on the other is a bend. Each comes with its pairs."""
    shifts = [(rows[:, _NORMAL] * rows[:, _GAP, None]).mean(axis=0) for _, rows in pieces]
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


def _hole_fault(
    face: Face, found: Match, strays: np.ndarray, number: int, change: list[float], limit: Limit
) -> Departure | None:
    own, (x, y, growth, _) = face.points[:, HOLE] == number, change
    rim, shift = found.seen[:2, own].T, math.hypot(x, y)
    if (radius := _radius(rim)) < limit.for_edges(len(rim)):
        return None
    if (
        np.mean(found.distances[own] > radius / 2 + 2) > 0.7
        and np.mean(strays[found.partners[own]] > _UNEXPLAINED) < 0.5
    ):
        return Departure("hole_absent", rim, 2 * radius)
    if max(shift, abs(growth)) > 0.7 * limit.for_edges(len(rim)):
        return (
            Departure("hole_moved", rim, shift) if shift > abs(growth) else Departure("hole_size", rim, 2 * abs(growth))
        )
    return None


def _pieces(pairs: np.ndarray, limit: Limit) -> Iterator[tuple[Departure, np.ndarray]]:
    """Material that is missing or extra, each with its pairs."""
    for group in _groups(pairs[:, _EDGE].copy(), pairs[:, _GAP] > 0, _FEWEST_PAIRS):
        rows = pairs[group]
        *_, third, size, _ = np.sort(np.abs(rows[:, _GAP])).tolist()
        points, edges = len(set(rows[:, 0].tolist())), float(rows[:, _RUN].max())
        # An inner contour that leaves the outline at a corner is across from that one point alone.
        if points >= _FEWEST_POINTS and third >= limit.for_edges(min(edges, 2 * points)):
            yield Departure("extra" if rows[0, _GAP] > 0 else "missing", rows[:, :4].reshape(-1, 2), size), rows


def _extra_holes(loose: np.ndarray, tolerance: float) -> Iterator[Departure]:
    """Loops that face inwards, among (n, 4) unexplained edges."""
    for group in _groups(loose[:, :2].copy(), np.zeros(len(loose), bool), _FEWEST_ROUND):
        rim, normals = loose[group, :2], loose[group, 2:]
        if math.hypot(*normals.sum(axis=0).tolist()) < len(rim) / 4:
            inwards = ((rim - rim.mean(axis=0)) * normals).sum(axis=1) < -tolerance / 2
            yield from [Departure("hole_extra", rim, 2 * _radius(rim))] * bool(inwards.mean() > 0.85)


def find_faults(
    face: Face, pose: np.ndarray, lens: np.ndarray, found: Match, edges: np.ndarray, limit: Limit, hide: Hide
) -> list[Departure]:
    """The faults of an object whose (5, N) edges were `found` to match a face at a pose; the largest first."""
    tolerance, found = limit.for_edges(math.inf), found._replace(distances=hide(found.seen, found.distances))
    nearest, strays = posing.departures(posing.as_seen(face.every_point, pose, lens), edges)
    strays, faults = hide(edges, strays), list[Departure]()
    if len(pairs := _displaced(face.points, found, edges, nearest, strays, tolerance)) >= _FEWEST_PAIRS:
        # A contour that lies on the outline with its near side the wrong way round is no new edge.
        reversed_strays = posing.departures(found.seen, edges * _REVERSED)[1]
        pairs = _substantial(pairs, edges, np.minimum(strays, reversed_strays))
    for number, change in enumerate(hole_changes(face.points, found).tolist() if face.diameters else (), 1):
        has_moved = len(pairs) >= _FEWEST_PAIRS and np.count_nonzero(pairs[:, _HOLE] == number) >= _FEWEST_PAIRS
        fault = _hole_fault(face, found, strays, number, change, limit) if has_moved or change[3] < 0.25 else None
        # Part of a rim may say that a hole is wrong, but not how.
        if (
            fault
            and (has_moved or fault.kind == "hole_absent")
            and hide(fault.places.T.copy(), np.full(len(fault.places), 9, "f4")).all()
        ):
            faults.append(fault)
            pairs = pairs[pairs[:, _HOLE] != number]
    if len(pairs) >= _FEWEST_PAIRS:
        faults += _with_bends(list(_pieces(pairs, limit)), pose[:2, 3], face.reach)
    if not faults and np.count_nonzero(loose := strays > sum(limit) + 1) >= _FEWEST_ROUND:
        faults += _extra_holes(edges[:4, loose].T, tolerance)
    return sorted(faults, key=lambda each: -each.size)

"""Proposes poses without sweeping any view: pairs of contour points vote (point pair features; Drost et al., 2010).

One oriented point of a view laid on one of the scene fixes a pose. Each point about such an anchor has a key that a
turn does not change: how far away it is, in which direction, and which way it faces. An inverted index gives the
anchors of all views that have a point with that key, and the anchor with the most votes is tried.
"""

import math
from typing import NamedTuple

import numpy as np

from occam.shared.compute.jit import fastmath_kernel

_NEAREST, _REACH = 6.0, 100.0
_RINGS, _BEARINGS, _FACINGS = 18, 24, 16
_KEYS = _RINGS * _BEARINGS * _FACINGS
# In points along a chain: the reach of the chord that gives a steady normal, and the steps between those used.
_CHORD, _ANCHOR_STEP, _VOTER_STEP = 3, 3, 3
_MOST_VOTES = 6000
# A key's rarity is below the first. One on the seed's own chain votes as if it were rarer by the second.
_RANKS, _KIN_RANKS = 32, 4
_TURN = np.float32(2 * np.pi)


class VoteIndex(NamedTuple):
    """Key `k` has the `entries[starts[k]:starts[k + 1]]`, each the number of an anchor, and a vote of
    `rarities[k]`.

    An anchor is a row of x, y and direction. View `v` has those at `firsts[v]:firsts[v + 1]`. `norms` even out the
    votes, of which an anchor among many contours gets more by chance.
    """

    starts: np.ndarray
    entries: np.ndarray
    rarities: np.ndarray
    anchors: np.ndarray
    firsts: np.ndarray
    norms: np.ndarray


@fastmath_kernel
def _turns(x: np.float32, y: np.float32) -> np.float32:
    """The direction of (x, y), from 0 to 1. Good to a quarter of a degree, and far faster than `atan2`."""
    low, high = min(abs(x), abs(y)), max(abs(x), abs(y)) + np.float32(1e-9)
    slope = low / high
    turns = slope * (np.float32(0.125) + np.float32(0.0435) * (np.float32(1) - slope))
    turns = np.float32(0.25) - turns if abs(y) > abs(x) else turns
    turns = np.float32(0.5) - turns if x < 0 else turns
    return np.float32(np.float32(1) - turns if y < 0 else turns)


@fastmath_kernel
def chord_normals(points: np.ndarray, chain: np.ndarray) -> np.ndarray:
    """For (N, 4) oriented points, (N, 3) rows of x, y and the direction of a longer chord's normal, in turns."""
    steady = np.empty((len(points), 3), np.float32)
    for at in range(len(points)):
        behind = ahead = at
        while behind > max(at - _CHORD, 0) and chain[behind - 1] == chain[at]:
            behind -= 1
        while ahead < min(at + _CHORD, len(points) - 1) and chain[ahead + 1] == chain[at]:
            ahead += 1
        steady[at, 0], steady[at, 1] = points[at, 0], points[at, 1]
        steady[at, 2] = _turns(points[ahead, 1] - points[behind, 1], points[behind, 0] - points[ahead, 0])
    return steady


@fastmath_kernel
def _measure(anchor: np.ndarray, others: np.ndarray, count: int, measures: np.ndarray) -> None:
    """The ring, bearing and facing of each of `others` (3 x n) from the anchor, in bins. Rings widen outwards."""
    x, y, direction = anchor[0], anchor[1], anchor[2]
    nearest, per_root = np.float32(math.sqrt(_NEAREST)), np.float32(_RINGS / (math.sqrt(_REACH) - math.sqrt(_NEAREST)))
    for at in range(count):
        off_x, off_y = others[0, at] - x, others[1, at] - y
        measures[0, at] = (np.sqrt(np.sqrt(off_x * off_x + off_y * off_y)) - nearest) * per_root
        # Straight and square things are common, so their angles lie in the middles of bins.
        measures[1, at] = (_turns(off_x, off_y) - direction + np.float32(2)) * np.float32(_BEARINGS) + np.float32(0.5)
        measures[2, at] = (others[2, at] - direction + np.float32(2)) * np.float32(_FACINGS) + np.float32(0.5)


@fastmath_kernel
def _key(ring: float, bearing: float, facing: float) -> int:
    return int((np.uint32(ring) * _BEARINGS + np.uint32(bearing) % _BEARINGS) * _FACINGS + np.uint32(facing) % _FACINGS)


@fastmath_kernel
def _keys_about(
    anchor: np.ndarray, others: np.ndarray, measures: np.ndarray, seen: np.ndarray, keys: np.ndarray
) -> int:
    """Fill `keys` with those of an anchor in a view, and their near misses. Gives their number."""
    _measure(anchor, others, others.shape[1], measures)
    count = 0
    for at in range(others.shape[1]):
        for corner in range(8):
            ring = measures[0, at] + (0.3 if corner & 1 else -0.3)
            if 0 <= ring < _RINGS:
                key = _key(
                    ring,
                    measures[1, at] + (0.3 if corner & 2 else -0.3),
                    measures[2, at] + (0.3 if corner & 4 else -0.3),
                )
                keys[count] = key
                count += not seen[key]
                seen[key] = True
    for key in keys[:count]:
        seen[key] = False
    return count


@fastmath_kernel
def build_index(points: np.ndarray, chain: np.ndarray, starts: np.ndarray) -> VoteIndex:
    """Index views by their point pair features. View `v` has the oriented `points[starts[v]:starts[v + 1]]`."""
    firsts = np.zeros(len(starts), np.int64)
    firsts[1:] = np.cumsum((starts[1:] - starts[:-1] + _ANCHOR_STEP - 1) // _ANCHOR_STEP)
    anchors, norms = np.empty((firsts[-1], 3), np.float32), np.empty(firsts[-1], np.float32)
    seen, keys = np.zeros(_KEYS, np.bool_), np.empty(_KEYS + 1, np.int64)
    ends, entries = np.zeros(_KEYS + 2, np.int64), np.empty(0, np.uint32)
    for filling in (False, True):
        for view in range(len(starts) - 1):
            steady = chord_normals(points[starts[view] : starts[view + 1]], chain[starts[view] : starts[view + 1]])
            anchors[firsts[view] : firsts[view + 1]] = steady[::_ANCHOR_STEP]
            others = steady.T.copy()
            measures = np.empty_like(others)
            for anchor in range(firsts[view], firsts[view + 1]):
                count = _keys_about(anchors[anchor], others, measures, seen, keys)
                norms[anchor] = 64 / math.sqrt(count + 100)
                for key in keys[:count]:
                    if filling:
                        entries[ends[key + 1]] = anchor
                    ends[key + 2 - filling] += 1
        if not filling:
            ends = np.cumsum(ends)
            entries = np.empty(ends[-1], np.uint32)
    rarities = np.empty(_KEYS, np.uint8)
    for key in range(_KEYS):
        rarities[key] = min(3 * math.log(len(anchors) / (ends[key + 1] - ends[key] + 1) + 1), _RANKS - 1)
    return VoteIndex(ends[:-1], entries, rarities, anchors, firsts, norms)


@fastmath_kernel
def _by_cell(steady: np.ndarray, free: np.ndarray, columns: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The voters in the order of their cells, and where each cell's begin."""
    voters = np.flatnonzero(free[::_VOTER_STEP]) * _VOTER_STEP
    cells, begins = np.empty(len(voters), np.int64), np.zeros(rows * columns + 2, np.int64)
    for at, voter in enumerate(voters):
        cells[at] = int(steady[voter, 1] * 2 / _REACH) * columns + int(steady[voter, 0] * 2 / _REACH)
        begins[cells[at] + 2] += 1
    begins, ordered = np.cumsum(begins), np.empty_like(voters)
    for at, voter in enumerate(voters):
        ordered[begins[cells[at] + 1]] = voter
        begins[cells[at] + 1] += 1
    return ordered, begins


@fastmath_kernel
def propose(
    index: VoteIndex,
    allowed: np.ndarray,
    steady: np.ndarray,
    chain: np.ndarray,
    free: np.ndarray,
    seeds: np.ndarray,
    each: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The likeliest `allowed` views at the scene's points `seeds`, `each` for a seed. Only `free` points vote.

    Gives each proposal's view, its pose, and its seed's number.
    """
    if not len(seeds):
        return np.empty(0, np.int64), np.empty((0, 8)), np.empty(0, np.int64)
    columns, rows = int(steady[:, 0].max() * 2 / _REACH) + 1, int(steady[:, 1].max() * 2 / _REACH) + 1
    voters, begins = _by_cell(steady, free, columns, rows)
    others, measures = np.empty((3, len(voters)), np.float32), np.empty((3, len(voters)), np.float32)
    kin, keys = np.empty(len(voters), np.bool_), np.empty(len(voters), np.uint32)
    ranks, seen, costs = (
        np.empty(len(voters), np.int32),
        np.full(_KEYS, -1, np.int32),
        np.empty(_RANKS + _KIN_RANKS, np.int64),
    )
    votes, best = np.zeros(len(index.anchors), np.uint16), np.empty(len(allowed), np.int32)
    views, poses, found = np.empty(len(seeds) * each, np.int64), np.zeros((len(seeds) * each, 8)), 0
    sources, starts, entries, firsts, norms = (
        np.empty_like(views),
        index.starts,
        index.entries,
        index.firsts,
        index.norms,
    )
    for number, seed in enumerate(seeds):
        row, column, count = int(steady[seed, 1] * 2 / _REACH), int(steady[seed, 0] * 2 / _REACH), 0
        for down in range(max(row - 2, 0), min(row + 3, rows)):
            for at in range(
                begins[down * columns + max(column - 2, 0)], begins[down * columns + min(column + 3, columns)]
            ):
                voter = np.uint64(voters[at])
                others[0, count], others[1, count], others[2, count] = (
                    steady[voter, 0],
                    steady[voter, 1],
                    steady[voter, 2],
                )
                kin[count] = chain[voter] == chain[seed]
                count += 1
        _measure(steady[seed], others, count, measures)
        # The rarest keys say most and cost least, so they vote first, and the work does not grow with the views.
        costs[:], used = 0, 0
        for at in range(count):
            if 0 <= measures[0, at] < _RINGS:
                key = _key(measures[0, at], measures[1, at], measures[2, at])
                if seen[key] != number:
                    seen[key], keys[used], kin[used] = number, key, kin[at]
                    ranks[used] = _RANKS - index.rarities[key] + _KIN_RANKS * (not kin[at]) - 1
                    costs[ranks[used]] += starts[key + 1] - starts[key]
                    used += 1
        last, spent = 0, costs[0]
        while spent < _MOST_VOTES and last < len(costs) - 1:
            last += 1
            spent += costs[last]
        for at in range(used):
            if ranks[at] <= last:
                weight = np.uint16(index.rarities[keys[at]] * (1 + kin[at]))
                for entry in range(np.uint64(starts[keys[at]]), np.uint64(starts[keys[at] + 1])):
                    votes[entries[entry]] += weight
        for view in range(len(allowed)):
            # An anchor's score and its number in one integer, so that one plain maximum finds both.
            most, first = np.int32(0), firsts[view]
            for at in range(min(firsts[view + 1] - first, 1 << 12)):
                anchor = np.uint64(first + at)
                most = max(most, np.int32(np.int32(np.float32(votes[anchor]) * norms[anchor]) << 12 | np.int32(at)))
            best[view] = most * allowed[view]
        for _ in range(each):
            view = int(best.argmax())
            if best[view] >> 12:
                x, y, direction = index.anchors[firsts[view] + (best[view] & 0xFFF)]
                turn = (steady[seed, 2] - direction) * _TURN
                cos, sin = math.cos(turn), math.sin(turn)
                poses[found, 0], poses[found, 1] = (
                    steady[seed, 0] - cos * x + sin * y,
                    steady[seed, 1] - sin * x - cos * y,
                )
                poses[found, 2], views[found], sources[found], best[view], found = turn, view, number, 0, found + 1
        for at in range(len(votes)):
            votes[at] = 0
    return views[:found], poses[:found], sources[:found]

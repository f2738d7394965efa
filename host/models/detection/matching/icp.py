"""The rigid fitter: lays outlines on a picture's edges, point to line (iterative closest points).

A warp is a 3 x 3 homography from an outline's own frame to the picture. It is held near a plain turn, so it takes up
perspective and a small tilt, but cannot bend one shape into another.

Oriented points are float32 rows of x, y and the unit normal's x and y. Normals point to the near side.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from occam.shared.compute.jit import fastmath_kernel

SPACING = 2.0
"""The distance between neighbouring points of a chain."""
PROBES = 96
POSE_LENGTH, TURN, GROWTH, SHEAR, SLOPE = 8, 2, 3, 4, 6
"""The length of a fitted pose, and its columns after x and y. Shear and slope have two each."""

_CELL, _REACH, _DIRECTIONS = 4, 2, 8
_INDEX_BITS = 22
_INDEX_MASK, _FARTHEST = np.uint32((1 << _INDEX_BITS) - 1), np.float32(12)
_NONE = np.uint32(0xFFFFFFFF)
_LEAST_COSINE, _HOPELESS = np.float32(0.7), 0.2
_ZERO, _HALF, _ONE = np.float32(0), np.float32(0.5), np.float32(1)


class EdgeMap(NamedTuple):
    """An oriented chamfer map: `nearest[row, column, direction]` leads to the nearest of `points` that faces that way.

    Points of one `chain` follow one another, `SPACING` apart.
    """

    points: np.ndarray
    chain: np.ndarray
    nearest: np.ndarray


class Outlines(NamedTuple):
    """Outline `i` is the oriented `points[:, starts[i]:starts[i + 1]]`, on average `radii[i]` from its origin.

    `probes[i]` are `PROBES` of them, in such an order that any first third is evenly spread too.
    """

    points: np.ndarray
    starts: np.ndarray
    radii: np.ndarray
    probes: np.ndarray

    @classmethod
    def of(cls, outlines: Sequence[np.ndarray]) -> "Outlines":
        """Pack outlines, each given as (N, 4) oriented points."""
        spread = (np.arange(PROBES).reshape(-1, 3).T.ravel() + 0.5) / PROBES
        return cls(
            np.concatenate(outlines).T.copy(),
            np.cumsum([0, *map(len, outlines)]),
            np.array([max(np.hypot(*each[:, :2].T).mean(), 1) for each in outlines], float),
            np.array([each[(spread * len(each)).astype(int)].T for each in outlines]).copy(),
        )


class WarpPrior(NamedTuple):
    """How far a warp may stray from a turn, as shares, for the cost of one point that is a tolerance off."""

    scale: float
    shear: float
    perspective: float


@fastmath_kernel
def _index_edges(points: np.ndarray, chain: np.ndarray, nearest: np.ndarray) -> None:
    rows, columns = nearest.shape[:2]
    turns = np.arange(_DIRECTIONS) * (2 * np.pi / _DIRECTIONS)
    along_x, along_y = np.cos(turns).astype(np.float32), np.sin(turns).astype(np.float32)
    keys, flat = np.empty(_DIRECTIONS, np.uint32), nearest.reshape(-1)
    for at in range(len(points)):
        # A look-up walks along the chain, so every other point is enough.
        if at % 2 and 0 < at < len(points) - 1 and chain[at - 1] == chain[at + 1]:
            continue
        x, y = points[at, 0], points[at, 1]
        for way in range(_DIRECTIONS):
            turn = _ONE - points[at, 2] * along_x[way] - points[at, 3] * along_y[way]
            keys[way] = np.uint32(60 * turn) << _INDEX_BITS | at if turn < 0.42 else 1 << 31
        row, column = int(y) // _CELL, int(x) // _CELL
        for down in range(max(row - _REACH, 0), min(row + _REACH + 1, rows)):
            for across in range(max(column - _REACH, 0), min(column + _REACH + 1, columns)):
                square = ((across + 0.5) * _CELL - x) ** 2 + ((down + 0.5) * _CELL - y) ** 2
                cost, cell = (
                    np.uint32(np.uint32(2 * square) << _INDEX_BITS),
                    np.uint64((down * columns + across) * _DIRECTIONS),
                )
                for way in range(_DIRECTIONS):
                    flat[cell + np.uint64(way)] = min(flat[cell + np.uint64(way)], np.uint32(keys[way] + cost))


def edge_map(points: np.ndarray, chain: np.ndarray, shape: tuple[int, int]) -> EdgeMap:
    """Index (N, 4) oriented points, which lie within a picture of this height and width."""
    nearest = np.full((shape[0] // _CELL + 1, shape[1] // _CELL + 1, _DIRECTIONS), _NONE, np.uint32)
    _index_edges(points, chain, nearest)
    return EdgeMap(points, chain, nearest)


@fastmath_kernel
def _place(points: np.ndarray, first: int, count: int, warp: np.ndarray, placed: np.ndarray, to: int) -> None:
    """Warp `count` columns of oriented `points` from `first` on, into those of `placed` from `to` on."""
    a, b, c, d, e, f = warp[0, 0], warp[0, 1], warp[0, 2], warp[1, 0], warp[1, 1], warp[1, 2]
    g, h = warp[2, 0], warp[2, 1]
    for at in range(count):
        source, target = np.uint64(first + at), np.uint64(to + at)
        x, y = points[0, source], points[1, source]
        depth = _ONE / max(g * x + h * y + _ONE, _HALF)
        placed[0, target], placed[1, target] = (a * x + b * y + c) * depth, (d * x + e * y + f) * depth
    # Normals turn by the part of the warp that a shift does not change.
    a, b, d, e = a - c * g, b - c * h, d - f * g, e - f * h
    for at in range(count):
        source, target = np.uint64(first + at), np.uint64(to + at)
        x, y = e * points[2, source] - d * points[3, source], a * points[3, source] - b * points[2, source]
        length = _ONE / np.sqrt(x * x + y * y + np.float32(1e-9))
        placed[2, target], placed[3, target] = x * length, y * length


@fastmath_kernel
def _pair(
    points: np.ndarray,
    chain: np.ndarray,
    nearest: np.ndarray,
    placed: np.ndarray,
    first: int,
    count: int,
    partners: np.ndarray,
    gaps: np.ndarray,
) -> None:
    """Each placed point's nearest edge that faces its way, or -1; and how far along its normal that is.

    The loops are short and have no branches, so that their many reads from memory overlap.
    """
    rows, columns, flat, last = (
        nearest.shape[0],
        np.int32(nearest.shape[1]),
        nearest.reshape(-1),
        np.int32(len(chain) - 1),
    )
    right, bottom = np.float32(columns * _CELL - 1), np.float32(rows * _CELL - 1)
    for step in range(count):
        at = np.uint64(first + step)
        x, y, to_x, to_y = (
            min(max(placed[0, at], _ZERO), right),
            min(max(placed[1, at], _ZERO), bottom),
            placed[2, at],
            placed[3, at],
        )
        slant = np.int32(np.int32(abs(to_y) > np.float32(0.3827)) + np.int32(abs(to_y) > np.float32(0.9239)))
        slant = np.int32(4 - slant) if to_x < 0 else slant
        slant = np.int32(8 - slant) if to_y < 0 else slant
        cell = np.int32((np.int32(y) >> 2) * columns + (np.int32(x) >> 2))
        partners[at] = min(max(cell * _DIRECTIONS + (slant & 7), 0), len(flat) - 1)
    for step in range(count):
        at = np.uint64(first + step)
        partners[at] = min(np.int32(flat[np.uint32(partners[at])] & _INDEX_MASK), last)
    for step in range(count):
        at = np.uint64(first + step)
        near = np.uint32(partners[at])
        ahead = (placed[1, at] - points[near, 1]) * points[near, 2] - (placed[0, at] - points[near, 0]) * points[
            near, 3
        ]
        walk = int(ahead / np.float32(SPACING) + np.float32(8.5)) - 8
        walked = np.uint32(min(max(int(near) + walk, 0), int(last)))
        partners[at] = near + (walked - near) * (chain[walked] == chain[near])
    for step in range(count):
        at = np.uint64(first + step)
        near, to_x, to_y = np.uint32(partners[at]), placed[2, at], placed[3, at]
        off_x, off_y = points[near, 0] - placed[0, at], points[near, 1] - placed[1, at]
        gaps[at] = gap = off_x * to_x + off_y * to_y
        faces = to_x * points[near, 2] + to_y * points[near, 3] > _LEAST_COSINE
        beside = (abs(off_x * to_y - off_y * to_x) < np.float32(3.5) + abs(gap)) & (abs(gap) < _FARTHEST)
        partners[at] = np.int32(near) | np.int32(faces & beside) - 1


@fastmath_kernel
def _solve(system: np.ndarray, size: int, step: np.ndarray) -> None:
    """`system` is the upper triangle of positive definite equations, and its last column is their right side."""
    for pivot in range(size):
        step[pivot] = 1 / system[pivot, pivot]
        for row in range(pivot + 1, size):
            share = system[pivot, row] * step[pivot]
            for column in range(row, size):
                system[row, column] -= share * system[pivot, column]
            system[row, 8] -= share * system[pivot, 8]
    for row in range(size - 1, -1, -1):
        rest = system[row, 8]
        for column in range(row + 1, size):
            rest -= system[row, column] * step[column]
        step[row] *= rest


@fastmath_kernel
def _compose(pose: np.ndarray, radius: float, warp: np.ndarray) -> tuple[np.float32, np.float32]:
    """`pose` is x, y, turn, growth, two shears, and the slopes of depth along x and y in the outline's frame.

    Gives the turn's cosine and sine.
    """
    cos, sin = math.cos(pose[TURN]), math.sin(pose[TURN])
    xx, xy, yy = 1 + pose[GROWTH] + pose[SHEAR], pose[SHEAR + 1], 1 + pose[GROWTH] - pose[SHEAR]
    g, h = pose[SLOPE] / radius, pose[SLOPE + 1] / radius
    warp[0, 0], warp[0, 1], warp[0, 2] = cos * xx - sin * xy + pose[0] * g, cos * xy - sin * yy + pose[0] * h, pose[0]
    warp[1, 0], warp[1, 1], warp[1, 2] = sin * xx + cos * xy + pose[1] * g, sin * xy + cos * yy + pose[1] * h, pose[1]
    warp[2, 0], warp[2, 1], warp[2, 2] = g, h, 1
    return np.float32(cos), np.float32(sin)


@fastmath_kernel
def fit(
    outlines: Outlines,
    which: np.ndarray,
    poses: np.ndarray,
    edges: EdgeMap,
    tolerances: np.ndarray,
    prior: WarpPrior,
    rough: bool,
) -> np.ndarray:
    """Improve the `poses` of the outlines `which` in place, one round for each tolerance. Gives each one's support.

    A pose is eight float64: x, y, the turn in radians and clockwise as seen, and five shares that are 0 for a plain
    turn, of which the first is growth. Support is the share of the outline that lies on edges, counted softly.
    A `rough` fit uses a third of the points, and no shear or perspective.
    """
    supports, warp = np.zeros(len(which), np.float32), np.empty((3, 3), np.float32)
    placed, levers = np.empty((4, PROBES), np.float32), np.empty((9, PROBES), np.float32)
    partners, gaps = np.empty(PROBES, np.int32), np.empty(PROBES, np.float32)
    system, step, (points, chain, nearest) = np.empty((8, 9)), np.empty(8), edges
    count, size = (PROBES // 3, 4) if rough else (PROBES, 8)
    stiffness = (
        1e-3,
        1e-3,
        1.0,
        prior.scale**-2,
        prior.shear**-2,
        prior.shear**-2,
        prior.perspective**-2,
        prior.perspective**-2,
    )
    for index in range(len(which) if len(chain) else 0):
        probes, radius, pose = outlines.probes[which[index]], outlines.radii[which[index]], poses[index]
        for tolerance in tolerances:
            cos, sin = _compose(pose, radius, warp)
            _place(probes, 0, count, warp, placed, 0)
            _pair(points, chain, nearest, placed, 0, count, partners, gaps)
            middle_x, middle_y, support = np.float32(pose[0]), np.float32(pose[1]), _ZERO
            inverse, per_radius = np.float32(1 / tolerance), np.float32(1 / radius)
            # Geman and McClure's weight, whose root scales both sides of a point's equation.
            for at in range(count):
                closeness = np.float32(partners[at] >= 0) / (_ONE + (gaps[at] * inverse) ** 2)
                support, levers[8, at], gaps[at] = (
                    support + closeness,
                    gaps[at] * closeness * inverse,
                    closeness * inverse,
                )
            supports[index] = support / count
            if support < _HOPELESS * count:
                break
            for at in range(count):
                levers[0, at], levers[1, at] = placed[2, at] * gaps[at], placed[3, at] * gaps[at]
            for at in range(count):
                x, y, u, v = placed[0, at] - middle_x, placed[1, at] - middle_y, levers[0, at], levers[1, at]
                levers[2, at], levers[3, at] = v * x - u * y, u * x + v * y
            for at in range(count * (not rough)):
                x, y, u, v = placed[0, at] - middle_x, placed[1, at] - middle_y, levers[0, at], levers[1, at]
                along, across, twice_cos, twice_sin = (
                    u * x - v * y,
                    u * y + v * x,
                    cos * cos - sin * sin,
                    (cos + cos) * sin,
                )
                levers[4, at], levers[5, at] = (
                    twice_cos * along + twice_sin * across,
                    twice_cos * across - twice_sin * along,
                )
            for at in range(count * (not rough)):
                x, y, inward = placed[0, at] - middle_x, placed[1, at] - middle_y, -levers[3, at] * per_radius
                levers[6, at], levers[7, at] = inward * (cos * x + sin * y), inward * (cos * y - sin * x)
            for row in range(size):
                for column in range(row, size + 1):
                    total, other = _ZERO, np.uint64(column if column < size else 8)
                    for at in range(count):
                        total += levers[np.uint64(row), at] * levers[other, at]
                    system[row, other] = total * (100 / count)
                system[row, row] += stiffness[row]
                # What the outline cannot tell, such as a disc's turn, is left as it was; the rest goes back to 0.
                system[row, 8] -= stiffness[row] * pose[row] * (row > 2)
            _solve(system, size, step)
            for row in range(size):
                pose[row] += step[row]
    return supports


class Pairs(NamedTuple):
    """For fit `i`, at `starts[i]:starts[i + 1]`: its outline's oriented points as `placed` in the picture (4 x n), the
    index of each one's edge or -1, and the gap to it along the normal."""

    starts: np.ndarray
    warps: np.ndarray
    placed: np.ndarray
    partners: np.ndarray
    gaps: np.ndarray


@fastmath_kernel
def pair_up(outlines: Outlines, which: np.ndarray, poses: np.ndarray, edges: EdgeMap) -> Pairs:
    """Where every point of the outlines `which` lies at these poses, and on which edge."""
    starts = np.zeros(len(which) + 1, np.int64)
    for index, own in enumerate(which):
        starts[index + 1] = starts[index] + outlines.starts[own + 1] - outlines.starts[own]
    warps, placed = np.empty((len(which), 3, 3), np.float32), np.empty((4, starts[-1]), np.float32)
    partners, gaps = np.full(starts[-1], -1, np.int32), np.zeros(starts[-1], np.float32)
    for index, own in enumerate(which):
        _compose(poses[index], outlines.radii[own], warps[index])
        _place(
            outlines.points,
            outlines.starts[own],
            starts[index + 1] - starts[index],
            warps[index],
            placed,
            starts[index],
        )
    if len(edges.chain):
        _pair(edges.points, edges.chain, edges.nearest, placed, 0, starts[-1], partners, gaps)
    return Pairs(starts, warps, placed, partners, gaps)

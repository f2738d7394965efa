"""Fits a solid outline to the edges that are seen against the table.

An outline's points are float32 rows of x, y, the outward normal's x and y, the height of the top edge, and a weight. A
pose is a 3 x 4 turn and shift from the outline's frame to the table's. `lens` is the camera's x, y and height.
An edge that faces the camera shows the object's side, so its contour may lie anywhere from the top to the foot.
"""

import math
from typing import NamedTuple

import numpy as np

from occam.shared.compute.jit import fastmath_kernel

TOP, WEIGHT = 4, 5
"""Columns of an outline."""
SIDE_X, SIDE_Y, SIDE, LEVEL = 4, 5, 6, 7
"""Rows of a seen outline, after x, y and the normal: the step to the foot, its part along the normal, and the height.
"""
FARTHEST = 44.0

_CELL, _DIRECTIONS, _PROBES, _GLANCE_PROBES = 3.0, 8, 128, 56
_BLOCK, _INDEX_BITS, _INDEX_MASK, _STEPS_PER_SQUARE = 32, 15, (1 << 15) - 1, 32
_HALF = np.float32(0.5)
_TOLERANCES = np.array([5.0, 3.0, 1.5, 1.0])
_ZERO, _ONE, _LEAST_COSINE, _NONE = np.float32(0), np.float32(1), np.float32(0.55), np.float32(FARTHEST**2)


class Match(NamedTuple):
    """An outline as it is `seen` (8 x n) at a pose. For each of its points: the nearest edge that faces its way, or -1;
    how far that is from its side; and the gap to it along the normal, from the top or the foot, whichever is nearer."""

    seen: np.ndarray
    partners: np.ndarray
    distances: np.ndarray
    gaps: np.ndarray


@fastmath_kernel
def _seen(outline: np.ndarray, step: int, pose: np.ndarray, lens: np.ndarray) -> np.ndarray:
    seen = np.empty((8, (len(outline) + step - 1) // step), np.float32)
    for at in range(seen.shape[1]):
        u, v, to_u, to_v, top = outline[at * step, :5]
        foot_x, foot_y = (
            pose[0, 0] * u + pose[0, 1] * v + pose[0, 3] - lens[0],
            pose[1, 0] * u + pose[1, 1] * v + pose[1, 3] - lens[1],
        )
        foot = pose[2, 0] * u + pose[2, 1] * v + pose[2, 3]
        level = foot + pose[2, 2] * top
        high, low = lens[2] / max(lens[2] - level, 1), lens[2] / max(lens[2] - foot, 1)
        x, y = (foot_x + pose[0, 2] * top) * high, (foot_y + pose[1, 2] * top) * high
        to_x, to_y = pose[0, 0] * to_u + pose[0, 1] * to_v, pose[1, 0] * to_u + pose[1, 1] * to_v
        side = (foot_x * low - x) * to_x + (foot_y * low - y) * to_y
        seen[0, at], seen[1, at], seen[2, at], seen[3, at] = x + lens[0], y + lens[1], to_x, to_y
        seen[SIDE_X, at], seen[SIDE_Y, at] = (foot_x * low - x) * (side > 0), (foot_y * low - y) * (side > 0)
        seen[SIDE, at], seen[LEVEL, at] = max(side, 0), level
    return seen


@fastmath_kernel
def _blocks(xs: np.ndarray, ys: np.ndarray, to_xs: np.ndarray, to_ys: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Oriented points and their (2, n) sides, as (blocks, 6, `_BLOCK`). Neighbours in a list lie close together."""
    count = (len(xs) + _BLOCK - 1) // _BLOCK
    blocks = np.zeros((count, 6, _BLOCK), np.float32)
    for at in range(count * _BLOCK):
        own, block, place = min(at, len(xs) - 1), at // _BLOCK, at % _BLOCK
        blocks[block, 0, place], blocks[block, 1, place] = xs[own], ys[own]
        blocks[block, 2, place], blocks[block, 3, place] = to_xs[own], to_ys[own]
        if sides.size:
            blocks[block, 4, place], blocks[block, 5, place] = -sides[0, own], -sides[1, own]
    return blocks


@fastmath_kernel
def _bounds(blocks: np.ndarray) -> np.ndarray:
    """The box about each block and its sides, as rows of the middles' x and y, and half the widths and heights."""
    bounds = np.empty((4, len(blocks)), np.float32)
    for block in range(len(blocks)):
        for axis in range(2):
            low = high = blocks[block, axis, 0]
            for place in range(_BLOCK):
                top = blocks[block, axis, place]
                foot = top - blocks[block, 4 + axis, place]
                low, high = min(low, top, foot), max(high, top, foot)
            bounds[axis, block], bounds[2 + axis, block] = (low + high) / 2, (high - low) / 2
    return bounds


@fastmath_kernel
def _nearest(
    points: np.ndarray, has_sides: bool, blocks: np.ndarray, bounds: np.ndarray, farthest: float
) -> np.ndarray:
    """For each column of `points`, the nearest target that faces its way, from side to point: the square in steps, with
    the index in the low bits. So the search is a plain minimum, which vectorises."""
    none = np.int32(np.int32(farthest * farthest * _STEPS_PER_SQUARE) << _INDEX_BITS)
    keys, least = np.full(points.shape[1], -1, np.int32), np.empty(len(blocks), np.int32)
    for at in range(points.shape[1] if len(blocks) else 0):
        x, y, to_x, to_y = points[0, at], points[1, at], points[2, at], points[3, at]
        own_x, own_y = (points[SIDE_X, at], points[SIDE_Y, at]) if has_sides else (_ZERO, _ZERO)
        middle_x, middle_y, half_x, half_y = (
            x + _HALF * own_x,
            y + _HALF * own_y,
            _HALF * abs(own_x),
            _HALF * abs(own_y),
        )
        first, best = np.int32(2**31 - 1), none
        for block in range(len(blocks)):
            off_x = max(abs(bounds[0, block] - middle_x) - bounds[2, block] - half_x, _ZERO)
            off_y = max(abs(bounds[1, block] - middle_y) - bounds[3, block] - half_y, _ZERO)
            steps = np.int32(min(off_x * off_x + off_y * off_y, _NONE) * np.float32(_STEPS_PER_SQUARE))
            least[block] = np.int32(steps << _INDEX_BITS | np.int32(block))
            first = min(first, least[block])
        while first < best:
            block = int(first & _INDEX_MASK)
            own, least[block], first = blocks[block], 2**31 - 1, np.int32(2**31 - 1)
            for place in range(own.shape[1]):
                off_x, off_y, side_x, side_y = (
                    own[0, place] - x,
                    own[1, place] - y,
                    own[4, place] + own_x,
                    own[5, place] + own_y,
                )
                share = (off_x * side_x + off_y * side_y) / (side_x * side_x + side_y * side_y + np.float32(1e-3))
                share = min(max(share, _ZERO), _ONE)
                off_x, off_y = off_x - share * side_x, off_y - share * side_y
                square = min(off_x * off_x + off_y * off_y, _NONE)
                square = square if own[2, place] * to_x + own[3, place] * to_y > _LEAST_COSINE else _NONE
                steps = np.int32(square * np.float32(_STEPS_PER_SQUARE))
                best = min(best, np.int32(steps << _INDEX_BITS | np.int32(block * _BLOCK + place)))
            for other in range(len(blocks)):
                first = min(first, least[other])
        keys[at] = best if best < none else -1
    return keys


@fastmath_kernel
def _matched(seen: np.ndarray, edges: np.ndarray, keys: np.ndarray) -> Match:
    count = seen.shape[1]
    partners, distances, gaps = (
        np.full(count, -1, np.int32),
        np.full(count, FARTHEST, np.float32),
        np.zeros(count, np.float32),
    )
    for at in range(count):
        if keys[at] >= 0:
            partners[at] = edge = min(keys[at] & _INDEX_MASK, edges.shape[1] - 1)
            # Between two points of a curve, their mean normal is square to the chord.
            gap = (edges[0, edge] - seen[0, at]) * (3 * seen[2, at] + edges[2, edge]) / 4
            gap += (edges[1, edge] - seen[1, at]) * (3 * seen[3, at] + edges[3, edge]) / 4
            gaps[at] = gap - seen[SIDE, at] * (2 * gap > seen[SIDE, at])
            # Edges are two units apart, so the nearest may be one unit to the side.
            least = (keys[at] >> _INDEX_BITS) / _STEPS_PER_SQUARE
            distances[at] = math.sqrt(max(least - 1.5, min(least, gaps[at] ** 2)))
    return Match(seen, partners, distances, gaps)


@fastmath_kernel
def as_seen(outline: np.ndarray, pose: np.ndarray, lens: np.ndarray) -> np.ndarray:
    """An outline against the table, as (8, n)."""
    return _seen(outline, 1, pose, lens)


@fastmath_kernel
def match(outline: np.ndarray, pose: np.ndarray, lens: np.ndarray, edges: np.ndarray) -> Match:
    """Pair every point of an outline with one of the (5, N) edges."""
    seen, blocks = _seen(outline, 1, pose, lens), _blocks(edges[0], edges[1], edges[2], edges[3], edges[:0])
    return _matched(seen, edges, _nearest(seen, True, blocks, _bounds(blocks), FARTHEST))


@fastmath_kernel
def departures(seen: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of (5, N) edges, the nearest point of a seen outline that faces its way, and how far its side is."""
    blocks = _blocks(seen[0], seen[1], seen[2], seen[3], seen[SIDE_X:SIDE])
    keys = _nearest(edges, False, blocks, _bounds(blocks), FARTHEST)
    nearest, distances = np.zeros(len(keys), np.int32), np.full(len(keys), FARTHEST, np.float32)
    for edge, key in enumerate(keys):
        if key >= 0:
            nearest[edge] = min(key & _INDEX_MASK, seen.shape[1] - 1)
            distances[edge] = math.sqrt(max((key >> _INDEX_BITS) / _STEPS_PER_SQUARE - 1, 0))
    return nearest, distances


@fastmath_kernel
def _solve(system: np.ndarray, size: int) -> np.ndarray:
    """Positive definite equations, whose right side is the last column."""
    step = np.zeros(6)
    for pivot in range(size):
        for row in range(pivot + 1, size):
            share = system[row, pivot] / system[pivot, pivot]
            for column in range(pivot, 7):
                system[row, column] -= share * system[pivot, column]
    for row in range(size - 1, -1, -1):
        step[row] = system[row, 6]
        for column in range(row + 1, size):
            step[row] -= system[row, column] * step[column]
        step[row] /= system[row, row]
    return step


@fastmath_kernel
def _turn(pose: np.ndarray, first: int, second: int, radians: float) -> None:
    cos, sin = math.cos(radians), math.sin(radians)
    for column in range(3):
        one, other = pose[first, column], pose[second, column]
        pose[first, column], pose[second, column] = cos * one - sin * other, sin * one + cos * other


@fastmath_kernel
def fit(outline: np.ndarray, pose: np.ndarray, lens: np.ndarray, edges: np.ndarray, loose: bool, first: int) -> float:
    """Improve a pose in place, and give the share of the outline that then lies on edges, counted softly.

    Unless it is `loose`, the object stays flat on the table. It starts from the `first` of a few narrowing tolerances.
    """
    size, support = 6 if loose else 3, 0.0
    system, levers = np.empty((6, 7)), np.empty(7)
    blocks = _blocks(edges[0], edges[1], edges[2], edges[3], edges[:0])
    bounds = _bounds(blocks)
    for tolerance in _TOLERANCES[first:]:
        step = len(outline) // (_GLANCE_PROBES if tolerance > 2 else _PROBES) + 1
        seen = _seen(outline, step, pose, lens)
        _, partners, distances, gaps = _matched(seen, edges, _nearest(seen, True, blocks, bounds, 3 + 2.5 * tolerance))
        system[:], support, total = 0, 0.0, 1e-6
        for at in range(len(gaps)):
            own = outline[at * step, WEIGHT]
            # The side that faces the camera can hide its own shadow, so it counts for less.
            share = own * (0.4 + 0.6 / (1 + seen[SIDE, at] ** 2))
            support, total = support + share / (1 + (distances[at] / 2) ** 4), total + share
            weight = own * (partners[at] >= 0) * (0.1 + 1 / (1 + seen[SIDE, at] ** 2))
            weight /= (1 + (max(abs(gaps[at]), distances[at]) / tolerance) ** 2) ** 2
            zoom, from_x, from_y = lens[2] / (lens[2] - seen[LEVEL, at]), seen[0, at] - lens[0], seen[1, at] - lens[1]
            x, y, z = (
                lens[0] + from_x / zoom - pose[0, 3],
                lens[1] + from_y / zoom - pose[1, 3],
                seen[LEVEL, at] - pose[2, 3],
            )
            to_x, to_y = zoom * seen[2, at], zoom * seen[3, at]
            up = (to_x * from_x + to_y * from_y) / lens[2]
            levers[0], levers[1], levers[2], levers[3] = to_x, to_y, to_y * x - to_x * y, up
            levers[4], levers[5], levers[6] = up * y - to_y * z, to_x * z - up * x, gaps[at]
            for row in range(size):
                for column in range(7):
                    system[row, column] += weight * levers[row] * levers[column]
        for row, damping in enumerate((0.05, 0.05, 300.0, 0.002, 20.0, 20.0)):
            system[row, row] += damping
        change = _solve(system, size)
        pose[0, 3], pose[1, 3], pose[2, 3] = pose[0, 3] + change[0], pose[1, 3] + change[1], pose[2, 3] + change[3]
        _turn(pose, 0, 1, change[2])
        _turn(pose, 1, 2, change[4])
        _turn(pose, 2, 0, change[5])
        support /= total
    return support


@fastmath_kernel
def flat_pose(x: float, y: float, radians: float) -> np.ndarray:
    """The pose of an object that lies on the table."""
    pose = np.zeros((3, 4))
    pose[0, 0] = pose[1, 1] = pose[2, 2] = 1
    pose[0, 3], pose[1, 3] = x, y
    _turn(pose, 0, 1, radians)
    return pose


@fastmath_kernel
def edge_grid(edges: np.ndarray, x: float, y: float, reach: float) -> np.ndarray:
    """How near each cell within `reach` of (x, y) is to an edge that faces each way, as uint8."""
    half = int(reach / _CELL) + 4
    grid = np.zeros((2 * half + 1, 2 * half + 1, _DIRECTIONS), np.uint8)
    for edge in range(edges.shape[1]):
        column, row = round((edges[0, edge] - x) / _CELL) + half, round((edges[1, edge] - y) / _CELL) + half
        way = math.floor(math.atan2(edges[3, edge], edges[2, edge]) * (_DIRECTIONS / (2 * np.pi)))
        if min(row, column) >= 2 and max(row, column) < 2 * half - 1:
            for down in range(-2, 3):
                for across in range(-2, 3):
                    for each in (way & 7, way + 1 & 7):
                        grid[row + down, column + across, each] = max(
                            grid[row + down, column + across, each], 10 - down**2 - across**2
                        )
    return grid


@fastmath_kernel
def likely_turns(outline: np.ndarray, zoom: float, span: float, grid: np.ndarray) -> np.ndarray:
    """The three best turns of an outline about a grid's middle, within `span` radians, as rows of score and radians."""
    probes = outline[:: len(outline) // _GLANCE_PROBES + 1]
    ways = np.arctan2(probes[:, 3], probes[:, 2]) * (_DIRECTIONS / (2 * np.pi)) + _DIRECTIONS + 0.5
    half, reach = len(grid) // 2, np.sqrt(probes[:, 0] ** 2 + probes[:, 1] ** 2).max()
    scores = np.zeros(max(int(span * reach / (2 * _CELL)), 1))
    for index in range(len(scores)):
        turn = span * index / len(scores)
        cos, sin, shift = math.cos(turn) * zoom / _CELL, math.sin(turn) * zoom / _CELL, turn * _DIRECTIONS / (2 * np.pi)
        for at in range(len(probes)):
            column = min(max(int(cos * probes[at, 0] - sin * probes[at, 1] + half + 0.5), 0), 2 * half)
            row = min(max(int(sin * probes[at, 0] + cos * probes[at, 1] + half + 0.5), 0), 2 * half)
            scores[index] += probes[at, WEIGHT] * grid[row, column, int(ways[at] + shift) & 7]
    best, total = np.zeros((3, 2)), 10 * probes[:, WEIGHT].sum() + 1e-6
    for rank in range(3):
        index = int(scores.argmax())
        best[rank, 0], best[rank, 1] = scores[index] / total, span * index / len(scores)
        for near in range(index - 3, index + 4):
            scores[near % len(scores)] = 0
    return best

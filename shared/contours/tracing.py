"""From bands of pixels to ordered chains, one pixel wide."""

import numpy as np

from occam.shared.compute.jit import kernel
from occam.shared.compute.scratch import blank

# The eight steps (x, y), anticlockwise in the picture from its right. Their indices are the wire's chain codes.
STEPS = np.array([(1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1), (0, 1), (1, 1)])
_LONGEST_SPUR = 3


def _neighbourhood_tables() -> tuple[np.ndarray, np.ndarray]:
    """For each of the 256 sets of neighbours: whether thinning may take the centre, and how many branches meet."""
    on = np.arange(256)[:, None] >> np.arange(8) & 1 == 1
    after, after_next = np.roll(on, -1, axis=1), np.roll(on, -2, axis=1)
    branches = (~on & after).sum(axis=1)
    # Yokoi's connectivity number: where it is 1, taking the centre neither splits a line nor opens a loop.
    simple = (~on & (after | after_next))[:, ::2].sum(axis=1) == 1
    tip = (on.sum(axis=1) <= 2) & (branches == 1)
    return simple & ~tip, branches


_REMOVABLE, _BRANCHES = _neighbourhood_tables()


@kernel
def _neighbours(line: np.ndarray, at: int, steps: np.ndarray) -> int:
    code = 0
    for step in range(8):
        code |= (line[np.uint64(at + steps[step])] != 0) << step
    return code


@kernel
def _thin(line: np.ndarray, weakest_first: np.ndarray, steps: np.ndarray) -> None:
    changed = True
    while changed:
        changed = False
        for at in weakest_first:
            if line[np.uint64(at)] and _REMOVABLE[np.uint8(_neighbours(line, at, steps))]:
                line[at] = 0
                changed = True


@kernel
def _walk(line: np.ndarray, at: int, steps: np.ndarray, path: np.ndarray) -> tuple[int, bool]:
    """Follow unvisited pixels (1), marking them (2), to an end or a junction. Returns the length, and which it was."""
    length = 0
    while True:
        line[at], path[length] = 2, at
        length += 1
        if length > 1 and _BRANCHES[_neighbours(line, at, steps)] > 2:
            return length, True
        # Sides before corners, or a corner would be cut and its pixel left behind.
        for step in (0, 2, 4, 6, 1, 3, 5, 7):
            if line[np.uint64(at + steps[step])] == 1:
                at += steps[step]
                break
        else:
            return length, False


@kernel
def _prune(line: np.ndarray, pixels: np.ndarray, steps: np.ndarray) -> None:
    path = np.empty(len(pixels), np.int64)
    for at in pixels:
        if line[at] == 1 and _BRANCHES[_neighbours(line, at, steps)] == 1:
            length, at_junction = _walk(line, at, steps, path)
            spur = at_junction and length <= _LONGEST_SPUR + 1
            for index in range(length):
                line[path[index]] = 0 if spur and index < length - 1 else 1


@kernel
def _chains(line: np.ndarray, pixels: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    path, starts = np.empty(len(pixels), np.int64), np.zeros(len(pixels) + 1, np.int64)
    count = 0
    # From free ends, then from beside what is traced, and last from anywhere on what is left: closed loops.
    for attempt in range(3):
        for at in pixels:
            if line[at] != 1:
                continue
            start = attempt == 2 or _BRANCHES[_neighbours(line, at, steps)] == 1
            if attempt == 1:
                for step in steps:
                    start |= line[np.uint64(at + step)] == 2
            if start:
                starts[count + 1] = starts[count] + _walk(line, at, steps, path[starts[count] :])[0]
                count += 1
    return path[: starts[count]], starts[: count + 1]


@kernel
def _trace(pixels: np.ndarray, strengths: np.ndarray, line: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """`line` is a blank picture with a border of one pixel."""
    stride, row = width + 2, 0
    places, weakest_first, ranks = np.empty_like(pixels), np.empty_like(pixels), np.zeros(257, np.int64)
    for index, pixel in enumerate(pixels):
        while pixel >= (row + 1) * width:
            row += 1
        places[index] = pixel + stride + 2 * row + 1
        line[places[index]] = 1
        ranks[strengths[index] + 1] += 1
    ranks = ranks.cumsum()
    for index, strength in enumerate(strengths):
        weakest_first[ranks[strength]] = places[index]
        ranks[strength] += 1
    steps = STEPS[:, 0] + STEPS[:, 1] * stride
    _thin(line, weakest_first, steps)
    _prune(line, places, steps)
    _thin(line, weakest_first, steps)
    path, starts = _chains(line, places, steps)
    points = np.empty((len(path), 2), np.int32)
    for index, place in enumerate(path):
        y = np.uint32(place) // np.uint32(stride)
        points[index, 0], points[index, 1] = place - y * stride - 1, y - 1
    return points, starts


def trace(pixels: np.ndarray, strength: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Thin bands to the ridge of a uint8 picture, keeping their connections, and cut them into chains at junctions.

    `pixels` are the bands' flat indices, in rising order. Returns the points (x, y) of all chains in a row, and where
    each chain starts, with the total appended.
    """
    height, width = strength.shape
    return _trace(pixels, strength.take(pixels), blank("lines", (height + 2) * (width + 2)), width)

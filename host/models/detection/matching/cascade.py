"""Matches fragments against cost planes, place by place, and gives a place up as soon as it is hopeless."""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from occam.host.models.detection.matching.planes import BIN_DEGREES, CELL
from occam.host.models.detection.matching.poses import ANGLE, MIRRORED, POSE_SIZE, SCALE, X, Y
from occam.shared.compute.intrinsics import unpacked
from occam.shared.compute.jit import fastmath_kernel

EDGELS = 16
"""In every fragment; those with fewer repeat some."""
WINDOW = 3
"""How many cells a fragment may move each way."""
_SIDE = 2 * WINDOW + 1
_LOWEST = np.float32(-1e30)


class PackedEnsemble(NamedTuple):
    """An ensemble, as float32 with a row for each fragment.

    `ramps` is slope, start, a and b, for a vote of `a * clip(slope * response + start) + b`.
    """

    edgels: np.ndarray
    normals: np.ndarray
    penalties: np.ndarray
    ramps: np.ndarray
    floors: np.ndarray


def _match_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    *arrays, at, stride, which = unpacked(context, builder, signature, arguments)
    costs, offsets, penalties = (each.data for each in arrays)
    word, window = ir.IntType(64), ir.VectorType(ir.IntType(8), 64)
    rows = [builder.gep(costs, [builder.add(at, builder.mul(stride, word(row)))]) for row in range(_SIDE)]
    sums = [word(0)] * _SIDE
    for edgel in range(EDGELS):
        offset = builder.load(builder.gep(offsets, [word(edgel)]))
        for row, start in enumerate(rows):
            sums[row] = builder.add(
                sums[row], builder.load(builder.bitcast(builder.gep(start, [offset]), word.as_pointer()), align=1)
            )
    words = ir.VectorType(word, 8)([0] * 8)
    for row, total in enumerate(sums):
        words = builder.insert_element(words, total, word(row))
    penalty = builder.load(
        builder.bitcast(builder.gep(penalties, [builder.mul(which, word(64))]), window.as_pointer()), align=1
    )
    add = cgutils.get_or_insert_function(builder.module, ir.FunctionType(window, [window] * 2), "llvm.uadd.sat.v64i8")
    least = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(window.element, [window]), "llvm.vector.reduce.umin.v64i8"
    )
    return builder.call(least, [builder.call(add, [builder.bitcast(words, window), penalty])])


def _match_typing(context: Any, costs: Any, offsets: Any, penalties: Any, at: Any, stride: Any, which: Any) -> Any:
    return types.uint8(costs, offsets, penalties, types.intp, types.intp, types.intp), _match_ir


# A fragment's least cost, with row `which` of the penalties, over the window whose corner is `at`. Each row of the
# window is one 64-bit word: sums never carry out of their bytes, so one addition serves eight places.
_match = intrinsic(_match_typing)


def penalties_for(sigmas: np.ndarray) -> np.ndarray:
    """The price of each move in a window: a row of 8 x 8 for each sigma, which is in px."""
    moves = np.append(np.arange(-WINDOW, WINDOW + 1) * CELL, 1e3) ** 2
    prices = EDGELS * (moves[:, None] + moves).ravel() / sigmas[:, None] ** 2
    return np.asarray(np.minimum(np.rint(prices), 255), np.uint8)


@fastmath_kernel
def _aim(
    edgels: np.ndarray, normals: np.ndarray, pose: np.ndarray, shape: tuple[int, int, int], out: np.ndarray
) -> None:
    """Where one fragment's edgels fall in the planes, from a centroid."""
    scale, angle, flip = pose[SCALE] / CELL, math.radians(pose[ANGLE]), 1 - 2 * pose[MIRRORED]
    cos, sin = (scale * math.cos(angle), scale * math.sin(angle)) if angle else (scale, 0.0)
    for at in range(EDGELS):
        x, y = flip * edgels[at, 0], edgels[at, 1]
        direction = np.int64(np.rint((90 + flip * (normals[at] - 90) + pose[ANGLE]) / BIN_DEGREES)) & (shape[0] - 1)
        row, column = np.int64(np.rint(cos * y - sin * x)), np.int64(np.rint(cos * x + sin * y))
        out[at] = (direction * shape[1] + row - WINDOW) * shape[2] + column - WINDOW


@fastmath_kernel
def _cell_of(place: np.ndarray, costs: np.ndarray, margin: int) -> int:
    x = min(max(round(place[X] / CELL), 0), costs.shape[2] - 2 * margin - 1)
    y = min(max(round(place[Y] / CELL), 0), costs.shape[1] - 2 * margin - 1)
    return int((y + margin) * costs.shape[2] + x + margin)


@fastmath_kernel
def respond(
    costs: np.ndarray, margin: int, poses: np.ndarray, edgels: np.ndarray, normals: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Each fragment's least cost at each pose, as (fragments, sigmas, poses) uint8.

    `penalties` is (fragments, sigmas, 64), from `penalties_for`.
    """
    out, offsets = np.empty((*penalties.shape[:2], len(poses)), np.uint8), np.empty(EDGELS, np.int64)
    for index, pose in enumerate(poses):
        at = _cell_of(pose, costs, margin)
        for fragment in range(len(edgels)):
            _aim(edgels[fragment], normals[fragment], pose, costs.shape, offsets)
            for sigma in range(out.shape[1]):
                which = fragment * out.shape[1] + sigma
                out[fragment, sigma, index] = _match(costs, offsets, penalties, at, costs.shape[2], which)
    return out


@fastmath_kernel
def _run(
    costs: np.ndarray, packed: PackedEnsemble, pose: np.ndarray, cells: np.ndarray, sums: np.ndarray, cut: bool
) -> int:
    """Sum the votes for `cells`. Those that last are moved to the front, with their sums; returns how many."""
    offsets, alive, stride, penalties = np.empty(EDGELS, np.int64), len(cells), costs.shape[2], packed.penalties
    sums[:alive] = 0
    for fragment in range(len(packed.floors)):
        _aim(packed.edgels[fragment], packed.normals[fragment], pose, costs.shape, offsets)
        ramp, floor, kept = packed.ramps[fragment], packed.floors[fragment] if cut else _LOWEST, np.uint64(0)
        slope, start, a, b = ramp[0], ramp[1], ramp[2], ramp[3]
        for index in range(alive):
            response = np.float32(_match(costs, offsets, penalties, cells[index], stride, fragment))
            total = sums[index] + a * min(max(slope * response + start, np.float32(0)), np.float32(1)) + b
            cells[kept], sums[kept] = cells[index], total
            kept += np.uint64(total >= floor)
        alive = int(np.int64(kept))
        if not alive:
            break
    return alive


@fastmath_kernel
def aimed(edgels: np.ndarray, normals: np.ndarray, pose: np.ndarray, shape: tuple[int, int, int]) -> np.ndarray:
    """Where each fragment's edgels fall in planes of this shape, from the corner of its window."""
    offsets = np.empty((len(edgels), EDGELS), np.int64)
    for fragment in range(len(edgels)):
        _aim(edgels[fragment], normals[fragment], pose, shape, offsets[fragment])
    return offsets


@fastmath_kernel
def near_edges(integral_image: np.ndarray, step: int, reach: int, least: float) -> np.ndarray:
    """For a grid of cells `step` apart, whether each has at least `least` edge points within `reach` cells."""
    height, width = integral_image.shape[0] - 1, integral_image.shape[1] - 1
    near = np.empty(((height - 1) // step + 1, (width - 1) // step + 1), np.bool_)
    for row in range(len(near)):
        above, below = integral_image[max(row * step - reach, 0)], integral_image[min(row * step + reach + 1, height)]
        for column in range(near.shape[1]):
            left, right = np.uint64(max(column * step - reach, 0)), np.uint64(min(column * step + reach + 1, width))
            near[row, column] = below[right] - below[left] - above[right] + above[left] >= least
    return near


@fastmath_kernel
def _cells(places: np.ndarray, margin: int, stride: int, step: int) -> np.ndarray:
    cells, count = np.empty(places.size + 1, np.int64), 0
    for row in range(len(places)):
        for column in range(places.shape[1]):
            cells[count] = (margin + row * step) * stride + margin + column * step
            count += places[row, column]
    return cells[:count]


@fastmath_kernel
def scores(
    costs: np.ndarray, margin: int, packed: PackedEnsemble, pose: np.ndarray, places: np.ndarray, step: int
) -> np.ndarray:
    """The ensemble's whole sum at each of the `places`, a bool map of cells that are `step` apart."""
    cells = _cells(places, margin, costs.shape[2], step)
    sums = np.empty(len(cells), np.float32)
    _run(costs, packed, pose, cells, sums, False)
    return sums


@fastmath_kernel
def peaks(
    costs: np.ndarray, margin: int, packed: PackedEnsemble, poses: np.ndarray, places: np.ndarray, step: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each of the poses at the origin, the local maxima among its `places`: their poses, and their scores.

    `places` are bool maps of cells that are `step` apart: one for each pose, or one for all.
    """
    stride, found = costs.shape[2], [(np.empty(POSE_SIZE), np.float64(0)) for _ in range(0)]
    cells, sums = _cells(places[0], margin, stride, step), np.empty(places[0].size, np.float32)
    for number, pose in enumerate(poses):
        alive = _cells(places[number], margin, stride, step) if 0 < number < len(places) else cells.copy()
        count = _run(costs, packed, pose, alive, sums, True)
        for index in range(count):
            # Cells stay in order, so each row's neighbours are found by bisection.
            for middle in (alive[index] - step * stride, alive[index], alive[index] + step * stride):
                first, last = (
                    np.searchsorted(alive[:count], middle - step),
                    np.searchsorted(alive[:count], middle + step + 1),
                )
                if first < last and sums[first:last].max() > sums[index]:
                    break
            else:
                x, y = (alive[index] % stride - margin) * CELL, (alive[index] // stride - margin) * CELL
                found.append((np.array([x, y, pose[SCALE], pose[ANGLE], pose[MIRRORED]]), np.float64(sums[index])))
    at, totals = np.empty((len(found), POSE_SIZE)), np.empty(len(found))
    for index, peak in enumerate(found):
        at[index], totals[index] = peak
    return at, totals


@fastmath_kernel
def refine_peak(costs: np.ndarray, margin: int, packed: PackedEnsemble, pose: np.ndarray) -> float:
    """Move a pose, in place, to the softmax of the four cells at its corners. Returns the score there."""
    stride, at, sums = costs.shape[2], _cell_of(pose, costs, margin), np.empty(4, np.float32)
    corners = np.array([at - stride - 1, at - stride + 1, at + stride - 1, at + stride + 1])
    _run(costs, packed, pose, corners, sums, False)
    shares = np.exp((sums - sums.max()) / (sums.std() + 1e-3))
    shares /= shares.sum()
    pose[X] += CELL * (2 * (shares[1] + shares[3]) - 1)
    pose[Y] += CELL * (2 * (shares[2] + shares[3]) - 1)
    return float((shares * sums).sum())

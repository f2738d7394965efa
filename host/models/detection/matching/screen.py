"""Sums a cascade's first votes at every place at once, which is ten times as quick as place by place.

So the cascade can wait for many fragments, from all over the object, before it gives any place up.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from occam.host.models.detection.matching.cascade import EDGELS, WINDOW
from occam.shared.compute.intrinsics import unpacked
from occam.shared.compute.jit import fastmath_kernel

_LANES, _ROWS_AT_ONCE, _BAND = 32, 4, 24
_SIDE = 2 * WINDOW + 1
_WORD, _BYTES = ir.IntType(64), ir.VectorType(ir.IntType(8), _LANES)


def _vector(builder: Any, start: Any, offset: Any) -> Any:
    return builder.bitcast(builder.gep(start, [offset]), _BYTES.as_pointer())


def _data(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Where the first three arguments, which are arrays, begin."""
    return [each.data for each in unpacked(context, builder, signature, arguments)[:3]]


def _add_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (costs, offsets, out), (at, stride, to, width) = _data(context, builder, signature, arguments), arguments[3:]
    rows = [builder.gep(costs, [builder.add(at, builder.mul(stride, _WORD(row)))]) for row in range(_ROWS_AT_ONCE)]
    sums = [_BYTES([0] * _LANES)] * _ROWS_AT_ONCE
    for edgel in range(EDGELS):
        offset = builder.load(builder.gep(offsets, [_WORD(edgel)]))
        sums = [
            builder.add(total, builder.load(_vector(builder, row, offset), align=1))
            for total, row in zip(sums, rows, strict=True)
        ]
    for row, total in enumerate(sums):
        builder.store(total, _vector(builder, out, builder.add(to, builder.mul(width, _WORD(row)))), align=1)
    return context.get_dummy_value()


def _least_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (source, prices, out), (at, stride, to, which) = _data(context, builder, signature, arguments), arguments[3:]
    add, least = (
        cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_BYTES, [_BYTES] * 2), f"llvm.{name}.v{_LANES}i8"
        )
        for name in ("uadd.sat", "umin")
    )

    def moved(by: int) -> Any:
        return builder.load(_vector(builder, source, builder.add(at, builder.mul(stride, _WORD(WINDOW + by)))), align=1)

    best = moved(0)
    for by in range(1, WINDOW + 1):
        price = _vector(
            builder, prices, builder.add(builder.mul(which, _WORD(WINDOW * _LANES)), _WORD((by - 1) * _LANES))
        )
        either = builder.call(least, [moved(-by), moved(by)])
        best = builder.call(least, [best, builder.call(add, [either, builder.load(price, align=1)])])
    builder.store(best, _vector(builder, out, to), align=1)
    return context.get_dummy_value()


def _add_typing(context: Any, costs: Any, offsets: Any, out: Any, at: Any, stride: Any, to: Any, width: Any) -> Any:
    return types.void(costs, offsets, out, *[types.intp] * 4), _add_ir


def _least_typing(context: Any, source: Any, prices: Any, out: Any, at: Any, stride: Any, to: Any, which: Any) -> Any:
    return types.void(source, prices, out, *[types.intp] * 4), _least_ir


# A fragment's costs at 4 x 32 places; and for 32 places, the least over a window along one axis.
_add, _least = intrinsic(_add_typing), intrinsic(_least_typing)


def prices_for(penalties: np.ndarray) -> np.ndarray:
    """From the cascade's (fragments, 64) penalties, those of moves along one axis, as (fragments, 3, 32).

    A slanted move then costs the sum of two, which is right but for rounding.
    """
    return np.repeat(penalties.reshape(-1, 8, 8)[:, WINDOW, WINDOW + 1 : _SIDE, None], _LANES, axis=2)


@fastmath_kernel
def _vote(responses: np.ndarray, ramp: np.ndarray, totals: np.ndarray) -> None:
    slope, start, a, b = ramp[0], ramp[1], ramp[2], ramp[3]
    for at in range(len(totals)):
        totals[at] += a * min(max(slope * np.float32(responses[at]) + start, np.float32(0)), np.float32(1)) + b


@fastmath_kernel
def _band(
    costs: np.ndarray,
    offsets: np.ndarray,
    prices: np.ndarray,
    ramps: np.ndarray,
    corner: int,
    step: int,
    out: np.ndarray,
) -> None:
    """The sums on a grid whose first place is the flat cell `corner`."""
    (rows, columns), stride = out.shape, costs.shape[2]
    height, width = (rows - 1) * step + _SIDE, ((columns - 1) * step + _SIDE + _LANES - 1) // _LANES * _LANES
    sums, totals = np.empty(height * width, np.uint8), np.zeros(rows * width, np.float32)
    down, across = np.zeros(rows * width + _LANES, np.uint8), np.empty(rows * width, np.uint8)
    for fragment in range(len(offsets)):
        own = offsets[fragment]
        for chunk in range(0, height, _ROWS_AT_ONCE):
            y = min(chunk, height - _ROWS_AT_ONCE)
            for x in range(0, width, _LANES):
                _add(costs, own, sums, corner + y * stride + x, stride, y * width + x, width)
        for row in range(rows):
            for x in range(0, width, _LANES):
                _least(sums, prices, down, row * step * width + x, width, row * width + x, fragment)
        for at in range(0, rows * width, _LANES):
            _least(down, prices, across, at, 1, at, fragment)
        _vote(across, ramps[fragment], totals)
    for row in range(rows):
        for column in range(columns):
            out[row, column] = totals[row * width + column * step]


@fastmath_kernel
def first_sums(
    costs: np.ndarray,
    margin: int,
    offsets: np.ndarray,
    prices: np.ndarray,
    ramps: np.ndarray,
    wanted: np.ndarray,
    step: int,
) -> np.ndarray:
    """The summed votes of the fragments with these (fragments, 16) `offsets`, on a grid of cells that are `step` apart.

    They are worked out about the places that are `wanted`, a bool map, and are very low elsewhere.
    """
    sums = np.full(wanted.shape, -1e30, np.float32)
    for top in range(0, len(wanted), _BAND):
        first, last, left, right = len(wanted), 0, wanted.shape[1], 0
        for row in range(top, min(top + _BAND, len(wanted))):
            for column in range(wanted.shape[1]):
                if wanted[row, column]:
                    first, last, left, right = min(first, row), row + 1, min(left, column), max(right, column + 1)
        if right:
            corner = (margin + first * step) * costs.shape[2] + margin + left * step
            _band(costs, offsets, prices, ramps, corner, step, sums[first:last, left:right])
    return sums

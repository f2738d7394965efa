"""Slides a template of whole numbers over a map of features."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from occam.shared.compute.intrinsics import unpacked
from occam.shared.compute.jit import kernel

_LANES, _WINDOWS = 16, 8


def _dots_ir(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    features, weights, out, at, stride, depth = unpacked(context, builder, signature, arguments)
    word = ir.IntType(64)
    height, length = cgutils.unpack_tuple(builder, weights.shape)
    short, wide, sums = (
        ir.VectorType(ir.IntType(16), _LANES),
        ir.VectorType(ir.IntType(32), _LANES),
        ir.VectorType(ir.IntType(32), _LANES // 2),
    )
    totals = [cgutils.alloca_once_value(builder, sums([0] * sums.count)) for _ in range(_WINDOWS)]

    def loaded(start: Any, offset: Any) -> Any:
        return builder.sext(
            builder.load(builder.bitcast(builder.gep(start, [offset]), short.as_pointer()), align=2), wide
        )

    with (
        cgutils.for_range(builder, height) as row,
        cgutils.for_range_slice(builder, word(0), length, word(_LANES)) as (x, _),
    ):
        weight = loaded(weights.data, builder.add(builder.mul(row.index, length), x))
        first = builder.add(builder.add(at, builder.mul(row.index, stride)), x)
        for window, total in enumerate(totals):
            products = builder.mul(weight, loaded(features.data, builder.add(first, builder.mul(depth, word(window)))))
            # LLVM knows the sum of neighbouring products as one instruction.
            even, odd = (
                builder.shuffle_vector(products, products, sums(list(range(start, _LANES, 2)))) for start in (0, 1)
            )
            builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)
    add = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(sums.element, [sums]), f"llvm.vector.reduce.add.v{sums.count}i32"
    )
    for window, total in enumerate(totals):
        builder.store(builder.call(add, [builder.load(total)]), builder.gep(out.data, [word(window)]))
    return context.get_dummy_value()


def _dots_typing(context: Any, features: Any, weights: Any, out: Any, at: Any, stride: Any, depth: Any) -> Any:
    return types.void(features, weights, out, types.intp, types.intp, types.intp), _dots_ir


# The dot products of eight neighbouring windows, which share each load of the weights.
_dots = intrinsic(_dots_typing)


@kernel
def correlated(features: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The dot product of `weights` with each window of `features`. Both are rows x columns x depth of int16.

    The products' sum must fit in 32 bits.
    """
    (height, width, depth), stride = weights.shape, features.shape[1] * features.shape[2]
    rows, columns = max(len(features) - height + 1, 0), max(features.shape[1] - width + 1, 0)
    # Whole vectors are read, so both get zeros at their ends.
    flat, source = np.zeros(features.size + _WINDOWS * depth + _LANES, np.int16), features.ravel()
    for at in range(len(source)):
        flat[at] = source[at]
    pattern, lines = (
        np.zeros((height, (width * depth + _LANES - 1) // _LANES * _LANES), np.int16),
        weights.reshape(height, -1),
    )
    for y in range(height):
        for at in range(width * depth):
            pattern[y, at] = lines[y, at]
    out, eight = np.empty((rows, columns), np.float32), np.empty(_WINDOWS, np.int32)
    for row in range(rows):
        for first in range(0, columns, _WINDOWS):
            _dots(flat, pattern, eight, row * stride + first * depth, stride, depth)
            for window in range(min(_WINDOWS, columns - first)):
                out[row, first + window] = eight[window]
    return out

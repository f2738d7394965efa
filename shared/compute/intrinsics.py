"""What the kernels' intrinsics share. Those are LLVM code, for vector instructions that Numba's loops do not reach."""

from typing import Any

from numba import types


def unpacked(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """An intrinsic's arguments, with each array as a structure that has `data` and `shape`."""
    return [
        context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]

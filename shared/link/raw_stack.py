"""A whole stack as it travels, without loss."""

import numpy as np

from occam.shared import wire
from occam.shared.errors import OccamError
from occam.shared.limits import MAX_STACK_BYTES
from occam.shared.stack import Capture, Flash, Stack

_VERSION = 1


class _Message(wire.Versioned, frozen=True):
    frames: np.ndarray
    flashes: list[Flash]
    ambient: np.ndarray
    capture: Capture
    visible: list[np.ndarray]


def pack(stack: Stack) -> bytes:
    """Encode a stack with all of its frames."""
    message = _Message(_VERSION, stack.frames, list(stack.flashes), stack.dark, stack.capture, list(stack.visible))
    if len(content := wire.encode(message)) > MAX_STACK_BYTES:
        raise OccamError(f"the stack is past the limit of {MAX_STACK_BYTES >> 20} MiB; give the camera a region")
    return content


def unpack(content: bytes) -> Stack:
    """Decode and check what `pack` gave."""
    message = wire.decode(content, _Message, _VERSION, "the stack")
    return Stack(message.frames, message.flashes, message.ambient, message.capture, message.visible)

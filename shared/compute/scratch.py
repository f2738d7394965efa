"""Working memory that each thread keeps between calls. Fresh pages cost more than the work that is done in them."""

import threading

import numpy as np

_kept = threading.local()


def blank(purpose: str, size: int) -> np.ndarray:
    """A zeroed uint8 buffer of this size. It is reused when this thread next asks for the same `purpose`."""
    memory: np.ndarray | None = vars(_kept).get(purpose)
    if memory is None or not size <= len(memory) <= 4 * size:
        memory = vars(_kept)[purpose] = np.empty(size, np.uint8)
    memory[:size] = 0
    return memory[:size]

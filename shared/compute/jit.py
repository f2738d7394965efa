"""The one way that hot loops are compiled."""

import logging
import threading
from collections.abc import Callable
from typing import Any, cast

import numba
from numba.core import event

log = logging.getLogger(__name__)


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    """A first run is slow for no visible reason, unless it says why."""

    _untold = threading.Lock()

    def on_start(self, _: object) -> None:
        """Log one line, for the first kernel only."""
        if self._untold.acquire(blocking=False):
            log.info("compiling, which only the first run needs")

    def on_end(self, _: object) -> None:
        """Do nothing. Numba's listener needs both methods."""


event.register("numba:compile", _FirstCompilation())


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first call and cache on disk.

    Keep a kernel and its callees in one file: the cache does not notice changes elsewhere. Kernels release the GIL
    and are run from threads, because `parallel=True` aborts when two threads enter it on a build without OpenMP.
    """
    # NumPy's error model drops the test for division by zero, which would stop loops from vectorising.
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def fastmath_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A `kernel` compiled with fast math: its floats must be finite, and sums may be reordered to vectorise."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)(function))

"""Turns signals into exceptions, at a place where that is safe."""

import signal
import sys
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import NoReturn


def _is_kernels_errand(frame: FrameType) -> bool:
    """Numba's machine code runs these to take arguments and give results, and does not expect them to fail.

    An exception there crashes the process, or becomes a `SystemError` that passes for one scene's fault.
    """
    is_named_tuple = str(frame.f_globals.get("__name__")).startswith("namedtuple_")
    return is_named_tuple or frame.f_code.co_name in ("_numba_unpickle", "typeof_pyval")


def _stop(number: int, frame: FrameType | None) -> None:
    def leave(*_: object) -> NoReturn:
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    errands = [each for each, _ in traceback.walk_stack(frame) if _is_kernels_errand(each)] if frame else []
    if not errands or not (caller := errands[-1].f_back):
        leave()
    # Sent again, the signal would mostly come during the next kernel, and so to the same place. A trace runs as soon as
    # the kernel's caller goes on, and Python removes one that raises.
    caller.f_trace = leave
    sys.settrace(lambda *_: None)


def stop_on(stops: Iterable[signal.Signals]) -> None:
    """Have these signals unwind the main thread as Ctrl-C does, through every clean-up.

    One that is ignored stays so.
    """
    for stop in stops:
        if signal.getsignal(stop) is not signal.SIG_IGN:
            signal.signal(stop, _stop)

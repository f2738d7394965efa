"""Keeps threads in hand: ours are supervised, and the pools of libraries are limited."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import override

from occam.shared.errors import OccamError


class SupervisedThread(threading.Thread):
    """A daemon thread that starts at once. Its owner calls `check` regularly, and so dies with it."""

    def __init__(self, name: str, work: Callable[[], object]) -> None:
        super().__init__(name=name, daemon=True)
        self._work = work
        self._cause = "it ended"
        self.start()

    @override
    def run(self) -> None:
        """Do the work, and keep what ended it."""
        try:
            self._work()
        except BaseException as error:
            self._cause = str(error) if isinstance(error, OccamError | OSError) else repr(error)
            logging.getLogger(__name__).error("the %s thread failed", self.name, exc_info=True)

    def check(self) -> None:
        """Raise an error if the thread is no longer running."""
        if not self.is_alive():
            raise OccamError(f"the {self.name} thread has stopped ({self._cause}), so this program stops too")


@contextmanager
def one_thread_each() -> Iterator[None]:
    """Limit the BLAS and OpenMP pools that are loaded. On shared cores their spinning costs ten times the work."""
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        yield

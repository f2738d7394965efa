"""Spreads independent jobs over the machine's cores. OpenCV and the kernels release the GIL, so threads do."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass

THREADS = min(os.cpu_count() or 1, 8)

type Progress = Callable[[str], None]
"""Is told what a long job is doing now."""


def silent(_: str) -> None:
    """The `Progress` that tells nobody."""


@dataclass(frozen=True)
class Workers:
    """Where jobs run, `count` at a time: on an executor, or else on threads here."""

    executor: Executor | None = None
    count: int = THREADS

    def map[Job, Outcome](self, work: Callable[[Job], Outcome], jobs: Iterable[Job]) -> Iterator[Outcome]:
        """Outcomes in the order of their jobs. Few are started ahead, so memory stays flat and Ctrl-C is prompt."""
        with nullcontext(self.executor) if self.executor else ThreadPoolExecutor(self.count) as pool:
            running: deque[Future[Outcome]] = deque()
            for job in jobs:
                running.append(pool.submit(work, job))
                if len(running) > 2 * self.count:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()


LOCAL = Workers()
in_parallel = LOCAL.map

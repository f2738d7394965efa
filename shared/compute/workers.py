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
    """A `Progress` that reports nothing."""


@dataclass(frozen=True)
class Workers:
    """Runs tasks `count` at a time: on an executor, such as a cluster's, or else on local threads."""

    executor: Executor | None = None
    count: int = THREADS

    def map[Task, Outcome](self, work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
        """Apply `work` to each task, and give the outcomes in order.

        Few are started ahead, so memory stays flat and Ctrl-C is prompt.
        """
        with nullcontext(self.executor) if self.executor else ThreadPoolExecutor(self.count) as pool:
            running: deque[Future[Outcome]] = deque()
            for task in tasks:
                running.append(pool.submit(work, task))
                if len(running) > 2 * self.count:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()


LOCAL = Workers()
in_parallel = LOCAL.map

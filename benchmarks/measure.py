"""Timing, and tables in Markdown."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence

import numpy as np

OCCAM = [sys.executable, "-P", "-m", "occam"]


def milliseconds(*works: Callable[[], object], repeats: int = 9) -> list[float]:
    """Each one's median time, after a run to warm up. They take turns, so that a busy machine slows them alike."""
    times = np.empty((repeats + 1, len(works)))
    for turn, which in np.ndindex(times.shape):
        started = time.perf_counter()
        works[which]()
        times[turn, which] = time.perf_counter() - started
    return (1000 * np.median(times[1:], axis=0)).tolist()


def race(ours: Callable[[], object], rival: Callable[[], object], *, repeats: int = 9, each: int = 1) -> str:
    own, other = (time / each for time in milliseconds(ours, rival, repeats=repeats))
    return f"{own:.3g} / {other:.4g} ms: {other / own:.1f}x"


def command_cost(*arguments: object, **environment: str) -> tuple[float, float]:
    """An `occam` command's seconds and peak megabytes."""
    # Linux counts the parent's memory at the fork in a child's peak, so a small process starts it.
    waiter = "import os, sys; _, bad, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0); "
    waiter += "print(used.ru_maxrss); sys.exit(bool(bad))"
    started, command = time.perf_counter(), [sys.executable, "-S", "-c", waiter, *OCCAM, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, check=True)
    return time.perf_counter() - started, int(done.stdout.split()[-1]) / 1000


def table(title: str, heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in (heading, ["---"] * len(heading)):
        print("|", " | ".join(row), "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)

"""Timing, and tables in Markdown."""

import time
from collections.abc import Callable, Iterable, Sequence

import numpy as np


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


def table(title: str, heading: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for row in (heading, ["---"] * len(heading)):
        print("|", " | ".join(row), "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)

"""Decides when to capture: on a timer, on an input's edge, or when asked."""

import math
import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from occam.device.flash_controller.lines import InputPin
from occam.device.settings import CaptureSettings
from occam.shared.link.protocol import Change, Trigger

_LONGEST_WAIT_S = 0.5


@dataclass(frozen=True)
class Tick:
    """A trigger from the timer."""


@dataclass(frozen=True)
class Edge:
    """The input became active at this time on the monotonic clock."""

    at: float


@dataclass(frozen=True)
class PendingCommand:
    """A host's command, where its outcome goes, and when it came on the monotonic clock."""

    command: Trigger | Change
    outcome: Future[Any]
    at: float = field(default_factory=time.monotonic)

    @property
    def is_late(self) -> bool:
        """Whether its caller has given up. The part has then moved on."""
        return isinstance(self.command, Trigger) and time.monotonic() - self.at > self.command.within_ms / 1000


def debounced(pin: InputPin, active_high: bool, steady_s: Callable[[], float]) -> Iterator[Edge | None]:
    """An edge each time the input comes to rest active after resting inactive; None at least twice a second."""
    settled = False
    latest: tuple[float, bool] | None = None
    while True:
        change = pin.next_change(max(latest[0] + steady_s() - time.monotonic(), 0) if latest else _LONGEST_WAIT_S)
        edge = None
        # By the changes' own times, so that a busy program that reads them late judges them alike.
        if latest and (change is None or change[0] - latest[0] >= steady_s()):
            active = latest[1] == active_high
            edge, settled = Edge(latest[0]) if active and not settled else None, active
        latest = change
        yield edge


class Triggers:
    """A queue of edges and commands, and a timer that ticks at most `ticks` times."""

    def __init__(self, ticks: float = math.inf) -> None:
        self.ticks = ticks
        self._waiting: queue.Queue[Edge | PendingCommand] = queue.Queue()
        self._last_tick = -math.inf
        self.put = self._waiting.put

    def watch(
        self, pin: InputPin, active_high: bool, settings: Callable[[], CaptureSettings], stop: threading.Event
    ) -> None:
        """Queue the input pin's debounced edges, while the mode is `input`, until `stop` is set."""
        for edge in debounced(pin, active_high, lambda: settings().debounce_ms / 1000):
            if stop.is_set():
                return
            if edge and settings().mode == "input":
                self.put(edge)

    def next(self, settings: CaptureSettings, ready_at: float) -> Tick | Edge | PendingCommand | None:
        """Wait for the next trigger. None after half a second, so that the caller can show that it is alive."""
        period = 1 / settings.rate if settings.rate else 0
        timed = settings.mode in ("continuous", "change") and self.ticks > 0
        now = time.monotonic()
        due = max(self._last_tick + period, ready_at, now) if timed else math.inf
        try:
            return self._waiting.get(timeout=min(due - now, _LONGEST_WAIT_S))
        except queue.Empty:
            if due - now > _LONGEST_WAIT_S:
                return None
        self._last_tick = due
        return Tick()

"""How often something has happened lately."""

import time
from collections import deque

_WINDOW_S = 10


class Rate:
    """Events a second, over the last ten seconds. One thread may count while another reads."""

    def __init__(self) -> None:
        self._times: deque[float] = deque(maxlen=256)

    def count(self) -> None:
        """Record an event, now."""
        self._times.append(time.monotonic())

    @property
    def hz(self) -> float:
        """The rate, or 0 with fewer than two recent events."""
        now = time.monotonic()
        recent = [each for each in self._times.copy() if each > now - _WINDOW_S]
        return round((len(recent) - 0.5) / (now - recent[0]), 1) if len(recent) > 1 else 0.0

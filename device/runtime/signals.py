"""The output pins that tell a controller whether the rig is ready, and whether the last part passed."""

import math
import threading
import time

from occam.device.flash_controller.lines import Lines
from occam.shared.link.protocol import Cursor, Fetch

READY, PASS, FAIL, HEARTBEAT = "ready", "pass", "fail", "heartbeat"
ASKED_EVERY_S = 1.0
"""A rig with these pins holds no agent's fetch for longer, so that it soon knows when the agent has gone."""

_LEASE_S, _BEAT_S, _GLANCE_S = 2.5, 0.25, 0.02


class Signals:
    """All are low unless an agent with a job is there. Any thread may call it.

    A capture takes `ready`, `pass` and `fail` down. Then `pass` rises only for a verdict on that very capture within
    the deadline, and `fail` for anything else.
    """

    def __init__(self, lines: Lines | None = None, deadline_s: float = math.inf) -> None:
        self._lines, self._deadline_s, self._lock = lines, deadline_s, threading.Lock()
        self._lease_until, self._due = -math.inf, math.inf
        self._capture = 0
        self._awaited: Cursor | None = None
        self._passed: bool | None = None

    def _show(self) -> None:
        now = time.monotonic()
        if now > self._due:
            self._passed, self._due = False, math.inf
        # A pass does not come back when the agent does.
        if not (is_followed := now < self._lease_until) and self._passed:
            self._passed = None
        levels = {
            PASS: self._passed is True,
            FAIL: self._passed is False,
            READY: is_followed and self._due == math.inf,
            HEARTBEAT: is_followed and now % (2 * _BEAT_S) < _BEAT_S,
        }
        for line, level in levels.items():
            if self._lines and line in self._lines.names:
                self._lines.set(line, level)

    def begin(self) -> int:
        """A part is being captured. Gives the number to pass to `delivered`."""
        with self._lock:
            self._capture, self._awaited, self._passed = self._capture + 1, None, None
            self._due = time.monotonic() + min(self._deadline_s, 1e9)
            self._show()
            return self._capture

    def delivered(self, capture: int, result: Cursor) -> None:
        """That capture is about to be this result."""
        with self._lock:
            self._awaited = result if capture == self._capture else self._awaited

    def hear(self, request: Fetch) -> None:
        """Take in an agent's request."""
        with self._lock:
            now, verdict = time.monotonic(), request.verdict
            self._lease_until = now + _LEASE_S if request.ready else self._lease_until
            # Of two agents, either can fail a part.
            if verdict and verdict.of == self._awaited and (now <= self._due < math.inf or not verdict.passed):
                self._passed, self._due = verdict.passed and request.ready, math.inf
            self._show()

    def watch(self, stop: threading.Event) -> None:
        """Keep the pins up to date until `stop` is set, and then take them down for good."""
        try:
            while not stop.wait(_GLANCE_S):
                with self._lock:
                    self._show()
        finally:
            with self._lock:
                lines, self._lines = self._lines, None
                if lines:
                    lines.close()

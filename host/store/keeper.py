"""Writes answers to the store within its limits: of size, of age, and of the disk."""

import itertools
import logging
import math
import sqlite3
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from occam.host.job.answer import Answer
from occam.host.store.clock import TrustedClock
from occam.host.store.space import DiskSpace
from occam.host.store.store import Store
from occam.shared.link.protocol import Cursor

log = logging.getLogger(__name__)

_CLOCK_MARK = "clock"
_PICTURES_AT_A_TIME = 20
_RETRY_S, _CAUTION_S, _SAVE_CLOCK_EVERY_S, _REPORT_EVERY_S = 1.0, 600, 60, 3600
_SHORT = "the store's disk is nearly full, so old observations are given up early; answers are still stored"


class StoreKeeper:
    """The one writer of a store. `problem` says what is wrong with it, if anything."""

    def __init__(self, store: Store, space: DiskSpace, observations_mb: float, answers_days: float) -> None:
        self.problem = ""
        self._store, self._space = store, space
        self._most_bytes, self._age_ns = observations_mb * 1e6, round(answers_days * 86_400e9)
        self._clock = TrustedClock(store.mark(_CLOCK_MARK) or store.last_stored_ns or time.time_ns())
        # What fitted after the disk last refused a write. A quota does not show in its free space.
        self._ceiling, self._cautious_until = math.inf, -math.inf
        self._save_at = self._report_at = -math.inf
        self._expired = 0

    def _say(self, problem: str) -> None:
        if problem != self.problem:
            log.warning("%s", problem or "the store's disk has room again")
        self.problem = problem

    def _room(self) -> float:
        """For observations. A part of the file stays unused, for answers to grow into."""
        room = self._store.observation_bytes + self._store.unused_bytes + self._space.spare() - self._space.reserve / 4
        # Pictures of failures go only when no observation is left.
        if room < 0:
            self._store.give_up_evidence(_PICTURES_AT_A_TIME)
        return max(min(room, self._ceiling if time.monotonic() < self._cautious_until else math.inf), 0)

    def add(self, answers: Sequence[tuple[Answer, bytes | None]], cursors: Mapping[str, Cursor]) -> list[int | None]:
        """As `Store.add`. If not even answers fit on the disk, it waits for room, while the rigs keep their results."""
        # A write takes its room twice, in the log and in the file, and must never need more than the ballast frees.
        if len(answers) > 1 and sum(len(own or b"") for _, own in answers) > self._space.ballast_bytes / 4:
            return self.add(answers[: len(answers) // 2], {}) + self.add(answers[len(answers) // 2 :], cursors)
        for attempt in itertools.count():
            try:
                if attempt:
                    self._store.give_up_observations(self._ceiling)
                room, wanted = self._room(), self._store.observation_bytes + sum(len(own or b"") for _, own in answers)
                numbers = self._store.add(answers, cursors, min(room, self._most_bytes), self._clock.now_ns)
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                    raise
                self._space.release()
                self._ceiling = min(self._store.observation_bytes, self._ceiling) / 2
                self._cautious_until = time.monotonic() + _CAUTION_S
                if attempt > 1:
                    self._say(f"nothing can be stored ({error}); the rigs keep their results until the disk has room")
                    time.sleep(_RETRY_S)
        # It stays short until there is clearly room, as results differ in size.
        if room < min(wanted, self._most_bytes):
            self._say(_SHORT)
        elif room >= min(wanted + self._space.reserve / 4, self._most_bytes):
            self._say("")
        return numbers

    def expire(self) -> None:
        """Delete some of the answers that are past their age. Call it every second or so."""
        now_ns, now = self._clock.advance(), time.monotonic()
        # A write that fails here fails in `add` too, which deals with it; and a damaged page must not stop new answers.
        with suppress(sqlite3.DatabaseError):
            if now >= self._save_at:
                self._save_at = now + _SAVE_CLOCK_EVERY_S
                self._store.set_mark(_CLOCK_MARK, self._clock.now_ns)
            self._expired += self._store.expire(now_ns - self._age_ns) if self._age_ns else 0
        if self._expired and now >= self._report_at:
            log.info("deleted %d answers that were older than answers_days", self._expired)
            self._expired, self._report_at = 0, now + _REPORT_EVERY_S

"""The rig's log of recent results, in memory."""

import itertools
import secrets
import threading
from collections import deque

from occam.shared.protocol import Entry, Fetch

# What an entry costs beside its contents, in memory and on the wire.
_OVERHEAD_BYTES = 256


def _size(entry: Entry) -> int:
    return _OVERHEAD_BYTES + len(entry.observation or b"") + 4 * len(entry.source + (entry.error or ""))


class Spool:
    """Past `max_bytes` the oldest results go, which a reader sees as a jump in `seq`. Safe to share between threads."""

    def __init__(self, max_bytes: int = 256 << 20) -> None:
        # Random, so that a cursor from before a restart can never be taken for a place in this run.
        self.epoch = secrets.token_hex(8)
        self._max_bytes = max_bytes
        self._entries: deque[Entry] = deque()
        self._bytes = 0
        self._last_seq = 0
        self._lock = threading.Lock()

    def append(self, source: str, *, observation: bytes | None = None, error: str | None = None) -> None:
        with self._lock:
            self._last_seq += 1
            self._entries.append(Entry(self._last_seq, source, observation, error))
            self._bytes += _size(self._entries[-1])
            while self._bytes > self._max_bytes and len(self._entries) > 1:
                self._bytes -= _size(self._entries.popleft())

    def read(self, request: Fetch) -> list[Entry]:
        """As much as fits in the request's `max_bytes`, but always one if there is one."""
        seen = request.after.seq if request.after and request.after.epoch == self.epoch else 0
        with self._lock:
            unseen = max(min(self._last_seq - seen, 1 if request.newest else len(self._entries)), 0)
            batch: list[Entry] = []
            room = request.max_bytes
            for entry in itertools.islice(self._entries, len(self._entries) - unseen, None):
                room -= _size(entry)
                if batch and room < 0:
                    break
                batch.append(entry)
            return batch

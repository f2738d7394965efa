"""The rig's log of results: the latest in memory, and on disk whatever a host agent is slow to fetch."""

import itertools
import logging
import secrets
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from occam.device.config import SpoolConfig
from occam.device.link.spool_file import MOST_WRITTEN_BYTES, Consumer, Epoch, SpoolFile
from occam.shared.link.protocol import MAX_BATCH_RESULTS, MAX_TEXT, VERSION, Cursor, Entry, Fetch, Reply, Trigger
from occam.shared.stack import Capture

log = logging.getLogger(__name__)
# What an entry costs beside its contents, in memory and on the wire.
_OVERHEAD_BYTES = 256
# Memory holds the larger amount only of results that are nowhere else.
MEMORY_BYTES, _SPARE_MEMORY_BYTES = 256 << 20, 16 << 20
_GRACE_NS = 500_000_000
_WRITES_AT_A_TIME = 4
_SAVE_EVERY_S = 600
_MOST_CONSUMERS = 64
# While no agent follows the rig, this consumer holds a place for the first one.
_FIRST_AGENT = ""
_BOOT_ID, _CLOCK_SYNCED = Path("/proc/sys/kernel/random/boot_id"), Path("/run/systemd/timesync/synchronized")
clock_is_synced = _CLOCK_SYNCED.exists


def boot_id() -> str:
    """What tells this boot from any other; empty if the system does not say."""
    return _BOOT_ID.read_text() if _BOOT_ID.exists() else ""


def _size(entry: Entry) -> int:
    return (
        _OVERHEAD_BYTES
        + len(entry.observation or b"")
        + 4 * len(entry.source + (entry.error or "") + (entry.part or ""))
    )


def _batch(entries: Iterable[Entry], room: int) -> list[Entry]:
    """As many as fit and follow one another, but always one if there is one."""
    batch: list[Entry] = []
    for entry in itertools.islice(entries, MAX_BATCH_RESULTS):
        room -= _size(entry)
        if batch and (room < 0 or entry.seq != batch[-1].seq + 1):
            break
        batch.append(entry)
    return batch


class Spool:
    """Numbers the results, and keeps them until every agent has fetched them.

    `append` may be called from any thread, and calls `on_append`; the rest belongs to the server's. `disk_error` says
    why the file cannot be used, and `dropped` counts results that went before an agent had them.
    """

    def __init__(self, path: Path, config: SpoolConfig) -> None:
        # Random, so that a cursor from before a restart or a reflash can never be taken for a place in this run.
        self.epoch = secrets.token_hex(8)
        self.disk_error, self.dropped = "", 0
        self.on_append: Callable[[], None] = lambda: None
        self._path, self._config = path, config
        self._current = Epoch(self.epoch, boot_id() or self.epoch)
        self._epochs = {self.epoch: self._current}
        self._consumers: dict[str, Consumer] = {}
        self._tail: deque[Entry] = deque()
        self._tail_bytes = self._written = self._safe = 0
        self._lock = threading.Lock()
        self._file: SpoolFile | None = None
        self._kept_at = self._saved_at = time.monotonic()
        self._unsaved = False
        self.keep()

    @property
    def _is_followed(self) -> bool:
        return bool(self._consumers) and _FIRST_AGENT not in self._consumers

    @property
    def upcoming(self) -> Cursor:
        """The place that the next result will have."""
        return Cursor(self.epoch, self._current.last_seq + 1)

    def append(
        self,
        source: str,
        when: Capture,
        *,
        observation: bytes | None = None,
        error: str | None = None,
        trigger: Trigger | None = None,
    ) -> Entry:
        """Add the next result: an encoded observation, or else an error."""
        asked = (trigger.id, trigger.part, trigger.keep_stack) if trigger else (None, None, False)
        times = max(when.utc_ns or 0, 0), when.monotonic_ns or 0, clock_is_synced()
        with self._lock:
            entry = Entry(
                self._current.last_seq + 1, source[:MAX_TEXT], observation, error and error[:MAX_TEXT], *times, *asked
            )
            self._tail.append(entry)
            self._current.last_seq, self._tail_bytes = entry.seq, self._tail_bytes + _size(entry)
            while len(self._tail) > 1:
                safe = self._tail[0].seq <= self._safe
                if self._tail_bytes <= (_SPARE_MEMORY_BYTES if safe else MEMORY_BYTES):
                    break
                self._tail_bytes -= _size(self._tail.popleft())
                self.dropped += self._is_followed and not safe
        self.on_append()
        return entry

    def _in_memory(self, seen: int, room: int) -> list[Entry]:
        with self._lock:
            unseen = max(min(self._current.last_seq - seen, len(self._tail)), 0)
            return _batch(itertools.islice(self._tail, len(self._tail) - unseen, None), room) if unseen else []

    def _following(self, after: Cursor, room: int) -> list[Entry]:
        recent = self._in_memory(after.seq, room) if after.epoch == self.epoch else []
        if after.epoch == self.epoch and (not recent or recent[0].seq == after.seq + 1):
            return recent
        with self._on_disk():
            stored = _batch(self._file.following(after), room) if self._file else []
            return stored if stored and not (recent and recent[0].seq <= stored[0].seq) else recent
        return recent

    def _from(self, after: Cursor | None) -> Iterator[tuple[Epoch, int]]:
        """The epochs from the cursor's on, each with the last seq of it that the reader has."""
        epochs = list(self._epochs.values())
        if after and after.epoch in self._epochs:
            yield self._epochs[after.epoch], after.seq
            epochs = epochs[list(self._epochs).index(after.epoch) + 1 :]
        yield from ((epoch, 0) for epoch in epochs)

    def backlog(self, after: Cursor) -> int:
        """How many results follow a cursor."""
        return sum(max(epoch.last_seq - seen, 0) for epoch, seen in self._from(after))

    def read(self, request: Fetch) -> Reply:
        """The reply to a fetch, but for the rig's name."""
        after, lost = request.after, 0
        if request.newest:
            seen = after.seq if after and after.epoch == self.epoch else 0
            return self.reply(self._in_memory(max(seen, self._current.last_seq - 1), 1))
        if after is None and request.agent in self._consumers:
            after = self._consumers[request.agent].cursor
        unclean = after is not None and after.epoch not in self._epochs
        # What earlier runs left for the first agent is not for a passing reader.
        for epoch, seen in self._from(after or (None if self._is_followed else Cursor(self.epoch, 0))):
            if entries := self._following(Cursor(epoch.name, seen), request.max_bytes):
                lost += entries[0].seq - seen - 1
                break
            if epoch is not self._current:
                lost, unclean = lost + max(epoch.last_seq - seen, 0), unclean or not epoch.clean
        backlog = self.backlog(Cursor(epoch.name, entries[-1].seq)) if entries else 0
        reply = replace(self.reply(entries, epoch), backlog=backlog)
        return replace(reply, lost=lost, unclean=unclean) if after else reply

    def reply(self, entries: list[Entry], epoch: Epoch | None = None) -> Reply:
        """A reply with these entries, of this run or an earlier one."""
        epoch = epoch or self._current
        now = time.monotonic_ns() if epoch.boot == self._current.boot else None
        return Reply(VERSION, "", epoch.name, entries, None, monotonic_ns=now)

    def acknowledge(self, agent: str, cursor: Cursor | None) -> None:
        """Record that an agent has stored everything up to its cursor, and wants the rest kept."""
        if agent in self._consumers:
            self._consumers[agent] = Consumer(cursor or self._consumers[agent].cursor)
        elif len(self._consumers) < _MOST_CONSUMERS:
            oldest = self.read(Fetch(VERSION, max_bytes=1))
            start = Cursor(oldest.epoch, oldest.results[0].seq - 1 if oldest.results else 0)
            held = self._consumers.pop(_FIRST_AGENT, Consumer(start))
            self._consumers[agent] = Consumer(cursor or held.cursor)
            self._written, self._safe, self._unsaved = 0, 0, True
            self.keep()

    def backlogs(self) -> dict[str, int]:
        """How many results wait for each agent."""
        return {agent: self.backlog(consumer.cursor) for agent, consumer in self._consumers.items() if agent}

    def dismiss(self, agent: str) -> None:
        """Stop keeping results for an agent."""
        log.info("results are no longer kept for the agent %.8s", agent or "to come")
        del self._consumers[agent]
        self._unsaved = True

    @property
    def disk_bytes(self) -> int:
        """The space that the file's contents take."""
        with self._on_disk():
            return self._file.used_bytes if self._file else 0
        return 0

    @contextmanager
    def _on_disk(self) -> Iterator[None]:
        """No fault of the disk stops the rig, which goes on from memory."""
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            disk_error = f"the spool cannot use the disk ({error}); results wait in memory only"
            if not isinstance(error, sqlite3.OperationalError | OSError):
                disk_error = f"the spool's file was damaged ({error}), and is started afresh; check the card"
                self._set_aside()
            if disk_error != self.disk_error:
                log.warning("%s", disk_error)
            self.disk_error = disk_error

    def _set_aside(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._written, self._safe, self._unsaved = None, 0, 0, True
        with suppress(OSError):
            self._path.replace(self._path.with_suffix(".damaged"))
            for ending in ("-wal", "-shm"):
                self._path.with_name(self._path.name + ending).unlink(missing_ok=True)

    def _open_file(self) -> SpoolFile:
        if self._file is None:
            self._file = SpoolFile(self._path, self._current, self._config.max_mb * 1e6)
            self._epochs = {
                each.name: each for each in self._file.epochs if each.name not in self._epochs
            } | self._epochs
            self._consumers = self._file.consumers | self._consumers
            if len(self._consumers) > 1:
                self._consumers.pop(_FIRST_AGENT, None)
        if not self._consumers:
            self._consumers, self._unsaved = {_FIRST_AGENT: Consumer(Cursor(self.epoch, self._current.last_seq))}, True
        return self._file

    def _fetched_by_all(self) -> Cursor:
        cursors = [consumer.cursor for consumer in self._consumers.values()]
        order = {name: place for place, name in enumerate(self._epochs)}
        nobody = Cursor(self.epoch, self._written)
        return min(cursors, key=lambda cursor: (order.get(cursor.epoch, -1), cursor.seq), default=nobody)

    def keep(self, *, at_once: bool = False) -> None:
        """Write to disk the results that an agent has left waiting, or `at_once` all that it lacks.

        Call it every second or so. It also drops what all agents have, and agents that have long been away.
        """
        now = time.monotonic()
        for agent, consumer in list(self._consumers.items()):
            consumer.absent_s += now - self._kept_at
            if consumer.absent_s > self._config.expiry_days * 86_400:
                self.dismiss(agent)
        self._kept_at = now
        with self._on_disk():
            self._open_file().forget(self._fetched_by_all())
            if self._unsaved or (self._is_followed and now > self._saved_at + _SAVE_EVERY_S):
                self._open_file().save(self._consumers)
                self._unsaved, self._saved_at = False, now
            # A rig that nobody follows would otherwise wear its card out for nothing.
            for _ in itertools.count() if at_once else range(_WRITES_AT_A_TIME * self._is_followed):
                if not self._write_some(time.monotonic_ns() - (0 if at_once else _GRACE_NS)):
                    break
            self.disk_error = ""
        fetched = self._fetched_by_all()
        self._safe = max(self._written, fetched.seq * (fetched.epoch == self.epoch)) if self._is_followed else 0

    def _write_some(self, before_ns: int) -> bool:
        fetched = self._fetched_by_all()
        seen = max(self._written, fetched.seq * (fetched.epoch == self.epoch))
        room = int(min(MOST_WRITTEN_BYTES, self._config.max_mb * 1e6 / 4))
        waiting = self._in_memory(seen, room) if self._consumers else []
        if due := list(itertools.takewhile(lambda entry: entry.monotonic_ns <= before_ns, waiting)):
            self.dropped += self._open_file().write(due)
            self._written = due[-1].seq
        return bool(due)

    def close(self) -> None:
        """Write what is unfetched, and record that this run ended cleanly."""
        self.keep(at_once=True)
        self._current.clean = True
        if self._file:
            with self._on_disk():
                self._file.save(self._consumers)
        if self._file:
            self._file.close()

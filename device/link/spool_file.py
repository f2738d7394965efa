"""The part of the spool that outlasts the process: results that an agent has not fetched, in SQLite."""

import shutil
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from occam.shared.link.protocol import Cursor, Entry

VERSION = 1
MOST_WRITTEN_BYTES = 2 << 20
# On a full disk even deleting fails, so room is left for the write-ahead log.
_RESERVE_BYTES = 4 * MOST_WRITTEN_BYTES
_BALLAST_BYTES = 256 << 10
_MOST_EPOCHS = 1000
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE epochs (number INTEGER PRIMARY KEY, name TEXT UNIQUE, boot TEXT, last_seq INTEGER, clean INTEGER);
    CREATE TABLE results (epoch INTEGER, seq INTEGER, checksum INTEGER, entry BLOB, UNIQUE (epoch, seq));
    CREATE TABLE followers (agent TEXT PRIMARY KEY, epoch TEXT, seq INTEGER, absent_s REAL);
    PRAGMA user_version = {VERSION};
    COMMIT;
"""
_NUMBER = "(SELECT number FROM epochs WHERE name = ?)"


@dataclass
class Epoch:
    """One run of the device. Unless it ended `clean`, it may have gone on past `last_seq`."""

    name: str
    boot: str
    last_seq: int = 0
    clean: bool = False


@dataclass
class Consumer:
    """An agent that results are kept for. `absent_s` counts the rig's running time, as its clock may be wrong."""

    cursor: Cursor
    absent_s: float = 0


class SpoolFile:
    """The spool's SQLite file.

    Methods raise `sqlite3.OperationalError` if the disk fails, and any other `sqlite3.Error` if the file is damaged.
    """

    def __init__(self, path: Path, current: Epoch, max_bytes: float) -> None:
        self._path, self._current, self._max_bytes = path, current, max_bytes
        # Given up for a moment, so that even on a full disk this run goes on record and its losses can be reported.
        ballast = path.with_suffix(".ballast")
        ballast.unlink(missing_ok=True)
        self._database = database = sqlite3.connect(path, check_same_thread=False)
        try:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise sqlite3.OperationalError("it was written by a newer OC-Cam")
            for pragma in ("journal_mode = WAL", "synchronous = FULL", f"journal_size_limit = {MOST_WRITTEN_BYTES}"):
                database.execute(f"PRAGMA {pragma}")
            database.execute("PRAGMA wal_autocheckpoint = 256")
            if version == 0:
                database.executescript(_SCHEMA)
            with database:
                self._record_epoch()
                # Old epochs go from the front alone, so a cursor that is not known is never ahead of a result.
                first_in_use = "coalesce((SELECT min(epoch) FROM results), 1 << 62)"
                first_kept = f"min({first_in_use}, (SELECT max(number) FROM epochs) - {_MOST_EPOCHS})"
                database.execute(f"DELETE FROM epochs WHERE number < {first_kept}")
            self.epochs = [
                Epoch(*row)
                for row in database.execute("SELECT name, boot, last_seq, clean FROM epochs ORDER BY number")
            ]
            self.consumers = {
                a: Consumer(Cursor(e, s), t) for a, e, s, t in database.execute("SELECT * FROM followers")
            }
        except BaseException:
            database.close()
            raise
        with suppress(OSError):
            ballast.write_bytes(bytes(_BALLAST_BYTES))

    def close(self) -> None:
        """Close the database."""
        self._database.close()

    def _record_epoch(self) -> None:
        self._database.execute(
            "INSERT INTO epochs (name, boot, last_seq, clean) VALUES (:name, :boot, :last_seq, :clean)"
            " ON CONFLICT (name) DO UPDATE SET last_seq = :last_seq, clean = :clean",
            vars(self._current),
        )

    def _pages_in_bytes(self, count: str) -> int:
        return int(
            self._database.execute(f"SELECT {count} * page_size FROM pragma_{count}, pragma_page_size").fetchone()[0]
        )

    @property
    def used_bytes(self) -> int:
        """The size of the pages that are in use."""
        return self._pages_in_bytes("page_count") - self._pages_in_bytes("freelist_count")

    def save(self, consumers: Mapping[str, Consumer]) -> None:
        """Record the current run and each agent's cursor."""
        with self._database as database:
            self._record_epoch()
            database.execute("DELETE FROM followers")
            rows = [(agent, each.cursor.epoch, each.cursor.seq, each.absent_s) for agent, each in consumers.items()]
            database.executemany("INSERT INTO followers VALUES (?, ?, ?, ?)", rows)

    def write(self, entries: Sequence[Entry]) -> int:
        """Add the current epoch's results. Returns how many of the oldest went to make room."""
        encoded = [msgspec.msgpack.encode(entry) for entry in entries]
        free = shutil.disk_usage(self._path.parent).free - _RESERVE_BYTES
        room = min(self._max_bytes, self._pages_in_bytes("page_count") + max(free, 0)) - sum(map(len, encoded))
        if room < 0 and free < self._max_bytes:
            raise sqlite3.OperationalError("the disk is full")
        dropped = 0
        with self._database as database:
            oldest = "DELETE FROM results WHERE rowid = (SELECT rowid FROM results ORDER BY epoch, seq LIMIT 1)"
            while self.used_bytes > room and database.execute(oldest).rowcount:
                dropped += 1
            rows = [(self._current.name, e.seq, zlib.crc32(own), own) for e, own in zip(entries, encoded, strict=True)]
            database.executemany(f"INSERT OR IGNORE INTO results VALUES ({_NUMBER}, ?, ?, ?)", rows)
            self._record_epoch()
        return dropped

    def forget(self, through: Cursor) -> None:
        """Delete every result up to and including a cursor."""
        with self._database as database:
            database.execute(f"DELETE FROM results WHERE (epoch, seq) <= ({_NUMBER}, ?)", (through.epoch, through.seq))

    def following(self, after: Cursor) -> Iterator[Entry]:
        """The results after a cursor, within its epoch. A damaged one becomes an error in its place."""
        query = f"SELECT seq, checksum, entry FROM results WHERE epoch = {_NUMBER} AND seq > ? ORDER BY seq"
        with closing(self._database.execute(query, (after.epoch, after.seq))) as rows:
            for seq, checksum, content in rows:
                if isinstance(content, bytes) and zlib.crc32(content) == checksum:
                    yield msgspec.msgpack.decode(content, type=Entry)
                else:
                    yield Entry(seq, "", error="this result was damaged on the rig's disk; check its card")

"""The host's answers, the latest observations, and its place in each rig's results, in SQLite."""

import dataclasses
import logging
import shutil
import sqlite3
import time
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from occam.host.job.answer import Answer
from occam.host.store.schema import migrate
from occam.host.store.tags import CAUSE, Filter, tags_of
from occam.shared.errors import OccamError
from occam.shared.io.files import make_private, private_folder
from occam.shared.link.protocol import Cursor

log = logging.getLogger(__name__)

FILE = "results.sqlite"
_PAGE = 500
_EXPIRED_AT_A_TIME = 2000


@dataclass(frozen=True)
class Stored:
    """An answer with its id, and whether its observation and its evidence are kept."""

    id: int
    answer: Answer
    has_observation: bool
    has_evidence: bool


class Store:
    """One connection to the store. It belongs to the thread that opened it.

    Reading passes over answers that are damaged, and lists their ids in `damaged`.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.damaged: list[int] = []

    def _one(self, query: str, *values: object) -> Any:
        rows = self._database.execute(query, values).fetchall()
        return rows[0][0] if rows else None

    def cursor(self, rig: str) -> Cursor | None:
        """The last result of a rig that is stored, if any."""
        row = self._database.execute("SELECT epoch, seq FROM cursors WHERE endpoint = ?", (rig,)).fetchone()
        return Cursor(*row) if row else None

    @property
    def newest(self) -> int:
        """The id of the last answer that was stored, or 0."""
        return self._one("SELECT max(id) FROM answers") or 0

    def mark(self, name: str) -> int | None:
        """The number that was kept under this name, if any."""
        value: int | None = self._one("SELECT value FROM marks WHERE name = ?", name)
        return value

    def set_mark(self, name: str, value: int) -> None:
        """Keep a number under a name."""
        with self._database as database:
            database.execute("REPLACE INTO marks VALUES (?, ?)", (name, value))

    @property
    def last_stored_ns(self) -> int | None:
        """When the last answer was stored, by the host's clock."""
        stored_ns: int | None = self._one("SELECT stored_ns FROM answers ORDER BY id DESC LIMIT 1")
        return stored_ns

    @property
    def _end(self) -> int:
        return self._one("SELECT start + length(content) FROM observations ORDER BY start DESC LIMIT 1") or 0

    @property
    def observation_bytes(self) -> int:
        """The size of the observations that are kept."""
        return self._end - (self._one("SELECT min(start) FROM observations") or 0)

    @property
    def unused_bytes(self) -> int:
        """The room within the file, which deleting has left."""
        return int(self._one("PRAGMA freelist_count") * self._one("PRAGMA page_size"))

    def give_up_observations(self, keep_bytes: float) -> None:
        """Delete the oldest observations, and move the write-ahead log into the room that this makes."""
        with self._database as database:
            database.execute("DELETE FROM observations WHERE start < ?", (self._end - keep_bytes,))
        database.execute("PRAGMA wal_checkpoint")

    def _tag(self, number: int, answer: Answer) -> None:
        rows = [(label, answer.utc_ns or 0, number, answer.rig) for label in tags_of(answer)]
        self._database.executemany("INSERT INTO tags VALUES (?, ?, ?, ?)", rows)
        self._database.executemany("INSERT OR IGNORE INTO names VALUES (?, ?)", [(row[0], answer.rig) for row in rows])

    def _untag(self, stored: Stored) -> None:
        rows = [(label, stored.answer.utc_ns or 0, stored.id) for label in tags_of(stored.answer)]
        self._database.executemany("DELETE FROM tags WHERE label = ? AND utc_ns = ? AND id = ?", rows)

    def add(
        self,
        answers: Sequence[tuple[Answer, bytes | None]],
        cursors: Mapping[str, Cursor],
        most_bytes: float,
        now_ns: int = 0,
    ) -> list[int | None]:
        """Store answers with their observations, and move the cursors, all at once: a crash neither loses nor doubles.

        Returns each one's id, or None if it was there already. Observations past `most_bytes` go, the oldest first.
        Their age counts from the host's time, or from `now_ns` if that is later.
        """
        numbers: list[int | None] = []
        with self._database as database:
            database.execute("BEGIN IMMEDIATE")
            end = self._end
            for answer, observation in answers:
                row = answer.epoch, answer.seq, max(time.time_ns(), now_ns), msgspec.json.encode(answer).decode()
                added = database.execute(
                    "INSERT OR IGNORE INTO answers (epoch, seq, stored_ns, answer) VALUES (?, ?, ?, ?)", row
                )
                numbers.append(number := added.lastrowid if added.rowcount else None)
                if number:
                    self._tag(number, answer)
                if number and observation and len(observation) <= most_bytes:
                    end += len(observation)
                    database.execute(
                        "INSERT INTO observations VALUES (?, ?, ?)", (number, end - len(observation), observation)
                    )
            database.execute("DELETE FROM observations WHERE start < ?", (end - most_bytes,))
            database.executemany(
                "REPLACE INTO cursors VALUES (?, ?, ?)", [(r, c.epoch, c.seq) for r, c in cursors.items()]
            )
        return numbers

    def expire(self, stored_before_ns: int) -> int:
        """Delete some of the oldest answers, and count them. The newest stays, so that ids are never used again."""
        oldest = """SELECT id, stored_ns FROM answers
            WHERE id < (SELECT max(id) FROM answers) AND id NOT IN pins ORDER BY id LIMIT ?"""
        with self._database as database:
            rows = database.execute(oldest, (_EXPIRED_AT_A_TIME,)).fetchall()
            numbers = [number for number, stored_ns in rows if stored_ns < stored_before_ns]
            for stored in self._fetch(numbers):
                self._untag(stored)
            for table in ("observations", "evidence", "answers"):
                database.executemany(f"DELETE FROM {table} WHERE id = ?", zip(numbers))
        return len(numbers)

    def _rows(self, columns: str, table: str, numbers: Sequence[int]) -> list[Any]:
        query = f"""SELECT {columns} FROM json_each(?) wanted CROSS JOIN {table} t ON t.id = wanted.value
            ORDER BY wanted.key"""
        return self._database.execute(query, (msgspec.json.encode(list(numbers)).decode(),)).fetchall()

    def _fetch(self, numbers: Sequence[int]) -> list[Stored]:
        try:
            rows = self._rows("t.id, CAST(answer AS BLOB)", "answers", numbers)
            answers = [(number, msgspec.json.decode(text, type=Answer)) for number, text in rows]
        except (sqlite3.DatabaseError, ValueError, TypeError, msgspec.DecodeError) as error:
            if isinstance(error, sqlite3.OperationalError):
                raise
            if len(numbers) > 1:
                return self._fetch(numbers[: len(numbers) // 2]) + self._fetch(numbers[len(numbers) // 2 :])
            self.damaged += numbers
            return []
        kept = {"observations": set[int](), "evidence": set[int]()}
        for table, own in kept.items():
            with suppress(sqlite3.DatabaseError):
                own.update(number for (number,) in self._rows("t.id", table, numbers))
        return [
            Stored(number, answer, number in kept["observations"], number in kept["evidence"])
            for number, answer in answers
        ]

    def following(self, after: int) -> tuple[list[Stored], int]:
        """A page of the answers that come after an id, and the id that it reaches."""
        first = self._one("SELECT min(id) FROM answers WHERE id > ?", after)
        numbers = range(first, min(first + _PAGE, self.newest + 1)) if first else range(0)
        return self._fetch(numbers), max(numbers, default=after)

    def get(self, number: int) -> Stored:
        """The answer with this id."""
        if not (found := self._fetch([number])):
            raise OccamError(f"no stored result has the id {number}" + ", or it is damaged" * bool(self.damaged))
        return found[0]

    def at(self, cursor: Cursor) -> Stored | None:
        """The answer to a rig's result, if it is stored."""
        number = self._one("SELECT id FROM answers WHERE epoch = ? AND seq = ?", cursor.epoch, cursor.seq)
        return next(iter(self._fetch([number])), None) if number else None

    def observation(self, number: int) -> bytes | None:
        """The encoded observation of the answer with this id, if it is still kept."""
        content: bytes | None = self._one("SELECT content FROM observations WHERE id = ?", number)
        return content

    def stored(self, chosen: Filter) -> Iterator[Stored]:
        """The chosen answers, in the order that they were stored. If any is damaged, an error follows the rest."""
        # By pages: a read left open behind a slow pager would make the agent's write-ahead log grow without end.
        where, values = chosen.where()
        numbers: Sequence[int]
        try:
            numbers = array("q", (n for (n,) in self._database.execute(f"SELECT id FROM {where} ORDER BY id", values)))
        except (sqlite3.DatabaseError, TypeError):
            log.warning("the store's index is damaged, so every answer is read; check the disk")
            numbers = range(self._one("SELECT min(id) FROM answers") or 1, self.newest + 1)
        for first in range(0, len(numbers), _PAGE):
            yield from (each for each in self._fetch(numbers[first : first + _PAGE]) if chosen.admits(each.answer))
        if self.damaged:
            ids = f"ids from {min(self.damaged)} to {max(self.damaged)}"
            raise OccamError(
                f"{len(self.damaged)} stored answers are damaged ({ids}), and were left out; check the disk"
            )

    def latest(self, chosen: Filter, count: int, before: int | None = None) -> list[Stored]:
        """Up to `count` of the chosen answers, the newest first, from just before the one with the id `before`."""
        where, values = chosen.where()
        if before is not None:
            time_ns = self.get(before).answer.utc_ns or 0
            where, values = (
                f"{where} AND (utc_ns < ? OR id < ?)",
                [*values[:-1], min(values[-1], time_ns + 1), time_ns, before],
            )
        rows = self._database.execute(f"SELECT id FROM {where} ORDER BY utc_ns DESC, id DESC LIMIT ?", (*values, count))
        return self._fetch([row[0] for row in rows])

    def count(self, chosen: Filter) -> int:
        """How many answers are chosen."""
        where, values = chosen.where()
        return int(self._one(f"SELECT count(*) FROM {where}", *values))

    def span(self, chosen: Filter) -> tuple[int, int] | None:
        """The times of the first and the last of the chosen answers that have one."""
        where, values = dataclasses.replace(chosen, since_ns=max(chosen.since_ns, 1)).where()
        first, last = (self._one(f"SELECT {end}(utc_ns) FROM {where}", *values) for end in ("min", "max"))
        return None if first is None else (first, last)

    def names(self) -> tuple[list[str], list[str]]:
        """Every rig, and every label, that was ever stored."""
        rows = self._database.execute("SELECT rig, label FROM names").fetchall()
        return sorted({rig for rig, _ in rows}), sorted({label for _, label in rows if label >= " "})

    def causes(self, chosen: Filter) -> dict[str, int]:
        """How many of the chosen answers failed for each cause, the commonest first."""
        rows = self._database.execute(
            "SELECT DISTINCT label FROM names WHERE substr(label, 1, 1) = ?", (CAUSE,)
        ).fetchall()
        counts = {tag[1:]: self.count(dataclasses.replace(chosen, cause=tag[1:])) for (tag,) in rows}
        return dict(sorted(((cause, count) for cause, count in counts.items() if count), key=lambda each: -each[1]))

    def amend(self, number: int, **changes: Any) -> Answer:
        """Record what a person said of an answer: its `corrected` label, a `note`, or that it is `pinned`."""
        with self._database as database:
            database.execute("BEGIN IMMEDIATE")
            self._untag(stored := self.get(number))
            self._tag(number, answer := msgspec.structs.replace(stored.answer, **changes))
            database.execute(
                "UPDATE answers SET answer = ? WHERE id = ?", (msgspec.json.encode(answer).decode(), number)
            )
            database.execute(
                "REPLACE INTO pins VALUES (?)" if answer.pinned else "DELETE FROM pins WHERE id = ?", (number,)
            )
        return answer

    def evidence(self, number: int) -> bytes | None:
        """The JPEG that shows what was wrong with the answer of this id, if it is kept."""
        content: bytes | None = self._one("SELECT content FROM evidence WHERE id = ?", number)
        return content

    def add_evidence(self, number: int, jpeg: bytes, most_bytes: float) -> None:
        """Keep an answer's picture. Those past `most_bytes` go, the oldest first, unless they are pinned."""
        with self._database as database:
            database.execute("BEGIN IMMEDIATE")
            end = self._one("SELECT start + length(content) FROM evidence ORDER BY start DESC LIMIT 1") or 0
            database.execute("INSERT OR IGNORE INTO evidence VALUES (?, ?, ?)", (number, end, jpeg))
            database.execute("DELETE FROM evidence WHERE start < ? AND id NOT IN pins", (end + len(jpeg) - most_bytes,))

    def give_up_evidence(self, count: int) -> None:
        """Delete so many of the oldest pictures that are not pinned."""
        with self._database as database:
            oldest = "SELECT id FROM evidence WHERE id NOT IN pins ORDER BY start LIMIT ?"
            database.execute(f"DELETE FROM evidence WHERE id IN ({oldest})", (count,))


def check_store(state: Path) -> None:
    """Refuse a state folder that holds no store."""
    if not (state / FILE).exists():
        raise OccamError(f"{state}: no results are stored here; give the --state folder of `occam host run`")


@contextmanager
def open_store(state: Path, *, create: bool, durable: bool = True) -> Iterator[Store]:
    """Open a state folder's store for the length of a block, and migrate it if need be.

    Unless it is `durable`, a power cut may undo this connection's last writes.
    """
    path = state / FILE
    if create:
        # SQLite gives its other files the mode of this one.
        private_folder(state)
        if not path.exists():
            path.touch(0o600)
        for each in state.glob(f"{FILE}*"):
            make_private(each)
    else:
        check_store(state)
    try:
        with closing(sqlite3.connect(path, timeout=30)) as database:
            migrate(database)
            database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            # Overwriting what is deleted would need as much room again in the log.
            database.execute("PRAGMA secure_delete = FAST")
            database.execute(f"PRAGMA wal_autocheckpoint = {min(shutil.disk_usage(state).total >> 17, 1000)}")
            yield Store(database)
    except sqlite3.Error as error:
        raise OccamError(f"{path}: {error}; check the disk, or choose another --state folder") from error

"""The host's answers, and its place in each rig's results, in SQLite."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from occam.host.answers import Answer
from occam.shared.errors import OccamError
from occam.shared.protocol import Cursor

VERSION = 1
_PAGE = 1000
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS answers (
        id INTEGER PRIMARY KEY, epoch TEXT NOT NULL, seq INTEGER NOT NULL, answer TEXT NOT NULL, UNIQUE (epoch, seq)
    );
    CREATE TABLE IF NOT EXISTS cursors (endpoint TEXT PRIMARY KEY, epoch TEXT NOT NULL, seq INTEGER NOT NULL);
    PRAGMA user_version = {VERSION};
    COMMIT;
"""


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def cursor(self, endpoint: str) -> Cursor | None:
        row = self._database.execute("SELECT epoch, seq FROM cursors WHERE endpoint = ?", (endpoint,)).fetchone()
        return Cursor(*row) if row else None

    def add(self, endpoint: str, answer: Answer) -> None:
        """Store the answer and move the cursor in one transaction, so that a crash neither loses nor doubles it."""
        place, text = (answer.epoch, answer.seq), msgspec.json.encode(answer).decode()
        with self._database as database:
            database.execute("INSERT OR IGNORE INTO answers (epoch, seq, answer) VALUES (?, ?, ?)", (*place, text))
            database.execute("REPLACE INTO cursors VALUES (?, ?, ?)", (endpoint, *place))

    def answers(self) -> Iterator[Answer]:
        """Oldest first."""
        # By pages: a read left open behind a slow pager would make the agent's write-ahead log grow without end.
        query, last = "SELECT id, answer FROM answers WHERE id > ? ORDER BY id LIMIT ?", 0
        while rows := self._database.execute(query, (last, _PAGE)).fetchall():
            yield from (msgspec.json.decode(text, type=Answer) for _, text in rows)
            last = rows[-1][0]


@contextmanager
def open_store(state: Path, *, create: bool) -> Iterator[Store]:
    path = state / "results.sqlite"
    if create:
        state.mkdir(parents=True, exist_ok=True)
    elif not path.exists():
        raise OccamError(f"{state}: no results are stored here; give the --state folder of `occam host run`")
    try:
        with closing(sqlite3.connect(path)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise OccamError(f"{path}: was written by a newer OC-Cam; upgrade this one")
            if version == 0:
                database.execute("PRAGMA journal_mode = WAL")
                database.executescript(_SCHEMA)
            database.execute("PRAGMA synchronous = FULL")
            yield Store(database)
    except sqlite3.Error as error:
        raise OccamError(f"{path}: {error}; check the disk, or choose another --state folder") from error

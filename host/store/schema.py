"""The store's tables, as the steps that bring any earlier version up to this one."""

import sqlite3

STEPS = [
    """
    CREATE TABLE answers (
        id INTEGER PRIMARY KEY, epoch TEXT NOT NULL, seq INTEGER NOT NULL, answer TEXT NOT NULL, UNIQUE (epoch, seq)
    );
    CREATE TABLE cursors (endpoint TEXT PRIMARY KEY, epoch TEXT NOT NULL, seq INTEGER NOT NULL)
    """,
    # `start` is where an observation would begin if all were laid end to end, so the cap is one range to delete.
    """
    ALTER TABLE answers ADD COLUMN stored_ns INTEGER NOT NULL DEFAULT 0;
    UPDATE answers SET stored_ns = strftime('%s', 'now') * 1000000000;
    CREATE TABLE observations (id INTEGER PRIMARY KEY, start INTEGER NOT NULL, content BLOB NOT NULL);
    CREATE INDEX observations_by_age ON observations (start);
    CREATE TABLE tags (
        label TEXT NOT NULL, utc_ns INTEGER NOT NULL, id INTEGER NOT NULL, rig TEXT NOT NULL,
        PRIMARY KEY (label, utc_ns, id)
    ) WITHOUT ROWID;
    CREATE INDEX tags_by_rig ON tags (label, rig, utc_ns, id);
    CREATE TABLE names (label TEXT NOT NULL, rig TEXT NOT NULL, PRIMARY KEY (label, rig)) WITHOUT ROWID;
    INSERT OR IGNORE INTO tags
        SELECT iif(key = 'rig', '', atom), coalesce(json_extract(answer, '$.utc_ns'), 0), answers.id,
            json_extract(answer, '$.rig')
        FROM answers, json_tree(answer) WHERE fullkey = '$.rig' OR (key = 'label' AND atom NOT NULL);
    INSERT INTO names SELECT DISTINCT label, rig FROM tags
    """,
    # A detector's finds join the classifier's in one list. Both stay, even where they were of the same object.
    """
    UPDATE answers SET answer = json_set(json_remove(answer, '$.detections'), '$.objects', json((
        SELECT json_group_array(json(object)) FROM (
            SELECT value AS object FROM json_each(answer, '$.detections')
            UNION ALL
            SELECT json_set(value, '$.centre', json_array(
                json_extract(value, '$.box[0]') + json_extract(value, '$.box[2]') / 2.0,
                json_extract(value, '$.box[1]') + json_extract(value, '$.box[3]') / 2.0
            )) FROM json_each(answer, '$.objects')
        )
    )))
    """,
    # Marks are numbers to carry on from: how far each output has been fed, and the time that was last believed.
    """
    CREATE TABLE marks (name TEXT PRIMARY KEY, value INTEGER NOT NULL);
    CREATE TABLE evidence (id INTEGER PRIMARY KEY, start INTEGER NOT NULL, content BLOB NOT NULL);
    CREATE INDEX evidence_by_age ON evidence (start);
    CREATE TABLE pins (id INTEGER PRIMARY KEY);
    INSERT INTO tags
        SELECT char(1) || json_extract(answer, '$.pass') || label, utc_ns, id, rig FROM tags JOIN answers USING (id)
        WHERE json_extract(answer, '$.pass') NOT NULL
    """,
]


def _version(database: sqlite3.Connection) -> int:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if version > len(STEPS):
        raise sqlite3.DatabaseError("it was written by a newer OC-Cam, so upgrade this one")
    return int(version)


def migrate(database: sqlite3.Connection) -> None:
    """Create the tables, or bring those of an earlier version up to date, in one transaction."""
    if _version(database) == len(STEPS):
        return
    database.execute("PRAGMA journal_mode = WAL")
    with database:
        # Asked again under the lock, in case another program got there first.
        database.execute("BEGIN IMMEDIATE")
        for step in STEPS[_version(database) :]:
            for statement in step.split(";"):
                database.execute(statement)
        database.execute(f"PRAGMA user_version = {len(STEPS)}")

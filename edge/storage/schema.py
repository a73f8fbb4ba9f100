"""The migrations. A released one never changes: add another, and raise SCHEMA_VERSION.

`running_s` counts the seconds for which a daemon has had the database open. Rows age by it, so that no
jump of the wall clock can make them old.
"""

from sqlite_utils import Database, Migrations

from edge.storage.identity import APPLICATION_ID

migrations = Migrations("edgemon")


def apply(path: str) -> None:
    with Database(path, execute_plugins=False) as db:
        migrations.apply(db)


@migrations()
def first_schema(db: Database) -> None:
    script = f"""
        PRAGMA application_id = {APPLICATION_ID};
        PRAGMA user_version = 1;

        CREATE TABLE events (
            seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, occurrence TEXT NOT NULL,
            monitor TEXT NOT NULL, alarm TEXT NOT NULL, event TEXT NOT NULL, priority TEXT NOT NULL,
            probability REAL, t REAL NOT NULL, time TEXT, because TEXT NOT NULL, action TEXT,
            test INTEGER NOT NULL, delivery TEXT NOT NULL, running_s INTEGER NOT NULL);
        CREATE INDEX pending_events ON events (monitor) WHERE delivery = 'pending';
        CREATE INDEX pending_reminders ON events (monitor, alarm)
            WHERE delivery = 'pending' AND event = 'reminder';
        CREATE VIEW outbox AS SELECT * FROM events WHERE delivery = 'pending';

        CREATE TABLE belief_log (
            seq INTEGER PRIMARY KEY, monitor TEXT NOT NULL, time TEXT NOT NULL, t REAL NOT NULL,
            beliefs TEXT NOT NULL, status TEXT NOT NULL, running_s INTEGER NOT NULL);
        -- An index by monitor would rewrite a page per monitor at every commit.
        CREATE INDEX beliefs_by_time ON belief_log (time);
        CREATE VIEW beliefs AS
            SELECT monitor, time, t, nodes.key AS node, states.key AS state, states.value AS probability
            FROM belief_log, json_each(belief_log.beliefs) AS nodes, json_each(nodes.value) AS states;

        CREATE TABLE checkpoints (
            monitor TEXT NOT NULL UNIQUE, running_s INTEGER NOT NULL, stamp TEXT NOT NULL,
            alarms TEXT NOT NULL, state BLOB NOT NULL);

        CREATE TABLE black_boxes (
            seq INTEGER PRIMARY KEY, running_s INTEGER NOT NULL, occurrence TEXT NOT NULL UNIQUE,
            monitor TEXT NOT NULL, alarm TEXT NOT NULL, time TEXT NOT NULL, t REAL NOT NULL,
            profile_path TEXT NOT NULL, channels TEXT NOT NULL,
            profile BLOB NOT NULL, state BLOB NOT NULL, samples BLOB NOT NULL);

        CREATE TABLE journal (
            seq INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL, monitor TEXT NOT NULL,
            message TEXT NOT NULL, running_s INTEGER NOT NULL)
    """
    _execute(db, script)


@migrations()
def deliveries_and_verdicts(db: Database) -> None:
    script = """
        PRAGMA user_version = 2;

        ALTER TABLE events ADD COLUMN site TEXT;
        ALTER TABLE events ADD COLUMN "by" TEXT;
        ALTER TABLE events ADD COLUMN verdict TEXT;
        ALTER TABLE events ADD COLUMN note TEXT;
        ALTER TABLE events ADD COLUMN reminders INTEGER;
        ALTER TABLE events ADD COLUMN age_s REAL;
        ALTER TABLE events ADD COLUMN restarted INTEGER NOT NULL DEFAULT 0;
        ALTER TABLE events ADD COLUMN checksum INTEGER;
        CREATE INDEX events_by_occurrence ON events (occurrence);
        CREATE INDEX verdicts ON events (occurrence) WHERE verdict IS NOT NULL;

        ALTER TABLE checkpoints ADD COLUMN checksum INTEGER;
        ALTER TABLE journal ADD COLUMN since TEXT;

        CREATE TABLE deliveries (
            seq INTEGER PRIMARY KEY, event_id TEXT NOT NULL, channel TEXT NOT NULL, state TEXT NOT NULL,
            attempts INTEGER NOT NULL, time TEXT NOT NULL, message BLOB, running_s INTEGER NOT NULL,
            UNIQUE (event_id, channel));
        CREATE INDEX pending_deliveries ON deliveries (seq) WHERE message IS NOT NULL;

        CREATE TABLE escalations (
            monitor TEXT NOT NULL, alarm TEXT NOT NULL, state BLOB NOT NULL, running_s INTEGER NOT NULL,
            UNIQUE (monitor, alarm))
    """
    _execute(db, script)


def _execute(db: Database, script: str) -> None:
    """`executescript` would commit, and a migration must be one transaction."""
    for statement in script.split(";"):
        db.execute(statement)

"""Reading a damaged database table by table and row by row, so that one bad page costs only its own rows."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from edge.storage import rows

MAX_BELIEF_ROWS = 200_000
"""Alarms are not committed during a rescue, so it must not take long."""
_ROWS_TRIED_SINGLY = 200
_LAST_ROWID = 2**48
UNREADABLE = (sqlite3.Error, OSError, MemoryError, *rows.UNDECODABLE)

ESSENTIAL_TABLES = ("events", "checkpoints", "deliveries", "escalations")
# The most precious first, in case the disk fills up.
TABLES: dict[str, Callable[[rows.Row], object]] = {
    "events": rows.event_from,
    "checkpoints": rows.checkpoint_from,
    "deliveries": rows.delivery_from,
    "escalations": rows.escalation_from,
    "journal": rows.note_from,
    "black_boxes": rows.black_box_from,
    "belief_log": rows.beliefs_from,
}


def open_damaged(path: Path) -> sqlite3.Connection:
    """Also for a disk that takes no writes, not even those of SQLite's side files."""
    log_file = Path(f"{path}-wal")
    immutable = not (log_file.exists() and log_file.stat().st_size)
    db = sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable={immutable:d}", uri=True)
    with suppress(*UNREADABLE):
        db.execute("PRAGMA writable_schema = ON")  # One bad entry in the schema then hides no other table.
    return db


def readable_rows(db: sqlite3.Connection, table: str) -> Iterator[rows.Row]:
    """Those that can be decoded. An event whose `delivery` is garbled is sent once more."""
    db.text_factory = lambda text: text.decode(errors="replace")
    for row in _scan(db, table):
        try:
            TABLES[table](row)
            if table == "events" and row[rows.DELIVERY_COLUMN] not in rows.EVENT_DELIVERIES:
                row = (*row[: rows.DELIVERY_COLUMN], "pending", *row[rows.DELIVERY_COLUMN + 1 :])
        except rows.UNDECODABLE:
            continue
        yield row


def copy_table(source: sqlite3.Connection, target: sqlite3.Connection, table: str) -> None:
    """By position: names may be damaged, and a row of an older schema only lacks the last columns."""
    columns = [f"[{column[1]}]" for column in target.execute(f"PRAGMA table_info({table})").fetchall()]
    with target:
        target.execute("BEGIN")
        for row in readable_rows(source, table):
            values = row[: len(columns)]
            names, marks = ", ".join(columns[: len(values)]), ", ".join("?" * len(values))
            with suppress(sqlite3.IntegrityError):
                target.execute(f"INSERT OR IGNORE INTO {table} ({names}) VALUES ({marks})", values)


def _scan(db: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    sql, after, failures = f"SELECT rowid, * FROM {table} NOT INDEXED WHERE rowid", 0, 0
    if table == "belief_log":
        with suppress(*UNREADABLE):
            after = max(0, db.execute(f"SELECT max(rowid) FROM {table}").fetchall()[0][0] - MAX_BELIEF_ROWS)
    while after < _LAST_ROWID:
        try:
            for rowid, *row in db.execute(f"{sql} > ? ORDER BY rowid", (after,)):
                if rowid > after:
                    after, failures = rowid, 0
                yield tuple(row)
            return
        except UNREADABLE:
            failures += 1
        after += 2 ** max(0, failures - _ROWS_TRIED_SINGLY)
        # A cursor reads one row ahead, and so drops the last good row before a bad page.
        with suppress(*UNREADABLE):
            yield from (row[1:] for row in db.execute(f"{sql} = ?", (after,)).fetchall())

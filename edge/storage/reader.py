"""Reading the daemon's database from another process, without ever writing to it or holding it up.

Rows are fetched a page at a time with no cursor left open: an open one makes the daemon's log file grow.
"""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from edge.alarms.system import SYSTEM
from edge.core.errors import InputError
from edge.core.messages import Event
from edge.storage import rows
from edge.storage.identity import schema_version
from edge.storage.records import BeliefRow, BlackBox, Note, Outage, time_label

PAGE_ROWS = 2000


@dataclass(frozen=True)
class Reader:
    """Periods are `since <= time < until`. Rows come in the order in which they were written."""

    path: Path

    def monitors(self) -> list[str]:
        return [name for (name,) in self._query("SELECT monitor FROM checkpoints ORDER BY monitor")]

    def events(
        self, monitor: str | None = None, since: datetime | None = None, until: datetime | None = None
    ) -> Iterator[Event]:
        return map(rows.event_from, self._period("events", rows.EVENT_COLUMNS, monitor, since, until))

    def beliefs(
        self, monitor: str | None = None, since: datetime | None = None, until: datetime | None = None
    ) -> Iterator[BeliefRow]:
        return map(rows.beliefs_from, self._period("belief_log", rows.BELIEF_COLUMNS, monitor, since, until))

    def journal(
        self, monitor: str | None = None, since: datetime | None = None, until: datetime | None = None
    ) -> Iterator[Note]:
        return (Note(*row) for row in self._period("journal", rows.NOTE_COLUMNS, monitor, since, until))

    def outages(self, since: datetime | None = None, until: datetime | None = None) -> list[Outage]:
        """Those that reach into the period, and have ended."""
        sql = "SELECT time, since, message FROM journal WHERE kind = 'gap' AND monitor = ? AND time >= ?"
        gaps = self._query(f"{sql} ORDER BY seq", SYSTEM, time_label(since) if since else "")
        found = (Outage(start or _start_of_gap(end, message), end) for end, start, message in gaps)
        return [outage for outage in found if until is None or outage.since < time_label(until)]

    def verdicts(self, monitor: str | None = None) -> dict[str, Event]:
        """By occurrence, the latest event that marked it real or false."""
        sql = "FROM events WHERE verdict IS NOT NULL AND monitor = coalesce(?, monitor) ORDER BY seq"
        events = map(rows.event_from, self._query(f"SELECT {rows.EVENT_COLUMNS} {sql}", monitor))
        return {event.occurrence: event for event in events}

    def latest_onset(self, monitor: str, alarm: str | None, occurrence: str | None) -> Event | None:
        """The newest real `raised` or `suppressed` event that matches."""
        sql = (
            f"SELECT {rows.EVENT_COLUMNS} FROM events WHERE event IN ('raised', 'suppressed') AND NOT test "
            "AND monitor = ? AND alarm = coalesce(?, alarm) AND occurrence = coalesce(?, occurrence) "
            "ORDER BY seq DESC LIMIT 1"
        )
        return next(map(rows.event_from, self._query(sql, monitor, alarm, occurrence)), None)

    def black_box_occurrences(self) -> list[str]:
        return [
            occurrence for (occurrence,) in self._query("SELECT occurrence FROM black_boxes ORDER BY seq")
        ]

    def black_box(self, occurrence: str) -> BlackBox | None:
        found = self._query(f"SELECT {rows.BOX_COLUMNS} FROM black_boxes WHERE occurrence = ?", occurrence)
        return rows.black_box_from(found[0]) if found else None

    def _period(
        self, table: str, columns: str, monitor: str | None, since: datetime | None, until: datetime | None
    ) -> Iterator[tuple[Any, ...]]:
        period = (time_label(since) if since else "", time_label(until) if until else "~")
        within = "time >= ? AND time < ?"
        [(first, last)] = self._query(f"SELECT min(seq), max(seq) FROM {table} WHERE {within}", *period)
        sql = (
            f"SELECT seq, {columns} FROM {table} NOT INDEXED WHERE seq BETWEEN ? AND ? AND {within} "
            f"AND monitor = coalesce(?, monitor) ORDER BY seq LIMIT {PAGE_ROWS}"
        )
        while page := self._query(sql, first, last, *period, monitor):
            yield from (row[1:] for row in page)
            first = page[-1][0] + 1

    def _query(self, sql: str, *parameters: object) -> list[tuple[Any, ...]]:
        path = self.path.resolve()
        if not path.exists():
            raise InputError(f"{self.path}: there is no database here. `edgemon run` makes it.")
        # While no daemon runs, SQLite wants to make its side files, which an operator may not be allowed to.
        immutable = not Path(f"{path}-wal").exists() and not os.access(path.parent, os.W_OK)
        try:
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable={immutable:d}", uri=True)) as db:
                if schema_version(db, self.path) == 1:
                    rows.as_schema_2(db)
                return db.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise InputError(f"{self.path}: cannot be read: {error}.") from None


def _start_of_gap(end: str, message: str) -> str:
    """Release 0.1.0 gave only its length, in words."""
    length = re.search(r"([\d.]+) s$", message)
    return time_label(datetime.fromisoformat(end) - timedelta(seconds=float(length[1]) if length else 0))

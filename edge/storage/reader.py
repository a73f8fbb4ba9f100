"""Reading the daemon's database from another process, without ever writing to it or holding it up.

Rows are fetched a page at a time with no cursor left open: an open one makes the daemon's log file grow.
"""

import logging
import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import TypeVar

from edge.alarms.system import SYSTEM
from edge.core.errors import InputError
from edge.core.messages import Event
from edge.storage import rows
from edge.storage.identity import schema_version
from edge.storage.records import BeliefRow, BlackBox, Delivery, Note, Outage, time_label

log = logging.getLogger(__name__)

T = TypeVar("T")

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
        return self._decoded(rows.event_from, self._period("events", monitor, since, until))

    def beliefs(
        self, monitor: str | None = None, since: datetime | None = None, until: datetime | None = None
    ) -> Iterator[BeliefRow]:
        return self._decoded(rows.beliefs_from, self._period("belief_log", monitor, since, until))

    def journal(
        self, monitor: str | None = None, since: datetime | None = None, until: datetime | None = None
    ) -> Iterator[Note]:
        return self._decoded(rows.note_from, self._period("journal", monitor, since, until))

    def outages(self, since: datetime | None = None, until: datetime | None = None) -> list[Outage]:
        """Those that reach into the period, and have ended."""
        sql = "SELECT * FROM journal WHERE kind = 'gap' AND monitor = ? AND time >= ? ORDER BY seq"
        gaps = self._decoded(rows.note_from, self._query(sql, SYSTEM, time_label(since) if since else ""))
        found = (Outage(gap.since or _start_of_gap(gap.time, gap.message), gap.time) for gap in gaps)
        return [outage for outage in found if until is None or outage.since < time_label(until)]

    def verdicts(self, monitor: str | None = None) -> dict[str, Event]:
        """By occurrence, the latest event that marked it real or false."""
        sql = "SELECT * FROM events WHERE verdict IS NOT NULL AND monitor = coalesce(?, monitor) ORDER BY seq"
        events = self._decoded(rows.event_from, self._query(sql, monitor, schema=2))
        return {event.occurrence: event for event in events}

    def latest_onset(self, monitor: str, alarm: str | None, occurrence: str | None) -> Event | None:
        """The newest real `raised` or `suppressed` event that matches."""
        sql = (
            "SELECT * FROM events WHERE event IN ('raised', 'suppressed') AND NOT test "
            "AND monitor = ? AND alarm = coalesce(?, alarm) AND occurrence = coalesce(?, occurrence) "
            "ORDER BY seq DESC LIMIT 1"
        )
        return next(self._decoded(rows.event_from, self._query(sql, monitor, alarm, occurrence)), None)

    def deliveries(self, event_id: str | None = None) -> list[Delivery]:
        sql = "SELECT * FROM deliveries WHERE event_id = coalesce(?, event_id) ORDER BY seq"
        return list(self._decoded(rows.delivery_from, self._query(sql, event_id, schema=2)))

    def black_box_occurrences(self) -> list[str]:
        return [
            occurrence for (occurrence,) in self._query("SELECT occurrence FROM black_boxes ORDER BY seq")
        ]

    def black_box(self, occurrence: str) -> BlackBox | None:
        found = self._query("SELECT * FROM black_boxes WHERE occurrence = ?", occurrence)
        return next(self._decoded(rows.black_box_from, found), None)

    def _period(
        self, table: str, monitor: str | None, since: datetime | None, until: datetime | None
    ) -> Iterator[rows.Row]:
        period = (time_label(since) if since else "", time_label(until) if until else "~")
        within = "time >= ? AND time < ?"
        [(first, last)] = self._query(f"SELECT min(seq), max(seq) FROM {table} WHERE {within}", *period)
        sql = (
            f"SELECT * FROM {table} NOT INDEXED WHERE seq BETWEEN ? AND ? AND {within} "
            f"AND monitor = coalesce(?, monitor) ORDER BY seq LIMIT {PAGE_ROWS}"
        )
        while page := self._query(sql, first, last, *period, monitor):
            yield from page
            first = page[-1][0] + 1

    def _decoded(self, decode: Callable[[rows.Row], T], found: Iterable[rows.Row]) -> Iterator[T]:
        for row in found:
            try:
                record = decode(row)
            except rows.UNDECODABLE:
                log.warning("%s: a damaged row is left out", self.path)
            else:
                yield record

    def _query(self, sql: str, *parameters: object, schema: int = 0) -> list[rows.Row]:
        """A file older than `schema` has nothing of what is asked for."""
        path = self.path.resolve()
        if not path.exists():
            raise InputError(f"{self.path}: there is no database here. `edgemon run` makes it.")
        # While no daemon runs, SQLite wants to make its side files, which an operator may not be allowed to.
        immutable = not Path(f"{path}-wal").exists() and not os.access(path.parent, os.W_OK)
        try:
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable={immutable:d}", uri=True)) as db:
                is_older = schema_version(db, self.path) < schema
                return [] if is_older else db.execute(sql, parameters).fetchall()
        except (sqlite3.Error, rows.DamagedRow) as error:
            raise InputError(f"{self.path}: cannot be read: {error}.") from None


def _start_of_gap(end: str, message: str) -> str:
    """Release 0.1.0 gave only its length, in words."""
    length = re.search(r"([\d.]+) s$", message)
    return time_label(datetime.fromisoformat(end) - timedelta(seconds=float(length[1]) if length else 0))

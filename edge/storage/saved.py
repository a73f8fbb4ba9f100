"""What a daemon needs to carry on where the last one stopped, from a sound database or a damaged one."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from edge.core.messages import Event
from edge.storage import rows
from edge.storage.open_alarms import OpenAlarms
from edge.storage.records import Checkpoint, Delivery, SavedEscalation
from edge.storage.rescue import ESSENTIAL_TABLES, readable_rows


@dataclass
class Saved:
    checkpoints: dict[str, Checkpoint] = field(default_factory=dict)
    deliveries: list[Delivery] = field(default_factory=list)
    """The pending ones."""
    escalations: list[SavedEscalation] = field(default_factory=list)
    open_alarms: OpenAlarms = field(default_factory=OpenAlarms)
    lost: list[Event] = field(default_factory=list)
    """Of open alarms that the database no longer has."""
    damaged: bool = False

    def settle_alarms(self, stored: Sequence[Event], copy: Sequence[Event]) -> None:
        """`stored` are the database's events of the occurrences that may be open, and `copy` the spare's."""
        known = {event.occurrence for event in stored} | _occurrences(self.checkpoints.values())
        self.lost = [event for event in copy if event.occurrence not in known]
        ids = {event.id for event in stored}
        incomplete = {event.occurrence for event in copy if event.id not in ids}
        self.open_alarms = OpenAlarms([*stored, *(event for event in copy if event.occurrence in incomplete)])
        self.damaged |= bool(self.lost)


def read_saved(db: sqlite3.Connection, copy: Sequence[Event]) -> Saved:
    """Raises if any of it is damaged. SQLite by itself would pass over a row that an index has lost."""
    for table in ESSENTIAL_TABLES:
        if (verdict := db.execute(f"PRAGMA integrity_check({table})").fetchall()) != [("ok",)]:
            raise rows.DamagedRow(verdict[0][0])
    checkpoints = map(rows.checkpoint_from, db.execute("SELECT * FROM checkpoints").fetchall())
    deliveries = db.execute("SELECT * FROM deliveries WHERE message IS NOT NULL ORDER BY seq").fetchall()
    saved = Saved(
        {checkpoint.monitor: checkpoint for checkpoint in checkpoints},
        list(map(rows.delivery_from, deliveries)),
        list(map(rows.escalation_from, db.execute("SELECT * FROM escalations").fetchall())),
    )
    occurrences = _occurrences(saved.checkpoints.values()) | {event.occurrence for event in copy}
    sql = "SELECT * FROM events WHERE occurrence IN (SELECT value FROM json_each(?)) ORDER BY seq"
    stored = db.execute(sql, (rows.as_json(list(occurrences)),)).fetchall()
    saved.settle_alarms(list(map(rows.event_from, stored)), copy)
    return saved


def salvage(db: sqlite3.Connection | None, copy: Sequence[Event]) -> tuple[Saved, list[Event]]:
    """All that can still be read, and the events that wait for the broker."""
    saved, events, waiting = Saved(), [], []
    if db is not None:
        saved.checkpoints = {
            c.monitor: c for c in map(rows.checkpoint_from, readable_rows(db, "checkpoints"))
        }
        saved.deliveries = [d for d in map(rows.delivery_from, readable_rows(db, "deliveries")) if d.message]
        saved.escalations = list(map(rows.escalation_from, readable_rows(db, "escalations")))
        for row in readable_rows(db, "events"):
            events.append(event := rows.event_from(row))
            if row[rows.DELIVERY_COLUMN] == "pending":
                waiting.append(event)
    saved.settle_alarms(events, copy)
    return saved, waiting


def _occurrences(checkpoints: Iterable[Checkpoint]) -> set[str]:
    return {alarm.occurrence for c in checkpoints for alarm in c.alarms.values() if alarm.occurrence}

"""What a daemon needs to carry on where the last one stopped, from a sound database or a damaged one."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from edge.core.messages import Event
from edge.storage import rows
from edge.storage.open_alarms import OpenAlarms, Spare
from edge.storage.records import Checkpoint, Delivery, SavedEscalation
from edge.storage.rescue import ESSENTIAL_TABLES, readable_rows


@dataclass
class Saved:
    checkpoints: dict[str, Checkpoint] = field(default_factory=dict)
    deliveries: list[Delivery] = field(default_factory=list)
    """The pending ones."""
    escalations: list[SavedEscalation] = field(default_factory=list)
    open_alarms: OpenAlarms = field(default_factory=OpenAlarms)
    newest_id: str | None = None
    lost: list[Event] = field(default_factory=list)
    """Of open alarms, those that the database no longer has."""
    rolled_back: bool = False
    """The latest commits are gone, so the alarms in the checkpoints are out of date."""
    damaged: bool = False

    def settle_alarms(self, stored: Sequence[Event], spare: Spare) -> None:
        """`stored` has the events of the occurrences that may be open, the spare's newest, and the last."""
        ids = {event.id for event in stored}
        self.newest_id = stored[-1].id if stored else None
        self.rolled_back = self.damaged = spare.newest_id is not None and spare.newest_id not in ids
        if self.rolled_back:
            self.open_alarms = OpenAlarms(spare.events)
            self.lost = [event for event in spare.events if event.id not in ids]
        else:
            incomplete = {event.occurrence for event in spare.events if event.id not in ids}
            self.open_alarms = OpenAlarms([*stored, *(e for e in spare.events if e.occurrence in incomplete)])


def read_saved(db: sqlite3.Connection, spare: Spare) -> Saved:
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
    occurrences = _occurrences(saved.checkpoints.values()) | {event.occurrence for event in spare.events}
    sql = (
        "SELECT * FROM events WHERE occurrence IN (SELECT value FROM json_each(?)) OR id = ? "
        "OR seq = (SELECT max(seq) FROM events) ORDER BY seq"
    )
    stored = db.execute(sql, (rows.as_json(list(occurrences)), spare.newest_id)).fetchall()
    saved.settle_alarms(list(map(rows.event_from, stored)), spare)
    return saved


def salvage(db: sqlite3.Connection | None, spare: Spare) -> tuple[Saved, list[Event]]:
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
    saved.settle_alarms(events, spare)
    return saved, waiting


def _occurrences(checkpoints: Iterable[Checkpoint]) -> set[str]:
    return {alarm.occurrence for c in checkpoints for alarm in c.alarms.values() if alarm.occurrence}

"""The alarms that are active or unacknowledged, as their events tell it.

These events are also kept in a small file beside the database. So an alarm outlives damage to its monitor's
saved state, to the write-ahead log or to the whole database.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from edge.core import state
from edge.core.errors import InputError
from edge.core.messages import Event
from edge.storage.settings import FILE_MODE


class OpenAlarm(NamedTuple):
    raised: Event
    cleared: Event | None = None
    acknowledged: Event | None = None


class Spare(NamedTuple):
    events: Sequence[Event] = ()
    newest_id: str | None = None
    """Of the last event committed. A damaged log drops its later commits in silence, and this shows it."""


class OpenAlarms:
    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.alarms: dict[tuple[str, str], OpenAlarm] = {}
        for event in events:
            self.add(event)

    @property
    def events(self) -> list[Event]:
        return [event for alarm in self.alarms.values() for event in alarm if event]

    def add(self, event: Event) -> None:
        key = (event.monitor, event.alarm)
        alarm = self.alarms.get(key)
        if event.test:
            return
        if event.event in ("raised", "suppressed") or (event.event == "reminder" and alarm is None):
            alarm = OpenAlarm(event)
        elif alarm is None or alarm.raised.occurrence != event.occurrence:
            return
        elif event.event == "cleared":
            alarm = alarm._replace(cleared=event)
        elif event.event in ("acknowledged", "reminder"):
            alarm = alarm._replace(acknowledged=event if event.event == "acknowledged" else None)
        self.alarms[key] = alarm
        if alarm.cleared and alarm.acknowledged:
            del self.alarms[key]


def write_spare(database: Path, spare: Spare) -> None:
    """Without fsync: one that is cut short fails its checksum, and the database is then whole."""
    draft = Path(f"{database}.alarms-new")
    with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, FILE_MODE)) as file:
        file.write(state.dump(spare))
    draft.replace(f"{database}.alarms")


def read_spare(database: Path) -> Spare:
    with suppress(OSError, InputError):
        return state.load(Path(f"{database}.alarms").read_bytes(), Spare)
    return Spare()

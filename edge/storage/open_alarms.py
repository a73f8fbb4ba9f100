"""The alarms that are active or unacknowledged, as their events tell it.

These events are also kept in a small file beside the database. So an alarm outlives damage to its monitor's
saved state, to the write-ahead log or to the whole database.
"""

import os
from collections.abc import Iterable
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


class OpenAlarms:
    def __init__(self, events: Iterable[Event] = ()) -> None:
        self.alarms: dict[tuple[str, str], OpenAlarm] = {}
        self.changed = True
        for event in events:
            self.add(event)

    @property
    def events(self) -> list[Event]:
        return [event for alarm in self.alarms.values() for event in alarm if event]

    def add(self, event: Event) -> None:
        key = (event.monitor, event.alarm)
        old = alarm = self.alarms.get(key)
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
        self.changed |= alarm != old
        self.alarms[key] = alarm
        if alarm.cleared and alarm.acknowledged:
            del self.alarms[key]

    def write_copy(self, database: Path) -> None:
        """Without fsync: it is the spare, and one that is cut short fails its checksum."""
        draft = Path(f"{database}.alarms-new")
        with open(draft, "wb", opener=lambda name, flags: os.open(name, flags, FILE_MODE)) as file:
            file.write(state.dump(self.events))
        draft.replace(f"{database}.alarms")
        self.changed = False


def read_copy(database: Path) -> list[Event]:
    with suppress(OSError, InputError):
        return state.load(Path(f"{database}.alarms").read_bytes(), list[Event])
    return []

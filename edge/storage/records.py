"""What the database holds besides events, as the daemon hands it over and as readers get it back."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, TypeAlias

import msgspec

from edge.core.messages import AlarmStatus, Beliefs, Event
from firmware_bridge.samples import Samples


def time_label(wall_time: datetime) -> str:
    """UTC to the millisecond. Labels sort as text in the order of time."""
    return wall_time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(frozen=True, slots=True)
class Published:
    """The broker has accepted this event."""

    event_id: str
    monitor: str


DeliveryState: TypeAlias = Literal["pending", "delivered", "superseded", "dropped"]


@dataclass(frozen=True, slots=True)
class Delivery:
    """Of one event to one notification channel."""

    event_id: str
    channel: str
    state: DeliveryState
    attempts: int
    time: str
    """When it entered that state."""
    message: bytes | None
    """All that is needed to send it, while it is pending."""


@dataclass(frozen=True, slots=True)
class SavedEscalation:
    monitor: str
    alarm: str
    state: bytes | None
    """None ends it."""


@dataclass(frozen=True, slots=True)
class BeliefRow:
    monitor: str
    time: str
    t: float
    beliefs: Beliefs
    status: Mapping[str, str | float | None]


@dataclass(frozen=True, slots=True)
class Note:
    """A line of the journal: such as a start, a gap or a command."""

    time: str
    kind: str
    monitor: str
    message: str
    since: str | None = None
    """Of a gap, which ends at `time`: when the daemon last ran before it."""


@dataclass(frozen=True, slots=True)
class Outage:
    """A period in which nothing was monitored: the daemon was stopped, had crashed or stood still."""

    since: str
    until: str


BELIEF_HEARTBEAT_S = 60.0
"""A running monitor logs its beliefs at least this often."""


class Stamp(msgspec.Struct, frozen=True):
    """Every clock that could later tell how long ago something was."""

    boot_id: str
    since_boot_s: float
    unix_s: float
    synchronised: bool


@dataclass(frozen=True, slots=True)
class Checkpoint:
    monitor: str
    stamp: Stamp
    state: bytes
    alarms: dict[str, AlarmStatus]


@dataclass(frozen=True, slots=True)
class BlackBox:
    """A fresh monitor of this profile, restored from `state` and fed `samples`, raises the alarm again."""

    occurrence: str
    monitor: str
    alarm: str
    time: str
    t: float
    profile_path: str
    profile: dict[str, Any]
    """The profile's content as it ran, overrides included. Files that it names lie beside `profile_path`."""
    state: bytes
    samples: Samples


Record: TypeAlias = Event | Published | Delivery | SavedEscalation | BeliefRow | Note | Checkpoint | BlackBox

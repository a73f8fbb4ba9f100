"""What a monitor says and is told. These shapes are public: they are the MQTT payloads."""

from typing import Annotated, Literal, TypeAlias

import msgspec

Priority: TypeAlias = Literal["low", "medium", "high", "urgent"]
EventKind: TypeAlias = Literal["raised", "cleared", "reminder", "acknowledged", "shelved", "unshelved"]
Beliefs: TypeAlias = dict[str, dict[str, float]]

MAX_SHELVE_S = 31 * 86_400


class Event(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    occurrence: str
    monitor: str
    alarm: str
    event: EventKind
    priority: Priority
    probability: float | None
    t: float
    time: str | None
    """Wall time, a label that the daemon adds."""
    because: tuple[str, ...]
    action: str | None = None
    """The best choice under the present belief, where the profile attaches a decision model."""
    test: bool = False


class AlarmStatus(msgspec.Struct, frozen=True, kw_only=True):
    active: bool
    acknowledged: bool
    """False while an occurrence waits for someone, even after its condition has ended."""
    shelved: bool
    probability: float | None
    occurrence: str | None
    priority: Priority
    because: tuple[str, ...]


class Command(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    command: Literal["acknowledge", "shelve", "unshelve", "replaced", "relearn"]
    alarm: str | None = None
    """None means every alarm of the monitor, except that life-safety alarms are shelved only by name."""
    occurrence: str | None = None
    seconds: Annotated[float, msgspec.Meta(gt=0, le=MAX_SHELVE_S)] | None = None
    part: int | str | None = msgspec.field(default=None, name="valve")
    """Which one was replaced, where a monitor watches several."""

"""What a monitor says and is told. These shapes are public: they are the MQTT payloads."""

from typing import Annotated, Literal, TypeAlias, get_args

import msgspec

Priority: TypeAlias = Literal["low", "medium", "high", "urgent"]
EventKind: TypeAlias = Literal[
    "raised", "cleared", "reminder", "acknowledged", "shelved", "unshelved", "suppressed", "marked"
]
Verdict: TypeAlias = Literal["real", "false"]
Beliefs: TypeAlias = dict[str, dict[str, float]]

PRIORITY_RANK = {priority: rank for rank, priority in enumerate(get_args(Priority))}
MAX_SHELVE_S = 31 * 86_400
MAX_NAME_LENGTH = 100
MAX_NOTE_LENGTH = 500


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
    site: str | None = None
    """The daemon adds it."""
    by: str | None = None
    """Who gave the command that caused it."""
    verdict: Verdict | None = None
    note: str | None = None
    reminders: int | None = None
    """Of a reminder: how many this occurrence has had, this one included."""
    age_s: float | None = None
    """Since the occurrence was raised."""
    restarted: bool = False
    """Of a reminder: the alarm had been acknowledged, and must be again."""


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
    command: Literal["acknowledge", "shelve", "unshelve", "replaced", "relearn", "mark"]
    alarm: str | None = None
    """None means every alarm of the monitor, except that life-safety alarms are shelved only by name."""
    occurrence: str | None = None
    seconds: Annotated[float, msgspec.Meta(gt=0, le=MAX_SHELVE_S)] | None = None
    part: int | str | None = msgspec.field(default=None, name="valve")
    """Which one was replaced, where a monitor watches several."""
    by: Annotated[str, msgspec.Meta(max_length=MAX_NAME_LENGTH)] | None = None
    verdict: Verdict | None = None
    note: Annotated[str, msgspec.Meta(max_length=MAX_NOTE_LENGTH)] | None = None

    def __post_init__(self) -> None:
        if self.command == "mark" and self.verdict is None:
            raise ValueError('"mark" needs a "verdict": "real" or "false"')
        if self.verdict and self.command not in ("acknowledge", "mark"):
            raise ValueError('only "acknowledge" and "mark" take a "verdict"')

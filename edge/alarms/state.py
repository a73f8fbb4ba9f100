"""What is remembered of each alarm. Its times are on the board's own clock."""

import math

import msgspec

from edge.alarms.lifecycle import Phase
from edge.core.messages import Priority


class AlarmState(msgspec.Struct, omit_defaults=True, gc=False):
    phase: Phase = Phase.NORMAL
    holds: bool = False
    """The condition, after thresholds and holds. Shelving and quiet hours keep it from being announced."""
    crossed_s: float | None = None
    probability: float | None = None
    occurrence: str | None = None
    because: tuple[str, ...] = ()
    action: str | None = None
    cause: str = ""
    """The likeliest of its states, while the condition holds."""
    priority: Priority | None = None
    """Of the present occurrence, if its cause sets one."""
    told: tuple[str, ...] = ()
    """The kinds of reason that this occurrence has announced."""
    mended_s: dict[str, float] = {}
    """Since when each of those has been absent."""
    reminders: int = 0
    remind_s: float = math.inf
    unshelve_s: float = math.inf
    raised_s: tuple[float, ...] = ()
    chattering: bool = False
    marked_false: bool = False
    suppressed: bool = False
    """The occurrence began while shelved, and is yet to be announced."""
    armed: bool = False
    """The sign of a new occurrence has been absent since this one began."""


class BoardState(msgspec.Struct, gc=False):
    t: float | None = None
    clock_s: float = 0.0
    """Runs with `t`, and also while there is no timeline: before the first sample and between restarts."""
    alarms: dict[str, AlarmState] = {}

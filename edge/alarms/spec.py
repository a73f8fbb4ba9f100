"""The settings of one alarm."""

from collections.abc import Iterable
from typing import Annotated, TypeAlias

import msgspec

from edge.core.messages import Priority

Probability: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1)]
Seconds: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=86_400)]

SENSOR_FAULT = "sensor_fault"
"""The health alarm that every monitor has."""
LOST_TRACK = "lost_track"
"""The health alarm of a monitor with particles."""


class AdviceSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    model: str
    decision: str
    nodes: dict[str, str]
    """The monitored node whose belief each node of the decision model takes."""


class AgainSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The posterior that shows the same thing happening once more, while the alarm is active."""

    node: str
    states: tuple[str, ...]
    above: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.8
    after_s: Seconds = 10.0


class CancelSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    button: str
    within_s: Seconds = 30.0


class AlarmSpec(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    about: str = ""
    node: str | None = None
    """None for a health alarm."""
    states: tuple[str, ...] = ()
    raise_above: Probability = 0.9
    clear_below: Probability = 0.1
    raise_hold_s: Seconds = 0.0
    clear_hold_s: Seconds = 0.0
    priority: Priority = "high"
    priorities: dict[str, Priority] = {}
    """In place of `priority`, while one of these states is the likeliest."""
    life_safety: bool = False
    """Not held back by quiet hours, group shelving or the chatter limit."""
    remind_s: Annotated[float, msgspec.Meta(ge=1)] = 3600.0
    restart_s: Annotated[float, msgspec.Meta(ge=1)] = 900.0
    """A life-safety alarm that is still active this long after it was acknowledged starts again."""
    chatter_limit: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 5
    explain_s: Annotated[float, msgspec.Meta(gt=0, le=3600)] = 20.0
    advice: AdviceSpec | None = None
    again: AgainSpec | None = None
    button: str | None = None
    """The channel whose press raises it, in place of a node."""
    cancel: CancelSpec | None = None

    def __post_init__(self) -> None:
        if (self.node is None) != (not self.states):
            raise ValueError('"node" and "states" go together. Give both, or neither for a health alarm.')
        if self.node and self.button:
            raise ValueError('give "node" or "button", not both.')
        if self.again and not self.node:
            raise ValueError('"again" needs an alarm on a node.')
        if self.node is None and self.advice:
            raise ValueError("a health alarm has no belief to base advice on.")
        if self.node is not None and self.clear_below >= self.raise_above:
            raise ValueError(
                f"clear_below ({self.clear_below}) must be under raise_above ({self.raise_above})."
            )


def button_channels(alarms: Iterable[AlarmSpec]) -> list[str]:
    named = (name for a in alarms for name in (a.button, a.cancel.button if a.cancel else None))
    return list(dict.fromkeys(filter(None, named)))

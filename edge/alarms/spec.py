"""The settings of one alarm."""

from typing import Annotated, TypeAlias

import msgspec

from edge.core.messages import Priority

Probability: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1)]
Seconds: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=86_400)]

SENSOR_FAULT = "sensor_fault"
"""The health alarm that every monitor has."""


class AdviceSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    model: str
    decision: str
    nodes: dict[str, str]
    """The monitored node whose belief each node of the decision model takes."""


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
    life_safety: bool = False
    """Not held back by quiet hours, group shelving or the chatter limit."""
    remind_s: Annotated[float, msgspec.Meta(ge=1)] = 3600.0
    chatter_limit: Annotated[int, msgspec.Meta(ge=1, le=1000)] = 5
    explain_s: Annotated[float, msgspec.Meta(gt=0, le=3600)] = 20.0
    advice: AdviceSpec | None = None

    def __post_init__(self) -> None:
        if (self.node is None) != (not self.states):
            raise ValueError('"node" and "states" go together. Give both, or neither for a health alarm.')
        if self.node is None and self.advice:
            raise ValueError("a health alarm has no belief to base advice on.")
        if self.node is not None and self.clear_below >= self.raise_above:
            raise ValueError(
                f"clear_below ({self.clear_below}) must be under raise_above ({self.raise_above})."
            )

"""One foot: its calibration, and when it lands and lifts."""

import math
from typing import NamedTuple

import msgspec

from edge.signals.wearer.cells import CELL_S
from edge.signals.wearer.foot_calibration import Calibration, Span

SIDES = ("left", "right")


class Contacts(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Settings. Loads are shares of the span."""

    lands_above: float = 0.42
    lifts_below: float = 0.2
    shortest_swing_s: float = 0.2
    """A shorter lift is weight rolling from heel to toe, past a sensor under each, and begins no stride."""
    at_once_s: float = 0.15
    """Two feet that land or lift within this time do so together."""

    def __post_init__(self) -> None:
        if self.lifts_below >= self.lands_above:
            raise ValueError("lifts_below must be less than lands_above.")


class Contact(NamedTuple):
    t: float
    side: str
    down: bool
    stride_s: float = math.inf
    """For a landing, the time since the one before."""


class Foot(msgspec.Struct, gc=False):
    history: list[float] = []
    learned_s: float = -math.inf
    span: Span | None = None
    confirmations: int = msgspec.field(default=0, name="lessons")
    """How often stepping has been recognised."""
    load: float = 0.0
    down: bool = False
    landed_s: float = -math.inf
    lifted_s: float = -math.inf
    resting_load: float = math.inf
    missed_steps: float = 0.0
    """Steps that other sensors have seen since this one last moved from its resting load."""

    def calibrate(self, cells: list[float], t: float, other: "Foot", settings: Calibration) -> None:
        """Only while the wearer steps. Lying still would soon make an empty foot look loaded."""
        self.history += cells
        is_trusted = self.confirmations >= settings.trusted_after
        if t - self.learned_s < (settings.trusted_every_s if is_trusted else settings.every_s):
            return
        self.learned_s = t
        del self.history[: -settings.history_cells]
        if self.span is None:
            seen = settings.span_of(self.history, settings.first_strides)
            self.confirmations = self.confirmations + 1 if seen else 0
            if seen and self.confirmations >= self._confirmations_needed(seen, other, settings):
                self.span, self.missed_steps = seen, 0.0
        elif updated := settings.updated(self.span, self.history):
            self.span, self.confirmations = updated, self.confirmations + 1

    def _confirmations_needed(self, seen: Span, other: "Foot", settings: Calibration) -> int:
        """Noise passes for three strides now and then, but it is small, rough, and does not keep it up."""
        if other.span is not None:
            return 1 if other.span.size < settings.span_ratio * seen.size else settings.confirmations_alone
        together = other.confirmations and settings.is_smooth(self.history, seen)
        return settings.confirmations_together if together else settings.confirmations_alone

    def contacts(self, side: str, loads: list[float], start_s: float, settings: Contacts) -> list[Contact]:
        found, lifts_below, lands_above = [], settings.lifts_below, settings.lands_above
        down, before = self.down, self.load
        for index, load in enumerate(loads):
            if load < lifts_below if down else load > lands_above:
                down = not down
                level = lands_above if down else lifts_below
                t = start_s + (index + 0.5 - (load - level) / (load - before or 1.0)) * CELL_S
                if down and t - self.lifted_s < settings.shortest_swing_s:
                    found.append(Contact(t, side, True))
                elif down:
                    found.append(Contact(t, side, True, t - self.landed_s))
                    self.landed_s = t
                else:
                    found.append(Contact(t, side, False))
                    self.lifted_s = t
            before = load
        self.down, self.load = down, before
        return found

"""The loss of all signal just after an impact or a stumble."""

import math
from collections.abc import Mapping
from typing import ClassVar

import msgspec

from edge.signals.base import Measured, SliceSignal
from edge.signals.run import Feature, Window


class ContactState(msgspec.Struct):
    heard_s: float = -math.inf
    mishap_s: float = -math.inf
    mishap: str = ""
    unloaded_s: float | None = None
    """The last slice in which a walker's feet were both empty."""


class ContactLoss(SliceSignal[ContactState], frozen=True, kw_only=True, tag="contact"):
    reads_beliefs: ClassVar[bool] = True

    protection: str
    waist: str | None = None
    feet: str | None = None
    """The names of those signals."""
    contact_s: float = 10.0
    """How soon after an impact or a stumble the loss of signal is an emergency."""
    lost_after_s: float = 3.0
    likely_above: float = 0.5
    """The belief from which the wearer counts as walking, or as stumbling."""
    node: str = "Status"
    alarm: str = "contact_lost"

    def inputs(self) -> tuple[str, ...]:
        sources = {"heard": self.protection, "blow_g": self.waist, "load": self.feet}
        return tuple(f"{signal}.{feature}" for feature, signal in sources.items() if signal)

    def features(self) -> Mapping[str, Feature]:
        return {}

    def health_alarms(self) -> tuple[str, ...]:
        return (self.alarm,)

    def new_state(self) -> ContactState:
        return ContactState()

    def measure_slice(self, state: ContactState, window: Window) -> Measured:
        if window.case(f"{self.protection}.heard"):
            state.heard_s = window.end_s
        heard_s, status = state.heard_s, window.run.beliefs.get(self.node, {})
        if (
            window.case(f"{self.feet}.load") in ("lost", "none")
            and status.get("walking", 0.0) > self.likely_above
        ):
            state.unloaded_s = window.end_s
        if window.number(f"{self.waist}.blow_g"):
            state.mishap_s, state.mishap = window.end_s, "an impact"
        elif (
            heard_s >= window.start_s
            and status.get("stumbling", 0.0) + status.get("falling", 0.0) > self.likely_above
        ):
            state.mishap_s, state.mishap = window.start_s, "a stumble"
        if window.end_s - heard_s < self.lost_after_s:
            return {}
        if heard_s - state.mishap_s <= self.contact_s:
            window.report(self.alarm, f"the signal was lost just after {state.mishap}")
        elif heard_s == state.unloaded_s:  # Too soon for the filter to tell, if the fall broke the device.
            window.report(self.alarm, "the signal was lost just as all weight left the feet")
        return {}

"""What was last seen before the signal was lost, and what is found when it returns."""

import math
from collections.abc import Mapping
from typing import ClassVar

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.signals.base import Signal
from edge.signals.run import Feature, Run
from edge.signals.wearer.jolt import APART_S

_LINK = ("up", "down", "back_down", "lost", "lost_stumbling", "lost_unloaded")
_FEATURES = {
    "link": Feature(about="the contact with the wearer", states=_LINK),
    "waist_lost": Feature(about="whether contact counts as lost from this slice, the waist being heard last"),
}
_NUMBERS = {None: math.nan} | {name: float(number) for number, name in enumerate(_LINK)}
_STANDING, _EMPTY = ("partial", "full"), ("none", "lost")


class Sensor(msgspec.Struct):
    heard_s: float = -math.inf
    up_s: float = -math.inf
    returned_s: float = -math.inf
    """The end of a gap that began with the wearer up."""


class ContactState(msgspec.Struct):
    waist: Sensor = msgspec.field(default_factory=Sensor)
    feet: Sensor = msgspec.field(default_factory=Sensor)
    hurried_s: float = -math.inf
    stumbled_s: float = -math.inf
    unloaded_s: float = -math.inf
    """When a walker's feet went empty, if they still are."""
    is_lost: bool = False

    @property
    def heard_s(self) -> float:
        return max(self.waist.heard_s, self.feet.heard_s)


class Contact(Signal[ContactState], frozen=True, kw_only=True, tag="contact"):
    reads_alarms: ClassVar[bool] = True

    protection: str
    waist: str | None = None
    feet: str | None = None
    """The names of those signals."""
    fallen_state: str = "fallen"
    """While an alarm on this state is active, being found down is no news."""
    alarm: str = "contact_lost"
    """While it is active, another loss of signal is not weighed, so that it cannot clear it."""
    contact_s: float = 10.0
    """How soon after a stumble the loss of signal is an emergency."""
    lost_after_s: float = 3.0
    gap_s: tuple[float, float] = (1.0, 15.0)
    """The shortest and the longest gap across which going down is a warning."""
    restart_s: float = 180.0
    """The longest if the monitor itself was stopped, and so never weighed the last readings."""
    falling_s: float = 2.5
    """How long going down or stumbling takes."""

    def inputs(self) -> tuple[str, ...]:
        sources = {"waist_trusted": self.protection, "posture": self.waist, "load": self.feet}
        return tuple(f"{signal}.{feature}" for feature, signal in sources.items() if signal)

    def features(self) -> Mapping[str, Feature]:
        return _FEATURES

    def new_state(self) -> ContactState:
        return ContactState()

    def measure(self, state: ContactState, run: Run) -> Mapping[str, FloatArray]:
        waist = (run.cases(f"{self.waist}.{name}") for name in ("posture", "motion"))
        feet = (run.cases(f"{self.feet}.{name}") for name in ("load", "interval"))
        trusted = (run.value(f"{self.protection}.waist_trusted") >= 0.5).tolist()
        in_gap = (run.value(f"{self.waist}.in_gap") >= 0.5).tolist()
        has_fallen, rows = self.fallen_state in run.active.values(), []
        for end_s, is_trusted, is_in_gap, posture, motion, load, interval in zip(
            run.edges_s[1:], trusted, in_gap, *waist, *feet, strict=True
        ):
            link, waist_lost, start_s = None, False, end_s - run.slice_s
            is_restart = not state.is_lost and start_s - state.heard_s > self.lost_after_s
            span = (start_s, end_s, self.restart_s if is_restart else self.gap_s[1])
            if load:
                self._follow_feet(state, end_s, load, interval)
                found_down = self._follow(state.feet, span, load in _STANDING, load in _EMPTY)
                link = "back_down" if found_down else "down" if load in _EMPTY else "up"
            if is_trusted and posture:
                is_up = posture == "upright" or load in _STANDING
                found_down = self._follow(state.waist, span, is_up, motion in ("still", "slight"))
                link = "back_down" if found_down else "up" if is_up else "down"
                # From the next slice on, so that a fall that is clear even so raises only its own alarm.
                if is_in_gap and not is_up and end_s - state.waist.up_s <= self.falling_s + APART_S:
                    state.waist.returned_s = end_s
            if link:
                state.is_lost = False
            elif not state.is_lost and end_s - state.heard_s >= self.lost_after_s - 1e-6:
                state.is_lost = True
                if self.alarm not in run.active:
                    link, waist_lost = self._loss(state)
            rows.append((_NUMBERS["down" if has_fallen and link == "back_down" else link], waist_lost))
        return dict(zip(_FEATURES, np.array(rows, float).T, strict=True))

    def _follow_feet(self, state: ContactState, end_s: float, load: str, interval: str | None) -> None:
        if interval == "hurried":
            if end_s - state.hurried_s <= self.falling_s:
                state.stumbled_s = end_s
            state.hurried_s = end_s
        if load not in (*_EMPTY, "faint"):
            state.unloaded_s = -math.inf
        elif load in _EMPTY and interval not in ("long", "timed_out"):
            state.unloaded_s = end_s

    def _follow(self, sensor: Sensor, span: tuple[float, float, float], is_up: bool, rests: bool) -> bool:
        """Whether the wearer, who was up before a gap in this sensor, has now been found down."""
        start_s, end_s, longest_s = span
        was_up = sensor.heard_s - sensor.up_s <= self.falling_s
        if was_up and self.gap_s[0] <= round(start_s - sensor.heard_s, 6) <= longest_s:
            sensor.returned_s = end_s
        sensor.heard_s = end_s
        if is_up:
            sensor.up_s = end_s
        elif rests and end_s - sensor.returned_s <= self.falling_s:
            sensor.returned_s = -math.inf
            return True
        return False

    def _loss(self, state: ContactState) -> tuple[str | None, bool]:
        heard_s = state.heard_s
        waist_lost = heard_s - state.waist.heard_s <= self.lost_after_s
        if heard_s - state.unloaded_s <= self.contact_s:
            return "lost_unloaded", waist_lost
        if heard_s - state.stumbled_s <= self.contact_s:
            return "lost_stumbling", waist_lost
        return "lost" if waist_lost else None, waist_lost

"""The flow through one valve against the command.

Supply pressure and the valve's characteristic are unknown, so no flow is predicted. It is only asked
that flow answers a large change of command, is present when open, and stops when shut.
"""

import math
from typing import Literal, TypeAlias

import msgspec

from edge.signals.plant.activity import Activity, Gain
from edge.signals.plant.limits import Limits
from edge.signals.plant.meter import FlowMeter, ValveAction
from edge.signals.plant.saved import Saved
from edge.signals.plant.seat import SeatState
from edge.signals.plant.strokes import (
    HELD,
    Motion,
    Place,
    Reading,
    exceeds,
)

Passage: TypeAlias = Literal["flowing", "tight", "passing"]


class FlowState(Saved):
    meter: FlowMeter = msgspec.field(default_factory=FlowMeter)
    action: ValveAction = msgspec.field(default_factory=ValveAction)
    seat: SeatState = msgspec.field(default_factory=SeatState)
    activity: Activity = msgspec.field(default_factory=Activity)
    gains: list[Gain] = msgspec.field(default_factory=lambda: [Gain() for _ in range(5)])
    """For each fifth of the stroke."""
    reference_flow: float = 0.0
    reference_command: float = 0.0
    """Flow and command when the flow last moved."""
    waited_s: float = 0.0
    """How long an answer has been due since then."""
    answered_s: float = -math.inf
    following: bool | None = None
    """Whether it has swung about as usual over the latest readings. None unless the command was hunting."""
    starting_s: float = 0.0
    """The longest that flow has taken to start. Some valves pass little in the first third of a stroke."""
    motion: Motion | None = None
    """The finding on the latest reading, were flow the only feedback."""
    passage: Passage | None = None
    been_tight: bool = False

    @property
    def held(self) -> bool:
        return self.motion in HELD.values()

    def update(self, reading: Reading, limits: Limits, seen_closed: bool) -> None:
        """`seen_closed`: other feedback shows the valve at its seat, so there is no travel to wait for."""
        meter = self.meter
        opening = 100 - reading.command if self.action.reverse else reading.command
        # The meter's zero error, behind a valve that has yet to open, must not become its full scale.
        idle = seen_closed and abs(reading.value) <= meter.none_below(limits)
        meter.add(reading.value, opening >= limits.flow.open_percent / 2 and not idle, limits)
        if reading.resumed:
            self.reference_flow, self.reference_command, self.waited_s = meter.level, reading.command, 0.0
            self.activity, self.seat = Activity(), SeatState(closing_time=self.seat.closing_time)
        frozen = self._is_frozen(reading, limits)
        self.action.learn(self.activity.commands[-1], meter, limits)
        timing = self._update_passage(reading, limits, seen_closed)
        if not meter.ready:
            self.passage = None
            return

        none = meter.level <= meter.none_below(limits)
        missing = none and opening >= limits.flow.open_percent
        answered = self._await_answer(reading, missing, limits)
        timeout_s = self.seat.closing_time.timeout_s(limits, limits.flow.start_share)
        if missing or reading.command > self.reference_command:
            timeout_s = max(
                timeout_s,
                min(2 * self.starting_s or math.inf, limits.flow.slowest_start_share * limits.max_travel_s),
            )
        full_flow = self.passage == "passing" and meter.full and not meter.trickling(limits)
        if frozen or full_flow or exceeds(self.waited_s, timeout_s, reading):
            self.motion, self.answered_s = HELD[self._place(none, frozen, limits)], -math.inf
        else:
            self.motion = timing or ("moving" if answered else None)

    def _update_passage(self, reading: Reading, limits: Limits, seen_closed: bool) -> Motion | None:
        """Set `passage`, and give the finding on a closing."""
        meter, seat = self.meter, self.seat
        level, none_below = meter.level, meter.none_below(limits)
        self.passage = None
        if self.action.reverse:
            seat.opened(0.0, 0.0, limits)  # The meter may be on another pipe, so its flow need never stop.
            return None
        if reading.command > limits.end_percent:
            seat.opened(reading.command, level if level > none_below else 0.0, limits)
            if (
                reading.command >= limits.flow.open_percent
                and level > limits.flow.flowing_factor * none_below
            ):
                self.passage = "flowing"
            return None
        timing = seat.time_closing(reading, meter, limits)
        if seat.is_passing(reading, meter, limits, seen_closed):
            self.passage = "passing"
        elif level <= limits.flow.tight_share * none_below and (meter.full or level <= meter.band(limits)):
            self.passage, self.been_tight = "tight", True
        return timing

    def _place(self, none: bool, throttled: bool, limits: Limits) -> Place:
        if none:
            return "open" if self.action.reverse else "closed"
        if throttled or self.meter.level < limits.flow.full_share * self.meter.full:
            return "partway"
        return "closed" if self.action.reverse else "open"

    def _await_answer(self, reading: Reading, missing: bool, limits: Limits) -> bool:
        meter = self.meter
        asked, change = abs(reading.command - self.reference_command), meter.level - self.reference_flow
        in_proportion = max(meter.level, self.reference_flow) * asked / 100
        if abs(change) <= max(meter.band(limits), limits.flow.min_gain * in_proportion):
            # Wide open, the pipe limits the flow more than the valve does.
            large = asked >= max(
                limits.position.timed_percent,
                limits.flow.large_share * max(reading.command, self.reference_command),
            )
            if missing or (large and in_proportion > 2 * meter.band(limits)):
                self.waited_s += reading.step_s
            return False
        as_asked = ((change > 0) == (reading.command > self.reference_command)) != self.action.reverse
        answered = as_asked and asked >= 2 * limits.response.dead_band_percent
        if answered:
            self.answered_s = reading.t
        if (
            self.reference_command <= limits.end_percent
            and asked >= limits.flow.open_percent
            and not self.held
        ):
            self.starting_s = max(self.starting_s, self.waited_s + 2 * reading.step_s)
        self.reference_flow, self.reference_command, self.waited_s = meter.level, reading.command, 0.0
        return answered

    def _is_frozen(self, reading: Reading, limits: Limits) -> bool:
        """Whether flow is down to its noise, at an opening where it used to follow a moving command."""
        spreads, commands = self.activity.add(reading.command, reading.value, limits), self.activity.commands
        self.following = None
        if spreads is None:
            return False
        if (
            spreads.asked < limits.response.dead_band_percent
            or max(commands) - min(commands) > limits.flow.open_percent
        ):
            return False
        gain = self.gains[min(4, max(0, int(commands[-10] / 20)))]
        usual, noise = gain.mean * spreads.asked, self.meter.noise
        quiet = spreads.shown <= min(
            limits.flow.zero_sigmas * noise + 0.05 * usual, gain.frozen_below(limits) * spreads.asked
        )
        if gain.known(limits) and usual > limits.flow.move_sigmas * noise and quiet:
            return True
        self.following = usual > 0 and spreads.shown > max(noise, limits.response.following_share * usual)
        gain.learn(max(0.0, spreads.shown - 1.2 * noise) / spreads.asked)
        return False

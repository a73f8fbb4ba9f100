"""The flow through one valve against the command.

Supply pressure and the valve's characteristic are unknown. It is only asked that flow answers a large or
accustomed change of command, is present when open, and stops when shut.
"""

import math
from typing import Literal, TypeAlias

import msgspec

from edge.signals.plant.limits import Limits
from edge.signals.plant.meter import FlowMeter, ValveAction
from edge.signals.plant.response import Response
from edge.signals.plant.saved import Saved
from edge.signals.plant.seat import SeatState
from edge.signals.plant.strokes import Motion, Reading, exceeds

Passage: TypeAlias = Literal["flowing", "tight", "passing"]


class FlowState(Saved):
    meter: FlowMeter = msgspec.field(default_factory=FlowMeter)
    action: ValveAction = msgspec.field(default_factory=ValveAction)
    seat: SeatState = msgspec.field(default_factory=SeatState)
    response: Response = msgspec.field(default_factory=Response)
    last_command: float = 0.0
    smoothed_command: float = 0.0
    widest_command: float = 0.0
    throttles: bool = False
    """Whether the command has ever stayed between the ends."""
    reference_flow: float = 0.0
    reference_command: float = 0.0
    """Flow and command when the flow last moved."""
    waited_s: float = 0.0
    """How long an answer has been due since then."""
    answered_s: float = -math.inf
    starting_s: float = 0.0
    """The longest that flow has taken to start. Some valves pass little in the first third of a stroke."""
    flowed_percent: float = math.inf
    """An opening at which there has lately been flow."""
    missing: bool = False
    """Whether the flow has failed to come, or has died, and has not come back since."""
    held: bool = False
    motion: Motion | None = None
    """The finding on the latest reading, were flow the only feedback. A held valve may have none."""
    passage: Passage | None = None
    been_tight: bool = False

    def update(self, reading: Reading, limits: Limits, seen_closed: bool) -> None:
        """`seen_closed`: other feedback shows the valve at its seat, so there is no travel to wait for."""
        meter, command, flow = self.meter, reading.command, limits.flow
        opening = 100.0 - command if self.action.reverse else command
        throttled = limits.end_percent < command < 100.0 - limits.end_percent
        stepped = abs(command - self.last_command) >= flow.open_percent
        self.throttles = self.throttles or (throttled and not stepped and not reading.resumed)
        # The meter's zero error, behind a valve that has yet to open, must not become its full scale.
        idle = seen_closed and abs(reading.value - meter.live_zero) <= meter.none_below
        meter.add(reading.value, opening > limits.end_percent and not idle, stepped, limits)
        self.last_command, self.passage, self.motion = command, None, None
        if meter.broken:
            self.held = False
            return
        if reading.resumed:
            self.reference_flow, self.waited_s = meter.level, 0.0
            self.reference_command = self.smoothed_command = command
            self.seat = SeatState(closing_time=self.seat.closing_time)
            self.response.restart()
        self.smoothed_command += limits.smoothing * (command - self.smoothed_command)
        none = meter.level <= meter.none_below
        # A controller opens its valve as the flow dies, which would pass for reverse action.
        dying = (
            self.throttles and meter.level < flow.none_share * meter.full and command > self.action.command
        )
        if not (self.held or dying):
            self.action.learn(self.smoothed_command, meter, limits)
        if none and self.is_shut_off(limits):
            self.response.restart()
        frozen = self.response.update(
            command, reading.value, reading.step_s, meter.band, False, limits.response
        )
        timing = self._update_passage(reading, limits, seen_closed)
        if not meter.ready:
            self.passage = None
            return

        if not none:
            self.missing = False
            self._note_opening(opening, reading.step_s, limits)
        due = (
            none
            and opening > limits.end_percent
            and meter.reads_zero(limits)
            and opening >= min(flow.open_percent, self.flowed_percent + limits.response.dead_band_percent)
        )
        answered = self._await_answer(reading, due, throttled, limits)
        overdue = self.waited_s > 0.0 and exceeds(
            self.waited_s, self._timeout_s(command, due, limits), reading
        )
        full_flow = self.passage == "passing" and meter.full > 0 and not meter.trickling
        self.held = frozen or full_flow or overdue
        if self.held:
            self.missing = self.missing or due
            self.motion, self.answered_s = self._held_motion(command, none, frozen, limits), -math.inf
        else:
            self.motion = timing or ("moving" if answered else None)

    def is_shut_off(self, limits: Limits) -> bool:
        """A flow that falls as the valve opens may reach zero well before the end, and then cannot follow."""
        meter = self.meter
        return self.action.reverse and meter.level <= meter.none_below and meter.reads_zero(limits)

    def _update_passage(self, reading: Reading, limits: Limits, seen_closed: bool) -> Motion | None:
        """Set `passage`, and give the finding on a closing."""
        meter, seat, command = self.meter, self.seat, reading.command
        if self.action.reverse:
            seat.opened(0.0, 0.0)  # The meter may be on another pipe, so its flow need never stop.
            return None
        if command > limits.end_percent:
            is_open = command >= limits.flow.open_percent
            seat.opened(command, meter.level if is_open and meter.level > meter.none_below else 0.0)
            if is_open and meter.level > limits.flow.flowing_factor * meter.none_below:
                self.passage = "flowing"
            return None
        timing = seat.time_closing(reading, meter, limits)
        passing = seat.is_passing(reading, meter, limits, seen_closed)
        unmoved = (
            not meter.full and meter.level >= (1 - limits.flow.live_zero_share) * meter.first - meter.band
        )
        settled = meter.ready and (passing or unmoved)
        if settled and not self.been_tight and meter.find_live_zero(limits):
            self.reference_flow, self.flowed_percent, self.action = meter.level, math.inf, ValveAction()
        elif passing:
            self.passage = "passing"
        elif meter.full and meter.level <= limits.flow.tight_share * meter.none_below:
            # Without a supply, a valve that leaks looks tight.
            self.passage, self.been_tight = None if self.missing else "tight", True
        elif not meter.full and meter.level <= meter.band:
            self.passage, self.been_tight = "tight", meter.ready or self.been_tight
        return timing

    def _note_opening(self, opening: float, step_s: float, limits: Limits) -> None:
        meter = self.meter
        if opening > self.widest_command:
            self.widest_command = opening
        if not meter.full or meter.level <= limits.flow.flowing_factor * limits.leak_share * meter.full:
            return
        # While the valve closes, the flow is still that of an earlier opening.
        earlier = self.flowed_percent - 100.0 * step_s / limits.max_travel_s
        if opening > limits.end_percent:
            self.flowed_percent = earlier if opening < earlier < math.inf else opening

    def _timeout_s(self, command: float, flow_is_due: bool, limits: Limits) -> float:
        timeout_s = self.seat.closing_time.timeout_s(limits, limits.flow.start_share)
        if flow_is_due or command > self.reference_command:
            slowest_s = limits.flow.slowest_start_share * limits.max_travel_s
            return max(timeout_s, min(2 * self.starting_s or math.inf, slowest_s))
        return timeout_s

    def _held_motion(self, command: float, none: bool, frozen: bool, limits: Limits) -> Motion | None:
        """Where the valve is held, if the flow shows that."""
        if frozen and not none:
            return "held_partway"
        if self.action.reverse:
            return None  # A controller that works against a changing supply looks the same.
        if none:
            return "held_closed"
        at_most = self.meter.level >= limits.flow.full_share * self.meter.full
        is_full = command <= limits.end_percent or self.widest_command >= 100.0 * limits.flow.full_share
        return "held_open" if at_most and is_full else "held_partway"

    def _await_answer(self, reading: Reading, flow_is_due: bool, throttled: bool, limits: Limits) -> bool:
        meter, flow, command = self.meter, limits.flow, reading.command
        from_end = not limits.end_percent < self.reference_command < 100.0 - limits.end_percent
        if throttled and not from_end and not self.waited_s:
            # A controller that holds the flow against a changing supply moves the valve slowly.
            forgotten = -math.expm1(-reading.step_s / flow.supply_change_s)
            self.reference_command += forgotten * (command - self.reference_command)
        asked, change = abs(command - self.reference_command), meter.level - self.reference_flow
        size = abs(change)
        if asked < flow.large_percent and size <= meter.band and not (flow_is_due or self.waited_s):
            return False
        in_proportion = (meter.level if change > 0.0 else self.reference_flow) * asked / 100.0
        if size <= meter.band or size <= flow.min_gain * in_proportion:
            large = asked >= flow.large_percent and asked >= flow.large_share * max(
                command, self.reference_command
            )
            if flow_is_due or (large and in_proportion > 2 * meter.band):
                self.waited_s += reading.step_s
            elif throttled:  # Rare readings of a restless flow must not add up.
                self.waited_s = max(0.0, self.waited_s - reading.step_s)
            return False
        as_asked = ((change > 0.0) == (command > self.reference_command)) != self.action.reverse
        following = self.response.following > limits.response.following
        answered = as_asked and asked >= (1 if following else 2) * limits.response.dead_band_percent
        if answered:
            self.answered_s = reading.t
        if self.reference_command <= limits.end_percent and asked >= flow.open_percent and not self.held:
            self.starting_s = max(self.starting_s, self.waited_s + 2 * reading.step_s)
        self.reference_flow, self.reference_command, self.waited_s = meter.level, command, 0.0
        return answered

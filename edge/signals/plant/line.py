"""The flow that three valves share: the first in series with the other two in parallel.

It only says what each valve was asked and what flowed, once all have had time to get there.
Which valve is to blame is left to the network.
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import msgspec

from edge.core.messages import Command
from edge.signals.base import Measured, SliceSignal
from edge.signals.plant.limits import Count, Duration, Factor, Limits, Settings, Share
from edge.signals.plant.meter import FlowMeter
from edge.signals.plant.saved import Saved
from edge.signals.plant.strokes import (
    MOTIONS,
    Reading,
    SampleHold,
    StrokeTime,
    StrokeTimer,
    exceeds,
    slice_median,
)
from edge.signals.plant.valve import has_stem
from edge.signals.run import Feature, Window

NUMBERS = ("1", "2", "3")
FLOW_STATES = ("none", "trickle", "flowing", "some")
"""Little flow through an open line may be the supply's doing, and is only "some"."""
FEATURES = {
    **{
        f"asked{n}": Feature(about=f"what valve {n} is asked to be", states=("shut", "open")) for n in NUMBERS
    },
    **{f"motion{n}": Feature(about=f"valve {n}'s movement, by the flow", states=MOTIONS) for n in NUMBERS},
    "flow": Feature(about="the flow", states=FLOW_STATES),
    "named": Feature(about="whether one valve's alarm is active", states=("no", "yes")),
}


class LineLimits(Settings, frozen=True):
    move_share: Share = 0.2
    """A small flow has moved when it changes by this share."""
    travel_margin: Factor = 1.2
    """Times a valve's stroke time, after which it has arrived."""
    untimed_factor: Factor = 1.5
    """Times the others' stroke time, for a valve that has not been timed."""
    max_settle_s: Duration = 20.0
    supply_strokes: Factor = 4.0
    """Times `max_travel_s` after a command, from when a change of flow is put down to the supply."""
    branch_factor: Factor = 1.1
    """A branch has opened if the flow has grown by this factor."""
    comparisons: Count = 3
    """For each setting of the valves, so that a change in the supply cannot add up to proof."""


class LineValve(Saved):
    command: float | None = None
    fresh: bool = False
    open: bool | None = None
    """What it is asked to be. None while it is throttled."""
    asked_s: float = 0.0
    travelling: bool = False
    """By its own position or switches."""
    stroke_times: tuple[StrokeTime, StrokeTime] = msgspec.field(
        default_factory=lambda: (StrokeTime(), StrokeTime())
    )
    """How long it takes to stop the flow, and to start it."""


class Transit(StrokeTimer, kw_only=True):
    """Lasts from a command that should start or stop the flow until it does."""

    deciding: list[int]
    """The valves without whose movement it would not."""


class LineState(Saved):
    valves: list[LineValve] = msgspec.field(default_factory=lambda: [LineValve() for _ in NUMBERS])
    hold: SampleHold = msgspec.field(default_factory=SampleHold)
    meter: FlowMeter = msgspec.field(default_factory=FlowMeter)
    stroke_times: tuple[StrokeTime, StrokeTime] = msgspec.field(
        default_factory=lambda: (StrokeTime(), StrokeTime())
    )
    transit: Transit | None = None
    agreed: bool = False
    reference: float = 0.0
    quiet_s: float = 0.0
    disagreed_s: float = 0.0
    """Both since the flow last moved."""
    asked_in_quiet: bool = False
    response: StrokeTime = msgspec.field(default_factory=StrokeTime)
    """From any command until the flow came to rest. A faulty line may never show a clean start or stop."""
    past_branches: float = 0.0
    """What flowed when both branches were last told to be shut behind an open first valve."""
    comparisons: int = 0


def passes(opened: Sequence[bool | None]) -> bool:
    return bool(opened[0] and (opened[1] or opened[2]))


class SharedFlow(SliceSignal[LineState], frozen=True, tag="shared_flow"):
    reads_alarms: ClassVar[bool] = True

    valves: tuple[str, str, str] = ("valve1", "valve2", "valve3")
    """Their signals, which must come first."""
    valve_alarms: tuple[str, ...] = ()
    """Those that each blame one valve."""
    limits: Limits = Limits()
    line: LineLimits = LineLimits()

    def channels(self) -> tuple[str, ...]:
        return (*("command" + number for number in NUMBERS), "flow")

    def features(self) -> Mapping[str, Feature]:
        return FEATURES

    def inputs(self) -> tuple[str, ...]:
        return tuple(f"{valve}.motion" for valve in self.valves)

    def alarms(self) -> tuple[str, ...]:
        return self.valve_alarms

    def state_settings(self) -> object:
        return self.valves

    def new_state(self) -> LineState:
        return LineState()

    def obey(self, state: LineState, command: Command) -> bool:
        if command.command == "relearn":
            state.meter, state.stroke_times, state.response = (
                FlowMeter(),
                (StrokeTime(), StrokeTime()),
                StrokeTime(),
            )
            state.valves = [LineValve() for _ in NUMBERS]
        return command.command == "relearn"

    def measure_slice(self, state: LineState, window: Window) -> Measured:
        own: Measured = {}
        for number, signal, valve in zip(NUMBERS, self.valves, state.valves, strict=True):
            if (command := slice_median(window, "command" + number)) is not None:
                valve.command, valve.fresh = command, True
            if motion := window.case(f"{signal}.motion"):
                own["motion" + number] = motion
            if window.case(f"{signal}.replaced"):
                own["replaced"] = "yes"
                valve.stroke_times, state.past_branches, state.disagreed_s = (
                    (StrokeTime(), StrokeTime()),
                    0.0,
                    0.0,
                )
            if not has_stem(window, number):
                valve.travelling = False
            elif motion:
                valve.travelling = motion in ("moving", "late")
        found: Measured = {}
        all_read = all(valve.fresh for valve in state.valves)
        if reading := state.hold.sample(
            slice_median(window, "flow"), 0.0 if all_read else None, window.end_s, self.limits
        ):
            found = {
                key: value
                for key, value in self._measure_flow(state, reading, window).items()
                if key not in own
            }
        if found or own:
            found["named"] = "no" if set(self.valve_alarms).isdisjoint(window.active) else "yes"
        return found

    def _measure_flow(self, state: LineState, reading: Reading, window: Window) -> Measured:
        opened, meter = self._take_commands(state, reading), state.meter
        expected = passes(opened)
        meter.add(reading.value, expected, self.limits)
        # A zero error that flickers about the threshold would clear one valve and blame another.
        none_below = max(meter.none_below(self.limits), self.limits.flow.scale_sigmas * meter.noise)
        state.agreed = expected == (meter.level > none_below)
        moved = abs(meter.level - state.reference) > min(
            meter.band(self.limits), max(self.line.move_share * meter.level, none_below / 2)
        )
        if moved or reading.resumed:
            state.reference, state.quiet_s, state.disagreed_s = meter.level, 0.0, 0.0
        else:
            state.quiet_s += reading.step_s
            state.disagreed_s += 0.0 if state.agreed else reading.step_s
        if not meter.ready or None in opened:
            return {}

        took_s = reading.t - state.quiet_s - max(valve.asked_s for valve in state.valves) + reading.step_s
        if state.asked_in_quiet and 0 < took_s < state.quiet_s - self.limits.timing.min_timeout_s / 2:
            state.response.learn(self.limits, took_s)
        found = self._time_transit(state, reading, window, expected, moved)
        if (
            not self._is_settled(state, reading, expected)
            or self.limits.flow.tight_share * none_below < meter.level <= none_below
        ):
            return found
        state.transit = None
        if expected and not state.agreed and all(has_stem(window, number) for number in NUMBERS):
            return found  # Each valve has its own feedback, and the pump may be off.
        found |= {
            "asked" + n: "open" if is_open else "shut" for n, is_open in zip(NUMBERS, opened, strict=True)
        }
        if meter.level <= none_below:
            found["flow"] = "none"
        elif meter.trickling(self.limits):
            found["flow"] = "some" if expected else "trickle"
        else:
            found["flow"] = "flowing"
        return found | _compare_branches(state, opened, window, self.limits, self.line)

    def _take_commands(self, state: LineState, reading: Reading) -> list[bool | None]:
        before = [valve.open for valve in state.valves]
        for valve in state.valves:
            assert valve.command is not None
            # Exactly 1 may be a coil that was not scaled to percent.
            throttled = (
                self.limits.end_percent < valve.command < self.limits.flow.open_percent or valve.command == 1
            )
            asked = None if throttled else valve.command >= self.limits.flow.open_percent
            if asked != valve.open or reading.resumed:
                valve.asked_s, state.transit, state.comparisons = reading.t, None, 0
                state.asked_in_quiet = (
                    state.quiet_s >= self.limits.timing.min_timeout_s and not reading.resumed
                )
            valve.open, valve.fresh = asked, False
        opened = [valve.open for valve in state.valves]
        if state.agreed and not reading.resumed and None not in before and passes(opened) != passes(before):
            deciding = [
                i for i in range(3) if passes([*opened[:i], before[i], *opened[i + 1 :]]) != passes(opened)
            ]
            state.transit = Transit(reading.t, reading.step_s, deciding=deciding)
        return opened

    def _time_transit(
        self, state: LineState, reading: Reading, window: Window, starting: bool, moved: bool
    ) -> Measured:
        if (transit := state.transit) is None:
            return {}
        stroke_times = [state.valves[i].stroke_times[starting] for i in transit.deciding]
        # Only stopping takes a whole stroke, and only one valve alone can be blamed for its delay.
        timed = not starting and len(stroke_times) == 1 and not has_stem(window, NUMBERS[transit.deciding[0]])
        motion = None
        if state.agreed:
            state.transit = None
            for stroke_time in (*stroke_times, state.stroke_times[starting]):
                motion = transit.finish(reading, stroke_time, self.limits)
        elif timed and transit.overdue(reading, stroke_times[0].allowed_s(self.limits)) and moved:
            motion = "late"
        return {"motion" + NUMBERS[transit.deciding[0]]: motion} if timed and motion else {}

    def _is_settled(self, state: LineState, reading: Reading, expected: bool) -> bool:
        if any(valve.travelling for valve in state.valves):
            return False
        unknown_s = self.limits.max_travel_s * self.limits.flow.start_share
        last_asked_s = max(valve.asked_s for valve in state.valves)
        if reading.t - last_asked_s > self.line.supply_strokes * self.limits.max_travel_s:
            return True  # What moves the flow by now is the supply.
        if reading.t - last_asked_s > self.line.travel_margin * unknown_s:
            state.disagreed_s = 0.0
        # A line that has never worked has no stroke time to learn, and its commands may all be brief.
        guess_s = (
            self.limits.timing.min_timeout_s
            if exceeds(state.disagreed_s, self.line.untimed_factor * unknown_s, reading)
            else unknown_s
        )
        for valve in state.valves:
            opening = bool(valve.open)
            if not state.agreed and opening != expected:
                continue  # The rest of its travel can only take the flow further from what was asked.
            like_others_s = min(
                self.line.untimed_factor * (state.stroke_times[opening].seconds or state.response.seconds),
                unknown_s,
            )
            usual_s = valve.stroke_times[opening].usual_s(self.limits) or like_others_s or guess_s
            if (
                reading.t - reading.age_s - valve.asked_s
                < self.limits.timing.margin_s + self.line.travel_margin * usual_s
            ):
                return False
            if not exceeds(
                state.quiet_s,
                max(
                    self.limits.timing.min_timeout_s / 2,
                    min(self.limits.flow.settle_share * usual_s, self.line.max_settle_s),
                ),
                reading,
            ):
                return False
        return True


def _compare_branches(
    state: LineState, opened: Sequence[bool | None], window: Window, limits: Limits, line: LineLimits
) -> Measured:
    """Flow past two shut branches blames both alike. The one that then adds to it is the one that moves."""
    meter = state.meter
    if not opened[0] or (opened[1] and opened[2]):
        return {}
    if not (opened[1] or opened[2]):
        state.past_branches = 0.0 if state.agreed else meter.level
        return {}
    number = "2" if opened[1] else "3"
    if state.comparisons >= line.comparisons or not state.past_branches or has_stem(window, number):
        return {}
    state.comparisons += 1
    return (
        {"motion" + number: "moving"}
        if meter.level > line.branch_factor * state.past_branches + meter.band(limits)
        else {}
    )

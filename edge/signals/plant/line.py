"""The flow that three valves share: the first in series with the other two in parallel.

It only says what each valve was asked and what flowed, once all have had time to get there.
Which valve is to blame is left to the network.
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from edge.core.messages import Command
from edge.signals.base import Measured, SliceSignal
from edge.signals.plant.command import MAY_HAVE_CHANGED
from edge.signals.plant.limits import Limits
from edge.signals.plant.line_state import LineState, LineValve, passes
from edge.signals.plant.meter import BELOW_LIVE_ZERO, FlowMeter
from edge.signals.plant.strokes import MOTIONS, RESTS, Reading, StrokeTime, both_directions
from edge.signals.plant.valve import ON_CHANGE, POLLED
from edge.signals.plant.valve_state import has_stem, names_of
from edge.signals.run import Feature, Window

NUMBERS = (1, 2, 3)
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


class SharedFlow(SliceSignal[LineState], frozen=True, tag="shared_flow"):
    reads_alarms: ClassVar[bool] = True

    valves: tuple[str, str, str] = ("valve1", "valve2", "valve3")
    """Their signals, which must come first."""
    valve_alarms: tuple[str, ...] = ()
    """Those that each blame one valve."""
    limits: Limits = Limits()

    def channels(self) -> tuple[str, ...]:
        return (*(names_of(number).command for number in NUMBERS), "flow")

    def channel_settings(self) -> Mapping[str, Mapping[str, object]]:
        return {channel: POLLED if channel == "flow" else ON_CHANGE for channel in self.channels()}

    def features(self) -> Mapping[str, Feature]:
        return FEATURES

    def inputs(self) -> tuple[str, ...]:
        return tuple(f"{valve}.motion" for valve in self.valves)

    def alarms(self) -> tuple[str, ...]:
        return self.valve_alarms

    def state_settings(self) -> object:
        return self.valves, self.limits.flow.zero

    def new_state(self) -> LineState:
        return LineState()

    def obey(self, state: LineState, command: Command) -> bool:
        if command.command == "relearn":
            state.meter, state.been_tight = FlowMeter(), False
            state.stroke_times, state.response = both_directions(), StrokeTime()
            state.valves = [LineValve() for _ in NUMBERS]
        return command.command == "relearn"

    def measure_slice(self, state: LineState, window: Window) -> Measured:
        limits, values, t = self.limits, window.medians, window.end_s
        own: set[str] = set()
        stems = [has_stem(window, names_of(number)) for number in NUMBERS]
        for number, signal, valve, stem in zip(NUMBERS, self.valves, state.valves, stems, strict=True):
            channel = names_of(number).command
            command = valve.source.current(values.get(channel), channel in window.live, t, limits)
            if command is not None:
                valve.command, valve.fresh = command, True
            if motion := window.case(f"{signal}.motion"):
                own.add(f"motion{number}")
            if window.case(f"{signal}.replaced"):
                own.add("replaced")
                valve.stroke_times, state.past_branches, state.disagreed_s = both_directions(), 0.0, 0.0
            if not stem or motion:
                valve.travelling = stem and motion in ("moving", "late")
        found: Measured = {}
        all_read = all(valve.fresh for valve in state.valves)
        if reading := state.hold.sample(values.get("flow"), 0.0 if all_read else None, t, limits):
            found = {key: value for key, value in self._flow(state, reading, stems).items() if key not in own}
            state.unsettled_s = 0.0 if "flow" in found else state.unsettled_s + reading.step_s
        if "flow" in window.live:
            self._check_commands(state, window, stems, found)
            if state.meter.broken:
                window.report("sensor_fault", BELOW_LIVE_ZERO, ["flow"])
            blind = not all(stems) and state.unsettled_s > limits.line.supply_strokes * limits.max_travel_s
            window.status["shared_flow"] = "never_settles" if blind else "watched"
        if found or own:
            found["named"] = "yes" if any(alarm in window.active for alarm in self.valve_alarms) else "no"
        return found

    def _check_commands(
        self, state: LineState, window: Window, stems: Sequence[bool], found: Measured
    ) -> None:
        """One valve can hide another's change for any time, so only a valve's own feedback ends the doubt."""
        follows_gap, state.watched_s = state.watched_s < window.start_s and not window.active, window.end_s
        is_against = "flow" in found and not state.agreed
        for number, signal, valve, stem in zip(NUMBERS, self.valves, state.valves, stems, strict=True):
            command = valve.source
            if follows_gap:
                command.doubt(window.end_s)
            if command.doubted_s is not None:
                if stem and window.case(f"{signal}.motion") == RESTS["open" if valve.open else "closed"]:
                    command.doubted_s = None
                elif is_against:
                    command.lose()
                    found.clear()
            if command.lost and (channel := names_of(number).command) not in window.run.blamed.get(
                window.index, ()
            ):
                window.report("sensor_fault", MAY_HAVE_CHANGED.format(channel), [channel])

    def _flow(self, state: LineState, reading: Reading, stems: Sequence[bool]) -> Measured:
        limits, meter = self.limits, state.meter
        opened = state.take_commands(reading, limits)
        expected = passes(opened)
        meter.add(reading.value, expected, state.asked_s == reading.t, limits)
        if meter.broken:
            return {}
        # A zero error that flickers about the threshold would clear one valve and blame another.
        none_below = max(meter.none_below, limits.flow.scale_sigmas * meter.noise)
        state.agreed = expected == (meter.level > none_below)
        band = min(meter.band, max(limits.line.move_share * meter.level, none_below / 2))
        moved = abs(meter.level - state.reference) > band
        if moved or reading.resumed:
            state.reference, state.quiet_s, state.disagreed_s = meter.level, 0.0, 0.0
        else:
            state.quiet_s += reading.step_s
            state.disagreed_s += 0.0 if state.agreed else reading.step_s
        if not meter.ready or None in opened:
            return {}

        took_s = reading.t - state.quiet_s - state.asked_s + reading.step_s
        if state.asked_in_quiet and 0 < took_s < state.quiet_s - limits.timing.min_timeout_s / 2:
            state.response.learn(limits, took_s)
        found = self._time_transit(state, reading, stems, expected, moved)
        borderline = limits.flow.tight_share * none_below < meter.level <= none_below
        if not state.is_settled(reading, expected, limits) or borderline:
            return found
        state.transit = None
        if not expected and not state.been_tight:
            if meter.find_live_zero(limits):
                return found
            state.been_tight = state.agreed and meter.full > 0
        if expected and not state.agreed and all(stems):
            return found  # Each valve has its own feedback, and the pump may be off.
        found |= {
            f"asked{n}": "open" if is_open else "shut" for n, is_open in zip(NUMBERS, opened, strict=True)
        }
        if meter.level <= none_below:
            found["flow"] = "none"
        elif meter.trickling:
            found["flow"] = "some" if expected else "trickle"
        else:
            found["flow"] = "flowing"
        return found | self._compare_branches(state, opened, stems)

    def _time_transit(
        self, state: LineState, reading: Reading, stems: Sequence[bool], starting: bool, moved: bool
    ) -> Measured:
        if (transit := state.transit) is None:
            return {}
        stroke_times = [state.valves[i].stroke_times[starting] for i in transit.deciding]
        # Only stopping takes a whole stroke, and only one valve alone can be blamed for its delay.
        timed = not starting and len(stroke_times) == 1 and not stems[transit.deciding[0]]
        motion = None
        if state.agreed:
            state.transit = None
            for stroke_time in (*stroke_times, state.stroke_times[starting]):
                motion = transit.finish(reading, stroke_time, self.limits)
        elif timed and transit.overdue(reading, stroke_times[0].allowed_s(self.limits)) and moved:
            motion = "late"
        return {f"motion{NUMBERS[transit.deciding[0]]}": motion} if timed and motion else {}

    def _compare_branches(
        self, state: LineState, opened: Sequence[bool | None], stems: Sequence[bool]
    ) -> Measured:
        """Flow past two shut branches blames both alike. The one that then adds to it has moved."""
        meter, line = state.meter, self.limits.line
        if not opened[0] or (opened[1] and opened[2]):
            return {}
        if not (opened[1] or opened[2]):
            state.past_branches = 0.0 if state.agreed else meter.level
            return {}
        branch = 1 if opened[1] else 2
        if state.comparisons >= line.comparisons or not state.past_branches or stems[branch]:
            return {}
        state.comparisons += 1
        grew = meter.level > line.branch_factor * state.past_branches + meter.band
        return {f"motion{NUMBERS[branch]}": "moving"} if grew else {}

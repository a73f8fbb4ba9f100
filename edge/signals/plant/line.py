"""The flow that three valves share: the first in series with the other two in parallel.

It only says what each valve was asked and what flowed, once all have had time to get there.
Which valve is to blame is left to the network.
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import msgspec

from edge.core.messages import Command
from edge.signals.base import Measured, SliceSignal
from edge.signals.plant.meter import FlowMeter
from edge.signals.plant.strokes import (
    END_PERCENT,
    MIN_PATIENCE_S,
    MOTIONS,
    OPEN_PERCENT,
    Limits,
    Mailbox,
    Pace,
    Reading,
    Stopwatch,
    middle,
    outlasts,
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
MAX_COMPARISONS = 3
"""For each setting of the valves, so that a change in the supply cannot add up to proof."""


class Member(msgspec.Struct):
    command: float | None = None
    fresh: bool = False
    open: bool | None = None
    """What it is asked to be. None while it is throttled."""
    asked_s: float = 0.0
    travelling: bool = False
    """By its own position or switches."""
    paces: tuple[Pace, Pace] = msgspec.field(default_factory=lambda: (Pace(), Pace()))
    """How long it takes to stop the flow, and to start it."""


class Transit(Stopwatch, kw_only=True):
    """Lasts from a command that should start or stop the flow until it does."""

    deciding: list[int]
    """The valves without whose movement it would not."""


class LineState(msgspec.Struct):
    members: list[Member] = msgspec.field(default_factory=lambda: [Member() for _ in NUMBERS])
    mail: Mailbox = msgspec.field(default_factory=Mailbox)
    meter: FlowMeter = msgspec.field(default_factory=FlowMeter)
    paces: tuple[Pace, Pace] = msgspec.field(default_factory=lambda: (Pace(), Pace()))
    transit: Transit | None = None
    agreed: bool = False
    anchor: float = 0.0
    quiet_s: float = 0.0
    disagreed_s: float = 0.0
    """Both since the flow last moved."""
    asked_in_quiet: bool = False
    response: Pace = msgspec.field(default_factory=Pace)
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

    def channels(self) -> tuple[str, ...]:
        return (*("command" + number for number in NUMBERS), "flow")

    def features(self) -> Mapping[str, Feature]:
        return FEATURES

    def inputs(self) -> tuple[str, ...]:
        return tuple(f"{valve}.motion" for valve in self.valves)

    def alarms(self) -> tuple[str, ...]:
        return self.valve_alarms

    def new_state(self) -> LineState:
        return LineState()

    def obey(self, state: LineState, command: Command) -> bool:
        if command.command == "relearn":
            state.meter, state.paces, state.response = FlowMeter(), (Pace(), Pace()), Pace()
            state.members = [Member() for _ in NUMBERS]
        return command.command == "relearn"

    def measure_slice(self, state: LineState, window: Window) -> Measured:
        own: Measured = {}
        for number, valve, member in zip(NUMBERS, self.valves, state.members, strict=True):
            if (command := middle(window, "command" + number)) is not None:
                member.command, member.fresh = command, True
            if motion := window.case(f"{valve}.motion"):
                own["motion" + number] = motion
            if window.case(f"{valve}.replaced"):
                own["replaced"] = "yes"
                member.paces, state.past_branches, state.disagreed_s = (Pace(), Pace()), 0.0, 0.0
            if not has_stem(window, number):
                member.travelling = False
            elif motion:
                member.travelling = motion in ("moving", "late")
        found: Measured = {}
        all_read = all(member.fresh for member in state.members)
        if reading := state.mail.exchange(middle(window, "flow"), 0.0 if all_read else None, window.end_s):
            found = {
                key: value for key, value in self._judge(state, reading, window).items() if key not in own
            }
        if found or own:
            found["named"] = "no" if window.active.isdisjoint(self.valve_alarms) else "yes"
        return found

    def _judge(self, state: LineState, reading: Reading, window: Window) -> Measured:
        opened, meter = self._take_commands(state, reading), state.meter
        expected = passes(opened)
        meter.add(reading.value, expected)
        # A zero error that flickers about the threshold would vouch for one valve and blame another.
        none_below = max(meter.none_below(self.limits), 4 * meter.noise)
        state.agreed = expected == (meter.level > none_below)
        moved = abs(meter.level - state.anchor) > min(meter.band, max(0.2 * meter.level, none_below / 2))
        if moved or reading.resumed:
            state.anchor, state.quiet_s, state.disagreed_s = meter.level, 0.0, 0.0
        else:
            state.quiet_s += reading.step_s
            state.disagreed_s += 0.0 if state.agreed else reading.step_s
        if not meter.ready or None in opened:
            return {}

        took_s = reading.t - state.quiet_s - max(member.asked_s for member in state.members) + reading.step_s
        if state.asked_in_quiet and 0 < took_s < state.quiet_s - MIN_PATIENCE_S / 2:
            state.response.learn(took_s)
        found = self._time_transit(state, reading, window, expected, moved)
        if not self._is_settled(state, reading, expected) or 0.75 * none_below < meter.level <= none_below:
            return found
        state.transit = None
        if expected and not state.agreed and all(has_stem(window, number) for number in NUMBERS):
            return found  # The valves speak for themselves, and the pump may be off.
        found |= {
            "asked" + n: "open" if is_open else "shut" for n, is_open in zip(NUMBERS, opened, strict=True)
        }
        if meter.level <= none_below:
            found["flow"] = "none"
        elif meter.trickling:
            found["flow"] = "some" if expected else "trickle"
        else:
            found["flow"] = "flowing"
        return found | _compare_branches(state, opened, window)

    def _take_commands(self, state: LineState, reading: Reading) -> list[bool | None]:
        before = [member.open for member in state.members]
        for member in state.members:
            assert member.command is not None
            # Exactly 1 may be a coil that was not scaled to percent.
            throttled = END_PERCENT < member.command < OPEN_PERCENT or member.command == 1
            asked = None if throttled else member.command >= OPEN_PERCENT
            if asked != member.open or reading.resumed:
                member.asked_s, state.transit, state.comparisons = reading.t, None, 0
                state.asked_in_quiet = state.quiet_s >= MIN_PATIENCE_S and not reading.resumed
            member.open, member.fresh = asked, False
        opened = [member.open for member in state.members]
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
        paces = [state.members[i].paces[starting] for i in transit.deciding]
        # Only stopping takes a whole stroke, and only one valve alone can be blamed for its delay.
        timed = not starting and len(paces) == 1 and not has_stem(window, NUMBERS[transit.deciding[0]])
        motion = None
        if state.agreed:
            state.transit = None
            for pace in (*paces, state.paces[starting]):
                motion = transit.finish(reading, pace)
        elif timed and transit.overdue(reading, self.limits.allowance_s(paces[0])) and moved:
            motion = "late"
        return {"motion" + NUMBERS[transit.deciding[0]]: motion} if timed and motion else {}

    def _is_settled(self, state: LineState, reading: Reading, expected: bool) -> bool:
        if any(member.travelling for member in state.members):
            return False
        unknown_s = self.limits.max_travel_s / 4
        last_asked_s = max(member.asked_s for member in state.members)
        if reading.t - last_asked_s > 4 * self.limits.max_travel_s:
            return True  # What moves the flow by now is the supply.
        if reading.t - last_asked_s > 1.2 * unknown_s:
            state.disagreed_s = 0.0
        # A line that has never worked has no pace to learn, and its commands may all be brief.
        guess_s = MIN_PATIENCE_S if outlasts(state.disagreed_s, 1.5 * unknown_s, reading) else unknown_s
        for member in state.members:
            opening = bool(member.open)
            if not state.agreed and opening != expected:
                continue  # The rest of its travel can only take the flow further from what was asked.
            like_others_s = min(1.5 * (state.paces[opening].seconds or state.response.seconds), unknown_s)
            usual_s = self.limits.usual_s(member.paces[opening]) or like_others_s or guess_s
            if reading.t - reading.age_s - member.asked_s < 1 + 1.2 * usual_s:
                return False
            if not outlasts(state.quiet_s, max(2.0, min(0.4 * usual_s, 20.0)), reading):
                return False
        return True


def _compare_branches(state: LineState, opened: Sequence[bool | None], window: Window) -> Measured:
    """Flow past two shut branches blames both alike. The one that then adds to it is the one that moves."""
    meter = state.meter
    if not opened[0] or (opened[1] and opened[2]):
        return {}
    if not (opened[1] or opened[2]):
        state.past_branches = 0.0 if state.agreed else meter.level
        return {}
    number = "2" if opened[1] else "3"
    if state.comparisons >= MAX_COMPARISONS or not state.past_branches or has_stem(window, number):
        return {}
    state.comparisons += 1
    return {"motion" + number: "moving"} if meter.level > 1.1 * state.past_branches + meter.band else {}

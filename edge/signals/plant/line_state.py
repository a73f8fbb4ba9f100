"""What three valves on one line have been asked, and whether their flow has had time to settle."""

from collections.abc import Sequence

import msgspec

from edge.signals.plant.command import CommandState
from edge.signals.plant.limits import Limits
from edge.signals.plant.meter import FlowMeter
from edge.signals.plant.saved import Saved
from edge.signals.plant.seat import settling_s
from edge.signals.plant.strokes import Reading, SampleHold, StrokeTime, StrokeTimer, both_directions, exceeds


def passes(opened: Sequence[bool | None]) -> bool:
    return bool(opened[0] and (opened[1] or opened[2]))


class LineValve(Saved):
    source: CommandState = msgspec.field(default_factory=CommandState)
    command: float | None = None
    fresh: bool = False
    open: bool | None = None
    """What it is asked to be. None while it is throttled."""
    asked_s: float = 0.0
    travelling: bool = False
    """By its own position or switches."""
    stroke_times: tuple[StrokeTime, StrokeTime] = msgspec.field(default_factory=both_directions)
    """How long it takes to stop the flow, and to start it."""


class Transit(StrokeTimer, kw_only=True):
    """Lasts from a command that should start or stop the flow until it does."""

    deciding: list[int]
    """The valves without whose movement it would not."""


class LineState(Saved):
    valves: list[LineValve] = msgspec.field(default_factory=lambda: [LineValve() for _ in range(3)])
    hold: SampleHold = msgspec.field(default_factory=SampleHold)
    meter: FlowMeter = msgspec.field(default_factory=FlowMeter)
    stroke_times: tuple[StrokeTime, StrokeTime] = msgspec.field(default_factory=both_directions)
    watched_s: float = 0.0
    """The end of the latest slice in which the flow was live."""
    transit: Transit | None = None
    agreed: bool = False
    been_tight: bool = False
    reference: float = 0.0
    quiet_s: float = 0.0
    disagreed_s: float = 0.0
    """Both since the flow last moved."""
    unsettled_s: float = 0.0
    asked_in_quiet: bool = False
    dwell_s: float = 0.0
    """How long the setting before this one stood."""
    response: StrokeTime = msgspec.field(default_factory=StrokeTime)
    """From any command until the flow came to rest. A faulty line may never show a clean start or stop."""
    past_branches: float = 0.0
    """What flowed when both branches were last told to be shut behind an open first valve."""
    comparisons: int = 0

    @property
    def asked_s(self) -> float:
        return max(valve.asked_s for valve in self.valves)

    def take_commands(self, reading: Reading, limits: Limits) -> list[bool | None]:
        before, asked_s = [valve.open for valve in self.valves], self.asked_s
        for valve in self.valves:
            assert valve.command is not None
            # Exactly 1 may be a coil that was not scaled to percent.
            throttled = limits.end_percent < valve.command < limits.flow.open_percent or valve.command == 1
            asked = None if throttled else valve.command >= limits.flow.open_percent
            if asked != valve.open or reading.resumed:
                valve.asked_s, self.transit, self.comparisons = reading.t, None, 0
                self.dwell_s = 0.0 if reading.resumed else reading.t - asked_s
                self.asked_in_quiet = self.quiet_s >= limits.timing.min_timeout_s and not reading.resumed
            valve.open, valve.fresh = asked, False
        opened = [valve.open for valve in self.valves]
        if self.agreed and not reading.resumed and None not in before and passes(opened) != passes(before):
            deciding = [
                i for i in range(3) if passes([*opened[:i], before[i], *opened[i + 1 :]]) != passes(opened)
            ]
            self.transit = Transit(reading.t, reading.step_s, deciding=deciding)
        return opened

    def is_settled(self, reading: Reading, expected: bool, limits: Limits) -> bool:
        if any(valve.travelling for valve in self.valves):
            return False
        line, since_s = limits.line, reading.t - self.asked_s
        unknown_s = limits.max_travel_s * limits.flow.start_share
        if since_s > line.supply_strokes * limits.max_travel_s:
            return True  # What moves the flow by now is the supply.
        if since_s > line.travel_margin * unknown_s:
            self.disagreed_s = 0.0
        # A line that has never worked has no stroke time to learn, and its commands may all be brief.
        never_works = exceeds(self.disagreed_s, line.untimed_factor * unknown_s, reading)
        guess_s = limits.timing.min_timeout_s if never_works else unknown_s
        for valve in self.valves:
            opening = bool(valve.open)
            if not self.agreed and opening != expected:
                continue  # The rest of its travel can only take the flow further from what was asked.
            others_s = line.untimed_factor * (self.stroke_times[opening].seconds or self.response.seconds)
            untimed_s = min(others_s, unknown_s) or guess_s
            if not self.agreed:  # It may be far slower than the others, if the commands leave it the time.
                untimed_s = max(untimed_s, min(line.dwell_share * self.dwell_s, unknown_s))
            usual_s = valve.stroke_times[opening].usual_s(limits) or untimed_s
            arrived_s = valve.asked_s + limits.timing.margin_s + line.travel_margin * usual_s
            quiet = exceeds(self.quiet_s, min(settling_s(usual_s, limits), line.max_settle_s), reading)
            if reading.t - reading.age_s < arrived_s or not quiet:
                return False
        return True

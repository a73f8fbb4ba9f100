"""Whether, and how soon, the flow stops when a valve is told to shut."""

import math

import msgspec

from edge.signals.plant.limits import Limits
from edge.signals.plant.meter import FlowMeter
from edge.signals.plant.saved import Saved
from edge.signals.plant.strokes import (
    Motion,
    Reading,
    StrokeTime,
    StrokeTimer,
    exceeds,
)


def settling_s(stroke_s: float, limits: Limits) -> float:
    """How long a flow must be steady to have settled."""
    return max(limits.timing.min_timeout_s / 2, limits.flow.settle_share * stroke_s)


class SeatState(Saved):
    open_flow: float = 0.0
    open_percent: float = 0.0
    """Flow and command just before the command to shut. Zero if there is no closing to time."""
    closing: StrokeTimer | None = None
    closing_time: StrokeTime = msgspec.field(default_factory=StrokeTime)
    lowest: float = math.inf
    stalled_s: float = 0.0
    """How long the flow has not fallen below `lowest`."""

    def opened(self, command: float, flow: float) -> None:
        self.open_flow, self.open_percent = flow, command
        if self.closing or self.lowest < math.inf:
            self.closing, self.lowest, self.stalled_s = None, math.inf, 0.0

    def time_closing(self, reading: Reading, meter: FlowMeter, limits: Limits) -> Motion | None:
        """Closing is timed because its end, unlike an opening's, does not depend on the supply."""
        if not self.open_flow:
            return None
        closing = self.closing = self.closing or StrokeTimer(reading.t, reading.step_s)
        if meter.level < limits.flow.trickle_share * self.open_flow:
            self.open_flow = 0.0
            return closing.finish(reading, self.closing_time, limits, self.open_percent)
        overdue = closing.overdue(reading, self.closing_time.allowed_s(limits, self.open_percent))
        return "late" if overdue and meter.level < self.lowest - meter.band else None

    def is_passing(self, reading: Reading, meter: FlowMeter, limits: Limits, seen_closed: bool) -> bool:
        """Whether the flow has stopped falling, short of none."""
        fall = limits.flow.min_gain * meter.level if meter.trickling else meter.band
        if meter.level <= meter.none_below:
            self.lowest, self.stalled_s = math.inf, 0.0
            return False
        if meter.level < self.lowest - fall:
            self.lowest, self.stalled_s = meter.level, 0.0
        else:
            self.stalled_s += reading.step_s
        if meter.trickling and (usual_s := self.closing_time.usual_s(limits)):
            return exceeds(self.stalled_s, settling_s(usual_s, limits), reading)
        share = (limits.position if seen_closed else limits.flow).start_share
        return exceeds(self.stalled_s, self.closing_time.timeout_s(limits, share), reading)

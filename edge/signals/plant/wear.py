"""What a valve has done since it was new, and the signs of wear that come before a failure."""

import msgspec

from edge.signals.plant.limits import Limits
from edge.signals.plant.strokes import TimedStroke

_ROUNDING = 1e-3
"""A smoothed command never quite stops changing."""


class Mean(msgspec.Struct, array_like=True, gc=False):
    """Of all values at first, and later of about the last `memory`."""

    value: float = 0.0
    count: int = 0

    def add(self, value: float, memory: int) -> None:
        if self.count < memory:
            self.count += 1
        self.value += (value - self.value) / self.count


class StrokeTrend(msgspec.Struct, array_like=True, gc=False):
    """Strokes of one length in one direction, timed by one sensor."""

    percent: float
    first_s: Mean = msgspec.field(default_factory=Mean)
    recent_s: Mean = msgspec.field(default_factory=Mean)
    uncertainty_s: Mean = msgspec.field(default_factory=Mean)

    def change_percent(self, sure: bool) -> float:
        """If it must be `sure`, half a poll interval is allowed for."""
        change_s = self.recent_s.value - self.first_s.value - sure * self.uncertainty_s.value / 2
        return 100 * change_s / self.first_s.value


class Wear(msgspec.Struct, array_like=True, gc=False):
    travel_percent: float = 0.0
    reversals: int = 0
    cycles: int = 0
    position: float = 0.0
    counted: float | None = None
    """The opening up to which travel has been counted."""
    direction: int = 0
    opened: bool = False
    deviation: Mean = msgspec.field(default_factory=Mean)
    shortfalls: tuple[Mean, Mean] = msgspec.field(default_factory=lambda: (Mean(), Mean()))
    """Command less position, while the command creeps down and while it creeps up."""
    dead_band_percent: float | None = None
    command: float = 0.0
    turned_at: float = 0.0
    rising: bool = False
    creeping: int = 0
    """For how many readings the command has changed only slowly."""
    trends: dict[str, StrokeTrend] = {}
    stroke_change_percent: float | None = None
    slowing: bool = False

    def count_travel(self, opening: float, limits: Limits) -> None:
        if self.counted is None:
            self.counted, self.opened = opening, opening >= limits.switches.release_percent
        moved = opening - self.counted
        if moved * self.direction <= 0:
            if abs(moved) < limits.position.move_percent:
                return
            self.reversals += self.direction != 0
            self.direction = 1 if moved > 0 else -1
        self.travel_percent += abs(moved)
        self.counted = opening
        if opening >= limits.switches.release_percent:
            self.opened = True
        elif self.opened and opening <= limits.position.leave_end_percent:
            self.cycles, self.opened = self.cycles + 1, False

    def compare(self, command: float, position: float, step_s: float, limits: Limits) -> None:
        """The dead band is how much further the position lags a rising command than a falling one."""
        wear, change, self.command = limits.wear, abs(command - self.command), command
        creeps = change <= wear.creep_percent and change <= wear.creep_percent_per_s * step_s
        self.creeping = self.creeping + 1 if creeps else 0
        if (command > self.turned_at) == self.rising:
            self.turned_at = command
        elif abs(command - self.turned_at) >= limits.position.move_percent:
            self.rising, self.turned_at = not self.rising, command
        shortfall, margin = command - position, limits.response.end_percent
        if self.creeping < wear.creep_readings or not margin < command < 100 - margin:
            return
        if change > _ROUNDING and abs(shortfall) <= limits.tolerance_percent:
            down, up = self.shortfalls
            (up if self.rising else down).add(shortfall, wear.memory_readings)
            if min(down.count, up.count) >= wear.min_readings:
                self.dead_band_percent = max(0.0, up.value - down.value)

    def add_stroke(self, kind: str, stroke: TimedStroke, limits: Limits) -> None:
        wear, trend = limits.wear, self.trends.get(kind)
        if trend is None or stroke.percent > limits.timing.longer_stroke * trend.percent:
            trend = self.trends[kind] = StrokeTrend(stroke.percent)
        if abs(stroke.percent - trend.percent) > limits.tolerance_percent:
            return
        if trend.first_s.count < wear.strokes:
            trend.first_s.add(stroke.seconds, wear.strokes)
        trend.recent_s.add(stroke.seconds, wear.strokes)
        trend.uncertainty_s.add(stroke.uncertainty_s, wear.strokes)
        if timed := [trend for trend in self.trends.values() if trend.first_s.value]:
            self.stroke_change_percent = max(trend.change_percent(sure=False) for trend in timed)
            self.slowing = any(
                trend.change_percent(sure=True) > wear.stroke_change_percent for trend in timed
            )

    def category(self, limits: Limits) -> str:
        """By NAMUR NE 107, for a valve without an alarm."""
        wear = limits.wear
        if self.deviation.value > wear.deviation_percent and self.deviation.count >= wear.min_readings:
            return "out_of_specification"
        worn = self.travel_percent > wear.travel_percent or self.cycles > wear.cycles
        sticky = (self.dead_band_percent or 0.0) > wear.dead_band_percent
        return "maintenance_required" if worn or sticky or self.slowing else "good"

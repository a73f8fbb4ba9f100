"""A position transmitter against the command."""

import math

import msgspec

from edge.signals.plant.limits import Limits
from edge.signals.plant.response import Response
from edge.signals.plant.saved import Saved
from edge.signals.plant.strokes import (
    HELD,
    RESTS,
    Motion,
    Place,
    Reading,
    StrokeTime,
    StrokeTimer,
    both_directions,
    exceeds,
)
from edge.signals.plant.wear import Mean

TRACKED_MOVES = 7


class Stroke(StrokeTimer, kw_only=True):
    """Lasts while the position is out of tolerance on one side of the command."""

    direction: int
    origin: float
    step_to: float | None
    """None when the valve trails a command that ramps."""
    progress: float = 0.0
    progress_s: float


class PositionState(Saved):
    level: float = 0.0
    last: float = 0.0
    last_command: float = 0.0
    jitter: Mean = msgspec.field(default_factory=Mean)
    """How far a throttling command moves from one reading to the next."""
    error: float = 0.0
    """Command less position, smoothed."""
    reference: float = 0.0
    """Where the valve was when it last moved."""
    moved_s: float = -math.inf
    waited_s: float = 0.0
    """Time out of tolerance since then, over however many commands."""
    place: Place = "partway"
    stroke: Stroke | None = None
    tracked: list[tuple[float, float]] = msgspec.field(default_factory=list)
    """Time and place of the latest movements, since the valve was last out of tolerance."""
    response: Response = msgspec.field(default_factory=Response)
    frozen: bool = False
    step_times: tuple[StrokeTime, StrokeTime] = msgspec.field(default_factory=both_directions)
    ramp_times: tuple[StrokeTime, StrokeTime] = msgspec.field(default_factory=both_directions)
    unfinished: list[int] = msgspec.field(default_factory=lambda: [0, 0])
    """In each direction, how many strokes running never arrived."""

    def update(self, reading: Reading, limits: Limits) -> Motion | None:
        value, command = reading.value, reading.command
        if reading.resumed:
            self.level = self.last = self.reference = value
            self.last_command, self.stroke, self.tracked = command, None, []
            self.response.restart()
        followed = self._follow(reading, limits)
        self.frozen = self.response.update(
            command, value, reading.step_s, limits.position.move_percent, True, limits.response
        )
        tolerance, motion = self._tolerance(reading, limits), None
        if self.stroke is not None or abs(command - self.last) > tolerance:
            motion = self._time_stroke(reading, tolerance, limits)
        self.last, self.last_command = value, command
        if self.stroke is not None:
            self.tracked.clear()
            return motion or (HELD[self.place] if self.frozen else None)
        self.error += limits.smoothing * (command - value - self.error)
        if self.frozen:
            return HELD[self.place]
        if followed:
            kept_up = self._time_ramp(reading, limits)
            return motion or ("on_time" if kept_up else "moving")
        return motion or RESTS[self.place]

    def _follow(self, reading: Reading, limits: Limits) -> bool:
        """Take the reading in, and say whether the valve has just moved towards the command."""
        position, change = limits.position, reading.value - self.level
        self.level = level = (
            self.level + (1.0 if abs(change) > position.jump_percent else limits.smoothing) * change
        )
        if level < (position.leave_end_percent if self.place == "closed" else position.end_percent):
            self.place = "closed"
        elif level > 100.0 - (position.leave_end_percent if self.place == "open" else position.end_percent):
            self.place = "open"
        else:
            self.place = "partway"
        moved = level - self.reference
        if abs(moved) < position.move_percent:
            return False
        asked = reading.command - self.reference
        self.reference, self.moved_s, self.waited_s = level, reading.t, 0.0
        return moved * asked > 0.0

    def _tolerance(self, reading: Reading, limits: Limits) -> float:
        """Between two readings, a restless command has been to places that were not seen."""
        tolerance, low, high = limits.tolerance_percent, limits.end_percent, 100.0 - limits.end_percent
        if not low < reading.command < high:
            return tolerance
        if low < self.last_command < high and not reading.resumed:
            self.jitter.add(abs(reading.command - self.last_command), limits.position.jitter_readings)
        extra = limits.position.jitter_factor * self.jitter.value
        return tolerance + (extra if extra < tolerance else tolerance)

    def _time_stroke(self, reading: Reading, tolerance: float, limits: Limits) -> Motion | None:
        position, command = limits.position, reading.command
        stroke, gap = self.stroke, command - self.last
        if stroke is not None and gap * stroke.direction < 0:
            self.stroke = None
            self._finish(stroke, reading, self.last, limits)
            if stroke.step_to is not None and reading.t - stroke.start_s >= position.unfinished_s:
                self.unfinished[stroke.direction > 0] += 1
        if self.stroke is None and abs(gap) > tolerance:
            self.stroke = Stroke(
                reading.t,
                reading.step_s,
                direction=1 if gap > 0 else -1,
                origin=self.last,
                step_to=command if abs(command - self.last_command) >= position.timed_percent else None,
                progress_s=reading.t,
            )
        if (stroke := self.stroke) is None:
            return None
        if stroke.step_to is not None and abs(command - stroke.step_to) > tolerance:
            stroke.step_to = None
        if (command - reading.value) * stroke.direction <= tolerance - (
            1 - position.arrival_share
        ) * limits.tolerance_percent:
            self.stroke, self.unfinished[stroke.direction > 0] = None, 0
            return self._finish(stroke, reading, reading.value, limits)

        covered = (self.level - stroke.origin) * stroke.direction
        if covered >= stroke.progress + position.move_percent:
            stroke.progress, stroke.progress_s = covered, reading.t
            return "late" if stroke.overdue(reading, self._allowed_s(stroke, limits)) else "moving"
        timeout_s = self.step_times[stroke.direction > 0].timeout_s(limits, position.start_share)
        self.waited_s += reading.step_s
        stalled = reading.t - reading.age_s - stroke.progress_s >= timeout_s
        held = stalled or exceeds(self.waited_s / position.brief_factor, timeout_s, reading)
        return HELD[self.place] if held and self.moved_s < reading.t else None

    def _allowed_s(self, stroke: Stroke, limits: Limits) -> float:
        position, opening = limits.position, stroke.direction > 0
        step, percent = self.step_times[opening], max(stroke.progress, position.timed_percent)
        if self.unfinished[opening] >= position.unfinished_strokes and not limits.travel_s:
            return min(position.unfinished_s / 2, step.allowed_s(limits, percent))
        if stroke.step_to is not None and step.usual_s(limits):
            return step.allowed_s(limits, percent)
        # An actuator that eases in is slower the nearer it is, so a step's speed cannot be asked of it here.
        return position.ramp_margin_s + self.ramp_times[opening].allowed_s(limits, percent)

    def _finish(self, stroke: Stroke, reading: Reading, position: float, limits: Limits) -> Motion | None:
        covered = (position - stroke.origin) * stroke.direction
        if stroke.step_to is None or covered < limits.position.timed_percent:
            return None
        return stroke.finish(reading, self.step_times[stroke.direction > 0], limits, covered)

    def _time_ramp(self, reading: Reading, limits: Limits) -> bool:
        """Whether the valve has just kept up at its usual speed, which it must also manage when behind."""
        timed, on_time = limits.position.timed_percent, False
        for then_s, place in reversed(self.tracked):
            if abs(self.level - place) >= timed:
                opening, seconds = self.level > place, reading.t - then_s + reading.step_s
                ramp = self.ramp_times[opening]
                if not ramp.seconds or seconds < ramp.seconds:
                    ramp.seconds, ramp.percent = seconds, timed
                on_time = all(
                    seconds <= one.allowed_s(limits, timed) for one in (ramp, self.step_times[opening])
                )
                break
        self.tracked.append((reading.t - reading.age_s, self.level))
        del self.tracked[:-TRACKED_MOVES]
        return on_time

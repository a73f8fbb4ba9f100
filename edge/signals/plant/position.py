"""A position transmitter against the command."""

import math

import msgspec

from edge.signals.plant.activity import Activity, Gain
from edge.signals.plant.limits import Limits
from edge.signals.plant.saved import Saved
from edge.signals.plant.strokes import HELD, RESTS, Motion, Place, Reading, StrokeTime, StrokeTimer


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
    reference: float = 0.0
    """Where the valve was when it last moved."""
    moved_s: float = -math.inf
    place: Place = "partway"
    stroke: Stroke | None = None
    tracked: list[tuple[float, float]] = msgspec.field(default_factory=list)
    """Time and place of the latest movements, since the valve was last out of tolerance."""
    activity: Activity = msgspec.field(default_factory=Activity)
    frozen_readings: int = 0
    frozen: bool = False
    fine_gain: Gain = msgspec.field(default_factory=Gain)
    coarse_gain: Gain = msgspec.field(default_factory=Gain)
    step_times: tuple[StrokeTime, StrokeTime] = msgspec.field(
        default_factory=lambda: (StrokeTime(), StrokeTime())
    )
    """Closing, then opening: a spring returns a valve faster than air drives it."""
    ramp_times: tuple[StrokeTime, StrokeTime] = msgspec.field(
        default_factory=lambda: (StrokeTime(), StrokeTime())
    )
    unfinished: list[int] = msgspec.field(default_factory=lambda: [0, 0])
    """In each direction, how many strokes running never arrived."""

    def update(self, reading: Reading, limits: Limits) -> Motion | None:
        if reading.resumed:
            self.level = self.last = self.reference = reading.value
            self.last_command, self.stroke = reading.command, None
            self.tracked, self.activity = [], Activity()
        followed = self._follow(reading, limits)
        self.frozen = self._is_frozen(reading, limits)
        motion = self._time_stroke(reading, limits)
        self.last, self.last_command = reading.value, reading.command
        if self.stroke is not None:
            self.tracked.clear()
        elif followed:
            self._learn_ramp(reading, limits)
        if motion is not None:
            return motion
        if followed and self.stroke is None:
            return "moving"
        if self.frozen:
            return HELD[self.place]
        return RESTS[self.place] if self.stroke is None else None

    def _follow(self, reading: Reading, limits: Limits) -> bool:
        """Take the reading in, and say whether the valve has just moved towards the command."""
        change = reading.value - self.level
        self.level += change if abs(change) > limits.position.jump_percent else limits.smoothing * change
        enter, leave = limits.position.end_percent, limits.position.leave_end_percent
        if self.level < (leave if self.place == "closed" else enter):
            self.place = "closed"
        else:
            self.place = (
                "open" if self.level > 100 - (leave if self.place == "open" else enter) else "partway"
            )
        moved, asked = self.level - self.reference, reading.command - self.reference
        if abs(moved) < limits.position.move_percent:
            return False
        self.reference, self.moved_s = self.level, reading.t
        return moved * asked > 0

    def _is_frozen(self, reading: Reading, limits: Limits) -> bool:
        """A control valve can stick so near a moving command that it is never long out of tolerance."""
        margin = limits.tolerance_percent  # A valve may rightly be at its stop by then.
        spreads = self.activity.add(min(100 - margin, max(margin, reading.command)), reading.value, limits)
        if spreads is None:
            self.frozen_readings = 0
            return False
        if spreads.asked < limits.response.dead_band_percent:
            # Only a valve that has shown that it follows such small movements is held to them.
            gain = self.fine_gain
            share = (
                gain.frozen_below(limits)
                if gain.windows >= 3 * limits.response.learn_readings
                and gain.mean > limits.response.fine_gain
                else 0.0
            )
        else:
            gain = self.coarse_gain
            share = gain.frozen_below(limits) if gain.known(limits) else limits.response.first_gain
        still = abs(self.level - spreads.shown_middle) < limits.position.move_percent
        limit = min(share * spreads.asked, limits.position.move_percent)
        borderline = gain.known(limits) and gain is self.coarse_gain and limit <= spreads.shown < 2 * limit
        if still and (spreads.shown < limit or (borderline and self.activity.shows_only_noise(limits))):
            self.frozen_readings += 1
            return self.frozen_readings > limits.response.frozen_readings
        self.frozen_readings = max(0, min(self.frozen_readings, 2 * limits.response.frozen_readings) - 1)
        if spreads.asked < limits.position.timed_percent:
            gain.learn(min(1.5, spreads.shown / spreads.asked))
        return False

    def _time_stroke(self, reading: Reading, limits: Limits) -> Motion | None:
        stroke, gap = self.stroke, reading.command - self.last
        if stroke is not None and gap * stroke.direction < 0:
            self.stroke = None
            self._finish(stroke, reading, self.last, limits)
            if stroke.step_to is not None and reading.t - stroke.start_s >= limits.position.unfinished_s:
                self.unfinished[stroke.direction > 0] += 1
        if self.stroke is None and abs(gap) > limits.tolerance_percent:
            stepped = abs(reading.command - self.last_command) >= limits.position.timed_percent
            self.stroke = Stroke(
                reading.t,
                reading.step_s,
                direction=1 if gap > 0 else -1,
                origin=self.last,
                step_to=reading.command if stepped else None,
                progress_s=reading.t,
            )
        if (stroke := self.stroke) is None:
            return None
        if stroke.step_to is not None and abs(reading.command - stroke.step_to) > limits.tolerance_percent:
            stroke.step_to = None
        if (
            reading.command - reading.value
        ) * stroke.direction <= limits.position.arrival_share * limits.tolerance_percent:
            self.stroke, self.unfinished[stroke.direction > 0] = None, 0
            return self._finish(stroke, reading, reading.value, limits)

        covered = (self.level - stroke.origin) * stroke.direction
        if covered >= stroke.progress + limits.position.move_percent:
            stroke.progress, stroke.progress_s = covered, reading.t
            return "late" if stroke.overdue(reading, self._allowed_s(stroke, limits)) else "moving"
        timeout_s = self.step_times[stroke.direction > 0].timeout_s(limits, limits.position.start_share)
        return HELD[self.place] if reading.t - reading.age_s - stroke.progress_s >= timeout_s else None

    def _allowed_s(self, stroke: Stroke, limits: Limits) -> float:
        step, ramp = self.step_times[stroke.direction > 0], self.ramp_times[stroke.direction > 0]
        percent = max(stroke.progress, limits.position.timed_percent)
        if (
            self.unfinished[stroke.direction > 0] >= limits.position.unfinished_strokes
            and not limits.travel_s
        ):
            return min(limits.position.unfinished_s / 2, step.allowed_s(limits, percent))
        if stroke.step_to is not None and step.usual_s(limits):
            return step.allowed_s(limits, percent)
        # An actuator that eases in is slower the nearer it is, so a step's speed cannot be asked of it here.
        return limits.position.ramp_margin_s + ramp.allowed_s(limits, percent)

    def _finish(self, stroke: Stroke, reading: Reading, position: float, limits: Limits) -> Motion | None:
        covered = (position - stroke.origin) * stroke.direction
        if stroke.step_to is None or covered < limits.position.timed_percent:
            return None
        return stroke.finish(reading, self.step_times[stroke.direction > 0], limits, covered)

    def _learn_ramp(self, reading: Reading, limits: Limits) -> None:
        """A speed that the valve has shown while keeping up, it must also manage when it falls behind."""
        for then_s, place in self.tracked:
            if abs(self.level - place) >= limits.position.timed_percent:
                stroke_time, seconds = (
                    self.ramp_times[self.level > place],
                    reading.t - then_s + reading.step_s,
                )
                if not stroke_time.seconds or seconds < stroke_time.seconds:
                    stroke_time.seconds, stroke_time.percent = seconds, limits.position.timed_percent
        self.tracked = [*self.tracked[-6:], (reading.t - reading.age_s, self.level)]

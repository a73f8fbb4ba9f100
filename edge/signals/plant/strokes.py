"""Timing a valve's strokes, by its position, its limit switches or its flow.

A stroke's time is learned as an upper bound and tested as a lower bound. So slow polling delays
an alarm, and never causes one.
"""

import math
from typing import Literal, NamedTuple, TypeAlias, get_args

import msgspec

from edge.signals.plant.limits import Limits
from edge.signals.plant.saved import Saved

Place: TypeAlias = Literal["closed", "partway", "open"]
Motion: TypeAlias = Literal[
    "moving",
    "on_time",
    "late",
    "rests_closed",
    "rests_partway",
    "rests_open",
    "held_closed",
    "held_partway",
    "held_open",
    "switch_conflict",
    "flow_conflict",
]
"""A valve rests where it was told to be, and is held where it was not."""
MOTIONS: tuple[Motion, ...] = get_args(Motion)
RESTS: dict[Place, Motion] = {"closed": "rests_closed", "partway": "rests_partway", "open": "rests_open"}
HELD: dict[Place, Motion] = {"closed": "held_closed", "partway": "held_partway", "open": "held_open"}
HELD_MOTIONS = frozenset(HELD.values())


class TimedStroke(NamedTuple):
    seconds: float
    percent: float
    uncertainty_s: float


class StrokeTime(Saved):
    """How long this valve first took over a distance, in one direction."""

    seconds: float = 0.0
    percent: float = 0.0
    latest: TimedStroke | None = None
    """Until the wear record has taken it."""

    def learn(self, limits: Limits, seconds: float, percent: float = 100.0) -> None:
        if percent > limits.timing.longer_stroke * self.percent:
            self.seconds, self.percent = seconds, percent

    def usual_s(self, limits: Limits) -> float:
        """Zero while it is not known."""
        return limits.travel_s + limits.timing.margin_s if limits.travel_s else self.seconds

    def allowed_s(self, limits: Limits, percent: float = 100.0) -> float:
        usual_s = self.usual_s(limits)
        share = percent / (self.percent if usual_s and not limits.travel_s else 100.0)
        full_s = limits.slow_factor * usual_s or limits.max_travel_s
        # Dead time and easing in do not shrink with the distance.
        return limits.timing.margin_s + full_s * max(share, math.sqrt(share))

    def timeout_s(self, limits: Limits, share_of_travel: float) -> float:
        """How long to wait for a first sign of movement, which is due within this share of a stroke."""
        # A generous rating must not delay the alarm of a valve that has been seen to be quick.
        usual_s = min(self.usual_s(limits), self.seconds or math.inf)
        longest_s = max(share_of_travel * limits.max_travel_s, limits.timing.slow_start_share * usual_s)
        return max(limits.timing.min_timeout_s, min(longest_s, usual_s or math.inf))


def both_directions() -> tuple[StrokeTime, StrokeTime]:
    """Closing, then opening: a spring returns a valve faster than air drives it."""
    return StrokeTime(), StrokeTime()


class Reading(msgspec.Struct, gc=False):
    """Feedback, with a command that was read no earlier. So a valve is never seen to move unasked."""

    t: float
    """When the command was read."""
    value: float
    command: float
    age_s: float
    """How much older the feedback is."""
    step_s: float
    """Since the reading before."""
    resumed: bool
    """Whether this is the first reading, or follows a silence in which anything may have happened."""


class SampleHold(Saved):
    """Keeps a channel's newest value until the command is next read."""

    value: float | None = None
    read_s: float = 0.0
    taken_s: float | None = None
    step_s: float = 0.0

    def sample(self, value: float | None, command: float | None, t: float, limits: Limits) -> Reading | None:
        if value is not None:
            self.value, self.read_s = value, t
        if command is None or self.value is None:
            return None
        step_s = 0.0 if self.taken_s is None else t - self.taken_s
        resumed = self.taken_s is None or step_s > limits.timing.gap_s + limits.timing.gap_polls * self.step_s
        reading = Reading(t, self.value, command, t - self.read_s, 0.0 if resumed else step_s, resumed)
        self.value, self.taken_s, self.step_s = None, t, step_s
        return reading


class StrokeTimer(Saved):
    """Times a stroke whose command came at some moment in the `uncertainty_s` before `start_s`."""

    start_s: float
    uncertainty_s: float
    late: bool = False

    def overdue(self, reading: Reading, allowed_s: float) -> bool:
        self.late = self.late or reading.t - reading.age_s - self.start_s > allowed_s
        return self.late

    def finish(
        self, reading: Reading, stroke_time: StrokeTime, limits: Limits, percent: float = 100.0
    ) -> Motion:
        seconds = reading.t - self.start_s + self.uncertainty_s
        stroke_time.latest = TimedStroke(seconds, percent, self.uncertainty_s)
        if self.late:
            return "late"
        stroke_time.learn(limits, seconds, percent)
        return "on_time"


def exceeds(waited_s: float, timeout_s: float, reading: Reading) -> bool:
    """Whether a sum of steps is sure to exceed the timeout: the first step may have been mostly before."""
    return waited_s >= timeout_s + reading.step_s + reading.age_s

"""What the judges of position, limit switches and flow have in common.

A stroke's time is learned as an upper bound and judged as a lower bound. So slow polling delays
a verdict, and never causes one.
"""

import math
from typing import Annotated, Literal, NamedTuple, TypeAlias, get_args

import msgspec

from edge.signals.run import Window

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

END_PERCENT = 2.0
"""A command this near an end asks for that end."""
OPEN_PERCENT = 40.0
"""By here any characteristic passes a flow that can be measured."""
SMOOTHING = 0.35
MIN_PATIENCE_S = 4.0

Duration: TypeAlias = Annotated[float, msgspec.Meta(gt=0, le=86_400)]


class Pace(msgspec.Struct):
    """How long this valve took over a distance, in one direction, when it was new to us."""

    seconds: float = 0.0
    percent: float = 0.0

    def learn(self, seconds: float, percent: float = 100.0) -> None:
        # Only a much longer stroke replaces the first, or a valve that slows by degrees would pass.
        if percent > 1.5 * self.percent:
            self.seconds, self.percent = seconds, percent


class Limits(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a healthy valve is allowed."""

    travel_s: Duration | None = None
    """The rated time of a full stroke. Without it, the first strokes set the standard."""
    max_travel_s: Duration = 120.0
    slow_factor: Annotated[float, msgspec.Meta(gt=1, le=100)] = 1.6
    tolerance_percent: Annotated[float, msgspec.Meta(ge=3, le=40)] = 10.0
    leak_share: Annotated[float, msgspec.Meta(gt=0, le=0.3)] = 0.04

    def usual_s(self, pace: Pace) -> float:
        """Zero while it is not known."""
        return self.travel_s + 1 if self.travel_s else pace.seconds

    def allowance_s(self, pace: Pace, percent: float = 100.0) -> float:
        usual_s = self.usual_s(pace)
        share = percent / (pace.percent if usual_s and not self.travel_s else 100.0)
        # Dead time and easing in do not shrink with the distance.
        return 1 + (self.slow_factor * usual_s or self.max_travel_s) * max(share, math.sqrt(share))

    def patience_s(self, pace: Pace, share_of_travel: float) -> float:
        """How long to wait for a first sign of movement, which is due within this share of a stroke."""
        # A generous rating must not slow the verdict on a valve that has been seen to be quick.
        usual_s = min(self.usual_s(pace), pace.seconds or math.inf)
        longest_s = max(share_of_travel * self.max_travel_s, 0.3 * usual_s)
        return max(MIN_PATIENCE_S, min(longest_s, usual_s or math.inf))


class Reading(NamedTuple):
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


class Mailbox(msgspec.Struct):
    """Keeps a channel's newest value until the command is next read."""

    value: float | None = None
    read_s: float = 0.0
    taken_s: float | None = None
    step_s: float = 0.0

    def exchange(self, value: float | None, command: float | None, t: float) -> Reading | None:
        if value is not None:
            self.value, self.read_s = value, t
        if command is None or self.value is None:
            return None
        step_s = 0.0 if self.taken_s is None else t - self.taken_s
        resumed = self.taken_s is None or step_s > 5 + 3 * self.step_s
        reading = Reading(t, self.value, command, t - self.read_s, 0.0 if resumed else step_s, resumed)
        self.value, self.taken_s, self.step_s = None, t, step_s
        return reading


class Stopwatch(msgspec.Struct):
    """Times a stroke whose command came at some moment in the `doubt_s` before `start_s`."""

    start_s: float
    doubt_s: float
    late: bool = False

    def overdue(self, reading: Reading, allowance_s: float) -> bool:
        self.late = self.late or reading.t - reading.age_s - self.start_s > allowance_s
        return self.late

    def finish(self, reading: Reading, pace: Pace, percent: float = 100.0) -> Motion:
        if self.late:
            return "late"
        pace.learn(reading.t - self.start_s + self.doubt_s, percent)
        return "on_time"


def outlasts(waited_s: float, patience_s: float, reading: Reading) -> bool:
    """Whether a sum of steps is sure to exceed the patience: the first step may have been mostly before."""
    return waited_s >= patience_s + reading.step_s + reading.age_s


def middle(window: Window, channel: str) -> float | None:
    """The slice's median reading, which a spike or a bouncing contact does not move."""
    if channel not in window.readings:
        return None
    values: list[float] = sorted(window.readings[channel][1].tolist())
    return values[len(values) // 2]

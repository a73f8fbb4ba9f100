"""The settings of the valve signals: `signals.NAME.limits` and its tables."""

from typing import Annotated, TypeAlias

import msgspec

Duration: TypeAlias = Annotated[float, msgspec.Meta(gt=0, le=86_400)]
Percent: TypeAlias = Annotated[float, msgspec.Meta(gt=0, le=100)]
Share: TypeAlias = Annotated[float, msgspec.Meta(gt=0, le=1)]
Factor: TypeAlias = Annotated[float, msgspec.Meta(gt=0, le=100)]
Count: TypeAlias = Annotated[int, msgspec.Meta(ge=1, le=10_000)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class TimingLimits(Settings, frozen=True):
    margin_s: Duration = 1.0
    """Added to every allowed stroke time."""
    min_timeout_s: Duration = 4.0
    slow_start_share: Share = 0.3
    """However long a valve's stroke takes, it may take this share of it to start."""
    longer_stroke: Factor = 1.5
    """Only a stroke this much longer replaces the first, or a valve that slows by degrees would pass."""
    gap_s: Duration = 5.0
    gap_polls: Factor = 3.0
    """After a silence of `gap_s` plus this many poll intervals, anything may have happened."""


class PositionLimits(Settings, frozen=True):
    move_percent: Percent = 2.5
    """Less than this may be noise."""
    jump_percent: Percent = 6.0
    """More than this is no noise, and is not smoothed."""
    timed_percent: Percent = 15.0
    """The shortest stroke that is timed."""
    end_percent: Percent = 4.0
    leave_end_percent: Percent = 7.0
    """The valve is at an end from when it is within the first until it is beyond the second."""
    arrival_share: Share = 0.8
    """A stroke ends within this share of the tolerance."""
    start_share: Share = 1 / 12
    """Of `max_travel_s`, within which the position must start to move."""
    ramp_margin_s: Duration = 3.0
    unfinished_strokes: Count = 2
    unfinished_s: Duration = 20.0
    """A valve that is turned back after this long, stroke after stroke, is too slow for its duty."""


class SwitchLimits(Settings, frozen=True):
    release_percent: Percent = 20.0
    """This far from an end, its switch must have let go."""
    start_share: Share = 1 / 8
    """Of `max_travel_s`, within which a switch must let go."""
    stopped_factor: Factor = 4.0
    """A valve between its switches is slow at first. After this many allowed stroke times it has stopped."""
    conflict_s: Duration = 5.0


class FlowLimits(Settings, frozen=True):
    open_percent: Percent = 40.0
    """By this command any characteristic passes a flow that can be measured."""
    move_share: Share = 0.03
    move_sigmas: Factor = 3.0
    """A change counts above this share of full flow, and this many deviations of the noise."""
    zero_sigmas: Factor = 2.0
    """Added to `leak_share` for what counts as no flow."""
    scale_sigmas: Factor = 4.0
    """A flow must be this far above the noise to set the full scale."""
    tight_share: Share = 0.75
    """Of the leak limit, under which the valve is tight."""
    flowing_factor: Factor = 3.0
    """Times the leak limit, above which the valve surely passes flow."""
    trickle_share: Share = 0.35
    """More than this share of full flow is no mere leak."""
    full_share: Share = 0.85
    min_gain: Share = 0.15
    """The flow must change by this share of what a linear valve would give."""
    large_share: Share = 0.4
    """The flow must answer a change of this share of the command. Wide open, the pipe limits it."""
    start_share: Share = 1 / 4
    slowest_start_share: Share = 0.4
    """Of `max_travel_s`, within which flow must start to change, and to rise from none."""
    settle_share: Share = 0.4
    """Of the stroke time, for which a flow must be steady to have settled."""
    lag_s: Duration = 4.0
    """How long the flow may go on changing after the stem has stopped."""
    action_correlation: Share = 0.5
    """Between command and flow, from which the valve counts as direct or reverse acting."""


class ResponseLimits(Settings, frozen=True):
    min_percent: Percent = 2.0
    """A command that moves less calls for no response."""
    dead_band_percent: Percent = 3.5
    """A healthy valve may ignore smaller movements."""
    fine_gain: Share = 0.7
    """A valve is held to movements within the dead band once it has followed them with this gain."""
    learn_readings: Count = 20
    first_gain: Share = 0.2
    """Under this a valve is frozen, until its usual gain is known."""
    frozen_share: Share = 0.3
    """Of the usual gain. Down to half of this where the gain has varied by `sigmas`."""
    sigmas: Factor = 2.5
    frozen_readings: Count = 6
    following_share: Share = 0.7
    roughness: Share = 0.75
    correlation: Share = 0.6
    """Feedback is mere noise if it is this rough, against white noise, and less correlated than this."""


class Limits(Settings, frozen=True):
    """What a healthy valve is allowed."""

    travel_s: Duration | None = None
    """The rated time of a full stroke. Without it, the first strokes set the standard."""
    max_travel_s: Duration = 120.0
    slow_factor: Annotated[float, msgspec.Meta(gt=1, le=100)] = 1.6
    tolerance_percent: Annotated[float, msgspec.Meta(ge=3, le=40)] = 10.0
    leak_share: Annotated[float, msgspec.Meta(gt=0, le=0.3)] = 0.04
    end_percent: Percent = 2.0
    """A command this near an end asks for that end."""
    smoothing: Share = 0.35
    """The weight of a new reading."""
    timing: TimingLimits = TimingLimits()
    position: PositionLimits = PositionLimits()
    switches: SwitchLimits = SwitchLimits()
    flow: FlowLimits = FlowLimits()
    response: ResponseLimits = ResponseLimits()

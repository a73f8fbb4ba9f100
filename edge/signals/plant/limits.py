"""The settings of the valve signals: `signals.NAME.limits` and its tables."""

import math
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
    repeat_s: Duration = 75.0
    """A command that repeats its value within this time is polled. Any other stands until it changes."""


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
    jitter_factor: Factor = 2.0
    jitter_readings: Count = 50
    """The tolerance grows, to twice at most, by this many mean changes of the command between readings."""
    start_share: Share = 1 / 12
    """Of `max_travel_s`, within which the position must start to move."""
    brief_factor: Factor = 2.0
    """Times that wait, for commands that are each too brief for it."""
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
    zero: Annotated[float, msgspec.Meta(ge=-1e30, le=1e30)] | None = None
    """The reading at no flow. By default 0, or one of `live_zeros` if the shut valve shows that."""
    live_zeros: tuple[Annotated[float, msgspec.Meta(gt=0)], ...] = (4.0, 4000.0)
    """Of a 4-20 mA signal, in mA and in µA."""
    live_zero_share: Share = 0.05
    """How far a transmitter's zero may be off."""
    open_percent: Percent = 40.0
    """By this command any characteristic passes a flow that can be measured."""
    move_share: Share = 0.03
    move_sigmas: Factor = 3.0
    """A change counts above this share of full flow, and this many deviations of the noise."""
    zero_sigmas: Factor = 2.0
    """Added to `leak_share` for what counts as no flow."""
    scale_sigmas: Factor = 4.0
    """A flow must be this far above the noise to set the full scale."""
    none_share: Share = 0.2
    """However noisy the meter, a flow is not missing above this share of full flow."""
    tight_share: Share = 0.75
    """Of the leak limit, under which the valve is tight."""
    flowing_factor: Factor = 3.0
    """Times the leak limit, above which the valve surely passes flow."""
    trickle_share: Share = 0.35
    """More than this share of full flow is no mere leak."""
    full_share: Share = 0.85
    min_gain: Share = 0.15
    """The flow must change by this share of what a linear valve would give."""
    large_percent: Percent = 15.0
    large_share: Share = 0.4
    """The flow must answer a change of this much, and of this share of the command."""
    supply_change_s: Duration = 30.0
    """A throttling command that takes longer to change may be making up for the supply."""
    start_share: Share = 1 / 4
    slowest_start_share: Share = 0.4
    """Of `max_travel_s`, within which flow must start to change, and to rise from none."""
    settle_share: Share = 0.4
    """Of the stroke time, for which a flow must be steady to have settled."""
    lag_s: Duration = 4.0
    """How long the flow may go on changing after the stem has stopped."""
    action_percent: Percent = 2.0
    action_correlation: Share = 0.5
    action_gain: Share = 0.5
    """The command's spread, and the flow's correlation and gain, that show the valve's action."""


class ResponseLimits(Settings, frozen=True):
    threshold: Factor = 12.0
    """The log-likelihood ratio at which the feedback is frozen."""
    max_evidence: Factor = 3.0
    drift: Factor = 0.1
    """The most that one reading adds to it, and what each takes away for errors of the model."""
    smoothing: Share = 0.35
    """The weight of a new reading in the running means."""
    min_percent: Percent = 0.5
    active_share: Share = 0.3
    """The command calls for a response when it is this far from its mean, and this share of its spread."""
    end_percent: Percent = 10.0
    """With a command this near an end, a valve may rightly be at its stop."""
    range_percent: Percent = 15.0
    """A flow's response is trusted this far from the opening at which it was learned."""
    dead_band_percent: Percent = 3.5
    """A healthy valve may ignore smaller movements."""
    swings: Factor = 3.0
    """A freeze takes a swing of twice the dead band, and a command that travels this many such swings."""
    lagged_share: Share = 0.5
    """Of that swing, which must be left after the valve's own lag."""
    average_s: Duration = 5.0
    """If the command explains too little of single readings, means over this time are modelled too."""
    sticky_share: Share = 0.25
    """A valve that stands still for this share of the time is sticky, and needs `swings` times the swing."""
    learn_readings: Annotated[int, msgspec.Meta(ge=10, le=1000)] = 20
    memory_readings: Count = 300
    skipped_readings: Annotated[int, msgspec.Meta(ge=0)] = 60
    """The model is refitted to each batch of readings. Once it is well founded, this many lie between."""
    min_explained: Share = 0.3
    fine_explained: Share = 0.7
    """The share of the feedback's variance from which the model is used, and used within the dead band."""
    flat_share: Share = 0.33
    """Frozen feedback changes by this share of the model's error."""
    min_error_share: Share = 0.12
    """The least error of the model, against the smallest movement that counts."""
    first_gain: Share = 0.2
    """A position that moves less than this against its command is frozen from the start."""
    following: Factor = 0.05
    following_readings: Count = 7
    """Feedback follows with this much evidence per reading, over this many."""


class LineLimits(Settings, frozen=True):
    move_share: Share = 0.2
    """A small flow has moved when it changes by this share."""
    travel_margin: Factor = 1.2
    """Times a valve's stroke time, after which it has arrived."""
    untimed_factor: Factor = 1.5
    """Times the others' stroke time, for a valve that has not been timed."""
    dwell_share: Share = 0.4
    """Of the time between commands, that such a valve may take before the flow is held against it."""
    max_settle_s: Duration = 20.0
    supply_strokes: Factor = 4.0
    """Times `max_travel_s` after a command, from when a change of flow is put down to the supply."""
    branch_factor: Factor = 1.1
    """A branch has opened if the flow has grown by this factor."""
    comparisons: Count = 3
    """For each setting of the valves, so that a change in the supply cannot add up to proof."""


class WearLimits(Settings, frozen=True):
    deviation_percent: Percent = 5.0
    dead_band_percent: Percent = 3.5
    stroke_change_percent: Annotated[float, msgspec.Meta(gt=0)] = 25.0
    travel_percent: Annotated[float, msgspec.Meta(gt=0)] = math.inf
    cycles: Annotated[float, msgspec.Meta(gt=0)] = math.inf
    strokes: Count = 5
    """How many strokes are averaged, first and lately."""
    min_readings: Count = 30
    memory_readings: Count = 600
    creep_percent: Percent = 1.0
    creep_percent_per_s: Percent = 0.5
    creep_readings: Count = 10
    """The dead band is measured once the command has changed no faster than this, for this many readings."""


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
    line: LineLimits = LineLimits()
    wear: WearLimits = WearLimits()

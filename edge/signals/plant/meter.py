"""A flow meter in any unit: its zero, its noise, its full scale, and what counts as no flow."""

import msgspec

from edge.core.arrays import Floats, no_floats
from edge.signals.plant.limits import Limits
from edge.signals.plant.saved import Saved

NOISE_READINGS = 30
MIN_READINGS = 8
ACTION_READINGS = 300
MEDIAN_SECOND_DIFFERENCE = 1.65
"""Of white noise with a standard deviation of 1."""
LIVE_ZERO_SPAN = 21 / 4
LIVE_ZERO_FAILURE = 3.6 / 4
"""By NAMUR NE 43, a 4-20 mA signal measures only between 3.6 and 21 mA."""
BELOW_LIVE_ZERO = "the flow meter reads under its live zero: check its loop, or relearn if it has none"


class FlowMeter(Saved):
    recent: list[float] = msgspec.field(default_factory=list)
    second_differences: Floats = msgspec.field(default_factory=no_floats)
    readings: int = 0
    """Counted only as far as `NOISE_READINGS`."""
    since_step: int = 0
    ready: bool = False
    smoothed: float = 0.0
    level: float = 0.0
    noise: float = 0.0
    """The standard deviation of one reading."""
    full: float = 0.0
    """The most that has flowed with the way open."""
    first: float = 0.0
    band: float = 0.0
    """The smallest change that means something."""
    none_below: float = 0.0
    trickling: bool = False
    live_zero: float = 0.0
    broken: bool = False
    """Whether the latest reading was under the live zero."""

    def add(self, value: float, way_open: bool, stepped: bool, limits: Limits) -> None:
        """`stepped`: the command has just jumped, so a jump of the flow is no noise."""
        flow = limits.flow
        zero = self.live_zero if flow.zero is None else flow.zero
        self.broken = zero > 0.0 and flow.zero is None and value < LIVE_ZERO_FAILURE * zero - self.band
        if self.broken:
            return
        value -= zero
        change = value - self.smoothed
        self.smoothed += change if abs(change) > 2.0 * self.band else limits.smoothing * change
        self.since_step = 0 if stepped else self.since_step + 1
        recent = self.recent
        recent.append(value)
        if len(recent) >= 3:
            del recent[:-3]
            if self.since_step > 2:
                self._estimate_noise(abs(recent[0] - 2.0 * recent[1] + value))
            if self.readings < NOISE_READINGS:
                self.readings += 1
                self.ready = len(self.second_differences) >= MIN_READINGS or self.readings == NOISE_READINGS
                if self.readings <= MIN_READINGS:
                    self.first = max(self.first, abs(sorted(recent)[1]))
            if way_open and self.ready and abs(value) > self.full:
                # Behind a valve that is stuck closed, the meter's own noise must not become its scale.
                sustained = abs(sorted(recent)[1])
                if sustained > max(self.full, flow.scale_sigmas * self.noise):
                    self.full = sustained
        self._set_levels(limits)

    def reads_zero(self, limits: Limits) -> bool:
        """Polled slowly, a restless flow looks noisy, and all of it may lie under `none_below`."""
        if self.full:
            return self.level <= limits.flow.none_share * self.full
        return min(map(abs, self.recent)) <= self.noise

    def find_live_zero(self, limits: Limits) -> bool:
        """For a steady reading with the way shut. True if that is the zero of a standard signal."""
        flow = limits.flow
        if self.live_zero or flow.zero is not None:
            return False
        for zero in flow.live_zeros:
            if abs(self.smoothed / zero - 1) <= flow.live_zero_share and self.full <= LIVE_ZERO_SPAN * zero:
                self.live_zero, self.smoothed, self.first = (
                    zero,
                    self.smoothed - zero,
                    flow.live_zero_share * zero,
                )
                self.recent = [value - zero for value in self.recent]
                self.full = self.full - zero if self.full > zero + 2 * self.first else 0.0
                self._set_levels(limits)
                return True
        return False

    def _estimate_noise(self, second_difference: float) -> None:
        """Second differences leave out ramps, and their median leaves out steps."""
        kept = self.second_differences
        kept.append(second_difference)
        if len(kept) >= NOISE_READINGS + MIN_READINGS:
            del kept[:-NOISE_READINGS]
        if MIN_READINGS // 2 < len(kept) <= NOISE_READINGS:
            self.noise = sorted(kept)[len(kept) // 2] / MEDIAN_SECOND_DIFFERENCE

    def _set_levels(self, limits: Limits) -> None:
        flow, full, noise = limits.flow, self.full, self.noise
        self.level = abs(self.smoothed)
        by_noise, by_scale = flow.move_sigmas * noise, flow.move_share * full
        self.band = by_noise if by_noise > by_scale else by_scale
        self.trickling = self.level < flow.trickle_share * full
        if full:
            self.none_below = limits.leak_share * full + flow.zero_sigmas * noise
        else:  # What the meter showed at first may be its zero error.
            self.none_below = 2 * (self.first + by_noise)


class ValveAction(Saved):
    """Whether flow falls as the command rises, as it does past a bypass or a reverse-acting valve."""

    reverse: bool = False
    weight: float = 0.0
    command: float = 0.0
    flow: float = 0.0
    command_variance: float = 0.0
    flow_variance: float = 0.0
    covariance: float = 0.0

    def learn(self, command: float, meter: FlowMeter, limits: Limits) -> None:
        x, y, weight = command - self.command, meter.level - self.flow, self.weight
        if weight >= NOISE_READINGS and abs(x) < limits.flow.action_percent:
            return  # A long rest must not wash out what was learned.
        if weight < ACTION_READINGS:
            self.weight = weight = weight + 1
        share = 1 / weight
        kept, dx, dy = 1.0 - share, share * x, share * y
        self.command += dx
        self.flow += dy
        self.command_variance = kept * (self.command_variance + dx * x)
        self.flow_variance = kept * (self.flow_variance + dy * y)
        self.covariance = kept * (self.covariance + dx * y)
        if (self.covariance < 0.0) == self.reverse or not meter.ready:
            return
        flow = limits.flow
        # A flow that is held against a changing supply also falls as the command rises, but little.
        swing = max(meter.noise**2, self.command_variance * (flow.action_gain * meter.full / 100.0) ** 2)
        both_move = self.command_variance > flow.action_percent**2 and self.flow_variance > swing
        least = flow.action_correlation**2 * self.command_variance * self.flow_variance
        if both_move and self.covariance**2 > least:
            self.reverse = self.covariance < 0

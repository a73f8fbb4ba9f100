"""A flow meter in any unit: its noise, its full scale, and what counts as no flow. Zero means none."""

import msgspec

from edge.signals.plant.limits import Limits
from edge.signals.plant.saved import Saved

NOISE_READINGS = 30
MIN_READINGS = 8
ACTION_READINGS = 300
MEDIAN_SECOND_DIFFERENCE = 1.65
"""Of white noise with a standard deviation of 1."""


class FlowMeter(Saved):
    recent: list[float] = msgspec.field(default_factory=list)
    second_differences: list[float] = msgspec.field(default_factory=list)
    smoothed: float = 0.0
    noise: float = 0.0
    """The standard deviation of one reading."""
    full: float = 0.0
    """The most that has flowed with the way open."""
    first: float = 0.0

    @property
    def ready(self) -> bool:
        return len(self.second_differences) >= MIN_READINGS

    @property
    def level(self) -> float:
        return abs(self.smoothed)

    def band(self, limits: Limits) -> float:
        """The smallest change that means something."""
        return max(limits.flow.move_sigmas * self.noise, limits.flow.move_share * self.full)

    def trickling(self, limits: Limits) -> bool:
        return self.level < limits.flow.trickle_share * self.full

    def add(self, value: float, way_open: bool, limits: Limits) -> None:
        change = value - self.smoothed
        self.smoothed += change if abs(change) > 2 * self.band(limits) else limits.smoothing * change
        self.recent = [*self.recent[-2:], value]
        if len(self.recent) < 3:
            return
        # Second differences leave out ramps, and their median leaves out steps.
        self.second_differences.append(abs(self.recent[0] - 2 * self.recent[1] + value))
        del self.second_differences[:-NOISE_READINGS]
        self.noise = (
            sorted(self.second_differences)[len(self.second_differences) // 2] / MEDIAN_SECOND_DIFFERENCE
        )
        sustained = abs(sorted(self.recent)[1])
        if len(self.second_differences) <= MIN_READINGS:
            self.first = max(self.first, sustained)
        # Behind a valve that is stuck closed, the meter's own noise must not become its scale.
        if way_open and self.ready and sustained > limits.flow.scale_sigmas * self.noise:
            self.full = max(self.full, sustained)

    def none_below(self, limits: Limits) -> float:
        if self.full:
            return limits.leak_share * self.full + limits.flow.zero_sigmas * self.noise
        # With no scale, what the meter showed at first may be its zero error.
        return 2 * (self.first + limits.flow.move_sigmas * self.noise)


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
        self.weight = min(self.weight + 1, ACTION_READINGS)
        share, x, y = 1 / self.weight, command - self.command, meter.level - self.flow
        self.command += share * x
        self.flow += share * y
        self.command_variance = (1 - share) * (self.command_variance + share * x * x)
        self.flow_variance = (1 - share) * (self.flow_variance + share * y * y)
        self.covariance = (1 - share) * (self.covariance + share * x * y)
        both_move = (
            meter.ready
            and self.command_variance > limits.response.min_percent**2
            and self.flow_variance > meter.noise**2
        )
        if (
            both_move
            and self.covariance**2
            > limits.flow.action_correlation**2 * self.command_variance * self.flow_variance
        ):
            self.reverse = self.covariance < 0

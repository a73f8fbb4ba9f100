"""How much a control valve's command and its feedback have each been moving."""

import math
from typing import NamedTuple

import msgspec
import numpy as np

from edge.signals.plant.limits import Limits
from edge.signals.plant.saved import Saved

READINGS = 30
MEMORY_WINDOWS = 600
MAX_DELAY = 4
"""In readings."""


class Spreads(NamedTuple):
    asked: float
    shown: float
    shown_middle: float


class Gain(Saved):
    """How far the feedback has swung per percent of command, on average."""

    mean: float = 0.0
    variance: float = 0.0
    windows: int = 0
    pending: list[float] = msgspec.field(default_factory=list)
    """A fault takes a whole window to show, so a gain is trusted only a window later."""

    def known(self, limits: Limits) -> bool:
        return self.windows >= limits.response.learn_readings

    def frozen_below(self, limits: Limits) -> float:
        """Well under the usual gain, and further under it where that has varied a lot."""
        usual = self.mean - limits.response.sigmas * math.sqrt(self.variance)
        highest = limits.response.frozen_share * self.mean
        return min(highest, max(highest / 2, usual))

    def learn(self, gain: float) -> None:
        self.pending.append(gain)
        if len(self.pending) <= READINGS:
            return
        gain = self.pending.pop(0)
        self.windows = min(self.windows + 1, MEMORY_WINDOWS)
        error = gain - self.mean
        self.mean += error / self.windows
        self.variance += (error * (gain - self.mean) - self.variance) / self.windows


class Activity(Saved):
    commands: list[float] = msgspec.field(default_factory=list)
    feedback: list[float] = msgspec.field(default_factory=list)

    def add(self, command: float, reading: float, limits: Limits) -> Spreads | None:
        """None unless the command has been moving enough to call for an answer."""
        commands, feedback = self.commands, self.feedback
        for history, value in ((commands, command), (feedback, reading)):
            history.append(history[-1] + limits.smoothing * (value - history[-1]) if history else value)
        if len(commands) <= READINGS:
            return None
        del commands[0], feedback[0]
        # Each command that counts has its whole answer in the window. Trimming ignores brief pulses.
        asked = sorted(commands[2:-MAX_DELAY])
        if asked[-3] - asked[2] < limits.response.min_percent:
            return None
        shown = sorted(feedback)
        return Spreads(asked[-3] - asked[2], shown[-3] - shown[2], shown[READINGS // 2])

    def shows_only_noise(self, limits: Limits) -> bool:
        """Whether the feedback is as rough as white noise, and unlike the command at any delay."""
        asked, shown = np.array(self.commands[:-MAX_DELAY]), np.array(self.feedback)
        covariance = np.abs(np.correlate(shown - shown.mean(), asked - asked.mean())).max() / len(asked)
        is_rough = (
            np.diff(shown).std() > limits.response.roughness * math.sqrt(2 * limits.smoothing) * shown.std()
        )
        return bool(is_rough and covariance < limits.response.correlation * asked.std() * shown.std())

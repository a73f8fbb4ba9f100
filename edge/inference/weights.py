"""A joint belief that cannot underflow.

It is kept in plain numbers while a bound proves that the next step will lose nothing, and in logarithms
otherwise. So a zero is always a true zero, and a state that is unlikely by any margin can come back exactly.
"""

import math

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.inference.arithmetic import LOGS, PLAIN, SMALLEST_SAFE, Arithmetic, log

FLOOR = 1e-100
RESCALE_BELOW = FLOOR**2


class Weights(msgspec.Struct, frozen=True, gc=False):
    values: FloatArray
    """Flat, one per joint state, not normalised."""
    least: float
    """No positive value is smaller. 0 means that the values are logarithms."""
    log_scale: float = 0.0
    """The logarithm of the factor that has been divided out."""

    @property
    def arithmetic(self) -> Arithmetic:
        return PLAIN if self.least else LOGS

    def logs(self) -> FloatArray:
        return log(self.values) if self.least else self.values

    def is_belief(self) -> bool:
        zero = self.arithmetic.zero
        return bool(self.values.min() >= zero and zero < self.values.max() < np.inf)

    def floored(self, shrink: float = 1.0) -> "Weights":
        """In plain numbers, with possible states that have sunk below `FLOOR` of the peak raised to it."""
        if self.least > RESCALE_BELOW and self.least * shrink > SMALLEST_SAFE:
            return self
        # Often only the bound has sunk.
        if self.least and (least := self.values.item(self.values.argmin())) > FLOOR:
            return Weights(self.values, least, self.log_scale)
        peak = self.values.item(self.values.argmax())
        values = self.values / peak if self.least else np.exp(self.values - peak)
        possible = np.sign(self.values) if self.least else self.values > -np.inf
        np.maximum(values, possible * FLOOR, out=values)  # Quicker than with `where`.
        return Weights(values, FLOOR, self.log_scale + (math.log(peak) if self.least else peak))

    def ready_for(self, shrink: float) -> "Weights":
        """The same weights in a form that survives being multiplied by as little as `shrink`."""
        if self.least * shrink > SMALLEST_SAFE:
            return self
        peak = float(self.values[self.values.argmax()])
        if self.least:
            values = self.values / peak
            least = float(values[values.argmin()] or values[values > 0].min())
            log_scale = self.log_scale + math.log(peak)
            if least * shrink > SMALLEST_SAFE:
                return Weights(values, least, log_scale)
            return Weights(log(values), 0.0, log_scale)
        logs = self.values - peak
        least = math.exp(logs[logs > -np.inf].min())
        if least * shrink > SMALLEST_SAFE:
            return Weights(np.exp(logs), least, self.log_scale + peak)
        return Weights(logs, 0.0, self.log_scale + peak)


NOTHING_CARRIED = Weights(np.ones(1), 1.0)

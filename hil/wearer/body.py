"""A body's motion as curves through time, which can be read at any instant and so at any rate."""

import bisect
import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from firmware_bridge.samples import FloatArray

KNOCK_LASTS_S = 0.6


class Keyframes:
    """A quantity that eases from key to key. It is written first and read afterwards."""

    def __init__(self, value: float) -> None:
        self._times = [-1.0]
        self._values = [value]

    def move(self, start_s: float, *keys: tuple[float, float]) -> None:
        """From `start_s` on, pass through each (seconds later, value), in place of what was planned."""
        kept = bisect.bisect_left(self._times, start_s)
        value = self._values[kept - 1]
        if kept < len(self._times):
            share = (start_s - self._times[kept - 1]) / (self._times[kept] - self._times[kept - 1])
            value += share * (self._values[kept] - value)
        self._times[kept:] = [start_s, *(start_s + after_s for after_s, _ in keys)]
        self._values[kept:] = [value, *(level for _, level in keys)]

    @cached_property
    def _keys(self) -> tuple[FloatArray, FloatArray]:
        return np.array(self._times), np.array(self._values)

    def at(self, t: FloatArray) -> FloatArray:
        """The value at each of the ascending times `t`."""
        times, values = self._keys
        first, last = np.searchsorted(times, (t[0], t[-1]), side="right")
        times, values = times[first - 1 : last + 1], values[first - 1 : last + 1]
        if values.min() == values.max():
            return np.full(len(t), values[0])
        keys = np.arange(len(times), dtype=float)
        share, key = np.modf(np.interp(t, times, keys))
        eased: FloatArray = np.interp(key + share * share * (3 - 2 * share), keys, values)
        return eased


@dataclass(frozen=True, slots=True)
class Knock:
    """A blow that rings through soft tissue and the belt, and dies away."""

    start_s: float
    peak_g: tuple[float, float, float]
    """Along the body's axes: forward, left, up."""
    ring_hz: float

    def shape(self, t: FloatArray) -> FloatArray:
        cycles = (t - self.start_s) * self.ring_hz
        # 0.57 is the height of the first crest.
        ring: FloatArray = np.exp(-2.5 * cycles) * np.sin(2 * math.pi * cycles) / 0.57
        return ring


@dataclass
class Body:
    feet: tuple[Keyframes, Keyframes] = field(default_factory=lambda: (Keyframes(0.5), Keyframes(0.5)))
    """Left and right load, in body weights."""
    pitch: Keyframes = field(default_factory=lambda: Keyframes(0))
    """Degrees that the pelvis leans forward."""
    roll: Keyframes = field(default_factory=lambda: Keyframes(0))
    """Degrees that it then leans to the left."""
    support_g: Keyframes = field(default_factory=lambda: Keyframes(1))
    """What holds the waist up: 1 at rest, 0 in free fall."""
    surge_g: Keyframes = field(default_factory=lambda: Keyframes(0))
    restlessness_g: Keyframes = field(default_factory=lambda: Keyframes(0.01))
    """The size of small movements in no particular direction."""
    shod: Keyframes = field(default_factory=lambda: Keyframes(1))
    worn: Keyframes = field(default_factory=lambda: Keyframes(1))
    """1 while the waist unit is on the body, 0 while it lies on a table."""
    knocks: list[Knock] = field(default_factory=list)

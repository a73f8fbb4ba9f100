"""What a signal is given: a run of whole slices, as arrays or one slice at a time."""

import math
from collections.abc import Mapping, Sequence, Set
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from edge.core.arrays import FloatArray, IntArray
from edge.core.messages import Beliefs

Readings: TypeAlias = Mapping[str, tuple[FloatArray, FloatArray]]
Summary: TypeAlias = Literal["mean", "min", "max", "last"]

NO_READINGS: FloatArray = np.empty(0)
_REDUCTIONS = {"mean": np.add, "min": np.minimum, "max": np.maximum}


class Feature(NamedTuple):
    """Describes one number that a signal gives for each slice."""

    unit: str = ""
    about: str = ""
    states: tuple[str, ...] = ()
    """For a feature that is one of several cases. Its number is then the position in this list."""


class SliceReadings(NamedTuple):
    """One slice, `start_s <= t < end_s`. It may be empty, and after a long silence slices are skipped."""

    start_s: float
    end_s: float
    readings: Readings
    """Times and values of each channel that has any. Missing and impossible readings are left out."""
    live: Set[str]
    """Channels heard recently enough for their last reading to stand."""
    fitted: Set[str]
    """Channels that this monitor has ever had a reading from."""


class Series(NamedTuple):
    """One channel's readings in a run. Those of slice `i` are `bounds[i]:bounds[i + 1]`."""

    t: FloatArray
    values: FloatArray
    bounds: IntArray


class Run:
    """Slices in order of time. Signals run in the profile's order, and see the features of earlier ones."""

    def __init__(
        self,
        slices: Sequence[SliceReadings],
        slice_s: float,
        declared: Mapping[str, Feature],
        active: Set[str] = frozenset(),
        beliefs: Beliefs | None = None,
    ) -> None:
        self.slices, self.slice_s, self.declared = slices, slice_s, declared
        self.active = active
        """Alarms on a node whose condition holds. Kept true throughout for signals that read alarms."""
        self.beliefs = beliefs or {}
        """The published nodes before the run. A run has one slice if any signal reads beliefs."""
        self.features: dict[str, FloatArray] = {}
        """A number per slice, NaN where there is none."""
        self.conditions: list[dict[str, list[str]]] = [{} for _ in slices]
        """For each slice, the health alarms whose condition holds, with reasons in plain words."""
        self.status: list[dict[str, str | float]] = [{} for _ in slices]
        """Published beside the beliefs: words such as `protection`, measures such as `stride_s`."""

    def __len__(self) -> int:
        return len(self.slices)

    @property
    def start_s(self) -> FloatArray:
        return np.array([one.start_s for one in self.slices])

    @property
    def end_s(self) -> FloatArray:
        return np.array([one.end_s for one in self.slices])

    def series(self, channel: str) -> Series:
        parts = [one.readings.get(channel, (NO_READINGS, NO_READINGS)) for one in self.slices]
        bounds = np.array([0, *(len(t) for t, _ in parts)], np.intp).cumsum()
        return Series(np.concatenate([t for t, _ in parts]), np.concatenate([v for _, v in parts]), bounds)

    def summary(self, channel: str, summary: Summary = "mean") -> FloatArray:
        """One number for each slice's readings of a channel."""
        _, values, bounds = self.series(channel)
        counts = np.diff(bounds)
        filled = counts > 0
        result = np.full(len(self), np.nan)
        if summary == "last":
            result[filled] = values[bounds[1:][filled] - 1]
        elif len(values):
            reduced = _REDUCTIONS[summary].reduceat(values, bounds[:-1][filled])
            result[filled] = reduced / counts[filled] if summary == "mean" else reduced
        return result

    def value(self, name: str, summary: Summary = "mean") -> FloatArray:
        """A feature or, if none has this name, the channel's summary."""
        return self.features[name] if name in self.features else self.summary(name, summary)

    def report(self, index: int, alarm: str, reason: str) -> None:
        self.conditions[index].setdefault(alarm, []).append(reason)


class Window:
    """One slice of a run, for signals that go step by step."""

    __slots__ = ("active", "end_s", "fitted", "index", "live", "readings", "run", "start_s", "status")

    def __init__(self, run: Run, index: int) -> None:
        self.run, self.index, self.active, self.status = run, index, run.active, run.status[index]
        self.start_s, self.end_s, self.readings, self.live, self.fitted = run.slices[index]

    def values(self, channel: str) -> FloatArray:
        return self.readings[channel][1] if channel in self.readings else NO_READINGS

    def number(self, feature: str) -> float | None:
        """An earlier signal's feature, or None if it has no value here."""
        column = self.run.features.get(feature)
        return None if column is None or math.isnan(value := column.item(self.index)) else value

    def case(self, feature: str) -> str | None:
        """The same for a feature with states."""
        number = self.number(feature)
        return None if number is None else self.run.declared[feature].states[int(number)]

    def report(self, alarm: str, reason: str) -> None:
        self.run.report(self.index, alarm, reason)

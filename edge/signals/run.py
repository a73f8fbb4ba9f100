"""What a signal is given: a run of whole slices, as arrays or one slice at a time."""

import functools
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from edge.core.arrays import BoolArray, FloatArray, IntArray
from edge.core.messages import Beliefs

Readings: TypeAlias = Mapping[str, tuple[FloatArray, FloatArray]]
Summary: TypeAlias = Literal["mean", "min", "max", "last", "median"]

NO_READINGS: FloatArray = np.empty(0)
_REDUCTIONS = {"mean": np.add, "min": np.minimum, "max": np.maximum}


@functools.lru_cache(16)
def no_values(slices: int) -> FloatArray:
    """A feature that has no value in any slice. It is shared, and cannot be written to."""
    values = np.full(slices, np.nan)
    values.flags.writeable = False
    return values


@functools.cache
def _by_number(states: tuple[str, ...]) -> Mapping[float, str]:
    return {float(number): state for number, state in enumerate(states)}


class Feature(NamedTuple):
    """Describes one number that a signal gives for each slice."""

    unit: str = ""
    about: str = ""
    states: tuple[str, ...] = ()
    """For a feature that is one of several cases. Its number is then the position in this list."""


class Availability(NamedTuple):
    """Which channels can be relied on in one slice."""

    live: Set[str]
    """Heard recently enough for their last reading to stand."""
    fitted: Set[str]
    """Those that this monitor has ever had a reading from."""
    faulty: Set[str]
    """Frozen, or too slow. The readings of a frozen one are left out."""
    in_service: bool
    """Out of service, nothing is live and there are no readings."""


class Series(NamedTuple):
    """One channel's readings in a run. Those of slice `i` are `bounds[i]:bounds[i + 1]`."""

    t: FloatArray
    values: FloatArray
    bounds: IntArray

    @classmethod
    def empty(cls, slices: int) -> "Series":
        return cls(NO_READINGS, NO_READINGS, np.zeros(slices + 1, np.intp))

    def of_slices(self, start: int, stop: int) -> "Series":
        bounds = self.bounds[start : stop + 1]
        rows = slice(bounds[0], bounds[-1])
        return Series(self.t[rows], self.values[rows], bounds - bounds[0])

    def where(self, kept: BoolArray) -> "Series":
        """Only the readings marked."""
        before = np.concatenate([[0], kept.cumsum()])
        return Series(self.t[kept], self.values[kept], before[self.bounds])

    def with_reading(self, index: int, t: float, value: float) -> "Series":
        """With one more at the start of a slice."""
        at, later = self.bounds[index], np.arange(len(self.bounds)) > index
        return Series(np.insert(self.t, at, t), np.insert(self.values, at, value), self.bounds + later)

    def summary(self, summary: Summary = "mean") -> FloatArray:
        """A new array, with a number per slice. Of an even count, the median is the higher middle one."""
        values, bounds = self.values, self.bounds
        if len(bounds) == 2 and len(values) == 1:
            return values.copy()
        starts, counts = bounds[:-1], bounds[1:] - bounds[:-1]
        filled = counts > 0
        result = np.full(len(counts), np.nan)
        starts, sizes = starts[filled], counts[filled]
        if summary == "last" or len(values) == len(sizes):
            result[filled] = values[starts + sizes - 1]
        elif summary == "median" and len(values) and len(values) == len(sizes) * (size := sizes.max()):
            result[filled] = np.sort(values.reshape(-1, size))[:, size // 2]
        elif summary == "median":
            ranked = values[np.lexsort((values, np.arange(len(counts)).repeat(counts)))]
            result[filled] = ranked[starts + sizes // 2]
        else:
            reduced = _REDUCTIONS[summary].reduceat(values, starts)
            result[filled] = reduced / sizes if summary == "mean" else reduced
        return result


class Run:
    """Consecutive slices. They may be empty, and between two runs a long silence may have been skipped.

    Signals go in the profile's order, and see the features of earlier ones.
    """

    def __init__(
        self,
        edges_s: Sequence[float],
        readings: Mapping[str, Series],
        availability: Sequence[Availability],
        slice_s: float,
        declared: Mapping[str, Feature],
        active: Mapping[str, str],
        beliefs: Beliefs,
        wants_status: bool = True,
    ) -> None:
        self.edges_s = edges_s
        """Slice `i` is `edges_s[i] <= t < edges_s[i + 1]`."""
        self.readings = readings
        """Missing and impossible readings are left out, and so may be a channel that has none.

        Other signals, monitors and the black box share these arrays, so nobody writes to them.
        """
        self.availability, self.slice_s, self.declared = availability, slice_s, declared
        self.active = active
        """Each alarm on a node whose condition holds, with its likeliest state. See `reads_alarms`."""
        self.beliefs = beliefs
        """The published nodes before the run. See `reads_beliefs`."""
        self.features: dict[str, FloatArray] = {}
        """A number per slice, NaN where there is none."""
        self.conditions: dict[int, dict[str, list[str]]] = {}
        """By slice, the health alarms whose condition holds, with reasons in plain words."""
        self.blamed: dict[int, set[str]] = {}
        """By slice, the channels that those reasons are about."""
        self.status: list[dict[str, str | float]] = [{} for _ in availability]
        """Published beside the beliefs: words such as `protection`, measures such as `stride_s`."""
        self.wants_status = wants_status
        """False where only alarms matter. Work that serves nothing but the status may then be left out."""
        self._slice_readings: Sequence[Readings] = ()
        self._medians: Sequence[Mapping[str, float]] = ()

    @classmethod
    def of_features(
        cls, features: Mapping[str, FloatArray], count: int, slice_s: float, declared: Mapping[str, Feature]
    ) -> "Run":
        """For observing features that were measured earlier."""
        availability = [Availability(set(), set(), set(), True)] * count
        run = cls(
            [index * slice_s for index in range(count + 1)], {}, availability, slice_s, declared, {}, {}
        )
        run.features.update(features)
        return run

    def __len__(self) -> int:
        return len(self.availability)

    @property
    def start_s(self) -> FloatArray:
        return np.array(self.edges_s[:-1])

    @property
    def end_s(self) -> FloatArray:
        return np.array(self.edges_s[1:])

    def series(self, channel: str) -> Series:
        return self.readings.get(channel) or Series.empty(len(self))

    def summary(self, channel: str, summary: Summary = "mean") -> FloatArray:
        """A new array, with one number for each slice's readings of a channel."""
        series = self.readings.get(channel)
        return series.summary(summary) if series else no_values(len(self)).copy()

    def value(self, name: str, summary: Summary = "mean") -> FloatArray:
        """A feature or, if none has this name, the channel's summary."""
        return self.features[name] if name in self.features else self.summary(name, summary)

    def cases(self, feature: str) -> Sequence[str | None]:
        """The state that a feature names in each slice. One that does not exist names none."""
        if feature not in self.features:
            return [None] * len(self)
        return list(map(_by_number(self.declared[feature].states).get, self.features[feature].tolist()))

    def report(self, index: int, alarm: str, reason: str, channels: Iterable[str] = ()) -> None:
        self.conditions.setdefault(index, {}).setdefault(alarm, []).append(reason)
        self.blamed.setdefault(index, set()).update(channels)

    def slice_readings(self) -> Sequence[Readings]:
        """For each slice, the times and values of each channel that has any."""
        if not self._slice_readings:
            slices: list[dict[str, tuple[FloatArray, FloatArray]]] = [{} for _ in self.availability]
            for channel, (t, values, bounds) in self.readings.items():
                for one, (start, stop) in zip(slices, itertools.pairwise(bounds.tolist()), strict=True):
                    if start < stop:
                        one[channel] = t[start:stop], values[start:stop]
            self._slice_readings = slices
        return self._slice_readings

    def medians(self) -> Sequence[Mapping[str, float]]:
        """For each slice, the median of each channel that has readings, which a spike does not move."""
        if not self._medians:
            slices: list[dict[str, float]] = [{} for _ in self.availability]
            for channel, series in self.readings.items():
                if len(slices) == len(series.values) == 1:  # The usual case live, and quicker.
                    slices[0][channel] = series.values.item()
                    continue
                for index, value in enumerate(series.summary("median").tolist()):
                    if value == value:  # Not NaN.
                        slices[index][channel] = value
            self._medians = slices
        return self._medians


class Window:
    """One slice of a run, for signals that go step by step."""

    __slots__ = (
        "active",
        "end_s",
        "faulty",
        "fitted",
        "in_service",
        "index",
        "live",
        "run",
        "start_s",
        "status",
    )

    def __init__(self, run: Run, index: int) -> None:
        self.run, self.index, self.active, self.status = run, index, run.active, run.status[index]
        self.start_s, self.end_s = run.edges_s[index], run.edges_s[index + 1]
        self.live, self.fitted, self.faulty, self.in_service = run.availability[index]

    @property
    def readings(self) -> Readings:
        return self.run.slice_readings()[self.index]

    @property
    def medians(self) -> Mapping[str, float]:
        return self.run.medians()[self.index]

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

    def report(self, alarm: str, reason: str, channels: Iterable[str] = ()) -> None:
        self.run.report(self.index, alarm, reason, channels)

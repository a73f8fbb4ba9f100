"""Sensors that are heard but of no use: frozen on one reading, too slow, or out of step with each other."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from edge.core.arrays import FloatArray, IntArray
from edge.profiles.channels import ChannelSpec
from edge.signals.run import Series

LONGEST_GAP_READINGS = 16
"""A gap counts as at most this many missed readings. So one dropout is no low rate."""
SLOW_AFTER_READINGS = 36
APART_AFTER_SLICES = 20


class ChannelHistory(msgspec.Struct, gc=False):
    t: float = -math.inf
    value: float = math.nan
    lowest: float = math.inf
    levels: list[float] = []
    """The first three different readings. A switch has only two."""


class SensorHistory(msgspec.Struct, gc=False):
    heard_s: float = math.nan
    steady_s: float = 0.0
    missed: float = 0.0
    """Readings short of `min_hz`, less those made up since."""
    too_slow: str | None = None


class QualityState(msgspec.Struct, omit_defaults=True, gc=False):
    channels: dict[str, ChannelHistory] = {}
    sensors: dict[str, SensorHistory] = {}
    apart: dict[str, list[int]] | None = None
    """For channels that are needed in one slice, how many slices each has come in since they last were."""


class Flaw(NamedTuple):
    channels: tuple[str, ...]
    reason: str
    frozen: bool


class Quality:
    """Channels that are `together` count as one sensor: one quiet axis is no hung accelerometer."""

    def __init__(self, channels: Mapping[str, ChannelSpec]) -> None:
        self._specs = channels
        self._sensors: dict[str, list[str]] = {}
        for name, spec in channels.items():
            if spec.frozen_s < math.inf or spec.min_hz:
                self._sensors.setdefault(spec.together or name, []).append(name)
        self.state = QualityState()

    def flaws(self, readings: Mapping[str, Series], edges_s: Sequence[float]) -> dict[int, list[Flaw]]:
        """By slice."""
        found: dict[int, list[Flaw]] = {}
        for sensor, names in self._sensors.items():
            heard = {name: readings[name] for name in names if name in readings and len(readings[name].t)}
            history = self.state.sensors.get(sensor)
            if heard or (history and (history.too_slow or history.steady_s)):
                history = history or self.state.sensors.setdefault(sensor, SensorHistory())
                self._check(sensor, history, heard, edges_s, found)
        return found

    def apart(
        self, group: Sequence[str], readings: Mapping[str, Series], slices: int
    ) -> Iterator[tuple[int, str]]:
        """The slices by which these channels have kept missing each other, each with the reason."""
        self.state.apart = self.state.apart or {}
        names = " and ".join(group)
        counts = self.state.apart.setdefault(names, [0] * len(group))
        bounds = [(readings.get(name) or Series.empty(slices)).bounds for name in group]
        for index, came in enumerate((np.diff(bounds) > 0).T.tolist()):
            counts[:] = [0 if all(came) else count + one for count, one in zip(counts, came, strict=True)]
            if min(counts) >= APART_AFTER_SLICES:
                yield index, f"{names} do not come in the same slice: lengthen slice_s, or hold one of them"

    def _check(
        self,
        sensor: str,
        history: SensorHistory,
        heard: Mapping[str, Series],
        edges_s: Sequence[float],
        found: dict[int, list[Flaw]],
    ) -> None:
        names = tuple(self._sensors[sensor])
        specs = [self._specs[name] for name in names]
        frozen_s, min_hz = min(spec.frozen_s for spec in specs), max(spec.min_hz for spec in specs)
        patience_s = max(max(spec.stale_s, spec.slowest_poll_s) for spec in specs)
        label = f"the {sensor}" if specs[0].together else specs[0].about or sensor
        counts = np.zeros((4, len(edges_s) - 1), np.intp)
        for name, series in heard.items():
            np.maximum(counts, self._counts(name, series), out=counts)
        for index, (rows, times, changes, suspect) in enumerate(counts.T.tolist()):
            end_s = edges_s[index + 1]
            if rows:
                gap_s = end_s - (edges_s[index] if math.isnan(history.heard_s) else history.heard_s)
                history.heard_s = end_s
                slice_s = end_s - edges_s[index]
                steady = suspect and not changes
                history.steady_s = history.steady_s + min(gap_s, max(slice_s, patience_s)) if steady else 0.0
                if min_hz:
                    _judge_rate(history, min_hz, gap_s, slice_s, rows, times, label)
            elif not end_s - history.heard_s < patience_s:
                continue  # Its silence is the fault to report.
            if history.steady_s >= frozen_s:
                reason = f"the readings of {label} have stopped changing"
                found.setdefault(index, []).append(Flaw(names, reason, frozen=True))
            elif history.too_slow:
                found.setdefault(index, []).append(Flaw(names, history.too_slow, frozen=False))

    def _counts(self, name: str, series: Series) -> IntArray:
        """For each slice: readings, different times, changes, and readings that should not stay flat."""
        history = self.state.channels.get(name) or self.state.channels.setdefault(name, ChannelHistory())
        t, values, bounds = series
        repeated_time, same_value = np.empty((2, len(t)), bool)
        repeated_time[0], same_value[0] = t[0] == history.t, values[0] == history.value
        np.equal(t[1:], t[:-1], out=repeated_time[1:])
        np.equal(values[1:], values[:-1], out=same_value[1:])
        counts = np.empty((4, len(bounds)), np.intp)
        counts[:] = bounds
        counts[1] -= repeated_time.nonzero()[0].searchsorted(bounds)
        counts[2] -= same_value.nonzero()[0].searchsorted(bounds)
        if self._specs[name].flat_when_idle:
            lowest: float | FloatArray = history.lowest
            if (least := float(values.min())) < history.lowest:
                lowest, history.lowest = np.minimum(np.minimum.accumulate(values), lowest), least
            idle = values <= lowest
            idle[: _two_valued_rows(history, values)] = True
            counts[3] -= idle.nonzero()[0].searchsorted(bounds)
        history.t, history.value = t.item(-1), values.item(-1)
        return counts[:, 1:] - counts[:, :-1]


def _two_valued_rows(history: ChannelHistory, values: FloatArray) -> int:
    """How many readings come before the channel shows a third value."""
    row = 0
    while len(history.levels) < 3:
        new = np.flatnonzero((values[:, None] != history.levels).all(axis=1))
        if not len(new):
            return len(values)
        row = int(new[0])
        history.levels.append(values.item(row))
    return row


def _judge_rate(
    history: SensorHistory, min_hz: float, gap_s: float, slice_s: float, rows: int, times: int, label: str
) -> None:
    due = min(gap_s * min_hz, max(LONGEST_GAP_READINGS, slice_s * min_hz))
    history.missed = min(max(history.missed + due - times, 0.0), SLOW_AFTER_READINGS)
    if not history.missed:
        history.too_slow = None
    elif history.missed == SLOW_AFTER_READINGS and not history.too_slow:
        history.too_slow = (
            f"the times of {label} are too coarse: it needs {min_hz:g} different ones a second"
            if rows >= due
            else f"readings of {label} come fewer than {min_hz:g} times a second, or t is not in seconds"
        )

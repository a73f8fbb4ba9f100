"""Readings for a plot, in fixed memory: of many rows, each channel's extremes."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np

from edge.core.arrays import FloatArray
from edge.monitor.channels import merged
from edge.profiles.channels import ChannelSpec
from edge.workbench.history.curves import decimated_rows
from firmware_bridge.samples import Samples

Traces: TypeAlias = dict[str, tuple[FloatArray, FloatArray]]
"""By channel, its times and readings. NaN marks a gap."""

MAX_ROWS = 100_000
_STRIPS = 1500


class Outline:
    def __init__(self) -> None:
        self._chunks: list[Samples] = []
        self._rows = 0

    def add(self, samples: Samples) -> None:
        if len(samples):
            self._chunks.append(samples)
            self._rows += len(samples)
        if self._rows > MAX_ROWS:
            self._chunks, self._rows = [self._decimated()], 0

    def traces(self) -> Traces:
        samples, traces = self._decimated(), {}
        for channel, column in zip(samples.channels, samples.values.T, strict=True):
            if (known := np.isfinite(column)).any():
                t = samples.t[known]
                steps_s = np.diff(t, prepend=t[0])
                gaps = np.flatnonzero(steps_s > 3 * max(np.median(steps_s), np.ptp(samples.t) / _STRIPS))
                traces[channel] = (np.insert(t, gaps, t[gaps]), np.insert(column[known], gaps, np.nan))
        return traces

    def _decimated(self) -> Samples:
        whole = merged(self._chunks)
        rows = decimated_rows(whole.t, whole.values.T, _STRIPS)
        return Samples(whole.t[rows], whole.channels, whole.values[rows])


def by_unit(traces: Traces, specs: Mapping[str, ChannelSpec]) -> list[tuple[str, Traces]]:
    """The channels of one unit can share an axis. Each without a unit stands alone."""
    groups: dict[tuple[str, str], Traces] = {}
    for channel, trace in traces.items():
        unit = specs[channel].unit if channel in specs else ""
        groups.setdefault((unit, "" if unit else channel), {})[channel] = trace
    return [(unit, group) for (unit, _), group in groups.items()]

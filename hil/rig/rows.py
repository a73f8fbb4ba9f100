"""A device's readings as a queue, in fixed memory."""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from edge.monitor.channels import merged
from edge.workbench.history.outline import Outline
from firmware_bridge.samples import Samples
from hil.rig.plan import Plan
from hil.rig.scenario import DeviceTable
from hil.sensor_faults import SensorFault, faulted


class RowQueue:
    def __init__(self, chunks: Iterator[Samples], channels: tuple[str, ...], is_plotted: bool) -> None:
        self.outline, self._is_plotted = Outline(), is_plotted
        self._chunks = filter(len, chunks)
        self._head = self._none = Samples(np.empty(0), channels, np.empty((0, len(channels))))
        self._refill()

    @property
    def next_s(self) -> float:
        return float(self._head.t[0]) if len(self._head) else math.inf

    def take(self, before_s: float) -> Samples:
        parts = []
        while self.next_s < before_s:
            count = int(self._head.t.searchsorted(before_s))
            parts.append(self._head[:count])
            self._head = self._head[count:]
            self._refill()
        return merged(parts) if parts else self._none

    def last_of_run_s(self, before_s: float, longest_gap_s: float) -> float:
        """The time of a row before `before_s`, up to which the rows follow each other without a gap."""
        t = self._head.t[: max(1, int(self._head.t.searchsorted(before_s)))]
        return float(t[np.append(np.diff(t) > longest_gap_s, True).argmax()])

    def _refill(self) -> None:
        if not len(self._head) and (chunk := next(self._chunks, None)):
            self._head = chunk
            if self._is_plotted:
                self.outline.add(chunk)


def rows_of(plan: Plan, device: DeviceTable) -> RowQueue:
    """With the scenario's sensor faults. A pin has a level all the time, so firmware gets every reading."""
    world, faults = plan.world, plan.scenario.sensor_faults
    failing = [SensorFault(f.channel, f.kind, f.at_s, f.end_s, f.limit or math.inf) for f in faults]
    rate_hz = device.rate_hz or world.rate_of(device.channels)
    columns = [world.channels.index(channel) for channel in device.channels]
    own = (Samples(chunk.t, device.channels, chunk.values[:, columns]) for chunk in world.run(rate_hz))
    slower_hz = {c: hz for c, hz in world.rates_hz.items() if hz < rate_hz and c in device.channels}
    chunks = _thinned(faulted(own, failing), {} if plan.firmware else slower_hz)
    return RowQueue(chunks, device.channels, plan.is_plotted)


def _thinned(chunks: Iterator[Samples], rates_hz: Mapping[str, float]) -> Iterator[Samples]:
    """A slower channel has a reading only in the first row of each of its periods."""
    before_s = -math.inf
    for chunk in filter(len, chunks):
        for channel, hz in rates_hz.items():
            periods = np.floor(np.append(before_s, chunk.t) * hz + 1e-6)
            chunk.values[np.diff(periods) == 0, chunk.channels.index(channel)] = math.nan
        before_s = chunk.t[-1]
        yield chunk

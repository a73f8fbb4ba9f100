"""Monitors of one source on one timeline, so that its rows are timed, mapped and cut only once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from edge.core.arrays import IntArray
from edge.core.sharing import shared
from edge.monitor.channels import ChannelRule
from edge.monitor.monitor import Monitor, Output
from edge.monitor.timeline import ClosedSlices, Feed, Timeline
from firmware_bridge.samples import Samples


class _AllRules(Mapping[str, ChannelRule]):
    """Each monitor's, as MONITOR/CHANNEL."""

    def __init__(self, monitors: Iterable[Monitor]) -> None:
        self._rules = {monitor.name: monitor.feeds[0].rules or {} for monitor in monitors}

    def __getitem__(self, name: str) -> ChannelRule:
        monitor, _, channel = name.partition("/")
        return self._rules[monitor][channel]

    def __iter__(self) -> Iterator[str]:
        return (f"{monitor}/{channel}" for monitor, rules in self._rules.items() for channel in rules)

    def __len__(self) -> int:
        return sum(map(len, self._rules.values()))


class SharedTimeline:
    """Each monitor's results are those that a timeline of its own would give."""

    def __init__(self, monitors: Sequence[Monitor]) -> None:
        self.monitors = monitors
        [feed], slice_s = monitors[0].feeds, monitors[0].profile.slice_s
        rules = _AllRules(monitors)
        self._source, self._counters = feed.source, Counter[str]()
        self._timeline = Timeline(slice_s, (), [Feed(feed.source, rules, feed.timeout_s)], self._counters)
        self._timeline.restore(max(monitors, key=lambda monitor: monitor.t).timeline.save(False), 0)
        for monitor in monitors:
            monitor.join(self._timeline)
        self._closed: list[tuple[ClosedSlices, bool]] = []
        self._counted: list[tuple[str, int]] = []
        self._channels: tuple[str, ...] | None = None
        self._columns: dict[str, tuple[tuple[str, ...], IntArray]] = {}

    @property
    def started(self) -> bool:
        return self._timeline.started

    def feed(self, samples: Samples, monotonic_s: float) -> bool:
        """Whether slices have closed, which every monitor must now `filter`."""
        if not self.started:
            for monitor in self.monitors:
                monitor.before_rows()
        return self._keep(self._timeline.add(samples, self._source, monotonic_s))

    def tick(self, monotonic_s: float) -> bool:
        return self._keep(self._timeline.tick(monotonic_s))

    def filter(self, monitor: Monitor) -> Output:
        for counter, count in self._counted:
            monitor.counters[counter] += count
        return monitor.filter([self._part(monitor.name, *closed) for closed in self._closed])

    def _keep(self, closings: list[ClosedSlices]) -> bool:
        if closings:
            self._closed = [(closed, bool(np.isnan(closed.samples.values).any())) for closed in closings]
            self._counted = list(self._counters.items())
            self._counters.clear()
        return bool(closings)

    def _part(self, monitor: str, closed: ClosedSlices, has_blanks: bool) -> ClosedSlices:
        t, bounds = closed.samples.t, closed.bounds
        if not len(t):
            return closed
        if closed.samples.channels is not self._channels:
            self._locate(closed.samples.channels)
        channels, columns = self._columns[monitor]
        values = closed.samples.values.take(columns, axis=1)
        if has_blanks:  # On a polled bus, most rows are another unit's.
            own = np.flatnonzero(~np.isnan(values).all(axis=1))
            t, values, bounds = t[own], values[own], own.searchsorted(bounds)
        samples = Samples(t, channels, values)
        return ClosedSlices(closed.edges_s, samples, bounds, closed.feed_bounds, closed.skipped)

    def _locate(self, wide: tuple[str, ...]) -> None:
        if wide != self._channels:
            found: dict[str, dict[str, int]] = {monitor.name: {} for monitor in self.monitors}
            for column, name in enumerate(wide):
                monitor, _, channel = name.partition("/")
                found[monitor][channel] = column
            self._columns = {
                monitor: (shared(tuple(own)), np.array(list(own.values()), np.intp))
                for monitor, own in found.items()
            }
        self._channels = wide


def share_timelines(monitors: Iterable[Monitor]) -> tuple[list[SharedTimeline], list[Monitor]]:
    """The timelines that can be shared, and the monitors left with their own. Restore them first."""
    alike: dict[object, list[Monitor]] = {}
    for monitor in monitors:
        feed, saved = monitor.feeds[0], monitor.timeline.save(False)
        can_share = len(monitor.feeds) == 1 and feed.rules is not None
        key = (feed.source, saved.slice_s, saved.origin_s) if can_share else monitor
        alike.setdefault(key, []).append(monitor)
    groups = alike.values()
    return [SharedTimeline(group) for group in groups if len(group) > 1], [
        g[0] for g in groups if len(g) == 1
    ]

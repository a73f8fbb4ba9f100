"""One timeline for a monitor: rows from sources with their own clocks go in, whole slices come out.

The timeline is the clock of the first source, and never runs backwards. Other sources are offset onto
it and follow its drift. A slice closes once every live source has passed it. While no source is live,
the host's clock carries the timeline on, so that silence is noticed. A source that sends only on change is
never waited for: its rows join the open slice.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np

from edge.core.arrays import FloatArray, IntArray
from edge.monitor.channels import ChannelMap, ChannelRule, merged
from firmware_bridge.samples import Samples

MAX_WAITING_ROWS = 100_000
MAX_RUN_SLICES = 512
MAX_EMPTY_SLICES = 600
"""Of a longer gap, the rest is skipped in steps."""
MAX_SKIPS = 200
"""So an alarm that falls due in a gap is raised near its time. Equal steps share the filter's work."""
MAX_DRIFT = 0.02
"""A ceramic resonator is off by up to 1 %, and two of them may differ by twice that."""
MAX_DISAGREEMENT_S = 10.0
MAX_JUMP_AT_RESTART_S = 3600.0
_ROUNDING_S = 1e-6
"""A row that is meant to lie on a boundary belongs to the later slice, however its time was rounded."""


@dataclass(frozen=True, slots=True)
class Feed:
    """What a monitor takes from one source."""

    source: str = ""
    rules: Mapping[str, ChannelRule] | None = None
    """By channel. None takes the columns that are named like the profile's channels."""
    timeout_s: float = 2.0
    shared: bool = False
    """Someone else reports this source's death, once for all its monitors."""
    optional: frozenset[str] = frozenset()
    """Channels among the rules that the source may not have. The others are missed if they never come."""
    on_change: bool = False


class ClosedSlices(msgspec.Struct, frozen=True, gc=False):
    """Consecutive slices. Slice `i` ends at `edges_s[i + 1]`, and has the rows `bounds[i]:bounds[i + 1]`."""

    edges_s: list[float]
    samples: Samples
    bounds: IntArray
    feed_bounds: list[IntArray]
    """The same among each feed's own rows."""
    skipped: int
    """Empty slices left out before the first."""


class _SavedLane(msgspec.Struct):
    offset_s: float
    t: FloatArray
    channels: tuple[str, ...]
    values: FloatArray


class TimelineState(msgspec.Struct):
    slice_s: float
    origin_s: float | None
    closed: int
    lanes: dict[str, _SavedLane]


@dataclass(slots=True)
class _Lane:
    feed: Feed
    channel_map: ChannelMap
    offset_s: float = 0.0
    device_s: float = -math.inf
    """The newest time on the source's own clock."""
    newest_s: float = -math.inf
    live_until_monotonic_s: float = -math.inf
    arrived: list[Samples] = field(default_factory=list)
    """Left as they came until a slice closes: a wide source has hundreds of monitors to feed."""
    mapped: list[Samples] = field(default_factory=list)
    rows: int = 0

    def waiting(self) -> Samples:
        self.mapped += map(self.channel_map.apply, self.arrived)
        rows = merged(self.mapped)
        self.keep(rows)
        return rows

    def keep(self, rows: Samples) -> None:
        self.arrived, self.mapped, self.rows = [], [rows] if len(rows) else [], len(rows)


class Timeline:
    def __init__(
        self, slice_s: float, channels: Sequence[str], feeds: Sequence[Feed], counters: Counter[str]
    ) -> None:
        same_names = {channel: ChannelRule((channel,)) for channel in channels}
        self._lanes = {
            feed.source: _Lane(feed, ChannelMap(same_names if feed.rules is None else feed.rules))
            for feed in feeds
        }
        self._slice_s = slice_s
        self._counters = counters
        lanes = list(self._lanes.values())
        self._awaited = [lane for lane in lanes if not lane.feed.on_change] or lanes
        self._patience_s = max(lane.feed.timeout_s for lane in self._awaited)
        self._origin_s: float | None = None
        self._closed = 0
        self._host_offset_s: float | None = None
        """The timeline minus the host's monotonic clock."""

    @property
    def started(self) -> bool:
        return self._origin_s is not None

    @property
    def t(self) -> float:
        """The end of the last closed slice. It stays 0 until a source is first heard."""
        return self._boundary_s(self._closed)

    def channels_of(self, feed: Feed) -> Sequence[str]:
        return self._lanes[feed.source].channel_map.channels if feed.rules is None else tuple(feed.rules)

    def add(self, samples: Samples, source: str, monotonic_s: float | None) -> list[ClosedSlices]:
        """The slices that these rows close. Without the host's time, no source ever times out."""
        self.take(samples, source, monotonic_s)
        may_close = len(samples) and self._ends_slice(self._lanes[source].newest_s)
        return self._close(self._passed_s(monotonic_s)) if may_close else []

    def take(self, samples: Samples, source: str, monotonic_s: float | None) -> None:
        """Like `add`, but it closes nothing."""
        if not len(samples):
            return
        lane = self._lanes[source]
        device_s = float(samples.t[-1])
        if lane.feed.on_change and not self._awaited[0].feed.on_change:
            device_s = max(self._now_s(monotonic_s), lane.newest_s)
            samples, lane.offset_s = (
                Samples(np.full(len(samples), device_s), samples.channels, samples.values),
                0.0,
            )
        elif device_s > lane.device_s:  # A source whose clock stands still is as good as silent.
            self._align(lane, samples, monotonic_s)
            lane.device_s = device_s
        if lane.offset_s:
            samples = Samples(samples.t + lane.offset_s, samples.channels, samples.values)
        earliest_s = max(self.t - _ROUNDING_S, lane.newest_s)
        if samples.t[0] < earliest_s:
            late = int(samples.t.searchsorted(earliest_s))
            self._counters["late_samples"] += late
            samples = samples[late:]
        if lane.rows > MAX_WAITING_ROWS:
            self._counters["excess_samples"] += len(samples)
        elif len(samples):
            lane.arrived.append(samples)
            lane.rows += len(samples)
        self._counters["samples"] += len(samples)
        lane.newest_s = max(lane.newest_s, device_s + lane.offset_s)

    def tick(self, monotonic_s: float) -> list[ClosedSlices]:
        if self._origin_s is None:
            return []
        if self._host_offset_s is None:
            self._host_offset_s = self.t - monotonic_s
        return self._close(self._passed_s(monotonic_s))

    def finish(self) -> list[ClosedSlices]:
        """Close the slice that holds the last row."""
        return self._close(max(lane.newest_s for lane in self._lanes.values()) + self._slice_s)

    def save(self, open_slice: bool) -> TimelineState:
        lanes = {}
        for source, lane in self._lanes.items() if open_slice else ():
            rows = lane.waiting()
            lanes[source] = _SavedLane(lane.offset_s, rows.t, rows.channels, rows.values)
        return TimelineState(self._slice_s, self._origin_s, self._closed, lanes)

    def restore(self, state: TimelineState, skipped: int) -> None:
        """Carry on from `state`, `skipped` slices later."""
        self._origin_s, self._closed = state.origin_s, state.closed
        if state.origin_s is None:
            return
        if state.slice_s != self._slice_s:
            self._origin_s, self._closed = state.origin_s + state.closed * state.slice_s, 0
        self._closed += skipped
        for source, saved in state.lanes.items():
            if lane := self._lanes.get(source):
                lane.offset_s = saved.offset_s
                rows = Samples(saved.t, saved.channels, saved.values)
                lane.keep(rows[int(rows.t.searchsorted(self.t - _ROUNDING_S)) :])
                lane.newest_s = float(saved.t[-1]) if lane.rows else -math.inf

    def _boundary_s(self, index: int) -> float:
        return (self._origin_s or 0.0) + index * self._slice_s

    def _now_s(self, monotonic_s: float | None) -> float:
        """A time in the slice that will close next. A press starts the timeline, if nothing else has."""
        if self._origin_s is None:
            self._origin_s = 0.0
            self._host_offset_s = None if monotonic_s is None else self._patience_s - monotonic_s
        return max(self.t + _ROUNDING_S, self._passed_s(monotonic_s))

    def _align(self, lane: _Lane, samples: Samples, monotonic_s: float | None) -> None:
        """Set the lane's offset for rows that have just arrived."""
        if self._origin_s is None:
            self._origin_s = float(samples.t[0])
            for other in self._awaited:  # Give the others time to start too.
                if monotonic_s is not None and other is not lane:
                    other.live_until_monotonic_s = monotonic_s + other.feed.timeout_s
        if monotonic_s is None:
            if lane.device_s == -math.inf:
                self._resume(lane, float(samples.t[0]), math.inf)
            return
        device_s = float(samples.t[-1])
        returning = monotonic_s > lane.live_until_monotonic_s or lane.device_s == -math.inf
        lane.live_until_monotonic_s = monotonic_s + lane.feed.timeout_s
        leader = lane
        if returning or len(self._lanes) > 1:
            running = (
                other
                for other in self._lanes.values()
                if other.live_until_monotonic_s >= monotonic_s
                and other.device_s > -math.inf
                and not (returning and other is lane)
            )
            leader = next(running, lane)
        if leader is lane or self._host_offset_s is None:
            if returning:
                self._resume(lane, float(samples.t[0]), self._believable_jump_s(lane))
            self._host_offset_s = device_s + lane.offset_s - monotonic_s
            return
        error_s = monotonic_s + self._host_offset_s - device_s - lane.offset_s
        if not self._closed and lane.device_s == -math.inf and lane is self._awaited[0]:
            self._shift_all_but(lane, -error_s)
        elif returning or abs(error_s) > MAX_DISAGREEMENT_S + lane.feed.timeout_s:
            lane.offset_s += error_s
        else:
            # Slewing follows the drift and ignores the jitter of arrival.
            forward_s = MAX_DRIFT * (device_s - lane.device_s)
            backward_s = min(forward_s, 0.9 * (float(samples.t[0]) - lane.device_s))  # Keeps rows in order.
            lane.offset_s += max(-backward_s, min(forward_s, error_s))

    def _believable_jump_s(self, lane: _Lane) -> float:
        if lane.device_s > -math.inf:
            return math.inf
        # Its first rows since a restart. Among several clocks, a lead says nothing of the time that passed.
        return MAX_JUMP_AT_RESTART_S if len(self._lanes) == 1 else lane.feed.timeout_s

    def _resume(self, lane: _Lane, first_device_s: float, max_jump_s: float) -> None:
        """The only source is back. What it held up may show a fall, so it is moved on, not dropped."""
        earliest_s = max(self.t, lane.newest_s)
        if not -2 * _ROUNDING_S <= first_device_s + lane.offset_s - earliest_s <= max_jump_s:
            lane.offset_s = earliest_s - first_device_s + _ROUNDING_S
            self._counters["timeline_shifts"] += 1

    def _shift_all_but(self, first: _Lane, shift_s: float) -> None:
        """The first source was not the first to speak: move what came before onto its clock."""
        assert self._origin_s is not None and self._host_offset_s is not None
        self._origin_s += shift_s
        self._host_offset_s += shift_s
        for lane in self._lanes.values():
            if lane is not first and lane.rows:
                rows = lane.waiting()
                lane.keep(Samples(rows.t + shift_s, rows.channels, rows.values))
                lane.offset_s += shift_s
                lane.newest_s += shift_s

    def _passed_s(self, monotonic_s: float | None) -> float:
        if monotonic_s is None or self._host_offset_s is None:
            return min(lane.newest_s for lane in self._awaited)
        live = [lane.newest_s for lane in self._awaited if lane.live_until_monotonic_s >= monotonic_s]
        return min(live) if live else monotonic_s + self._host_offset_s - self._patience_s

    def _ends_slice(self, t: float) -> bool:
        return t >= self._boundary_s(self._closed + 1) - _ROUNDING_S

    def _close(self, passed_s: float) -> list[ClosedSlices]:
        closed: list[ClosedSlices] = []
        if not self._ends_slice(passed_s):
            return closed
        waiting = [lane.waiting() for lane in self._lanes.values()]
        empty = step = 0
        # The second limit is for times so large that a slice is lost in their rounding.
        while self._ends_slice(passed_s) and empty <= 2 * MAX_EMPTY_SLICES:
            skipped, most = 0, min(MAX_RUN_SLICES, MAX_EMPTY_SLICES - empty)
            if empty >= MAX_EMPTY_SLICES:
                upcoming_s = min([passed_s, *(rows.t[0] for rows in waiting if len(rows))])
                ahead = max(0, int((upcoming_s - self.t) / self._slice_s) - 2)
                step = max(step, MAX_EMPTY_SLICES, ahead // MAX_SKIPS)
                skipped = min(ahead, step)
                most = 1 if skipped < ahead else MAX_RUN_SLICES
                self._closed += skipped
            step *= skipped > 0
            edges_s = [self.t]
            for index in range(self._closed + 1, self._closed + most + 1):
                if passed_s < (edge_s := self._boundary_s(index)) - _ROUNDING_S:
                    break
                edges_s.append(edge_s)
            self._closed += len(edges_s) - 1
            limits_s = np.array([-math.inf, *(edge_s - _ROUNDING_S for edge_s in edges_s[1:])])
            feed_bounds = [rows.t.searchsorted(limits_s) for rows in waiting]
            stops = [bounds.item(-1) for bounds in feed_bounds]
            samples = merged([rows[:stop] for rows, stop in zip(waiting, stops, strict=True) if stop])
            waiting = [rows[stop:] for rows, stop in zip(waiting, stops, strict=True)]
            bounds = sum(feed_bounds[1:], feed_bounds[0])
            closed.append(ClosedSlices(edges_s, samples, bounds, feed_bounds, skipped))
            empty = (0 if len(samples) else empty) + bounds.tolist().count(len(samples)) - 1
        for lane, rows in zip(self._lanes.values(), waiting, strict=True):
            lane.keep(rows)
        return closed

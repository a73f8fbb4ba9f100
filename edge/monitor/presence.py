"""Which channels have possible readings, and which have fallen silent. Silence is a fault, never evidence."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.monitor.timeline import Cut, Feed
from edge.profiles.channels import IN_SERVICE, LARGEST_READING, ChannelSpec
from edge.signals.run import Readings


class PresenceState(msgspec.Struct):
    silent_s: dict[str, float] = {}
    """For each channel that has ever had a reading."""
    unexcused_s: dict[str, float] = {}
    """The same without the time in which a shared source was dead, and also for channels only expected."""
    source_silent_s: dict[str, float] = {}
    incomplete_s: float = 0.0
    in_service: bool = True


class Presence:
    def __init__(
        self,
        channels: Mapping[str, ChannelSpec],
        lacking: Callable[[set[str]], str | None],
        feeds: Sequence[Feed],
        channels_of: Callable[[Feed], Sequence[str]],
        counters: Counter[str],
    ) -> None:
        self._specs, self._lacking, self._feeds = channels, lacking, feeds
        self._channels_of, self._counters = channels_of, counters
        timeout_s = {name: feed.timeout_s for feed in feeds for name in feed.rules or channels}
        self._stale_s = {name: max(spec.stale_s, timeout_s.get(name, 0.0)) for name, spec in channels.items()}
        self._soonest_s = min((s for s in self._stale_s.values() if s < math.inf), default=math.inf)
        self._limits: dict[tuple[str, ...], tuple[FloatArray, FloatArray]] = {}
        self._complete = False
        self.restore(PresenceState())

    def restore(self, state: PresenceState) -> None:
        """Channels and sources that the config no longer has are forgotten."""
        offered = {name for feed in self._feeds for name in feed.rules or self._specs}
        expected = {
            name: 0.0 for feed in self._feeds for name in feed.rules or () if name not in feed.optional
        }
        self.state = msgspec.structs.replace(
            state,
            silent_s={name: s for name, s in state.silent_s.items() if name in offered},
            unexcused_s=expected | {name: s for name, s in state.unexcused_s.items() if name in offered},
            source_silent_s={
                feed.source: state.source_silent_s.get(feed.source, 0.0) for feed in self._feeds
            },
            in_service=state.in_service or IN_SERVICE not in offered,
        )
        self._complete = False

    def forget_silent(self) -> bool:
        """For a sensor that was taken away on purpose."""
        silent = set(self.state.silent_s) - self.live()
        for name in silent:
            del self.state.silent_s[name], self.state.unexcused_s[name]
        self.restore(self.state)
        return bool(silent)

    def live(self) -> set[str]:
        return {name for name, silent_s in self.state.silent_s.items() if silent_s < self._stale_s[name]}

    def readings(self, cut: Cut) -> Readings:
        t, channels, values = cut.samples.t, cut.samples.channels, cut.samples.values
        if channels not in self._limits:
            specs = [self._specs[name] for name in channels]
            low, high = np.array([s.min for s in specs]), np.array([s.max for s in specs])
            self._limits = {channels: (low.clip(min=-LARGEST_READING), high.clip(max=LARGEST_READING))}
        low, high = self._limits[channels]
        possible = (values >= low) & (values <= high)
        if np.count_nonzero(possible) == possible.size:
            return {name: (t, column) for name, column in zip(channels, values.T, strict=True)}
        if impossible := possible.size - np.count_nonzero(possible) - np.count_nonzero(np.isnan(values)):
            self._counters["impossible_readings"] += int(impossible)
        columns = zip(channels, values.T, possible.T, strict=True)
        return {name: (t[kept], column[kept]) for name, column, kept in columns if kept.any()}

    def faults(self, readings: Readings, heard: Sequence[bool], elapsed_s: float) -> list[str]:
        """Take note of a slice, and name what has been silent for too long."""
        state = self.state
        reasons: list[str] = []
        covered: set[str] = set()  # By the reason given for their source.
        in_doubt: set[str] = set()  # Their shared source may be dead, which someone else would report.
        for feed, has_rows in zip(self._feeds, heard, strict=True):
            silent_s = 0.0 if has_rows else state.source_silent_s[feed.source] + elapsed_s
            state.source_silent_s[feed.source] = silent_s
            if feed.shared and not has_rows:
                in_doubt.update(self._channels_of(feed) or self._specs)
            elif silent_s >= max(feed.timeout_s, self._soonest_s):
                covered.update(self._channels_of(feed) or self._specs)
                reasons.append(f'no data from source "{feed.source}"' if feed.source else "no data")
            if feed.shared and silent_s > feed.timeout_s:
                self._excuse(feed)

        overdue = self._overdue_channels(readings, in_doubt, elapsed_s)
        reasons += [f"no reading from {self._specs[n].about or n}" for n in overdue if n not in covered]
        if not self._complete:
            lacking = self._lacking(set(state.silent_s))
            self._complete = lacking is None
            state.incomplete_s = _aged(state.incomplete_s, elapsed_s, self._soonest_s, bool(in_doubt))
            if lacking and state.incomplete_s >= self._soonest_s and not reasons:
                reasons.append(lacking)

        if IN_SERVICE in readings:
            state.in_service = bool(readings[IN_SERVICE][1][-1] >= 0.5)
        elif readings and not state.in_service:
            # A dead switch must not keep working sensors unwatched.
            state.in_service = IN_SERVICE not in self.live()
        return reasons

    def _excuse(self, dead: Feed) -> None:
        """When the source returns, its channels get their full time to show up."""
        unexcused_s = self.state.unexcused_s
        for name in self._channels_of(dead) or self._specs:
            if unexcused_s.get(name, math.inf) < self._stale_s[name]:
                unexcused_s[name] = 0.0

    def _overdue_channels(self, readings: Readings, in_doubt: set[str], elapsed_s: float) -> list[str]:
        state, overdue = self.state, []
        for name in state.silent_s:
            state.silent_s[name] += elapsed_s
        for name in readings:
            state.silent_s[name] = state.unexcused_s[name] = 0.0
        for name, silent_s in state.unexcused_s.items():
            if name not in readings and name != IN_SERVICE:
                state.unexcused_s[name] = _aged(silent_s, elapsed_s, self._stale_s[name], name in in_doubt)
                if state.unexcused_s[name] >= self._stale_s[name]:
                    overdue.append(name)
        return overdue


def _aged(silent_s: float, elapsed_s: float, limit_s: float, in_doubt: bool) -> float:
    """A silence in doubt stops just short of the limit, unless it was past it already."""
    if in_doubt and silent_s < limit_s:
        return min(silent_s + elapsed_s, math.nextafter(limit_s, 0.0))
    return silent_s + elapsed_s

"""Which channels and sources have fallen silent. Silence is a fault, never evidence."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence

import msgspec

from edge.core.sharing import shared_mapping
from edge.monitor.timeline import Feed
from edge.profiles.channels import IN_SERVICE, ChannelSpec

MISSED_POLLS = 2.5
POLLED_AFTER_SLICES = 60
"""No channel that is sent only on change comes in so many slices running."""
POLLED_BUTTON_STALE_S = 5.0
_INTERVAL_MEMORY = 0.8
_POLL_JITTER = 1.25


class PresenceState(msgspec.Struct, omit_defaults=True, gc=False):
    silent_s: dict[str, float] = {}
    """For each channel that has ever had a reading."""
    unexcused_s: dict[str, float] = {}
    """The same without the time in which a shared source was dead, and also for channels only expected."""
    source_silent_s: dict[str, float] = {}
    incomplete_s: float = 0.0
    intervals_s: dict[str, float] = {}
    """Lately between the readings of each channel with a `slowest_poll_s`."""
    streaks: dict[str, int] = {}
    """For each `on_change` channel, the slices running in which it came. It stops once that shows polling."""
    dismissed: list[str] = []
    """Taken away on purpose, and so not missed beside their partners."""
    in_service: bool = True
    out_of_service_s: float = 0.0


class Presence:
    def __init__(
        self,
        channels: Mapping[str, ChannelSpec],
        lacking: Callable[[set[str]], str | None],
        feeds: Sequence[Feed],
        channels_of: Callable[[Feed], Sequence[str]],
    ) -> None:
        self._specs, self._lacking, self._feeds, self._channels_of = channels, lacking, feeds, channels_of
        self._timeouts_s = shared_mapping(
            (n, feed.timeout_s) for feed in feeds for n in feed.rules or channels
        )
        self.restore(PresenceState())

    def restore(self, state: PresenceState) -> None:
        """Channels and sources that the config no longer has are forgotten."""
        offered, named = self._timeouts_s, self._named()
        self.state: PresenceState = msgspec.structs.replace(
            state,
            silent_s={name: s for name, s in state.silent_s.items() if name in offered},
            unexcused_s={name: 0.0 for name in offered if name in named}
            | {name: s for name, s in state.unexcused_s.items() if name in offered},
            streaks={name: streak for name, streak in state.streaks.items() if name in offered},
            source_silent_s={f.source: state.source_silent_s.get(f.source, 0.0) for f in self._feeds},
            in_service=state.in_service or IN_SERVICE not in offered,
        )
        self._complete = self.settled = False
        """Whether another slice like the last would change nothing."""
        self._limits_s = {name: self._limit_s(name) for name in offered}
        for name in self.state.silent_s:
            self._expect_partners(name)

    def forget_silent(self) -> bool:
        """For a sensor that was taken away on purpose."""
        state = self.state
        silent = state.unexcused_s.keys() - self.live() - (self._named() - state.silent_s.keys())
        for name in silent:
            state.silent_s.pop(name, None)
            del state.unexcused_s[name]
        state.dismissed = sorted({*state.dismissed, *silent})
        self.restore(state)
        return bool(silent)

    def live(self) -> set[str]:
        return {name for name, silent_s in self.state.silent_s.items() if silent_s < self._limits_s[name]}

    def held_since(self, seconds: float) -> list[str]:
        """The channels that need not speak again, and did within this time but not in the latest slice."""
        silences_s = self.state.silent_s.items()
        return [name for name, s in silences_s if 0 < s < seconds and self._limits_s[name] == math.inf]

    def expect(self, channels: Collection[str]) -> None:
        """They are wired, since something comes from them."""
        for name in channels:
            self.state.unexcused_s.setdefault(name, 0.0)

    def faults(
        self, present: Collection[str], repeated: Collection[str], heard: Sequence[bool], elapsed_s: float
    ) -> list[str]:
        """Take note of a slice, and name what has been silent for too long.

        `repeated` are the `on_change` channels that sent the same value again, and `heard` is by feed.
        """
        state = self.state
        self.settled = all(heard)
        self._note_readings(present, repeated, elapsed_s)
        reasons: list[str] = []
        covered: set[str] = set()  # By the reason given for their source.
        in_doubt: set[str] = set()  # Their shared source may be dead, which someone else would report.
        for feed, has_rows in zip(self._feeds, heard, strict=True):
            silent_s = 0.0 if has_rows else state.source_silent_s[feed.source] + elapsed_s
            state.source_silent_s[feed.source] = silent_s
            if has_rows:
                continue
            channels = self._channels_of(feed) or self._specs
            if feed.shared:
                in_doubt.update(name for name in channels if self._limits_s.get(name) != math.inf)
                if silent_s > feed.timeout_s:
                    self._excuse(channels)
            elif silent_s >= self._source_limit_s(feed, channels):
                covered.update(channels)
                reasons.append(f'no data from source "{feed.source}"' if feed.source else "no data")

        for name, silent_s in state.unexcused_s.items():
            if name not in present and name != IN_SERVICE:
                limit_s = self._limits_s[name]
                state.unexcused_s[name] = _aged(silent_s, elapsed_s, limit_s, name in in_doubt)
                self.settled &= limit_s == math.inf
                if state.unexcused_s[name] >= limit_s and name not in covered:
                    reasons.append(f"no reading from {self._specs[name].about or name}")
        if not self._complete:
            lacking, limit_s = self._lacking(set(state.silent_s)), self._soonest_s(self._limits_s)
            self._complete, self.settled = lacking is None, False
            state.incomplete_s = _aged(state.incomplete_s, elapsed_s, limit_s, bool(in_doubt))
            if lacking and state.incomplete_s >= limit_s and not reasons:
                reasons.append(lacking)
        self.settled &= IN_SERVICE in present or IN_SERVICE not in self.live()
        return reasons

    def _note_readings(self, present: Collection[str], repeated: Collection[str], elapsed_s: float) -> None:
        state = self.state
        for name in state.silent_s:
            state.silent_s[name] += elapsed_s
        for name, streak in state.streaks.items():
            if streak < POLLED_AFTER_SLICES and name not in present and name in state.silent_s:
                state.streaks[name] = 0
                self.settled &= state.silent_s[name] > _POLL_JITTER * self._specs[name].slowest_poll_s
        for name in present:
            spec, interval_s = self._specs[name], state.silent_s.get(name)
            if interval_s is None:
                self._expect_partners(name)
            state.silent_s[name] = state.unexcused_s[name] = 0.0
            if spec.on_change and state.streaks.get(name, 0) < POLLED_AFTER_SLICES:
                is_poll = name in repeated and (interval_s or 0.0) <= _POLL_JITTER * spec.slowest_poll_s
                is_poll &= spec.stale_s < math.inf  # A button may say the same twice on connecting.
                state.streaks[name] = POLLED_AFTER_SLICES if is_poll else state.streaks.get(name, 0) + 1
                self.settled = False
            if spec.slowest_poll_s and interval_s:
                remembered_s = _INTERVAL_MEMORY * state.intervals_s.get(name, 0.0)
                state.intervals_s[name] = min(max(interval_s, remembered_s), spec.slowest_poll_s)
            if spec.on_change or spec.slowest_poll_s:
                self._limits_s[name] = self._limit_s(name)
                self.settled &= self._limits_s[name] == max(self._stale_s(name), self._timeouts_s[name])

    def _limit_s(self, name: str) -> float:
        spec, state = self._specs[name], self.state
        if spec.on_change and 0 <= state.streaks.get(name, -1) < POLLED_AFTER_SLICES:
            return math.inf
        polls_s = MISSED_POLLS * state.intervals_s.get(name, spec.slowest_poll_s)
        return max(self._stale_s(name), self._timeouts_s[name], polls_s)

    def _stale_s(self, name: str) -> float:
        """A button need never speak. But one that has been polled is missed, as when its plug is pulled."""
        stale_s = self._specs[name].stale_s
        is_polled = self.state.streaks.get(name) == POLLED_AFTER_SLICES
        return POLLED_BUTTON_STALE_S if is_polled and stale_s == math.inf else stale_s

    def _source_limit_s(self, feed: Feed, channels: Collection[str]) -> float:
        limit_s = self._soonest_s(channels)
        if limit_s == math.inf and not any(self._specs[name].on_change for name in channels):
            limit_s = self._soonest_s(self._limits_s)
        return max(limit_s, feed.timeout_s)

    def _soonest_s(self, channels: Collection[str]) -> float:
        """The silence after which the first of these would be missed."""
        limits_s = {name: self._limits_s.get(name, math.inf) for name in channels}
        of_heard = min((s for name, s in limits_s.items() if name in self.state.silent_s), default=math.inf)
        return of_heard if of_heard < math.inf else min(limits_s.values(), default=math.inf)

    def _named(self) -> set[str]:
        """The channels that the config names."""
        return {name for feed in self._feeds for name in feed.rules or () if name not in feed.optional}

    def _expect_partners(self, heard: str) -> None:
        """A config that names some of a set has said which there are."""
        if (together := self._specs[heard].together) is not None:
            partners = {name for name in self._timeouts_s if self._specs[name].together == together}
            if not partners & self._named():
                self.expect(sorted(partners.difference(self.state.dismissed)))

    def _excuse(self, channels: Collection[str]) -> None:
        """When their source returns, they get their full time to show up."""
        unexcused_s = self.state.unexcused_s
        for name in channels:
            if name in unexcused_s and unexcused_s[name] < self._limits_s[name]:
                unexcused_s[name] = 0.0


def _aged(silent_s: float, elapsed_s: float, limit_s: float, in_doubt: bool) -> float:
    """A silence in doubt stops just short of the limit, unless it was past it already."""
    if in_doubt and silent_s < limit_s:
        return min(silent_s + elapsed_s, math.nextafter(limit_s, 0.0))
    return silent_s + elapsed_s

"""From closed slices to the readings that signals may use, and each channel's health."""

import functools
import itertools
import math
import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence, Set
from typing import NamedTuple

import msgspec
import numpy as np

from edge.core.arrays import IntArray
from edge.core.channel_status import ChannelState, ChannelStatus
from edge.core.sharing import shared, shared_mapping
from edge.monitor.buttons import ButtonEvent, ButtonState, button_events
from edge.monitor.presence import Presence, PresenceState
from edge.monitor.quality import Flaw, Quality, QualityState
from edge.monitor.timeline import ClosedSlices, Feed
from edge.profiles.channels import IN_SERVICE
from edge.profiles.profile import Profile
from edge.signals.run import Availability, Series

RATE_WINDOW_S = 10.0

_NONE: Set[str] = frozenset()


class CheckedSlices(msgspec.Struct, gc=False):
    readings: dict[str, Series]
    buttons: Mapping[int, list[ButtonEvent]]
    availability: list[Availability]
    faults: list[Sequence[str]]


class _Pattern(NamedTuple):
    """What came in one slice."""

    heard: Sequence[bool]
    present: Sequence[str]
    impossible: Sequence[str]
    in_service: bool | None


class SensorsState(msgspec.Struct, omit_defaults=True):
    quality: QualityState = msgspec.field(default_factory=QualityState)
    buttons: dict[str, ButtonState] = {}
    last: dict[str, float] = {}
    """Each channel's latest possible reading."""


class Sensors:
    def __init__(
        self,
        profile: Profile,
        feeds: Sequence[Feed],
        channels_of: Callable[[Feed], Sequence[str]],
        counters: Counter[str],
    ) -> None:
        self._profile, self._feeds, self._counters = profile, feeds, counters
        self.presence = Presence(profile.channels, profile.missing_channels, feeds, channels_of)
        self._quality = Quality(profile.channels)
        self._buttons: dict[str, ButtonState] = {}
        self._last: dict[str, float] = {}
        self._pattern: _Pattern | None = None
        self._result: tuple[Availability, Sequence[str]] = (Availability(_NONE, _NONE, _NONE, True), ())
        self._faulty: Set[str] = _NONE
        self._out_of_range: Set[str] = _NONE
        self._counts: dict[str, int] = {}
        self._counted_from_s: float | None = None
        self._rates_hz: Mapping[str, float] = {}

    def save(self) -> SensorsState:
        return SensorsState(self._quality.state, self._buttons, self._last)

    def restore(self, presence: PresenceState, state: SensorsState) -> None:
        self.presence.restore(presence)
        self._quality.state, self._buttons, self._last = state.quality, state.buttons, state.last

    def wait(self, elapsed_s: float) -> list[str]:
        """The faults after this long with no timeline."""
        return self.presence.faults((), (), [False] * len(self._feeds), elapsed_s)

    def check(self, closed: ClosedSlices) -> CheckedSlices:
        possible, impossible = self._split(closed)
        buttons = button_events(self._profile.buttons, self._buttons, possible, len(closed.edges_s) - 1)
        checked = CheckedSlices(possible, buttons, [], [])
        slice_s, presence, serves = self._profile.slice_s, self.presence, True
        withheld: list[tuple[int, str, float]] = []
        for index, pattern in enumerate(_patterns(closed, possible, impossible)):
            skipped = 0 if index else closed.skipped
            if skipped or not presence.settled or not presence.state.in_service or pattern != self._pattern:
                repeated = [name for name in pattern.present if self._repeats(name, possible, index)]
                away_s = presence.state.out_of_service_s
                self._pattern, self._result = pattern, self._step(pattern, repeated, (skipped + 1) * slice_s)
                if 0 < away_s < self._profile.out_of_service_s and self._result[0].in_service:
                    changed = presence.held_since(away_s + slice_s * (skipped + 0.5))
                    withheld += [(index, name, self._before(name, possible, index)) for name in changed]
            checked.availability.append(self._result[0])
            serves &= self._result[0].in_service
            checked.faults.append(self._result[1])
        self._count(possible, closed.edges_s)
        flaws = self._quality.flaws(possible, closed.edges_s)
        for index, found in flaws.items():
            checked.availability[index] = _flawed(checked.availability[index], found)
            checked.faults[index] = [*checked.faults[index], *(flaw.reason for flaw in found)]
        self._faulty = checked.availability[-1].faulty
        if flaws or not serves:
            checked.readings = {n: _while_live(n, one, checked.availability) for n, one in possible.items()}
        for index, name, value in withheld:  # What changed out of service will not be sent again.
            if not math.isnan(value):  # A state of release 0.1.0 has no last readings.
                series = checked.readings.get(name) or Series.empty(len(checked.faults))
                checked.readings[name] = series.with_reading(index, closed.edges_s[index], value)
        for group in self._profile.simultaneous:
            for index, reason in self._quality.apart(group, checked.readings, len(checked.faults)):
                checked.faults[index] = [*checked.faults[index], reason]
        return checked

    def status(self, blamed: Set[str]) -> dict[str, ChannelStatus]:
        """`blamed` are those that a signal has just found at fault."""
        presence, live = self.presence.state, self.presence.live()
        faulty = {*blamed, *self._faulty, *(self._out_of_range - live)}

        def state(name: str) -> ChannelState:
            heard: ChannelState = "silent" if name in presence.silent_s else "never_heard"
            return "faulty" if name in faulty else "working" if name in live else heard

        return {
            name: ChannelStatus(
                state=state(name),
                expected=name in presence.unexcused_s,
                about=spec.about,
                unit=spec.unit,
                rate_hz=self._rates_hz.get(name) if name in live or name in self._faulty else None,
                reading=self._last.get(name) if name in live or name in self._faulty else None,
            )
            for name, spec in self._profile.channels.items()
        }

    def _split(self, closed: ClosedSlices) -> tuple[dict[str, Series], dict[str, Series]]:
        """The possible readings, and the impossible ones."""
        samples, bounds = closed.samples, closed.bounds
        t, channels, values = samples.t, samples.channels, samples.values
        possible: dict[str, Series] = {}
        impossible: dict[str, Series] = {}
        lowest, highest = (
            (float(values.min()), float(values.max())) if len(t) > 1 and channels else (0.0, 0.0)
        )
        for column, (name, least, most) in enumerate(self._profile.limits(channels)):
            possible[name] = series = Series(t, values[:, column], bounds)
            if len(t) == 1:
                lowest = highest = series.values.item()
            if least <= lowest and highest <= most:  # Usual, and quicker than comparing each.
                continue
            if np.count_nonzero(kept := (series.values >= least) & (series.values <= most)) == len(t):
                continue
            if self._profile.channels[name].clips:
                kept = kept | np.isinf(series.values)
                series = series._replace(
                    values=np.where(kept, series.values.clip(least, most), series.values)
                )
            possible[name] = series.where(kept)
            if (wrong := ~kept & ~np.isnan(series.values)).any():
                impossible[name] = series.where(wrong)
                self._counters["impossible_readings"] += len(impossible[name].t)
        return possible, impossible

    def _repeats(self, name: str, readings: Mapping[str, Series], index: int) -> bool:
        if not self._profile.channels[name].on_change:
            return False
        start, stop = readings[name].bounds[index : index + 2]
        values = [self._before(name, readings, index), *readings[name].values[start:stop].tolist()]
        return any(a == b for a, b in itertools.pairwise(values))

    def _before(self, name: str, readings: Mapping[str, Series], index: int) -> float:
        """A channel's last reading before a slice."""
        start = readings[name].bounds[index] if name in readings else 0
        return readings[name].values.item(start - 1) if start else self._last.get(name, math.nan)

    def _step(
        self, pattern: _Pattern, repeated: Sequence[str], elapsed_s: float
    ) -> tuple[Availability, Sequence[str]]:
        presence, state = self.presence, self.presence.state
        if pattern.impossible or self._out_of_range:
            presence.expect(pattern.impossible)
            self._out_of_range = {*self._out_of_range, *pattern.impossible}.difference(pattern.present)
        faults = presence.faults(pattern.present, repeated, pattern.heard, elapsed_s)
        live = presence.live()
        if pattern.in_service is not None:
            state.in_service = pattern.in_service
        elif pattern.present and IN_SERVICE not in live:
            state.in_service = True  # A dead switch must not keep working sensors unwatched.
        state.out_of_service_s = 0.0 if state.in_service else state.out_of_service_s + elapsed_s
        limit_s = self._profile.out_of_service_s
        if overdue := state.out_of_service_s >= limit_s:
            faults.insert(0, f"out of service for more than {limit_s / 3600:g} h")
        serving = state.in_service or overdue
        availability = Availability(
            frozenset(live if serving else ()), frozenset(state.silent_s), _NONE, serving
        )
        return shared(availability), faults

    def _count(self, possible: Mapping[str, Series], edges_s: Sequence[float]) -> None:
        """For the rates and latest readings in `status`."""
        counts = self._counts
        for name, (_, values, _) in possible.items():
            if len(values):
                counts[name], self._last[name] = counts.get(name, 0) + len(values), values.item(-1)
        if self._counted_from_s is None:
            self._counted_from_s = edges_s[0]
        span_s = edges_s[-1] - self._counted_from_s
        if (
            span_s >= RATE_WINDOW_S * (1 if self._rates_hz else 0.2)
            and sum(counts.values()) >= 3 * len(counts) > 0
        ):
            self._rates_hz = shared_mapping((name, float(f"{n / span_s:.3g}")) for name, n in counts.items())
            self._counts, self._counted_from_s = {}, edges_s[-1]


def _patterns(
    closed: ClosedSlices, possible: Mapping[str, Series], impossible: Mapping[str, Series]
) -> list[_Pattern]:
    count, filled = len(closed.edges_s) - 1, _filled(closed.bounds)
    if len(closed.feed_bounds) == 1 and IN_SERVICE not in possible and all(filled):
        for series in possible.values():
            if series.bounds is not closed.bounds:
                break
        else:
            return [_complete(closed.samples.channels)] * count
    heard = [filled if bounds is closed.bounds else _filled(bounds) for bounds in closed.feed_bounds]
    has = [
        filled if series.bounds is closed.bounds else _filled(series.bounds) for series in possible.values()
    ]
    wrong = [_filled(series.bounds) for series in impossible.values()]
    serving: list[bool | None] = [None] * count
    if IN_SERVICE in possible:
        last = possible[IN_SERVICE].summary("last").tolist()
        serving = [None if math.isnan(value) else value >= 0.5 for value in last]
    patterns: list[_Pattern] = []
    feeds, channels = len(heard), len(heard) + len(has)
    for (in_service, *marks), alike in itertools.groupby(zip(serving, *heard, *has, *wrong, strict=True)):
        present = [name for name, mark in zip(possible, marks[feeds:channels], strict=True) if mark]
        out_of_range = [name for name, mark in zip(impossible, marks[channels:], strict=True) if mark]
        patterns += [_Pattern(marks[:feeds], present, out_of_range, in_service)] * len(list(alike))
    return patterns


@functools.lru_cache(64)
def _complete(channels: tuple[str, ...]) -> _Pattern:
    """The usual one: a sole source gave a possible reading of each of its channels."""
    return _Pattern([True], list(channels), [], None)


def _filled(bounds: IntArray) -> list[bool]:
    rows = bounds.tolist()
    return list(map(operator.lt, rows, rows[1:]))


def _flawed(availability: Availability, flaws: Sequence[Flaw]) -> Availability:
    frozen = {name for flaw in flaws if flaw.frozen for name in flaw.channels}
    faulty = {name for flaw in flaws for name in flaw.channels if name in availability.fitted}
    return availability._replace(live=availability.live - frozen, faulty=faulty)


def _while_live(name: str, series: Series, availability: Sequence[Availability]) -> Series:
    return series.where(np.repeat([name in one.live for one in availability], np.diff(series.bounds)))

"""A site's period in figures: hours watched, measures and alarms, the worst monitor first."""

import bisect
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import get_args

from edge.core.errors import InputError
from edge.core.messages import Priority
from edge.storage.alarm_reader import AlarmReader
from edge.workbench.history.figures import MonitorFigures
from edge.workbench.history.held_rows import DISK_LAG, Interval, downtimes, held_rows, unix_s
from edge.workbench.history.monitors import MonitorInfo, SiteInfo
from edge.workbench.history.occurrences import Occurrence, fold
from edge.workbench.history.periods import Logged

_BINS = (("hour", timedelta(hours=1)), ("day", timedelta(days=1)), ("week", timedelta(days=7)))
_MAX_BINS = 72


@dataclass(frozen=True)
class MonitorPeriod:
    name: str
    info: MonitorInfo
    figures: MonitorFigures
    alarms: list[Occurrence]
    """The newest first, without tests."""
    active: list[Occurrence]
    """Those that outlast the period, unless they are marked false."""


@dataclass(frozen=True)
class SitePeriod:
    site: str
    since_s: float
    until_s: float
    is_cut: bool
    """Whether the database begins later than was asked for, so that `since_s` is its beginning."""
    bin_name: str
    bin_starts_s: list[float]
    downtimes: list[Interval]
    monitors: list[MonitorPeriod]
    other_alarms: list[Occurrence]
    """Of `system`, and of monitors that have left the config."""


def site_period(
    reader: AlarmReader, site: SiteInfo, since: datetime, until: datetime, monitor: str | None = None
) -> SitePeriod:
    now = datetime.now(UTC)
    first, last = reader.logged_period() or (now, now)
    is_cut, since, until = first > since, max(first, since), min(until, now)
    asked_until = until
    if since < last < until and now - last < DISK_LAG:
        until = last
    if since >= until:
        raise InputError("nothing was logged in this period, so there is nothing to report.")
    since_s, until_s = since.timestamp(), until.timestamp()
    bin_name, starts_s = _bins(since, until)
    infos = {name: info for name, info in site.monitors.items() if monitor in (None, name)}
    figures = {name: MonitorFigures(info.status) for name, info in infos.items()}
    period, ends_s = Logged(reader, monitor, since, until, None), [*starts_s[1:], until_s]
    for row, start_s, end_s in held_rows(
        period, {name: info.slice_s for name, info in infos.items()}, until_s
    ):
        if row.monitor in figures:
            number = bisect.bisect_right(starts_s, start_s) - 1
            while ends_s[number] < end_s:
                figures[row.monitor].add(row, number, ends_s[number] - start_s)
                number, start_s = number + 1, ends_s[number]
            figures[row.monitor].add(row, number, end_s - start_s)

    alarms: dict[str | None, list[Occurrence]] = defaultdict(list)
    for one in fold(reader.occurrence_events(reader.occurrences(monitor, since, asked_until))):
        if one.has_onset and not one.test and (not one.cleared or unix_s(one.cleared) >= since_s):
            alarms[one.monitor if one.monitor in infos else None].append(one)
    monitors = [
        MonitorPeriod(name, info, figures[name], alarms[name], _active(alarms[name], asked_until.timestamp()))
        for name, info in infos.items()
    ]
    down = [(max(start_s, since_s), min(end_s, until_s)) for start_s, end_s in downtimes(period)]
    return SitePeriod(
        site.name,
        since_s,
        until_s,
        is_cut,
        bin_name,
        starts_s,
        down,
        _worst_first(monitors),
        alarms[None],
    )


def _bins(since: datetime, until: datetime) -> tuple[str, list[float]]:
    """They begin at local midnight, or on the hour."""
    name, length = next((bin for bin in _BINS if (until - since) / bin[1] <= _MAX_BINS), _BINS[-1])
    start = since.astimezone().replace(minute=0, second=0, microsecond=0)
    if name != "hour":
        start = start.replace(hour=0, tzinfo=None)  # So that days follow a change to or from summer time.
    starts_s = ((start + n * length).timestamp() for n in range(int((until - since) / length) + 3))
    return name, [start_s for start_s in starts_s if start_s < until.timestamp()]


def _active(alarms: Sequence[Occurrence], at_s: float) -> list[Occurrence]:
    newest = {alarm.alarm: alarm for alarm in reversed(alarms)}.values()
    lasting = (alarm for alarm in newest if not alarm.cleared or unix_s(alarm.cleared) >= at_s)
    return [alarm for alarm in lasting if alarm.verdict != "false"]


def _worst_first(monitors: Sequence[MonitorPeriod]) -> list[MonitorPeriod]:
    """By the priority of an active alarm, the last status word, past alarms, and its worst measure."""
    badness = _badness(monitors)

    def rank(one: MonitorPeriod) -> tuple[float, ...]:
        real = [alarm for alarm in one.alarms if alarm.verdict != "false"]
        priority = max((get_args(Priority).index(alarm.priority) for alarm in one.active), default=-1)
        words = one.figures.latest_words()
        warning = max((spec.warn.index(word) for _, spec, word in words if word in spec.warn), default=-1)
        unseen = not one.figures.watched.value or any(word in spec.blind for _, spec, word in words)
        return priority, warning, unseen, len(real), *badness[one.name]

    return sorted(monitors, key=rank, reverse=True)


def _badness(monitors: Sequence[MonitorPeriod]) -> dict[str, list[float]]:
    """For each of a monitor's measures, the share of its fellows that do better. The largest comes first."""
    values: dict[str, list[tuple[float, str]]] = defaultdict(list)
    for one in monitors:
        for figure in one.figures.measures:
            if figure.worse and (value := figure.value) is not None:
                values[figure.title].append((value if figure.worse == "higher" else -value, one.name))
    shares: dict[str, list[float]] = {one.name: [] for one in monitors}
    for pairs in values.values():
        ordered = sorted(value for value, _ in pairs)
        for value, name in pairs:
            shares[name].append(bisect.bisect_left(ordered, value) / len(ordered))
    return {name: sorted(found, reverse=True) for name, found in shares.items()}

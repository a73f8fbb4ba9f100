"""A period of the database: what happened, and what one monitor believed. It needs no running daemon."""

import math
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Annotated

import msgspec
import numpy as np

from edge.core.errors import InputError
from edge.core.text import plain, sentence
from edge.storage.alarm_reader import AlarmReader
from edge.web.charts import Band, Chart, Span
from edge.web.live.beliefs import BeliefSeries, alarm_graphs, node_graphs
from edge.workbench.history.curves import logged_curves
from edge.workbench.history.held_rows import DISK_LAG, downtimes, unix_s
from edge.workbench.history.monitors import MonitorInfo
from edge.workbench.history.occurrences import Occurrence, fold
from edge.workbench.history.periods import Logged

MAX_CURVE_DAYS = 32
MAX_SPANS = 2000
_DAY = timedelta(days=1)
_EARLIEST, _LATEST = datetime(1900, 1, 1, tzinfo=UTC), datetime(3000, 1, 1, tzinfo=UTC)

Instant = Annotated[datetime, msgspec.Meta(tz=True)]


class PeriodQuery(msgspec.Struct, forbid_unknown_fields=True):
    since: Instant = _EARLIEST
    until: Instant = _LATEST
    last_s: Annotated[float, msgspec.Meta(gt=0, le=1e9)] | None = None
    """Up to now by this machine's clock, which labelled the rows and may differ from the browser's."""
    monitor: str | None = None
    limit: Annotated[int, msgspec.Meta(ge=1, le=10_000)] = 100

    def __post_init__(self) -> None:
        if self.last_s:
            self.until = datetime.now(UTC)
            self.since = self.until - timedelta(seconds=self.last_s)
        if not _EARLIEST <= self.since < self.until <= _LATEST:
            raise ValueError("a period must end after it begins, and lie between the years 1900 and 3000")


class HistoryPage(msgspec.Struct, frozen=True):
    occurrences: list[Occurrence]
    """The newest first."""
    has_more: bool
    boxed: list[str]
    """The occurrences that have a black box."""
    downtimes: list[tuple[float, float]]
    """In Unix time. Nothing could be raised then, and an empty list of alarms must not hide that."""


def history_page(reader: AlarmReader, period: PeriodQuery) -> HistoryPage:
    ids = reader.occurrences(period.monitor, period.since, period.until, period.limit + 1)
    found, has_more = fold(reader.occurrence_events(ids[: period.limit])), len(ids) > period.limit
    since = max(period.since, datetime.fromisoformat(found[-1].time)) if has_more else period.since
    down = downtimes(Logged(reader, None, since, period.until, None))
    boxed = set(reader.black_box_occurrences()).intersection(ids)
    return HistoryPage(found, has_more, list(boxed), down[-period.limit :])


def belief_chart(reader: AlarmReader, period: PeriodQuery, info: MonitorInfo) -> Chart:
    """Its x is Unix time."""
    if period.monitor is None or period.until - period.since > MAX_CURVE_DAYS * _DAY:
        raise InputError("Curves are drawn for one monitor, and for up to a month at a time.")
    series, bands = _series(reader, period, info), _alarm_bands(reader, period)
    starts_s = [*series.x[:1].tolist(), *(span.start for band in bands for span in band.spans)]
    graphs, nodes = alarm_graphs(series, info.alarms), node_graphs(series, info.status, info.alarms)
    start_s, end_s = min(starts_s, default=period.since.timestamp()), _end_s(period)
    return Chart(start_s, end_s, graphs or nodes, bands, nodes if graphs else [])


def _end_s(period: PeriodQuery) -> float:
    now = datetime.now(UTC)
    return (now if period.since < now < period.until else period.until).timestamp()


def _alarm_bands(reader: AlarmReader, period: PeriodQuery) -> list[Band]:
    """One for each alarm, so that no label can be taken for another's. The gravest come first."""
    spans: dict[tuple[bool, str], list[Span]] = defaultdict(list)
    ids = reader.occurrences(period.monitor, period.since, period.until, MAX_SPANS)
    for one in fold(reader.occurrence_events(ids)):
        if one.has_onset and not one.test:
            later = spans[not one.is_grave, one.alarm]
            end_s = unix_s(one.cleared) if one.cleared else later[-1].start if later else math.inf
            start_s, end_s = max(unix_s(one.time), period.since.timestamp()), min(end_s, _end_s(period))
            if start_s <= end_s:
                later.append(Span(start_s, end_s, "", "alarm" if one.is_grave else "warning"))
    return [Band(sentence(plain(name)), found) for (_, name), found in sorted(spans.items()) if found]


def _series(reader: AlarmReader, period: PeriodQuery, info: MonitorInfo) -> BeliefSeries:
    logged = Logged(reader, period.monitor, period.since, period.until, None)
    x, curves = logged_curves(logged, info.slice_s, info.status)
    rows = np.argsort(x, kind="stable")  # The wall clock may have been set back.
    ends_in_gap = len(x) > 0 and _end_s(period) - x.max() > DISK_LAG.total_seconds() + info.slice_s
    gap = [math.nan] * int(ends_in_gap)
    beliefs = {
        node: {s: np.append(y[rows], gap) for s, y in states.items()} for node, states in curves.items()
    }
    return BeliefSeries(np.append(x[rows], x[rows][-1:] if ends_in_gap else []), beliefs)

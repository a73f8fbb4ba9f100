"""A period of the database: what happened, and what one monitor believed. It needs no running daemon."""

import heapq
import itertools
from datetime import UTC, datetime, timedelta
from typing import Annotated

import msgspec
import numpy as np

from edge.control.status import MonitorReport
from edge.core.errors import InputError
from edge.core.messages import Event
from edge.profiles.status import IMPLIED_STATUS
from edge.storage.reader import Reader
from edge.web.charts import Chart, decimated_rows
from edge.web.live.beliefs import BeliefSeries, alarm_graphs, node_graphs
from edge.web.live.summary import plain
from edge.workbench.drawing.plots import Mark
from edge.workbench.history.curves import Track, logged_curves
from edge.workbench.history.held_rows import unix_s
from edge.workbench.history.periods import Logged

MAX_CURVE_DAYS = 8
MAX_MARKS = 100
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


class HistoryRow(msgspec.Struct, frozen=True):
    time: str
    monitor: str
    what: str
    """The kind of event, or of the daemon's note."""
    event: Event | None = None
    note: str = ""
    has_black_box: bool = False


class HistoryPage(msgspec.Struct, frozen=True):
    rows: list[HistoryRow]
    """The newest first."""
    has_more: bool
    monitors: list[str]


def history_page(reader: Reader, period: PeriodQuery) -> HistoryPage:
    boxed = set(reader.black_box_occurrences())
    events = (
        HistoryRow(
            e.time or "", e.monitor, e.event, e, has_black_box=e.event == "raised" and e.occurrence in boxed
        )
        for e in reader.events(period.monitor, period.since, period.until)
    )
    # While the daemon was down nothing could be raised, and an empty list must not hide that.
    notes = (
        HistoryRow(note.time, note.monitor, note.kind, note=note.message)
        for note in reader.journal("system", period.since, period.until)
        if note.kind in ("start", "stop", "gap")
    )
    numbered = enumerate(itertools.chain(notes, events))
    newest = heapq.nlargest(period.limit + 1, numbered, key=lambda pair: (pair[1].time, pair[0]))
    rows = [row for _, row in newest]
    return HistoryPage(rows[: period.limit], len(rows) > period.limit, reader.monitors())


def belief_chart(reader: Reader, period: PeriodQuery, monitor: MonitorReport | None) -> Chart:
    """Its x is Unix time. Without the daemon's report on the monitor, it lacks the alarms' graphs."""
    if period.monitor is None or period.until - period.since > MAX_CURVE_DAYS * _DAY:
        raise InputError("Curves are drawn for one monitor, and for up to a week at a time.")
    series = _decimated_by_day(reader, period, (monitor.slice_s if monitor else None) or 0.0)
    raised = (e for e in reader.events(period.monitor, period.since, period.until) if e.event == "raised")
    marks = [Mark(unix_s(e.time), plain(e.alarm)) for e in raised if e.time and not e.test]
    graphs = alarm_graphs(series, monitor.alarms if monitor else {}) + node_graphs(series)
    start_s = min([*series.x[:1].tolist(), *(mark.x for mark in marks)], default=period.since.timestamp())
    return Chart(start_s, period.until.timestamp(), graphs, marks[-MAX_MARKS:])


def _decimated_by_day(reader: Reader, period: PeriodQuery, slice_s: float) -> BeliefSeries:
    """A busy week would not fit in a small computer's memory all at once."""
    track, since = Track(), period.since
    while since < period.until:
        until = min(since + _DAY, period.until)
        last_s = until.timestamp() if until < period.until else 0.0
        x, curves = logged_curves(
            Logged(reader, period.monitor, since, until, None), slice_s, IMPLIED_STATUS, last_s
        )
        asked = np.argsort(x, kind="stable")  # The wall clock may have been set back.
        in_order = (y[asked] for states in curves.values() for y in states.values())
        for row in asked[decimated_rows(x[asked], in_order)]:
            track.add(
                x[row], {node: {s: y[row] for s, y in states.items()} for node, states in curves.items()}
            )
        since = until
    return BeliefSeries(np.array(track.x), track.curves())

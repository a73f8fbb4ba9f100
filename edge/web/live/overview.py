"""What the page shows of one poll of the daemon. Names are values, never keys, so any name will do."""

from collections import Counter
from typing import Annotated

import msgspec

from edge.control.status import AlarmReport, MonitorReport, SiteStatus
from edge.profiles.status import StatusSpec
from edge.web.charts import Chart
from edge.web.live import summary
from edge.web.live.beliefs import alarm_graphs, has_risen, node_graphs
from edge.web.live.health import ChannelRow, HealthView, channel_rows, health_view
from edge.web.live.poller import RECENT_S, StatusPoller
from edge.web.live.summary import Headline, Level

MAX_CARDS = 4
"""A site with more monitors gets a list of them."""
_SPANS_S = (60.0, 120.0, RECENT_S)


class AlarmCard(msgspec.Struct, frozen=True):
    monitor: str
    name: str
    meaning: str
    serious: bool
    report: AlarmReport


class MonitorRow(msgspec.Struct, frozen=True):
    name: str
    level: Level
    words: str


class MonitorCard(msgspec.Struct, frozen=True):
    name: str
    about: str
    level: Level
    words: str
    blindness: str | None
    """With this there are no beliefs or measures: they would be old."""
    quiet: bool
    beliefs: list[tuple[str, list[tuple[str, float]]]]
    measures: list[tuple[str, float | str, str]]
    """Each with its title and unit."""
    forecasts: list[tuple[str, float]]
    alarms: list[AlarmCard]
    channels: list[ChannelRow]
    chart: Chart


class OverviewQuery(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What the browser has open, so that a plant's thousands of monitors are not sent twice a second."""

    monitor: str | None = None
    search: str = ""
    level: Level | None = None
    rows: Annotated[int, msgspec.Meta(ge=0)] = 48
    alarms: Annotated[int, msgspec.Meta(ge=0)] = 5


class Overview(msgspec.Struct, frozen=True):
    site: str
    headline: Headline
    alarms: list[AlarmCard]
    """Those that are active, unacknowledged or shelved, the most pressing first."""
    alarm_count: int
    rows: list[MonitorRow]
    row_count: int
    """Of those that match."""
    level_counts: dict[Level, int]
    cards: list[MonitorCard]
    health: HealthView


class SiteDigest:
    """What all browsers need of one poll, worked out once."""

    def __init__(self, report: SiteStatus) -> None:
        self.report = report
        summaries = {name: summary.summarize(monitor, report) for name, monitor in report.monitors.items()}
        self._headline, self._health = summary.headline(report, summaries), health_view(report)
        self._names = [name for name, monitor in report.monitors.items() if monitor.profile]
        worst_first = summary.worst_first(report, {name: summaries[name] for name in self._names})
        self._rows = [MonitorRow(name, *summaries[name]) for name in worst_first]
        self._level_counts = Counter(row.level for row in self._rows)
        alarms = (
            _alarm(monitor_name, name, alarm)
            for monitor_name, monitor in report.monitors.items()
            for name, alarm in monitor.alarms.items()
            if summary.is_open(alarm) or alarm.shelved
        )
        self._alarms = sorted(alarms, key=lambda alarm: summary.urgency(alarm.report))

    def overview(self, poller: StatusPoller, query: OverviewQuery) -> Overview:
        report, chosen, sought = self.report, query.monitor, query.search.strip().casefold()

        def is_sought(row: MonitorRow) -> bool:
            return any(
                sought in text.casefold() for text in (row.name, row.words, *report.monitors[row.name].groups)
            )

        rows = [
            row for row in self._rows if query.level in (None, row.level) and (not sought or is_sought(row))
        ]
        alarms = [alarm for alarm in self._alarms if chosen in (None, alarm.monitor)]
        carded = [
            name for name in self._names if (name == chosen if chosen else len(self._names) <= MAX_CARDS)
        ]
        return Overview(
            report.site,
            self._headline,
            alarms[: query.alarms],
            len(alarms),
            rows[: query.rows],
            len(rows),
            self._level_counts,
            [_card(name, report, poller, in_full=bool(chosen)) for name in carded],
            self._health,
        )


def _alarm(monitor: str, name: str, alarm: AlarmReport) -> AlarmCard:
    return AlarmCard(monitor, name, summary.meaning(name, alarm), summary.is_serious(alarm), alarm)


def _card(name: str, report: SiteStatus, poller: StatusPoller, in_full: bool) -> MonitorCard:
    monitor, series = report.monitors[name], poller.recent(name)
    blindness = summary.blindness(monitor, report)
    fresh = MonitorReport(about="", alarms={}, t=0.0) if blindness else monitor
    table = report.status_tables[monitor.status_table]
    graphs = alarm_graphs(series, monitor.alarms)
    if not in_full:
        graphs[1:] = filter(has_risen, graphs[1:])
    if in_full or not graphs:
        graphs += node_graphs(series, table, monitor.alarms)
    measures = []
    for key, value in fresh.status.items():
        spec = table.get(key, StatusSpec())
        if (
            value is not None
            and (in_full or spec.report or spec.unit)
            and (spec.about or not isinstance(value, str))
        ):
            measures.append(
                (spec.title(key), spec.phrase(value) if isinstance(value, str) else value, spec.unit)
            )
    span_s = next(span_s for span_s in _SPANS_S if span_s >= -series.x.min(initial=0.0))
    return MonitorCard(
        name,
        monitor.about,
        *summary.summarize(monitor, report),
        blindness,
        monitor.quiet,
        [
            (node, [(table.get(node, StatusSpec()).phrase(state), p) for state, p in belief.items()])
            for node, belief in fresh.beliefs.items()
        ],
        measures,
        list(fresh.forecasts.items()),
        [_alarm(name, alarm_name, alarm) for alarm_name, alarm in monitor.alarms.items()],
        channel_rows(monitor, report),
        Chart(-span_s, 0.0, graphs),
    )

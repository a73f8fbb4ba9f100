"""What the page shows of one poll at the daemon. Names are values, never keys, so any name will do."""

import msgspec

from edge.control.status import AlarmReport, BrokerReport, MonitorReport, SiteStatus, SourceReport
from edge.profiles.status import StatusSpec
from edge.web.charts import Chart
from edge.web.live import summary
from edge.web.live.beliefs import alarm_graphs, node_graphs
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
    groups: tuple[str, ...]


class MonitorCard(msgspec.Struct, frozen=True):
    name: str
    about: str
    level: Level
    words: str
    blindness: str | None
    """With this there are no beliefs or measures: they would be old."""
    quiet: bool
    beliefs: list[tuple[str, list[tuple[str, float]]]]
    measures: list[tuple[str, float, str]]
    """Each with its title and unit."""
    forecasts: list[tuple[str, float]]
    alarms: list[AlarmCard]
    chart: Chart


class HealthView(msgspec.Struct, frozen=True):
    problems: list[str]
    uptime_s: float
    outbox: int
    broker: BrokerReport | None
    sources: list[tuple[str, SourceReport]]


class Overview(msgspec.Struct, frozen=True):
    site: str
    headline: Headline
    alarms: list[AlarmCard]
    """Those that are active, unacknowledged or shelved, the most pressing first."""
    rows: list[MonitorRow]
    cards: list[MonitorCard]
    health: HealthView


def overview(report: SiteStatus, poller: StatusPoller, chosen: str | None) -> Overview:
    summaries = {name: summary.summarize(monitor, report) for name, monitor in report.monitors.items()}
    profiled = {name: monitor for name, monitor in report.monitors.items() if monitor.profile}
    alarms = [
        _alarm(monitor_name, name, alarm)
        for monitor_name, monitor in report.monitors.items()
        for name, alarm in monitor.alarms.items()
        if summary.is_open(alarm) or alarm.shelved
    ]
    worst_first = sorted(profiled, key=lambda name: summary.severity(summaries[name]))
    carded = [name for name in profiled if (name == chosen if chosen else len(profiled) <= MAX_CARDS)]
    sources = sorted(report.sources.items(), key=lambda entry: entry[1].live and not entry[1].problem)
    return Overview(
        report.site,
        summary.headline(report, summaries),
        sorted(alarms, key=lambda alarm: summary.urgency(alarm.report)),
        [MonitorRow(name, *summaries[name], profiled[name].groups) for name in worst_first],
        [_card(name, report, poller, in_full=bool(chosen)) for name in carded],
        HealthView(report.problems, report.uptime_s, report.outbox, report.broker, sources),
    )


def _alarm(monitor: str, name: str, alarm: AlarmReport) -> AlarmCard:
    return AlarmCard(monitor, name, summary.meaning(name, alarm), summary.is_serious(alarm), alarm)


def _card(name: str, report: SiteStatus, poller: StatusPoller, in_full: bool) -> MonitorCard:
    monitor, series = report.monitors[name], poller.recent(name)
    blindness = summary.blindness(monitor, report)
    fresh = MonitorReport(about="", alarms={}, t=0.0) if blindness else monitor
    graphs = alarm_graphs(series, monitor.alarms)
    if in_full or not graphs:
        graphs += node_graphs(series)
    table = report.status_tables[monitor.status_table]
    measures = [
        ((spec := table.get(key, StatusSpec())).title(key), value, spec.unit)
        for key, value in fresh.status.items()
        if isinstance(value, float | int)
    ]
    span_s = next(span_s for span_s in _SPANS_S if span_s >= -series.x.min(initial=0.0))
    return MonitorCard(
        name,
        monitor.about,
        *summary.summarize(monitor, report),
        blindness,
        monitor.quiet,
        [(node, list(belief.items())) for node, belief in fresh.beliefs.items()],
        measures,
        list(fresh.forecasts.items()),
        [_alarm(name, alarm_name, alarm) for alarm_name, alarm in monitor.alarms.items()],
        Chart(-span_s, 0.0, graphs),
    )

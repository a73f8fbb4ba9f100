"""What the page shows of one look at the daemon. Names are values, never keys, so any name will do."""

import msgspec

from edge.control.status import AlarmReport, BrokerReport, MonitorReport, SiteStatus, SourceReport
from edge.web.charts import Chart
from edge.web.live import verdicts
from edge.web.live.beliefs import alarm_graphs, node_graphs
from edge.web.live.poller import TRAIL_S, StatusPoller
from edge.web.live.verdicts import Headline, Level

MAX_CARDS = 4
"""A site with more monitors gets a list of them."""
_SPANS_S = (60.0, 120.0, TRAIL_S)


class Alarm(msgspec.Struct, frozen=True):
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


class Card(msgspec.Struct, frozen=True):
    name: str
    about: str
    level: Level
    words: str
    blindness: str | None
    """With this there are no beliefs or facts: they would be old."""
    quiet: bool
    beliefs: list[tuple[str, list[tuple[str, float]]]]
    facts: list[tuple[str, float]]
    forecasts: list[tuple[str, float]]
    alarms: list[Alarm]
    chart: Chart


class Health(msgspec.Struct, frozen=True):
    problems: list[str]
    uptime_s: float
    outbox: int
    broker: BrokerReport | None
    sources: list[tuple[str, SourceReport]]


class Present(msgspec.Struct, frozen=True):
    site: str
    headline: Headline
    alarms: list[Alarm]
    """Those that are active, unacknowledged or shelved, the most pressing first."""
    rows: list[MonitorRow]
    cards: list[Card]
    health: Health


def present(report: SiteStatus, watcher: StatusPoller, chosen: str | None) -> Present:
    judged = {name: verdicts.judge(monitor, report.sources) for name, monitor in report.monitors.items()}
    watching = {name: monitor for name, monitor in report.monitors.items() if monitor.profile}
    alarms = [
        _alarm(monitor_name, name, alarm)
        for monitor_name, monitor in report.monitors.items()
        for name, alarm in monitor.alarms.items()
        if verdicts.is_standing(alarm) or alarm.shelved
    ]
    worst_first = sorted(watching, key=lambda name: verdicts.severity(judged[name]))
    carded = [name for name in watching if (name == chosen if chosen else len(watching) <= MAX_CARDS)]
    sources = sorted(report.sources.items(), key=lambda entry: entry[1].live and not entry[1].problem)
    return Present(
        report.site,
        verdicts.headline(report, judged),
        sorted(alarms, key=lambda alarm: verdicts.urgency(alarm.report)),
        [MonitorRow(name, *judged[name], watching[name].groups) for name in worst_first],
        [_card(name, report, watcher, in_full=bool(chosen)) for name in carded],
        Health(report.problems, report.uptime_s, report.outbox, report.broker, sources),
    )


def _alarm(monitor: str, name: str, alarm: AlarmReport) -> Alarm:
    return Alarm(monitor, name, verdicts.meaning(name, alarm), verdicts.is_serious(alarm), alarm)


def _card(name: str, report: SiteStatus, watcher: StatusPoller, in_full: bool) -> Card:
    monitor, series = report.monitors[name], watcher.recent(name)
    blindness = verdicts.blindness(monitor, report.sources)
    fresh = MonitorReport(about="", alarms={}, t=0.0) if blindness else monitor
    graphs = alarm_graphs(series, monitor.alarms)
    if in_full or not graphs:
        graphs += node_graphs(series)
    span_s = next(span_s for span_s in _SPANS_S if span_s >= -series.x.min(initial=0.0))
    return Card(
        name,
        monitor.about,
        *verdicts.judge(monitor, report.sources),
        blindness,
        monitor.quiet,
        [(node, list(belief.items())) for node, belief in fresh.beliefs.items()],
        [(key, value) for key, value in fresh.status.items() if isinstance(value, float | int)],
        list(fresh.forecasts.items()),
        [_alarm(name, alarm_name, alarm) for alarm_name, alarm in monitor.alarms.items()],
        Chart(-span_s, 0.0, graphs),
    )

"""The report's text and tables."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from edge.alarms.system import SYSTEM
from edge.core.text import plain, sentence
from edge.profiles.status import StatusSpec, blind_phrase
from edge.web.report.alarms import alarm_parts
from edge.web.report.elements import Child, Element, element, table
from edge.web.report.formats import duration, moment, quantity, share, times
from edge.web.report.tiles import tile
from edge.workbench.history.figures import likeliest
from edge.workbench.history.report import MonitorPeriod, SitePeriod

MAX_IN_FULL = 6


def title(period: SitePeriod) -> str:
    return f"Report on {period.site}"


def document(period: SitePeriod) -> Element:
    counts = Counter(map(_kind, period.monitors))
    rankings: dict[tuple[str, ...], list[MonitorPeriod]] = defaultdict(list)
    for one in period.monitors:
        rankings[_kind(one) if counts[_kind(one)] > 1 else ()].append(one)
    rest = len(period.monitors) - MAX_IN_FULL
    return element(
        "div.report.stack",
        _heading(period),
        *(_ranking(listed, period) for listed in rankings.values() if len(period.monitors) > 1),
        *(_monitor(one, period) for one in period.monitors[:MAX_IN_FULL]),
        element("p.soft", f"For any of the other {rest:,} in full, ask for that monitor alone.")
        if rest > 0
        else None,
        _card("Alarms of the daemon and of former monitors", *alarm_parts(period.other_alarms, SYSTEM))
        if period.other_alarms
        else None,
    )


def _kind(one: MonitorPeriod) -> tuple[str, ...]:
    return one.info.about, *(figure.title for figure in one.figures.measures)


def _card(heading: str, *content: Child) -> Element:
    return element("section.card.stack.tight", element("h2", heading), *content)


def _heading(period: SitePeriod) -> Element:
    lengths_s = [end_s - start_s for start_s, end_s in period.downtimes]
    down = f"Monitoring was down {times(len(lengths_s))}, for {duration(sum(lengths_s))} in all."
    dates = f"{moment(period.since_s)} to {moment(period.until_s)} {moment(period.until_s, '%Z')}."
    return _card(
        title(period),
        element("p", dates, " The database holds nothing earlier." if period.is_cut else None),
        element("p.soft", down if lengths_s else "No outage of the daemon was logged."),
    )


def _watched_share(one: MonitorPeriod, period: SitePeriod) -> str:
    return share(3600 * (one.figures.watched.value or 0.0), period.until_s - period.since_s)


def _condition(one: MonitorPeriod) -> str:
    """Its active alarms, or else its status words, or else what it believed."""
    alarms = ", ".join(plain(alarm.alarm) for alarm in one.active)
    words = [spec.phrase(word) for _, spec, word in one.figures.latest_words()]
    if not words and (row := one.figures.latest):
        specs = one.info.status
        blind = blind_phrase(specs, row.status)
        states = (specs.get(node, StatusSpec()).phrase(likeliest(p)) for node, p in row.beliefs.items())
        words = [blind] if blind else list(states)
    return f"Alarm: {alarms}" if alarms else sentence(", ".join(words)) or "–"


def _ranking(listed: Sequence[MonitorPeriod], period: SitePeriod) -> Element:
    """Monitors of one kind have their measures side by side."""
    about, *measures = _kind(listed[0]) if len(set(map(_kind, listed))) == 1 else ("",)
    headings = ["Monitor", "Last condition", "Alarms", "Watched", *measures]
    rows = (
        [
            one.name,
            _condition(one),
            f"{len(one.alarms):,}",
            _watched_share(one, period),
            *(quantity(figure.value, figure.unit) for figure in one.figures.measures if measures),
        ]
        for one in listed
    )
    heading = f"{len(listed):,} monitors, the worst first" if len(listed) > 1 else "1 monitor"
    return _card(heading, element("p.soft.small", about), table(headings, rows))


def _monitor(one: MonitorPeriod, period: SitePeriod) -> Element:
    figures, whole_s = one.figures, period.until_s - period.since_s
    unwatched_s = dict(sorted(figures.blind_s.items(), key=lambda pair: -pair[1]))
    watched_s = 3600 * (figures.watched.value or 0.0)
    unwatched_s["monitoring was down, or nothing was logged"] = (
        whole_s - watched_s - sum(unwatched_s.values())
    )
    reasons = [element("li", f"{sentence(why)}: {duration(s)}") for why, s in unwatched_s.items() if s >= 1]
    hours = (
        tile(figure, period, f"{share(3600 * (figure.value or 0.0), whole_s)} of the period")
        for figure in figures.hours or [figures.watched]
    )
    return _card(
        one.name,
        element("p.soft.small", one.info.about),
        element("div.tile-figures", *hours, *(tile(figure, period) for figure in figures.measures)),
        element("h3", f"Not watched for {duration(whole_s - watched_s)}") if reasons else None,
        element("ul", *reasons) if reasons else None,
        element("h3", "Alarms"),
        *alarm_parts(one.alarms, one.name),
    )

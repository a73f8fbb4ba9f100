"""The report's text and tables."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from edge.core.text import plain, sentence
from edge.web.report.elements import Child, Element, element, table
from edge.web.report.formats import duration, moment, quantity, share
from edge.web.report.tiles import tile
from edge.workbench.history.held_rows import unix_s
from edge.workbench.history.occurrences import Occurrence
from edge.workbench.history.report import MonitorPeriod, SitePeriod

MAX_IN_FULL = 6
MAX_ALARM_ROWS = 200


def title(period: SitePeriod) -> str:
    return f"Report on {period.site}"


def document(period: SitePeriod) -> Element:
    kinds: dict[tuple[str, ...], list[MonitorPeriod]] = defaultdict(list)
    for one in period.monitors:
        kinds[one.info.about, *(figure.title for figure in one.figures.measures)].append(one)
    rest = len(period.monitors) - MAX_IN_FULL
    return element(
        "div.report.stack",
        _heading(period),
        *(_ranking(alike, period) for alike in kinds.values() if len(period.monitors) > 1),
        *(_monitor(one, period) for one in period.monitors[:MAX_IN_FULL]),
        element("p.soft", f"For any of the other {rest:,} in full, ask for that monitor alone.")
        if rest > 0
        else None,
        _card("Alarms of the daemon and of former monitors", *_alarms(period.other_alarms))
        if period.other_alarms
        else None,
    )


def _card(heading: str, *content: Child) -> Element:
    return element("section.card.stack.tight", element("h2", heading), *content)


def _heading(period: SitePeriod) -> Element:
    lengths_s = [end_s - start_s for start_s, end_s in period.downtimes]
    times = "once" if len(lengths_s) == 1 else f"{len(lengths_s):,} times"
    down = f"Monitoring was down {times}, for {duration(sum(lengths_s))} in all."
    dates = f"{moment(period.since_s)} to {moment(period.until_s)} {moment(period.until_s, '%Z')}."
    return _card(
        title(period),
        element("p", dates, " The database holds nothing earlier." if period.is_cut else None),
        element("p.soft", down if lengths_s else "No outage of the daemon was logged."),
    )


def _watched_share(one: MonitorPeriod, period: SitePeriod) -> str:
    return share(3600 * (one.figures.watched.value or 0.0), period.until_s - period.since_s)


def _condition(one: MonitorPeriod) -> str:
    return sentence(", ".join(spec.phrase(word) for _, spec, word in one.figures.latest_words())) or "–"


def _ranking(alike: Sequence[MonitorPeriod], period: SitePeriod) -> Element:
    headings = [
        "Monitor",
        "Last condition",
        "Alarms",
        "Watched",
        *(f.title for f in alike[0].figures.measures),
    ]
    rows = (
        [
            one.name,
            _condition(one),
            f"{len(one.alarms):,}",
            _watched_share(one, period),
            *(quantity(figure.value, figure.unit) for figure in one.figures.measures),
        ]
        for one in alike
    )
    heading = f"{len(alike):,} monitors, the worst first" if len(alike) > 1 else "1 monitor"
    return _card(heading, element("p.soft.small", alike[0].info.about), table(headings, rows))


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
        *_alarms(one.alarms),
    )


def _alarms(alarms: Sequence[Occurrence]) -> Iterator[Element]:
    if not alarms:
        yield element("p", "None.")
        return
    by_name: dict[str, list[Occurrence]] = defaultdict(list)
    for one in alarms:
        by_name[one.alarm].append(one)
    yield element("ul", *(element("li", _tally(name, found)) for name, found in by_name.items()))
    headings = ["Raised", "Alarm", "Lasted", "Acknowledged", "Verdict"]
    yield table(headings, map(_alarm_row, alarms[:MAX_ALARM_ROWS]))
    if len(alarms) > MAX_ALARM_ROWS:
        yield element("p.soft", f"These are the newest {MAX_ALARM_ROWS}. The counts above include all.")


def _tally(name: str, alarms: Sequence[Occurrence]) -> str:
    verdicts = Counter(one.verdict or "not marked" for one in alarms)
    counts = ", ".join(f"{verdicts[key]:,} {key}" for key in ("real", "false", "not marked") if verdicts[key])
    said = f"{sentence(plain(name))}: {counts}."
    if waits_s := [one.acknowledged_after_s for one in alarms if one.acknowledged_after_s is not None]:
        said += f" Acknowledged after {duration(statistics.median(waits_s))}"
        said += f" (median), {duration(max(waits_s))} at most." if len(waits_s) > 1 else "."
    unanswered = sum(not one.acknowledged for one in alarms)
    return said + (f" {unanswered:,} not acknowledged." if unanswered else "")


def _alarm_row(one: Occurrence) -> list[Child]:
    answer = "No"
    if one.acknowledged:
        answer = f"After {duration(one.acknowledged_after_s or 0.0)}"
        answer += f", by {one.acknowledged.by}" if one.acknowledged.by else ""
    reasons = element("p.soft.small", sentence("; ".join(one.because)))
    return [
        moment(unix_s(one.time)),
        element("div", element("strong", sentence(plain(one.alarm))), reasons),
        duration(max(0.0, unix_s(one.cleared) - unix_s(one.time))) if one.cleared else "No end logged",
        answer,
        element("div", sentence(one.verdict or "not marked"), element("p.soft.small", one.note)),
    ]

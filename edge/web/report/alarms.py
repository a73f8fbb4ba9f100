"""The report's alarms: counts by verdict, how soon they were answered, and a row for each."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from edge.alarms.board import WEARER
from edge.core.text import plain, sentence
from edge.web.report.elements import Child, Element, element, table
from edge.web.report.formats import duration, moment, times
from edge.workbench.history.held_rows import unix_s
from edge.workbench.history.occurrences import Occurrence

MAX_ROWS = 200


def alarm_parts(alarms: Sequence[Occurrence], of_monitor: str) -> Iterator[Element]:
    """An alarm of any other monitor is given with its monitor's name."""
    if not alarms:
        yield element("p", "None.")
        return

    def name(one: Occurrence) -> str:
        return sentence(plain(one.alarm)) + (f" of {one.monitor}" if one.monitor != of_monitor else "")

    by_name: dict[str, list[Occurrence]] = defaultdict(list)
    for one in alarms:
        by_name[name(one)].append(one)
    yield element("ul", *(element("li", _tally(*named)) for named in by_name.items()))
    headings = ["Raised", "Alarm", "Lasted", "Acknowledged", "Verdict"]
    yield table(headings, (_row(name(one), one) for one in alarms[:MAX_ROWS]), stacks=True)
    if len(alarms) > MAX_ROWS:
        yield element("p.soft", f"These are the newest {MAX_ROWS}. The counts above include all.")


def _is_cancelled(one: Occurrence) -> bool:
    return one.acknowledged is not None and one.acknowledged.by == WEARER


def _tally(name: str, alarms: Sequence[Occurrence]) -> str:
    said = f"{name}: {times(len(alarms))}"
    if any(one.verdict for one in alarms):
        verdicts = Counter(one.verdict or "not marked" for one in alarms)
        counts = (f"{verdicts[key]:,} {key}" for key in ("real", "false", "not marked") if verdicts[key])
        said += f" ({', '.join(counts)})"
    sentences = [said]
    # A cancellation takes seconds, and would make those who were called look quicker than they were.
    called = [one for one in alarms if not _is_cancelled(one)]
    if len(called) < len(alarms):
        sentences.append(f"{len(alarms) - len(called):,} cancelled by {WEARER}")
    if waits_s := [one.acknowledged_after_s for one in called if one.acknowledged_after_s is not None]:
        spread = f" (median), {duration(max(waits_s))} at most" if len(waits_s) > 1 else ""
        sentences.append(f"Acknowledged after {duration(statistics.median(waits_s))}{spread}")
    if unanswered := sum(not one.acknowledged for one in alarms):
        sentences.append(f"{unanswered:,} not acknowledged" if len(alarms) > 1 else "Not acknowledged")
    return ". ".join(sentences) + "."


def _row(name: str, one: Occurrence) -> list[Child]:
    answer = "No"
    if one.acknowledged:
        answer = f"After {duration(one.acknowledged_after_s or 0.0)}"
        answer += f", by {one.acknowledged.by}" if one.acknowledged.by else ""
    return [
        moment(unix_s(one.time)),
        element("div", element("strong", name), element("p.soft.small", sentence("; ".join(one.because)))),
        duration(max(0.0, unix_s(one.cleared) - unix_s(one.time))) if one.cleared else "No end logged",
        answer,
        element("div", sentence(one.verdict or "not marked"), element("p.soft.small", one.note)),
    ]

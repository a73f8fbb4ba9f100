"""How each monitor and the whole site are doing, in plain words.

"ok" takes fresh evidence, and nothing raised, shelved, held back or broken.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

import msgspec

from edge.alarms.spec import SENSOR_FAULT
from edge.control.status import AlarmReport, MonitorReport, SiteStatus
from edge.core.messages import AlarmStatus, Priority
from edge.core.text import plain, sentence
from edge.profiles.status import StatusSpec, blind_phrase
from edge.web.live.health import channel_title, is_broken
from edge.workbench.history.figures import likeliest
from edge.workbench.history.occurrences import is_grave

Level: TypeAlias = Literal["alarm", "unwatched", "warning", "ok"]
"""From the worst down."""

SUSPICIOUS = 0.5
STALLED_S = 10.0
_NAMED_IN_SUMMARY = 3
_FAULTS = {"silent": "has fallen silent", "faulty": "is faulty", "never_heard": "has never been heard"}


class Summary(NamedTuple):
    level: Level
    words: str


class Headline(msgspec.Struct, frozen=True):
    level: Level
    title: str
    lines: list[str]


def meaning(name: str, alarm: AlarmReport) -> str:
    return alarm.about or f"Alarm “{plain(name)}”"


def is_open(alarm: AlarmReport) -> bool:
    return alarm.active or not alarm.acknowledged


def is_serious(alarm: AlarmReport) -> bool:
    """Grave and not over, or a life is at stake."""
    grave = is_grave(alarm.priority, alarm.node is not None)
    return alarm.life_safety or (grave and (alarm.active or alarm.holds))


def urgency(alarm: AlarmReport) -> tuple[bool, bool, bool, int]:
    """Sorts the most pressing first."""
    rank = get_args(Priority).index(alarm.priority)
    return not alarm.life_safety, alarm.acknowledged, not alarm.active, -rank


def severity(summary: Summary) -> int:
    return get_args(Level).index(summary.level)


def blindness(monitor: MonitorReport, site: SiteStatus) -> str | None:
    """Why its beliefs say nothing about the present, if that is so."""
    if monitor.profile is None:
        return None
    silences_s = [site.sources[name].silent_s or 0.0 for name in monitor.sources if site.sources[name].live]
    judged = [alarm.probability is not None for alarm in monitor.alarms.values() if alarm.node]
    if phrase := blind_phrase(site.status_tables[monitor.status_table], monitor.status):
        return sentence(phrase)
    if not silences_s or (not monitor.has_evidence and monitor.alarms[SENSOR_FAULT].holds):
        return "No signal from the sensors"
    if monitor.slice_age_s is None or (judged and not any(judged)):
        return "Waiting for the first readings"
    if monitor.slice_age_s > max(silences_s) + (monitor.slice_s or 0.0) + STALLED_S:
        return "Readings arrive, but are not being judged"
    return None


def summarize(monitor: MonitorReport, site: SiteStatus) -> Summary:
    return min(_summaries(monitor, site), key=severity)


def _summaries(monitor: MonitorReport, site: SiteStatus) -> Iterator[Summary]:
    states = {node: likeliest(belief) for node, belief in monitor.beliefs.items()}
    for name, alarm in sorted(monitor.alarms.items(), key=lambda entry: urgency(entry[1])):
        level: Level = "alarm" if is_serious(alarm) else "warning"
        if alarm.active:
            yield Summary(level, meaning(name, alarm) + " (marked as a false alarm)" * alarm.marked_false)
        elif alarm.holds:
            yield Summary(level, f"{meaning(name, alarm)} ({'shelved' if alarm.shelved else 'held back'})")
        elif not alarm.acknowledged:
            yield Summary(level, f"{meaning(name, alarm)} (ended, not yet acknowledged)")
        elif (alarm.probability or 0.0) >= SUSPICIOUS or states.get(alarm.node or "") in alarm.states:
            yield Summary("warning", f"{meaning(name, alarm)} (suspected, not yet sure)")
    if reason := blindness(monitor, site):
        yield Summary("unwatched", reason)
    for name, alarm in monitor.alarms.items():
        if alarm.shelved:
            yield Summary("warning", f"The “{plain(name)}” alarm is shelved")
    for name, channel in monitor.channels.items():
        if channel.state != "working" and is_broken(channel):
            yield Summary("warning", f"{channel_title(name, channel)} {_FAULTS[channel.state]}")
    table = site.status_tables[monitor.status_table] if monitor.profile else {}
    for key, value in (monitor.status | states).items():
        if key in table and value in table[key].warn:
            said_of = f"{table[key].about}: " if table[key].about else ""
            yield Summary("warning", sentence(said_of + table[key].phrase(value)))
    said = {node: table.get(node, StatusSpec()).phrase(state) for node, state in states.items()}
    phrases = (f"{node} {state}" if len(said) > 1 else state for node, state in said.items())
    yield Summary("ok", sentence(", ".join(phrases)))


def worst_first(report: SiteStatus, summaries: Mapping[str, Summary]) -> list[str]:
    """By level, and then as their alarms are listed."""

    def pressing(name: str) -> tuple[object, ...]:
        found = [urgency(one) for one in report.monitors[name].alarms.values() if is_open(one) or one.holds]
        return severity(summaries[name]), not found, min(found, default=())

    return sorted(summaries, key=pressing)


def headline(report: SiteStatus, summaries: Mapping[str, Summary]) -> Headline:
    troubled = worst_first(report, {name: one for name, one in summaries.items() if one.level != "ok"})
    watched = [name for name, monitor in report.monitors.items() if monitor.profile]
    if not troubled and not report.healthy:
        return Headline("warning", "Needs attention", _few(report.problems))
    if not troubled:
        lines = [f"{name}: {summaries[name].words}" for name in watched]
        many = len(lines) > _NAMED_IN_SUMMARY
        return Headline("ok", "All is well", [f"All {len(lines)} monitors are watching."] if many else lines)
    level = summaries[troubled[0]].level
    count = sum(summaries[name].level == level for name in watched)
    part = "Not being watched" if count == len(watched) else f"{count} of {len(watched)} not being watched"
    titles = {"alarm": f"Alarms on {count} monitors" if count > 1 else "Alarm", "unwatched": part}
    lines = [f"{name}: {summaries[name].words}" for name in troubled]
    return Headline(level, titles.get(level, "Needs attention"), _few(lines))


def last_known(alarms: Sequence[tuple[str, str, AlarmStatus]]) -> list[str]:
    """What was open when the daemon last saved its state, the most pressing first."""
    ranked = sorted(alarms, key=lambda one: (-get_args(Priority).index(one[2].priority), not one[2].active))
    return _few(
        [
            f"{monitor}: {plain(name)} ({'active' if status.active else 'ended'}, "
            f"{'acknowledged' if status.acknowledged else 'not acknowledged'})"
            for monitor, name, status in ranked
        ]
    )


def _few(lines: Sequence[str]) -> list[str]:
    rest = len(lines) - _NAMED_IN_SUMMARY + 1
    return [*lines[: _NAMED_IN_SUMMARY - 1], f"and {rest} more to look at"] if rest > 1 else list(lines)

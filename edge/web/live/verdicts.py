"""How each monitor and the whole site are doing, in plain words.

"ok" has to be earned: it takes fresh evidence, and nothing raised, shelved, held back or broken.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias, get_args

import msgspec

from edge.control.status import AlarmReport, MonitorReport, SiteStatus, SourceReport
from edge.core.messages import Beliefs, Priority

Level: TypeAlias = Literal["alarm", "unwatched", "warning", "ok"]
"""From the worst down."""

SUSPICIOUS = 0.5
STALLED_S = 10.0
_NAMED_IN_SUMMARY = 3


class Verdict(NamedTuple):
    level: Level
    words: str


class Headline(msgspec.Struct, frozen=True):
    level: Level
    title: str
    lines: list[str]


_STATE_WORDS = {"ok": "OK", "stopped": "at rest", "lying": "lying down"}
_BLIND_STATUS: Mapping[tuple[str, str | float | None], str] = {
    ("service", "out_of_service"): "Out of service",
    ("protection", "no_signal"): "No signal from the sensors",
    ("protection", "not_worn"): "The device is not being worn",
    ("protection", "calibrating"): "Calibrating: it needs a few steps of walking",
    ("baseline", "learning"): "Still learning what is healthy",
    ("baseline", "waiting_for_relearn"): "Waiting for “edgemon relearn”",
    ("baseline", "changing_mode"): "Settling after a change of mode",
    ("baseline", "mode_unknown"): "The operating mode is unknown",
}


def plain(name: str) -> str:
    return name.replace("_", " ")


def meaning(name: str, alarm: AlarmReport) -> str:
    return alarm.about or f"Alarm “{plain(name)}”"


def is_standing(alarm: AlarmReport) -> bool:
    return alarm.active or not alarm.acknowledged


def is_serious(alarm: AlarmReport) -> bool:
    """About the wearer or the plant, not about the equipment; and not over, unless a life is at stake."""
    grave = alarm.node is not None or alarm.priority in ("high", "urgent")
    return alarm.life_safety or (grave and (alarm.active or alarm.holds))


def urgency(alarm: AlarmReport) -> tuple[bool, bool, bool, int]:
    """Sorts the most pressing first."""
    rank = get_args(Priority).index(alarm.priority)
    return not alarm.life_safety, alarm.acknowledged, not alarm.active, -rank


def severity(verdict: Verdict) -> int:
    return get_args(Level).index(verdict.level)


def blindness(monitor: MonitorReport, sources: Mapping[str, SourceReport]) -> str | None:
    """Why its beliefs say nothing about the present, if that is so."""
    if monitor.profile is None:
        return None
    silences_s = [sources[name].silent_s or 0.0 for name in monitor.sources if sources[name].live]
    judged = [alarm.probability is not None for alarm in monitor.alarms.values() if alarm.node]
    if words := next((_BLIND_STATUS[pair] for pair in monitor.status.items() if pair in _BLIND_STATUS), None):
        return words
    if not silences_s or (not monitor.has_evidence and monitor.alarms["sensor_fault"].holds):
        return "No signal from the sensors"
    if monitor.slice_age_s is None or (judged and not any(judged)):
        return "Waiting for the first readings"
    if monitor.slice_age_s > max(silences_s) + (monitor.slice_s or 0.0) + STALLED_S:
        return "Readings arrive, but are not being judged"
    return None


def judge(monitor: MonitorReport, sources: Mapping[str, SourceReport]) -> Verdict:
    return min(_verdicts(monitor, sources), key=severity)


def _verdicts(monitor: MonitorReport, sources: Mapping[str, SourceReport]) -> Iterator[Verdict]:
    for name, alarm in sorted(monitor.alarms.items(), key=lambda entry: urgency(entry[1])):
        level: Level = "alarm" if is_serious(alarm) else "warning"
        if alarm.active:
            yield Verdict(level, meaning(name, alarm))
        elif alarm.holds:
            yield Verdict(level, f"{meaning(name, alarm)} ({'shelved' if alarm.shelved else 'held back'})")
        elif not alarm.acknowledged:
            yield Verdict(level, f"{meaning(name, alarm)} (ended, not yet acknowledged)")
        elif (alarm.probability or 0.0) >= SUSPICIOUS:
            yield Verdict("warning", f"{meaning(name, alarm)} (suspected, not yet sure)")
    if reason := blindness(monitor, sources):
        yield Verdict("unwatched", reason)
    for name, alarm in monitor.alarms.items():
        if alarm.shelved:
            yield Verdict("warning", f"The “{plain(name)}” alarm is shelved")
    yield Verdict("ok", _likeliest(monitor.beliefs))


def _likeliest(beliefs: Beliefs) -> str:
    states = {node: max(belief, key=belief.__getitem__) for node, belief in beliefs.items()}
    said = {node: _STATE_WORDS.get(state) or plain(state) for node, state in states.items()}
    words = ", ".join(f"{node} {state}" if len(said) > 1 else state for node, state in said.items())
    return words[:1].upper() + words[1:]


def headline(report: SiteStatus, verdicts: Mapping[str, Verdict]) -> Headline:
    def pressing(name: str) -> tuple[int, bool]:
        alarms = report.monitors[name].alarms.values()
        return severity(verdicts[name]), not any(a.life_safety and is_standing(a) for a in alarms)

    troubled = sorted((name for name, verdict in verdicts.items() if verdict.level != "ok"), key=pressing)
    watched = [name for name, monitor in report.monitors.items() if monitor.profile]
    if not troubled and not report.healthy:
        return Headline("warning", "Needs attention", _few(report.problems))
    if not troubled:
        lines = [f"{name}: {verdicts[name].words}" for name in watched]
        many = len(lines) > _NAMED_IN_SUMMARY
        return Headline("ok", "All is well", [f"All {len(lines)} monitors are watching."] if many else lines)
    level = verdicts[troubled[0]].level
    count = Counter(verdict.level for verdict in verdicts.values())[level]
    part = "Not being watched" if count == len(watched) else f"{count} of {len(watched)} not being watched"
    titles = {"alarm": "Alarm" if count == 1 else f"Alarms on {count} monitors", "unwatched": part}
    lines = [f"{name}: {verdicts[name].words}" for name in troubled]
    return Headline(level, titles.get(level, "Needs attention"), _few(lines))


def _few(lines: Sequence[str]) -> list[str]:
    rest = len(lines) - _NAMED_IN_SUMMARY + 1
    return [*lines[: _NAMED_IN_SUMMARY - 1], f"and {rest} more to look at"] if rest > 1 else list(lines)

"""A snapshot in words, the most pressing first. Nothing that leaves here can steer a terminal."""

from collections import Counter
from enum import IntEnum
from typing import NamedTuple, get_args

from edge.core.messages import Priority
from edge.core.text import printable
from edge.fleet.client import Snapshot
from edge.fleet.sites import SILENT_AFTER_S, AlarmView, SiteState, SiteView

HEADINGS = ("State", "Site", "Alarm", "Priority", "Details")
MAX_CELL_LENGTH = 300

_PRIORITIES = get_args(Priority)
_ABSENCES: dict[SiteState, str] = {
    "offline": "the device has stopped or lost its connection",
    "silent": f"no sign of life for more than {SILENT_AFTER_S:g} s",
    "missing": "the broker has no valid status for it",
    "unknown": "",
}


class Rank(IntEnum):
    WAITING = 0
    ABSENT = 1
    ACKNOWLEDGED = 2
    PROBLEM = 3
    SHELVED = 4
    NORMAL = 5


class FleetRow(NamedTuple):
    rank: Rank
    cells: tuple[str, ...]
    key: tuple[str | None, ...]
    """Stays the same while the row stands for the same site, or the same occurrence of an alarm."""
    alarm: AlarmView | None = None


def rows(snapshot: Snapshot) -> list[FleetRow]:
    alarms = [alarm for site in snapshot.sites for alarm in site.alarms]
    alarms.sort(key=lambda alarm: (-_PRIORITIES.index(alarm.priority), not alarm.active, alarm.path))
    return sorted([*map(_alarm_row, alarms), *map(_site_row, snapshot.sites)], key=lambda row: row.rank)


def headline(snapshot: Snapshot) -> str:
    if not snapshot.connected:
        if snapshot.problem is None:
            return cell_text(f"Connecting to {snapshot.broker} ...")
        return cell_text(
            f"NO CONNECTION, nothing here is live. Broker {snapshot.broker}: {snapshot.problem}."
        )
    if snapshot.problem:
        return cell_text(f"Broker {snapshot.broker}: {snapshot.problem}.")
    states = Counter(site.state for site in snapshot.sites)
    alarms = Counter(_alarm_rank(alarm) for site in snapshot.sites for alarm in site.alarms)
    return (
        f"Alarms: {alarms[Rank.WAITING]} waiting, {alarms[Rank.ACKNOWLEDGED]} acknowledged. "
        f"Sites: {states['online']} online, {len(snapshot.sites) - states['online']} offline."
    )


def cell_text(text: str) -> str:
    """One line of limited length. Controls, line breaks and changes of direction are spelt out."""
    if len(text) > MAX_CELL_LENGTH:
        text = f"{text[:MAX_CELL_LENGTH]}..."
    return printable(text, newline=r"\n")


def _alarm_rank(alarm: AlarmView) -> Rank:
    return Rank.SHELVED if alarm.shelved else Rank.ACKNOWLEDGED if alarm.acknowledged else Rank.WAITING


def _alarm_row(alarm: AlarmView) -> FleetRow:
    rank = _alarm_rank(alarm)
    state = ("ALARM" if alarm.active else "ENDED") if rank is Rank.WAITING else rank.name.lower()
    details = "; ".join(alarm.because)
    if not alarm.live:
        state, details = f"{state}?", f"last known: {details}"
    cells = (state, alarm.site, f"{alarm.monitor}/{alarm.alarm}", alarm.priority, details)
    return FleetRow(rank, tuple(map(cell_text, cells)), (alarm.path, alarm.occurrence), alarm)


def _site_row(site: SiteView) -> FleetRow:
    if site.state != "online":
        rank, state, details = Rank.ABSENT, site.state.upper(), _ABSENCES[site.state]
    elif site.problems:
        rank, state, details = Rank.PROBLEM, "PROBLEM", "; ".join(site.problems)
    else:
        words = (f"{name}: {', '.join(said.values())}" for name, said in site.status.items())
        rank, state, details = Rank.NORMAL, "online", "; ".join(words)
    return FleetRow(rank, (state, cell_text(site.site), "", "", cell_text(details)), (site.site,))

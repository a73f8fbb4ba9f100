"""What a chaos run must show, judged from the database, a subscriber, the channels and the truth."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from edge.core.messages import Event

COMMIT_PATIENCE_S = 0.25
"""After this long, the daemon may publish an event that is not committed yet."""
AROUND_IMPACT_S = (-1.0, 2.0)


class Arrival(NamedTuple):
    event: Event
    unix_s: float


@dataclass
class Fall:
    wearer: str
    impact_unix_s: float
    gets_up_unix_s: float


@dataclass
class Record:
    falls: list[Fall] = field(default_factory=list)
    outages: list[tuple[float, float]] = field(default_factory=list)
    """From each kill until the daemon was ready again, in Unix time."""
    told: dict[str, set[str]] = field(default_factory=dict)
    """By channel, the occurrences that it was alerted to."""
    unnoticed: list[str] = field(default_factory=list)
    """A tank's name for each leak that raised nothing."""
    unreported: list[str] = field(default_factory=list)
    """Events that damage took from the database while the daemon said nothing."""
    leaks: Counter[str] = field(default_factory=Counter)
    """How often each tank ran low."""
    seen: dict[str, Event] = field(default_factory=dict)
    """By id, the events that were in the database at any time."""
    committed: list[Event] = field(default_factory=list)
    """The database at the end, in its order."""
    arrivals: list[Arrival] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)
    active_at_kills: int = 0
    waiting_at_kills: int = 0
    torn: int = 0
    """Events whose commit a kill cut short, and which damage then destroyed."""
    forgotten: list[str] = field(default_factory=list)
    """Occurrences that were active at a kill, and neither active nor cleared after the restart."""

    def first_arrivals(self) -> dict[str, Arrival]:
        first: dict[str, Arrival] = {}
        for arrival in self.arrivals:
            first.setdefault(arrival.event.id, arrival)
        return first

    def uncommitted(self) -> list[Arrival]:
        ids = {event.id for event in self.committed}
        return [arrival for key, arrival in self.first_arrivals().items() if key not in ids]


def audit_alarms(record: Record) -> dict[str, list[str]]:
    """The breaches of the promises that hold even while the database is being damaged."""
    urgent = {event.occurrence for event in record.seen.values() if _is_urgent(event)}
    published = {e.occurrence for e, _ in record.arrivals if e.event in ("raised", "reminder")}
    return {
        "leaks that raised nothing": record.unnoticed,
        "urgent alarms that never reached the broker": sorted(urgent - published),
        "urgent alarms that never reached a channel": [
            f"{channel} {key}" for channel, told in record.told.items() for key in sorted(urgent - told)
        ],
        "active alarms lost at a restart": record.forgotten,
        "events lost to damage in silence": record.unreported,
    }


def alarm_for(fall: Fall, record: Record) -> str | None:
    """The first urgent alarm that was raised while the wearer was down, and that every channel got."""
    for event, _ in record.arrivals:
        if _is_about(event, fall) and all(event.occurrence in told for told in record.told.values()):
            return event.alarm
    return None


def false_alarms(record: Record) -> list[Event]:
    """The wearers' urgent alarms at other times: one at every restart would also catch each fall."""
    wearers = {fall.wearer for fall in record.falls}
    events = (event for event, _ in record.first_arrivals().values() if event.monitor in wearers)
    return [e for e in events if _is_urgent(e) and not any(_is_about(e, fall) for fall in record.falls)]


def _is_urgent(event: Event) -> bool:
    return (event.event, event.priority) == ("raised", "urgent")


def _is_about(event: Event, fall: Fall) -> bool:
    is_wearers = event.monitor == fall.wearer and _is_urgent(event)
    return is_wearers and fall.impact_unix_s - 1 <= _unix_s(event) <= fall.gets_up_unix_s


def events_around(fall: Fall, record: Record) -> Iterator[str]:
    for event, _ in record.first_arrivals().values():
        if event.monitor == fall.wearer and abs(after_s := _unix_s(event) - fall.impact_unix_s) < 60:
            yield f"{event.alarm} {event.event} at {after_s:+.1f} s"


def outages_at(fall: Fall, record: Record) -> list[tuple[float, float]]:
    """Those that hid some of the seconds around the impact, in seconds from it."""
    relative = ((down - fall.impact_unix_s, up - fall.impact_unix_s) for down, up in record.outages)
    return [(down, up) for down, up in relative if down <= AROUND_IMPACT_S[1] and up >= AROUND_IMPACT_S[0]]


def _unix_s(event: Event) -> float:
    return datetime.fromisoformat(event.time or "").timestamp()


def audit_events(record: Record) -> dict[str, list[str]]:
    """The breaches of the promises that need a sound database."""
    first = record.first_arrivals()
    stored = {event.id: event for event in record.committed}
    meant = {key: arrival.event for key, arrival in first.items()} | stored
    return {
        "committed, but not delivered": [key for key in stored if key not in first],
        "committed, but gone from the database": sorted(record.seen.keys() - stored.keys()),
        "published without waiting for the commit": [
            event.id for event, unix_s in record.uncommitted() if unix_s - _unix_s(event) < COMMIT_PATIENCE_S
        ],
        "out of order": list(_out_of_order(record.committed, list(first))),
        "ids that stand for two events": sorted({e.id for e, _ in record.arrivals if e != meant[e.id]}),
        "alarms raised or cleared twice": list(_out_of_turn(record.committed)),
        "tanks whose alarms do not match their leaks": list(_miscounted(record)),
    }


def _out_of_order(committed: Sequence[Event], arrived_ids: Sequence[str]) -> Iterator[str]:
    """Repeats are allowed, so it is each event's first arrival that counts."""
    places = {key: place for place, key in enumerate(arrived_ids)}
    latest: dict[str, int] = {}
    for event in (event for event in committed if event.id in places):
        if places[event.id] < latest.get(event.monitor, -1):
            yield event.id
        latest[event.monitor] = places[event.id]


def _out_of_turn(committed: Sequence[Event]) -> Iterator[str]:
    active: dict[tuple[str, str], str] = {}
    for event in (event for event in committed if event.alarm == "leak"):  # A second fall needs no clear.
        key = (event.monitor, event.alarm)
        if event.event == "raised":
            if key in active:
                yield event.id
            active[key] = event.occurrence
        elif event.event == "cleared" and active.pop(key, None) != event.occurrence:
            yield event.id


def _miscounted(record: Record) -> Iterator[str]:
    counts = Counter((event.monitor, event.event) for event in record.committed if event.alarm == "leak")
    for tank, leaks in record.leaks.items():
        if not counts[tank, "raised"] == counts[tank, "cleared"] == leaks:
            yield tank

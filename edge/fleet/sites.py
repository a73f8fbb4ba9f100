"""What the broker's messages say about each site. It does no I/O and reads no clock.

A retained value outlives its device, so a value counts as live only while its site is `online`. So can
`online` itself, when a broker restarts from its saved state: the health message must keep changing too.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypeAlias

import msgspec

from edge.core.messages import AlarmStatus, Event

SILENT_AFTER_S = 35.0
"""Three health messages."""
MAX_SITES = 20_000
MAX_TOPICS_PER_SITE = 20_000
MAX_STATE_BYTES = 16_384

SiteState: TypeAlias = Literal["online", "offline", "silent", "missing", "unknown"]
"""`silent`: said to be online, with no sign of life. `missing`: no status. `unknown`: we are cut off."""


class AlarmView(AlarmStatus, frozen=True, kw_only=True):
    site: str
    monitor: str
    alarm: str
    live: bool

    @property
    def path(self) -> str:
        return f"{self.site}/{self.monitor}/{self.alarm}"


class SiteView(msgspec.Struct, frozen=True):
    site: str
    state: SiteState
    alarms: list[AlarmView]
    """Only those that are active, unacknowledged or shelved."""
    problems: list[str]
    status: dict[str, dict[str, str]]
    """The status words of each monitor. Empty unless the site is online."""

    @property
    def is_well(self) -> bool:
        return self.state == "online" and not self.problems and all(alarm.shelved for alarm in self.alarms)


class _HealthMessage(msgspec.Struct):
    """The part of the health message that is used here."""

    time: datetime
    problems: list[str]
    t: dict[str, float]


@dataclass
class _Site:
    status: bytes | None = None
    alarms: dict[tuple[str, str], AlarmStatus] = field(default_factory=dict)
    outdated: set[tuple[str, str]] = field(default_factory=set)
    """Alarm states from an earlier connection, or followed by one that could not be read."""
    words: dict[str, dict[str, str]] = field(default_factory=dict)
    health: _HealthMessage | None = None
    alive_monotonic_s: float = -math.inf
    unreadable: set[str] = field(default_factory=set)
    overflowed: bool = False


class Sites:
    def __init__(self, expected: Iterable[str] = ()) -> None:
        self._expected = set(expected)
        self._sites = {name: _Site() for name in self._expected}
        self.overflowed = False
        self.last_test: tuple[str, float] | None = None
        """The path of the newest test alarm, and the monotonic time at which it came."""

    def __contains__(self, site: str) -> bool:
        return site in self._sites

    def alarm(self, alarm: AlarmView) -> AlarmStatus | None:
        """Its present state."""
        site = self._sites.get(alarm.site)
        return site.alarms.get((alarm.monitor, alarm.alarm)) if site else None

    def alarm_names(self, site: str) -> list[tuple[str, str]]:
        """Each with its monitor's name first. Inactive ones are included."""
        return list(self._sites[site].alarms)

    def outdate(self) -> None:
        """For a new connection. A broker may restart empty: a site that does not return must not vanish."""
        for name, site in self._sites.items():
            self._sites[name] = _Site(alarms=site.alarms, outdated=set(site.alarms))

    def receive(self, topic: str, payload: bytes, monotonic_s: float, unix_s: float) -> None:
        _, name, *levels = topic.split("/")
        if levels == ["status"]:
            self._receive_status(name, payload, monotonic_s)
        elif site := self._sites.get(name):
            site.unreadable.discard(topic)
            try:
                match levels:
                    case ["health"]:
                        _receive_health(site, payload, monotonic_s, unix_s)
                    case [monitor, "alarm", alarm]:
                        _receive_alarm(site, (monitor, alarm), payload)
                    case [monitor, "state"]:
                        _receive_words(site, monitor, payload)
                    case [monitor, "event"] if (event := msgspec.json.decode(payload, type=Event)).test:
                        self.last_test = (f"{name}/{monitor}/{event.alarm}", monotonic_s)
            except (ValueError, OverflowError, msgspec.DecodeError, RecursionError):
                # An event is not a state: nothing would ever replace it and end the complaint.
                if levels[1:] != ["event"] and _has_room(site):
                    site.unreadable.add(topic)

    def views(self, monotonic_s: float, connected: bool) -> list[SiteView]:
        return [_view(name, self._sites[name], monotonic_s, connected) for name in sorted(self._sites)]

    def _receive_status(self, name: str, payload: bytes, monotonic_s: float) -> None:
        if not payload and name not in self._expected:
            self._sites.pop(name, None)
        elif name not in self._sites and len(self._sites) >= MAX_SITES:
            self.overflowed = True
        else:
            site = self._sites.setdefault(name, _Site())
            if (site.status, payload) == (b"offline", b"online"):
                site.alive_monotonic_s = monotonic_s
            site.status = payload[:100] or None


def _has_room(site: _Site) -> bool:
    full = len(site.alarms) + len(site.words) + len(site.unreadable) >= MAX_TOPICS_PER_SITE
    site.overflowed |= full
    return not full


def _small(payload: bytes) -> bytes:
    if len(payload) > MAX_STATE_BYTES:
        raise ValueError("too long")
    return payload


def _receive_alarm(site: _Site, key: tuple[str, str], payload: bytes) -> None:
    if key in site.alarms:
        site.outdated.add(key)
    if not payload:
        site.alarms.pop(key, None)
    elif key in site.alarms or _has_room(site):
        site.alarms[key] = msgspec.json.decode(_small(payload), type=AlarmStatus)
    site.outdated.discard(key)


def _receive_words(site: _Site, monitor: str, payload: bytes) -> None:
    site.words.pop(monitor, None)
    if payload and (words := msgspec.json.decode(_small(payload), type=dict[str, str])) and _has_room(site):
        site.words[monitor] = words


def _receive_health(site: _Site, payload: bytes, monotonic_s: float, unix_s: float) -> None:
    if not payload:
        return
    health = msgspec.json.decode(payload, type=_HealthMessage)
    if site.health is None:
        # Only its date can tell the age of the first. If the device's clock is wrong, the next will do.
        age_s = abs(unix_s - health.time.timestamp())
        site.alive_monotonic_s = max(site.alive_monotonic_s, monotonic_s - age_s)
        # It comes after the alarm states, so those that have not been renewed are gone.
        if site.status == b"online":
            site.alarms = {key: alarm for key, alarm in site.alarms.items() if key not in site.outdated}
    elif health != site.health:
        site.alive_monotonic_s = monotonic_s
    site.health = health


def _state(site: _Site, monotonic_s: float) -> SiteState:
    if site.status == b"online":
        return "silent" if site.health and monotonic_s - site.alive_monotonic_s > SILENT_AFTER_S else "online"
    return "offline" if site.status == b"offline" else "missing"


def _view(name: str, site: _Site, monotonic_s: float, connected: bool) -> SiteView:
    state = _state(site, monotonic_s) if connected else "unknown"
    online = state == "online"
    alarms = [
        AlarmView(
            **msgspec.structs.asdict(status),
            site=name,
            monitor=monitor,
            alarm=alarm,
            live=online and (monitor, alarm) not in site.outdated,
        )
        for (monitor, alarm), status in site.alarms.items()
        if status.active or not status.acknowledged or status.shelved
    ]
    return SiteView(
        name, state, alarms, _problems(site) if online else [], dict(site.words) if online else {}
    )


def _problems(site: _Site) -> list[str]:
    problems = [f"cannot read the message on {topic}" for topic in sorted(site.unreadable)[:3]]
    if site.overflowed:
        problems.append(f"it has more than {MAX_TOPICS_PER_SITE} topics, and the rest are not shown")
    if site.health:
        problems += site.health.problems
        if unheard := site.health.t.keys() - {monitor for monitor, _ in site.alarms}:
            problems.append(
                f"the broker gave no alarm states for {len(unheard)} of its monitors. "
                "Check its ACL and max_queued_messages"
            )
    return problems

"""What the daemon publishes besides events, and when: alarm states, beliefs, status words and health."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec

from edge.control.status import Health
from edge.core.messages import AlarmStatus
from edge.daemon.recording import SiteRecorder, words
from edge.daemon.site import Site
from edge.monitor.monitor import Slice
from edge.mqtt.publisher import Publisher
from edge.storage.records import Checkpoint

PROBABILITY_CHANGE = 0.02


@dataclass(slots=True)
class _Said:
    """What was last published about one monitor."""

    alarms: dict[str, AlarmStatus] = field(default_factory=dict)
    words: dict[str, str] | None = None
    beliefs_due_s: float = 0.0


class StatePublisher:
    def __init__(self, site: Site, logbook: SiteRecorder, publisher: Publisher, interval_s: float) -> None:
        self._site, self._logbook, self._publisher, self._interval_s = site, logbook, publisher, interval_s
        self._topics = topics = publisher.topics
        self._said = {name: _Said() for name in site.members}
        self._unsaid: dict[str, Slice] = {}
        for name in site.members:
            self.alarms(name)
        for name in site.monitors:
            publisher.retain(topics.state(name), b"{}", urgent=False)  # Not what the last run left there.

    def retract(self, saved: Mapping[str, Checkpoint]) -> None:
        """An alarm that has left the config must not stay active on the broker for ever."""
        for name, checkpoint in saved.items():
            for alarm in checkpoint.alarms.keys() - self._said.get(name, _Said()).alarms.keys():
                self._publisher.retain(self._topics.alarm(name, alarm), b"", urgent=False)
            if name not in self._said:
                self._publisher.retain(self._topics.state(name), b"", urgent=False)

    def alarms(self, monitor: str, urgent: bool = True) -> None:
        said = self._said[monitor].alarms
        for name, status in self._site.members[monitor].alarms.status().items():
            if name not in said or _differs(status, said[name]):
                said[name] = status
                self._publisher.retain(self._topics.alarm(monitor, name), msgspec.json.encode(status), urgent)

    def beliefs(self, monitor: str, newest: Slice, monotonic_s: float) -> None:
        if monotonic_s >= self._said[monitor].beliefs_due_s:
            self._unsaid.pop(monitor, None)
            self._say(monitor, newest, monotonic_s)
        else:
            self._unsaid[monitor] = newest

    def tick(self, monotonic_s: float) -> None:
        """Publish the beliefs that the rate limit held back."""
        for monitor in [name for name in self._unsaid if monotonic_s >= self._said[name].beliefs_due_s]:
            self._say(monitor, self._unsaid.pop(monitor), monotonic_s)

    def health(self, health: Health) -> None:
        self._publisher.retain(self._topics.health, msgspec.json.encode(health), urgent=False)

    def _say(self, monitor: str, piece: Slice, monotonic_s: float) -> None:
        said = self._said[monitor]
        said.beliefs_due_s = monotonic_s + self._interval_s
        self.alarms(monitor, urgent=False)
        if (now_words := words(piece)) != said.words:
            said.words = now_words
            self._publisher.retain(self._topics.state(monitor), msgspec.json.encode(now_words), urgent=False)
        if self._publisher.connected:
            forecasts = self._logbook.forecasts(monitor)
            payload = {"t": piece.t, "beliefs": piece.beliefs, "status": piece.status, "forecasts": forecasts}
            self._publisher.stream(self._topics.belief(monitor), msgspec.json.encode(payload, enc_hook=float))


def _differs(now: AlarmStatus, said: AlarmStatus) -> bool:
    if now.probability is not None and said.probability is not None:
        if abs(now.probability - said.probability) >= PROBABILITY_CHANGE:
            return True
        now = msgspec.structs.replace(now, probability=said.probability)
    return now != said

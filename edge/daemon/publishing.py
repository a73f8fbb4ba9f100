"""What the daemon publishes besides events, and when: alarm states, beliefs, status words and health."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec

from edge.control.status import Health
from edge.core.messages import AlarmStatus
from edge.daemon.recording import SiteRecorder, status_words
from edge.daemon.site import Site
from edge.mqtt.publisher import Publisher
from edge.storage.records import Checkpoint

PROBABILITY_CHANGE = 0.02
MAX_BELIEFS_PER_S = 500
"""Over a whole site. A message costs more than the slice that it reports."""


@dataclass(slots=True)
class _Published:
    """What was last published about one monitor."""

    alarms: dict[str, AlarmStatus] = field(default_factory=dict)
    words: Mapping[str, str] | None = None
    beliefs_due_s: float = 0.0


class StatePublisher:
    def __init__(self, site: Site, recorder: SiteRecorder, publisher: Publisher, interval_s: float) -> None:
        self._site, self._recorder, self._publisher = site, recorder, publisher
        self._interval_s = interval_s and max(interval_s, len(site.monitors) / MAX_BELIEFS_PER_S)
        self._topics = topics = publisher.topics
        self._published = {name: _Published() for name in site.members}
        self._deferred: dict[str, None] = {}
        for name in site.members:
            self.alarms(name)
        for name in site.monitors:
            publisher.retain(topics.state(name), b"{}", urgent=False)  # Not what the last run left there.

    def retract(self, saved: Mapping[str, Checkpoint]) -> None:
        """An alarm that has left the config must not stay active on the broker for ever."""
        for name, checkpoint in saved.items():
            for alarm in checkpoint.alarms.keys() - self._published.get(name, _Published()).alarms.keys():
                self._publisher.retain(self._topics.alarm(name, alarm), b"", urgent=False)
            if name not in self._published:
                self._publisher.retain(self._topics.state(name), b"", urgent=False)

    def alarms(self, monitor: str, urgent: bool = True) -> None:
        published = self._published[monitor].alarms
        for name, status in self._site.members[monitor].alarms.status().items():
            if name not in published or _differs(status, published[name]):
                published[name] = status
                self._publisher.retain(self._topics.alarm(monitor, name), msgspec.json.encode(status), urgent)

    def beliefs(self, monitor: str, monotonic_s: float) -> None:
        if monotonic_s >= self._published[monitor].beliefs_due_s:
            self._publish_beliefs(monitor, monotonic_s)
        else:
            self._deferred[monitor] = None

    def tick(self, monotonic_s: float) -> None:
        """Publish the beliefs that the rate limit held back."""
        for monitor in [
            name for name in self._deferred if monotonic_s >= self._published[name].beliefs_due_s
        ]:
            self._publish_beliefs(monitor, monotonic_s)

    def health(self, health: Health) -> None:
        self._publisher.retain(self._topics.health, msgspec.json.encode(health), urgent=False)

    def _publish_beliefs(self, monitor: str, monotonic_s: float) -> None:
        self._deferred.pop(monitor, None)
        if (newest := self._site.monitors[monitor].latest) is None:
            return
        published = self._published[monitor]
        published.beliefs_due_s = monotonic_s + self._interval_s
        self.alarms(monitor, urgent=False)
        if (now_words := status_words(newest)) != published.words:
            published.words = now_words
            self._publisher.retain(self._topics.state(monitor), msgspec.json.encode(now_words), urgent=False)
        if self._publisher.problems.connected:
            forecasts = self._recorder.forecasts(monitor)
            payload = {
                "t": newest.t,
                "beliefs": newest.beliefs,
                "status": newest.status,
                "forecasts": forecasts,
            }
            self._publisher.stream(self._topics.belief(monitor), msgspec.json.encode(payload, enc_hook=float))


def _differs(now: AlarmStatus, published: AlarmStatus) -> bool:
    if now.probability is not None and published.probability is not None:
        if abs(now.probability - published.probability) >= PROBABILITY_CHANGE:
            return True
        now = msgspec.structs.replace(now, probability=published.probability)
    return now != published

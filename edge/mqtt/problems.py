"""What is wrong with the broker, in words. The MQTT thread notes it here, and the loop reads it."""

from dataclasses import dataclass

from edge.mqtt.connection import RefusedError
from edge.mqtt.limits import Limits

UNANSWERED = "it never acknowledges the message"
TOO_LARGE = "too large"
CUTS_TO_REPORT = 3


@dataclass(frozen=True, slots=True)
class Refusal:
    reason: str
    retry_s: float


class BrokerProblems:
    def __init__(self, address: str, client_id: str) -> None:
        self.connected = False
        self.failure: Exception | None = None
        self.limits = Limits()
        self.refusals: dict[str, Refusal] = {}
        """By topic."""
        self.oversized: dict[str, str] = {}
        """By topic: whether it was shortened or left out."""
        self.cuts = 0
        """Connections in a row that the broker accepted and soon ended."""
        self._address, self._client_id = address, client_id

    @property
    def has_tried(self) -> bool:
        return self.connected or self.failure is not None

    @property
    def outage(self) -> str | None:
        """Why the broker cannot be reached, unless it is refusing us."""
        if self.connected or isinstance(self.failure, RefusedError) or self.cuts >= CUTS_TO_REPORT:
            return None
        return self.explain(self.failure or "not connected yet")

    @property
    def refusal(self) -> str | None:
        if not self.connected and isinstance(self.failure, RefusedError):
            return self.explain(self.failure)
        causes = [self._refused_topics(), *self._shortfalls()] if self.connected else []
        if self.cuts >= CUTS_TO_REPORT:
            causes.append(
                f'it keeps ending the connection. Another device may have the client id "{self._client_id}": '
                "give each its own site"
            )
        return self.explain("; ".join(filter(None, causes))) if any(causes) else None

    def explain(self, error: Exception | str) -> str:
        return f"broker {self._address}: {getattr(error, 'strerror', None) or error}"

    def _refused_topics(self) -> str:
        refusals = {t: r.reason for t, r in self.refusals.copy().items() if r.reason != TOO_LARGE}
        if not refusals:
            return ""
        topic = min(refusals, key=lambda topic: not topic.endswith("/event"))
        return f"it refuses {_and_more(topic, len(refusals))}: {refusals[topic]}. Check its ACL"

    def _shortfalls(self) -> list[str]:
        limits, oversized, found = self.limits, self.oversized.copy(), []
        for fate in sorted(set(oversized.values())):
            topics = [topic for topic in oversized if oversized[topic] == fate]
            found.append(
                f"over its {limits.packet_bytes} bytes, so {fate}: {_and_more(topics[0], len(topics))}"
            )
        if not limits.retain:
            found.append("it retains nothing, so a new subscriber gets no alarm states or status")
        if not limits.qos:
            found.append("it allows only QoS 0, so it may lose an event on the way to a subscriber")
        return found


def _and_more(topic: str, count: int) -> str:
    return topic if count == 1 else f"{topic} and {count - 1} more"

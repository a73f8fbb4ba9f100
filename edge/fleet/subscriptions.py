"""Reading a whole fleet's retained topics without overrunning the broker's queue for one client.

A broker drops, without a word, what does not fit that queue: 1,000 messages in mosquitto. So the sites are
found by their `status` alone, and read a few at a time, at QoS 0, which also uses the socket's buffer.
Subscribing again has the retained values sent again, so each round mends whatever was dropped before.
"""

import math
from collections import deque
from collections.abc import Sequence

from edge.mqtt.connection import Connection, Receipt, RefusedError
from edge.mqtt.topics import Topics

SITES_AT_ONCE = 8
ROUND_S = 60.0
PROBE_S = 1.0
TIMEOUT_S = 3.0
"""For an answer from a broker that sends nothing else either."""
FIRST_PROBES = 3
SETTLE_S = 0.1
"""The answer to the first probe follows every status, and that to the second every site's values. The third
and this pause before each are for brokers that let an answer overtake retained values."""


class Subscriptions:
    def __init__(self, connection: Connection, only: Sequence[str], monotonic_s: float) -> None:
        self._connection = connection
        self._statuses = [Topics(site).status for site in only or ["+"]]
        # Nothing is published there. An answer shows that the broker lives, and has sent all before it.
        self._probe = [f"{self._statuses[0]}/probe"]
        self._followed: set[str] = set()
        self._unasked = deque([self._statuses])
        self._asked: dict[int, list[str]] = {}
        self._probes_answered = 0
        self._probe_due_s = monotonic_s + SETTLE_S
        self._round_due_s = monotonic_s + ROUND_S
        self._heard_s = self._asked_s = monotonic_s

    @property
    def complete(self) -> bool:
        """Whether every site that was there at the start has been read."""
        return self._probes_answered >= FIRST_PROBES

    def heard(self, site: str | None, monotonic_s: float) -> None:
        self._heard_s = monotonic_s
        if site is not None and site not in self._followed:
            self._followed.add(site)
            self._unasked.appendleft(_filters(site))

    def answered(self, receipt: Receipt, monotonic_s: float) -> None:
        self._heard_s = monotonic_s
        filters = self._asked.pop(receipt.mid, None)
        if filters is self._probe:
            self._probes_answered += 1
            self._probe_due_s = monotonic_s + (PROBE_S if self.complete else SETTLE_S)
        elif filters and receipt.refusal:
            raise RefusedError(f"it refuses one of {', '.join(filters)}: {receipt.refusal}. Check its ACL")

    def ask(self, monotonic_s: float) -> None:
        if self._asked and monotonic_s - max(self._heard_s, self._asked_s) > TIMEOUT_S:
            raise TimeoutError("it has stopped answering")
        if monotonic_s >= self._round_due_s and not self._unasked:
            self._round_due_s = monotonic_s + ROUND_S
            self._unasked += [self._statuses, *map(_filters, self._followed)]
        if monotonic_s >= self._probe_due_s:
            self._probe_due_s = math.inf
            self._unasked.append(self._probe)
        while self._unasked and len(self._asked) < SITES_AT_ONCE:
            filters = self._unasked.popleft()
            self._asked[self._connection.subscribe(*filters, qos=0)] = filters
            self._asked_s = monotonic_s


def _filters(site: str) -> list[str]:
    """Not the beliefs, which are most of the traffic. `health` follows the alarm states, as on a device."""
    topics = Topics(site)
    return [topics.alarm("+", "+"), topics.state("+"), topics.event("+"), topics.health]

"""The MQTT thread: keeps a connection up, and decides what goes out next.

In order: `online` and the alarm states, events, other retained values, beliefs. Of a retained value or a
belief only the newest waits, so an outage piles up nothing here.
"""

import logging
import os
import random
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple

import msgspec
from paho.mqtt.client import topic_matches_sub

from edge.core.messages import Event
from edge.mqtt.connection import Connection, Incoming, Will, WillRefusedError
from edge.mqtt.limits import Limits, packet_bytes
from edge.mqtt.problems import CUTS_TO_REPORT, TOO_LARGE, UNANSWERED, BrokerProblems, Refusal
from edge.mqtt.settings import Credentials, MqttSettings
from edge.mqtt.topics import Topics

log = logging.getLogger(__name__)

FIRST_RECONNECT_S = 0.2
LONGEST_RECONNECT_S = 5.0
REFUSED_RETRY_S = 5.0
SHUTDOWN_S = 0.5
MAX_COMMAND_BYTES = 4096
KEEPALIVES_TO_ANSWER = 3
"""By then a dead link would have shown as one."""
STABLE_S = 15.0
"""Two devices with one client id throw each other off sooner than this."""
MIN_GUESSED_PACKET_BYTES = 500


class _Sent(NamedTuple):
    topic: str
    event: Event | None = None
    packet_bytes: int = 0


class Publisher:
    def __init__(
        self,
        settings: MqttSettings,
        credentials: Credentials,
        topics: Topics,
        offers: Callable[[], list[tuple[Event, float]]],
        on_delivered: Callable[[Event], None],
        on_message: Callable[[Incoming], None],
    ) -> None:
        # A fixed id makes the broker end a dead predecessor now, rather than send its will later.
        self._client_id = settings.client_id or f"edgemon-{topics.site}"
        self.problems = BrokerProblems(settings.address, self._client_id)
        self.counters = Counter(connects=0, events_delivered=0, refusals=0)
        self._settings, self._credentials, self.topics = settings, credentials, topics
        self._offers, self._on_delivered, self._on_message = offers, on_delivered, on_message
        self._guessed_packet_bytes = Limits.packet_bytes
        self._in_flight: dict[int, _Sent] = {}
        self._lock = threading.Lock()
        self._retained = {topics.status: b"online"}
        self._unsent_urgent: dict[str, None] = {}
        self._unsent_routine: dict[str, None] = {}
        self._beliefs: dict[str, bytes] = {}
        self._waker = os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC)
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="mqtt", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self, timeout_s: float) -> None:
        self._stopping.set()
        self.wake()
        if self.problems.connected:
            self._thread.join(timeout_s)

    def wake(self) -> None:
        os.eventfd_write(self._waker, 1)

    def retain(self, topic: str, payload: bytes, urgent: bool) -> None:
        with self._lock:
            self._retained[topic] = payload
            (self._unsent_urgent if urgent else self._unsent_routine)[topic] = None
        self.wake()

    def stream(self, topic: str, payload: bytes) -> None:
        """At most once, and only now."""
        if self.problems.connected:
            with self._lock:
                self._beliefs[topic] = payload
            self.wake()

    def _run(self) -> None:
        problems, delay_s = self.problems, FIRST_RECONNECT_S
        while not self._stopping.is_set():
            began_s = time.monotonic()
            try:
                with closing(self._connect()) as connection:
                    self._serve(connection)
            except Exception as error:  # This thread must outlive any fault, and report it.
                if problems.connected or str(error) != str(problems.failure):
                    log.warning("%s", problems.explain(error))
                if problems.connected and time.monotonic() - began_s > 1:
                    delay_s = FIRST_RECONNECT_S
                problems.failure = error.with_traceback(None)
                self._count_cut(problems.connected and time.monotonic() - began_s < STABLE_S)
            problems.connected = False
            self._stopping.wait(delay_s * random.uniform(0.5, 1))  # A fleet must not return in step.
            delay_s = min(2 * delay_s, LONGEST_RECONNECT_S)

    def _connect(self) -> Connection:
        will = Will(self.topics.status, "offline")
        while True:
            try:
                return Connection(self._settings, self._credentials, self._client_id, will)
            except WillRefusedError as refusal:
                will = refusal.weaker

    def _count_cut(self, was_cut: bool) -> None:
        """Under MQTT 3.1.1 a broker states no limit: it hangs up at each packet that is too large."""
        problems = self.problems
        problems.cuts = problems.cuts + 1 if was_cut else 0
        largest = max((sent.packet_bytes for sent in self._in_flight.values()), default=0)
        may_be_too_large = self._settings.protocol == "3.1.1" and largest > MIN_GUESSED_PACKET_BYTES
        if problems.cuts >= CUTS_TO_REPORT and may_be_too_large:
            self._guessed_packet_bytes = max(MIN_GUESSED_PACKET_BYTES, largest * 2 // 3)
            problems.cuts -= 1
        elif problems.cuts == CUTS_TO_REPORT:
            log.error("%s", problems.refusal)

    def _serve(self, connection: Connection) -> None:
        log.info("broker %s: connected", self._settings.address)
        self.counters["connects"] += 1
        most_bytes = min(connection.limits.packet_bytes, self._guessed_packet_bytes)
        self.problems.limits, self.problems.oversized = (
            replace(connection.limits, packet_bytes=most_bytes),
            {},
        )
        with self._lock:  # The broker may have restarted empty.
            self._unsent_urgent, self._unsent_routine, self._beliefs = {}, {}, {}
            for topic, payload in self._retained.items():  # Events do not wait for discovery or erasures.
                urgent = payload and topic.startswith(self.topics.root)
                (self._unsent_urgent if urgent else self._unsent_routine)[topic] = None
        commands = self.topics.command("+")
        self._in_flight = {connection.subscribe(commands, qos=connection.limits.qos): _Sent(commands)}
        self.problems.refusals = {
            topic: r for topic, r in self.problems.refusals.items() if r.reason == UNANSWERED
        }
        self.problems.connected = True
        oldest, oldest_since_s, stable_s = None, 0.0, time.monotonic() + STABLE_S
        while not self._stopping.is_set():
            self._exchange(connection, self._send(connection))
            if time.monotonic() > stable_s:
                self.problems.cuts = 0
            if (mid := next(iter(self._in_flight), None)) is None or mid != oldest:
                oldest, oldest_since_s = mid, time.monotonic()
            elif time.monotonic() - oldest_since_s > KEEPALIVES_TO_ANSWER * self._settings.keepalive_s:
                # It would hold its place on the wire for good, and only a new connection frees that.
                self._record_receipt(self._in_flight[mid], UNANSWERED)
                raise TimeoutError("a message was never acknowledged")
        self._shut_down(connection)

    def _shut_down(self, connection: Connection) -> None:
        deadline_s = time.monotonic() + SHUTDOWN_S
        while time.monotonic() < deadline_s:
            self._send(connection)
            unrefused = (
                event
                for event, _ in self._offers()
                if self.topics.event(event.monitor) not in self.problems.refusals
            )
            if not self._in_flight and not any(unrefused):
                break
            self._exchange(connection, 0.02)
        # A clean disconnect sends no will. Without a receipt for our own `offline`, leave the will in force.
        mid = connection.publish(self.topics.status, b"offline", qos=1, retain=True)
        self._in_flight[mid] = _Sent(self.topics.status)
        while mid in self._in_flight and time.monotonic() < deadline_s + SHUTDOWN_S / 2:
            self._exchange(connection, 0.02)
        if mid not in self._in_flight:
            connection.disconnect()

    def _send(self, connection: Connection) -> float:
        """Return how long nothing more will fall due."""
        now_s = time.monotonic()
        for topic, refusal in self.problems.refusals.items():
            if refusal.retry_s <= now_s and topic in self._retained:
                self.problems.refusals[topic] = Refusal(refusal.reason, now_s + REFUSED_RETRY_S)
                with self._lock:
                    self._unsent_routine[topic] = None
        self._send_retained(connection, self._unsent_urgent)
        wait_s = self._send_events(connection, now_s)
        self._send_retained(connection, self._unsent_routine)
        if not connection.congested and self.problems.cuts < CUTS_TO_REPORT:
            with self._lock:
                beliefs, self._beliefs = self._beliefs, {}
            for topic, payload in beliefs.items():
                if (fitted := self._fitted(topic, payload)) is not None:
                    connection.publish(topic, fitted, qos=0)
        return wait_s

    def _send_retained(self, connection: Connection, unsent: dict[str, None]) -> None:
        while unsent and len(self._in_flight) < connection.window:
            with self._lock:
                topic = next(iter(unsent))
                del unsent[topic]
                payload = self._retained[topic]
            self._publish(connection, topic, payload, None)

    def _publish(self, connection: Connection, topic: str, payload: bytes, event: Event | None) -> None:
        if (fitted := self._fitted(topic, payload)) is not None:
            mid = connection.publish(topic, fitted, qos=1, retain=event is None)
            self._in_flight[mid] = _Sent(topic, event, packet_bytes(topic, fitted))
        elif event:  # It waits in the outbox for a broker that can take it.
            self.problems.refusals[topic] = Refusal(TOO_LARGE, time.monotonic() + REFUSED_RETRY_S)

    def _fitted(self, topic: str, payload: bytes) -> bytes | None:
        fitted = self.problems.limits.fitted(topic, payload)
        if fitted is not payload and topic not in self.problems.oversized:
            self.problems.oversized[topic] = "left out" if fitted is None else "shortened"
            log.warning(
                "%s", self.problems.explain(f"{topic} is too large, and {self.problems.oversized[topic]}")
            )
        return fitted

    def _send_events(self, connection: Connection, now_s: float) -> float:
        wait_s = 1.0
        busy = {sent.topic for sent in self._in_flight.values()}
        for event, due_s in self._offers():
            topic = self.topics.event(event.monitor)
            if refusal := self.problems.refusals.get(topic):
                due_s = max(due_s, refusal.retry_s)
            if due_s > now_s:
                wait_s = min(wait_s, due_s - now_s)
            elif topic not in busy and len(self._in_flight) < connection.window:
                self._publish(connection, topic, msgspec.json.encode(event), event)
        return wait_s

    def _exchange(self, connection: Connection, timeout_s: float) -> None:
        try:
            connection.exchange(timeout_s, self._waker)
        finally:
            with suppress(BlockingIOError):
                os.eventfd_read(self._waker)
            for receipt in connection.receipts:
                if sent := self._in_flight.pop(receipt.mid, None):
                    self._record_receipt(sent, receipt.refusal)
            for message in connection.incoming:
                if not topic_matches_sub(self.topics.command("+"), message.topic):
                    continue  # amqtt also sends what other clients have subscribed to.
                # Enough to tell that it is too long, while a queue of them stays small.
                self._on_message(replace(message, payload=message.payload[: MAX_COMMAND_BYTES + 1]))
            connection.receipts.clear()
            connection.incoming.clear()

    def _record_receipt(self, sent: _Sent, refusal: str | None) -> None:
        topic, event, _ = sent
        if refusal:
            if topic not in self.problems.refusals:
                log.error("broker %s: it refuses %s: %s", self._settings.address, topic, refusal)
            self.counters["refusals"] += 1
            self.problems.refusals[topic] = Refusal(refusal, time.monotonic() + REFUSED_RETRY_S)
            return
        self.problems.refusals.pop(topic, None)
        if event:
            self.counters["events_delivered"] += 1
            self._on_delivered(event)

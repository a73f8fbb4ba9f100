"""The rig's MQTT client: it receives what a site publishes, and gives the operator's commands."""

import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import msgspec

from edge.control.status import Health
from edge.core.errors import InputError
from edge.core.messages import AlarmStatus, Beliefs, Command, Event
from edge.mqtt.connection import Connection, Incoming
from edge.mqtt.settings import Credentials, MqttSettings
from edge.mqtt.topics import ROOT, Topics
from hil.rig.seen import RigFailure, TimedEvent

TIMEOUT_S = 30.0


class BeliefMessage(msgspec.Struct, frozen=True):
    t: float
    beliefs: Beliefs
    status: dict[str, str | float | None] = {}


class TimedBeliefs(NamedTuple):
    at_s: float
    monitor: str
    message: BeliefMessage


class Subscriber:
    """It has no thread: it receives only during `listen`."""

    def __init__(self, broker: MqttSettings, credentials: Credentials, site: str, log: Path) -> None:
        self.topics = Topics(site)
        self.now_s = 0.0
        """The scenario's time, with which arrivals are stamped."""
        self.online = False
        self.commands_sent = 0
        self.health: Health | None = None
        self.events: dict[str, TimedEvent] = {}
        """By id, because delivery is at least once."""
        self.beliefs: list[TimedBeliefs] = []
        self.alarms: dict[tuple[str, str], AlarmStatus] = {}
        """By monitor and alarm."""
        self._prefix = f"{ROOT}/{site}/"
        self._retained: dict[str, bool] = {}
        """By each topic that has been received."""
        try:
            self._connection = Connection(broker, credentials, f"edgemon-hil-{uuid.uuid4().hex[:10]}", None)
        except OSError as error:
            raise InputError(
                f"the broker at {broker.address} cannot be used: {error.strerror or error}."
            ) from None
        self._log = log.open("a", encoding="utf-8", buffering=1)
        self._await_receipt(self._connection.subscribe(f"{self._prefix}#"))

    def listen(self, until_monotonic_s: float) -> None:
        """Take in all that has come, and go on until the time given."""
        incoming = self._connection.incoming
        while True:
            try:
                self._connection.exchange(until_monotonic_s - time.monotonic())
            except OSError as error:
                raise RigFailure(f"the rig lost the broker: {error}") from None
            if not incoming and time.monotonic() >= until_monotonic_s:
                return
            while incoming:
                self._take(incoming.pop(0))

    def wait_until(self, condition: Callable[[], object], complaint: str) -> None:
        deadline_s = time.monotonic() + TIMEOUT_S
        while not condition():
            if time.monotonic() > deadline_s:
                raise RigFailure(f"{complaint} within {TIMEOUT_S:g} s")
            self.listen(time.monotonic() + 0.02)

    def command(self, monitor: str, command: Command) -> None:
        self.commands_sent += 1
        self._connection.publish(self.topics.command(monitor), msgspec.json.encode(command), qos=1)

    def publish(self, topic: str, payload: bytes) -> None:
        self._connection.publish(topic, payload, qos=0)

    def catch_up(self) -> None:
        """Receive all that the broker has accepted so far, by sending a message after it."""
        topic = f"{self._prefix}rig-{uuid.uuid4().hex}"
        self._connection.publish(topic, b"", qos=1)
        self.wait_until(lambda: topic in self._retained, "the broker did not pass a message on")

    def erase_site(self) -> None:
        """Leave no retained message on a broker that outlives the run."""
        self.catch_up()
        for topic in [topic for topic, retained in self._retained.items() if retained]:
            self._await_receipt(self._connection.publish(topic, b"", qos=1, retain=True))

    def close(self) -> None:
        self._connection.disconnect()
        self._connection.close()
        self._log.close()

    def _await_receipt(self, mid: int) -> None:
        receipts = self._connection.receipts
        self.wait_until(lambda: any(receipt.mid == mid for receipt in receipts), "the broker did not answer")
        if refusal := next(receipt.refusal for receipt in receipts if receipt.mid == mid):
            raise RigFailure(f"the broker refused the rig: {refusal}")

    def _take(self, message: Incoming) -> None:
        self._retained[message.topic] = message.retained
        if not (payload := message.payload):
            return
        print(f"{self.now_s:.1f}", message.topic, payload.decode(errors="replace"), file=self._log)
        try:
            match message.topic.removeprefix(self._prefix).split("/"):
                case ["status"]:
                    self.online = payload == b"online"
                case ["health"]:
                    self.health = msgspec.json.decode(payload, type=Health)
                case [_, "event"]:
                    event = msgspec.json.decode(payload, type=Event)
                    self.events.setdefault(event.id, TimedEvent(self.now_s, event))
                case [monitor, "belief"]:
                    beliefs = msgspec.json.decode(payload, type=BeliefMessage)
                    self.beliefs.append(TimedBeliefs(self.now_s, monitor, beliefs))
                case [monitor, "alarm", alarm]:
                    self.alarms[monitor, alarm] = msgspec.json.decode(payload, type=AlarmStatus)
        except msgspec.DecodeError as error:
            raise RigFailure(f"{message.topic} carried a message that cannot be read: {error}") from None

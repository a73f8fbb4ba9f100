"""The thread that keeps a connection to the broker, follows every site, and carries acknowledgements."""

import threading
import time
import uuid
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Self

import msgspec

from edge.core.messages import Command
from edge.fleet.sites import MAX_SITES, AlarmView, Sites, SiteView
from edge.fleet.subscriptions import Subscriptions
from edge.mqtt.connection import Connection
from edge.mqtt.settings import Credentials, MqttSettings
from edge.mqtt.topics import Topics

TURN_S = 0.05
RECONNECT_S = 1.0
CONFIRM_S = 10.0
TEST_SHOWN_S = 60.0


class Snapshot(msgspec.Struct, frozen=True):
    broker: str
    connected: bool
    """And every site has been read."""
    problem: str | None
    sites: list[SiteView]
    test: str | None
    """The path of a test alarm of the last minute."""

    @property
    def is_well(self) -> bool:
        return self.connected and not self.problem and all(site.is_well for site in self.sites)


@dataclass
class Acknowledgement:
    alarm: AlarmView
    deadline_monotonic_s: float
    mid: int | None = None
    confirmed: bool = False
    failure: str | None = None

    @property
    def is_settled(self) -> bool:
        return self.confirmed or self.failure is not None

    def __str__(self) -> str:
        if self.failure:
            return f"NOT acknowledged: {self.alarm.path}: {self.failure}"
        return f"Acknowledged: {self.alarm.path}" if self.confirmed else f"Waiting for {self.alarm.path} ..."


class FleetClient:
    """Use as a context manager. With `only`, it follows just those sites, and expects each of them."""

    def __init__(self, settings: MqttSettings, credentials: Credentials, only: Sequence[str] = ()) -> None:
        self._settings, self._credentials, self._only = settings, credentials, only
        self._sites = Sites(only)
        self._connected = False
        self._failure: str | None = None
        self._pending: list[Acknowledgement] = []
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="watch", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        if self._connected:
            self._thread.join(1)

    @property
    def has_tried(self) -> bool:
        return self._connected or self._failure is not None

    def snapshot(self) -> Snapshot:
        now_s = time.monotonic()
        with self._lock:
            sites, problem = self._sites.views(now_s, self._connected), self._failure
            if self._sites.overflowed:
                problem = problem or f"it has more than {MAX_SITES} sites, and the rest are not shown"
            if self._connected and not sites:
                problem = "it shows no site. Check that a device is connected, and this user's ACL"
            path, tested_s = self._sites.last_test or (None, now_s)
            test = path if now_s - tested_s < TEST_SHOWN_S else None
            return Snapshot(self._settings.address, self._connected, problem, sites, test)

    def alarm_names(self, site: str) -> list[tuple[str, str]]:
        with self._lock:
            return self._sites.alarm_names(site)

    def acknowledge(self, alarm: AlarmView) -> Acknowledgement:
        """Only the occurrence that was seen. The result settles within CONFIRM_S."""
        request = Acknowledgement(alarm, time.monotonic() + CONFIRM_S)
        with self._lock:
            if not self._connected:
                request.failure = "there is no connection to the broker"
            elif not alarm.live:
                request.failure = "the device is not online"
            else:
                self._pending.append(request)
        return request

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                # Never a device's id, even with its config: the broker would throw that device off.
                client_id = f"edgemon-watch-{uuid.uuid4().hex[:8]}"
                with closing(Connection(self._settings, self._credentials, client_id, None)) as connection:
                    self._serve(connection)
            except Exception as error:  # If this thread died, the last values would stand as live.
                with self._lock:
                    self._connected = False
                    self._failure = getattr(error, "strerror", None) or str(error) or repr(error)
                    for request in self._pending:
                        request.failure = "the connection was lost before the device confirmed it"
                    self._pending = []
            self._stopping.wait(RECONNECT_S)

    def _serve(self, connection: Connection) -> None:
        subscriptions = Subscriptions(connection, self._only, time.monotonic())
        with self._lock:
            self._sites.outdate()
        while not self._stopping.is_set():
            subscriptions.ask(time.monotonic())
            connection.exchange(TURN_S)
            now_s = time.monotonic()
            with self._lock:
                for message in connection.incoming:
                    self._sites.receive(message.topic, message.payload, now_s, time.time())
                    site = message.topic.split("/")[1]
                    subscriptions.heard(site if site in self._sites else None, now_s)
                for receipt in connection.receipts:
                    subscriptions.answered(receipt, now_s)
                if subscriptions.complete:
                    self._connected, self._failure = True, None
                for request in self._pending:
                    self._follow_up(request, connection, now_s)
                self._pending = [request for request in self._pending if not request.is_settled]
            connection.incoming.clear()
            connection.receipts.clear()
        connection.disconnect()

    def _follow_up(self, request: Acknowledgement, connection: Connection, monotonic_s: float) -> None:
        """The broker's receipt proves nothing. Only the state that the device publishes does."""
        alarm, state = request.alarm, self._sites.alarm(request.alarm)
        refusals = [receipt.refusal for receipt in connection.receipts if receipt.mid == request.mid]
        if state is None:
            request.failure = "the device no longer has this alarm"
        elif state.acknowledged:
            request.confirmed = True
        elif state.occurrence != alarm.occurrence:
            request.failure = "it has been raised again since. Look again"
        elif any(refusals):
            request.failure = f"the broker refuses the command: {refusals[0]}. Check its ACL"
        elif monotonic_s > request.deadline_monotonic_s:
            request.failure = f"the device did not confirm in {CONFIRM_S:g} s"
        elif request.mid is None:
            command = Command(command="acknowledge", alarm=alarm.alarm, occurrence=alarm.occurrence)
            topic = Topics(alarm.site).command(alarm.monitor)
            request.mid = connection.publish(topic, msgspec.json.encode(command), qos=1)

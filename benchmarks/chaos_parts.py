"""The two ends of a chaos run: tanks that leak behind bad links, and a subscriber that misses nothing."""

import itertools
import random
import select
import threading
import time
import uuid
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import paho.mqtt.client as mqtt

from benchmarks.chaos_audit import Arrival
from edge.core.messages import Event
from firmware_bridge.codecs.encoders import encoder_for
from firmware_bridge.samples import Samples
from hil.pty_port import PtyPort
from tests.support.broker import wait_until
from tests.support.tank import HIGH, LOW

LINK_FAULTS = ("links unplugged", "links silent", "links garbled", "device resets")
PATIENCE_S = 60.0


class Tank:
    """It turns low or high, and stays so until some time after the database shows the event for that.

    So each leak must give exactly one raise and one clear, and none waits for the broker.
    """

    def __init__(self, link: Path, seed: int, faults: Counter[str]) -> None:
        self.name, self.leaks = link.name, 0
        self._link, self._faults = link, faults
        self._leak_rng, self._link_rng = (random.Random(f"{seed} {link.name} {use}") for use in "ab")
        self._kinds = itertools.cycle(self._link_rng.sample(LINK_FAULTS, len(LINK_FAULTS)))
        self._port: PtyPort | None = PtyPort(link)
        self._low, self._fault = False, ""
        self._turned_s = now_s = time.monotonic()
        self._turn_s: float | None = now_s
        self._link_changes_s = now_s + self._link_rng.uniform(0, 4)
        self._boot(now_s)

    @property
    def is_settled(self) -> bool:
        return not self._low and self._turn_s is not None

    def notice(self, event: Event) -> None:
        if (event.alarm, event.event) == ("leak", "raised" if self._low else "cleared"):
            self._turn_s = time.monotonic() + self._leak_rng.expovariate(3)

    def step(self, now_s: float, is_calm: bool) -> None:
        if self._turn_s is None:
            if now_s - self._turned_s > PATIENCE_S:
                raise TimeoutError(f"{self.name} has had no event for {PATIENCE_S:g} s")
        elif now_s >= self._turn_s and (self._low or not is_calm):
            self._low, self._turn_s, self._turned_s = not self._low, None, now_s
            self.leaks += self._low
        if now_s >= self._link_changes_s:
            self._change_link(now_s, "" if self._fault or is_calm else next(self._kinds))
        row = Samples(
            np.array([now_s - self._booted_s]), ("level",), np.array([[LOW if self._low else HIGH]])
        )
        data = self._encoder.encode(row)
        if self._fault == "links garbled":
            data = data[: len(data) // 2] + random.Random(data).randbytes(30)
        if self._port and self._fault in ("", "links garbled"):
            self._port.write(data, patience_s=0)

    def close(self) -> None:
        if self._port:
            self._port.close()
            self._port = None

    def _change_link(self, now_s: float, fault: str) -> None:
        if self._fault in ("links unplugged", "device resets"):
            self._port = self._port or PtyPort(self._link)
            self._boot(now_s)
        if fault == "links unplugged":
            self.close()
        if fault:
            self._faults[fault] += 1
        self._fault = fault
        self._link_changes_s = now_s + self._link_rng.uniform(*((0.1, 3) if fault else (2, 12)))

    def _boot(self, now_s: float) -> None:
        self._encoder, self._booted_s = encoder_for("frames", ["level"]), now_s


class Witness:
    """Its session outlives a restart of the broker, as that of a real alarm receiver must."""

    def __init__(self, port: int) -> None:
        self.arrivals: list[Arrival] = []
        self._echoes: set[bytes] = set()
        subscribed = threading.Event()
        self._client = client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, "witness", clean_session=False)
        client.reconnect_delay_set(0.05, 0.05)  # type: ignore[arg-type]
        client.on_message = lambda _client, _data, message: self._hear(message)
        client.on_subscribe = lambda *_: subscribed.set()
        client.connect("127.0.0.1", port)
        client.subscribe([("edgemon/+/+/event", 1), ("echo", 1)])
        client.loop_start()
        wait_until(subscribed.is_set, "the subscription")

    def catch_up(self) -> None:
        """Return once all that the broker had queued has arrived."""
        token = uuid.uuid4().bytes
        wait_until(self._client.is_connected, "the subscriber to connect")
        self._client.publish("echo", token, qos=1)
        wait_until(lambda: token in self._echoes, "the broker's echo")

    def drain(self) -> None:
        """Return once all that the broker has sent has been read."""
        wait_until(lambda: not select.select([self._client.socket()], [], [], 0)[0], "the subscriber")

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _hear(self, message: mqtt.MQTTMessage) -> None:
        if message.topic == "echo":
            self._echoes.add(message.payload)
        else:
            self.arrivals.append(Arrival(msgspec.json.decode(message.payload, type=Event), time.time()))

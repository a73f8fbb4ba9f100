"""Around the daemon in a chaos run: tanks behind bad links, wearers, channels and a subscriber."""

import itertools
import math
import random
import select
import threading
import time
import uuid
from pathlib import Path

import msgspec
import numpy as np
import paho.mqtt.client as mqtt

from benchmarks.chaos_audit import Arrival, Fall, Record
from edge.core.messages import Event
from firmware_bridge.codecs.encoders import encoder_for
from firmware_bridge.samples import Samples
from hil.pty_port import PtyPort
from hil.wearer import Act, Person, Wearer
from hil.wearer.sensors import WAIST
from tests.support.broker import wait_until
from tests.support.tank import HIGH, LOW

LINK_FAULTS = ("links unplugged", "links silent", "links garbled", "device resets")
CHANNEL_FAULTS = ("channels failing", "channels hanging")
PATIENCE_S = 90.0
WEARER_HZ = 50
CHANNEL_PROGRAM = """
read -r event || exit 1
read -r mode < "$0.mode"
case $mode in *failing) exit 1 ;; *hanging) exec sleep 5 ;; esac
printf '%s\\n' "$event" >> "$0.log"
"""


class Tank:
    """It turns low or high, and stays so until some time after the database shows the event for that.

    So each leak must give exactly one raise and one clear, and none waits for the broker. The next leak waits
    for the last step of the escalation, which a new occurrence would take over.
    """

    def __init__(self, link: Path, seed: int, record: Record) -> None:
        self.name = link.name
        self.occurrence: str | None = None
        """Of its last leak, until that has been acknowledged."""
        self._link, self._record = link, record
        self._leak_rng, self._link_rng = (random.Random(f"{seed} {link.name} {use}") for use in "ab")
        self._kinds = itertools.cycle(self._link_rng.sample(LINK_FAULTS, len(LINK_FAULTS)))
        self._port: PtyPort | None = PtyPort(link)
        self._low, self._fault = False, ""
        self._turned_s = now_s = time.monotonic()
        self._turn_s: float | None = now_s
        self._link_changes_s = now_s + self._link_rng.uniform(0, 2)
        self._boot(now_s)

    @property
    def is_settled(self) -> bool:
        return not self._low and self._turn_s is not None and self.occurrence is None

    def notice(self, event: Event) -> None:
        if (event.alarm, event.event) == ("leak", "raised" if self._low else "cleared"):
            self._turn_s = time.monotonic() + self._leak_rng.expovariate(1)
            if self._low:
                self.occurrence = event.occurrence

    def step(self, now_s: float, is_calm: bool) -> None:
        if now_s - self._turned_s > PATIENCE_S and not self.is_settled:
            if self._low:
                self._record.unnoticed.append(self.name)
            self._turn_s, self._turned_s, self.occurrence = now_s, now_s, None
        if (
            self._turn_s is not None
            and now_s >= self._turn_s
            and (self._low or (self.is_settled and not is_calm))
        ):
            self._low, self._turn_s, self._turned_s = not self._low, None, now_s
            self._record.leaks[self.name] += self._low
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
            self._record.faults[fault] += 1
        self._fault = fault
        self._link_changes_s = now_s + self._link_rng.uniform(*((0.1, 1.2) if fault else (0.3, 1.5)))

    def _boot(self, now_s: float) -> None:
        self._encoder, self._booted_s = encoder_for("frames", ["level"]), now_s


class Faller:
    """A simulated wearer with a waist unit, who walks, falls, lies and gets up, over and over."""

    def __init__(self, link: Path, seed: int, record: Record) -> None:
        self.name = link.name
        self.fall: Fall | None = None
        """The coming or the last one."""
        self._port, self._record = PtyPort(link), record
        self._rng, self._encoder = random.Random(f"{seed} {link.name}"), encoder_for("frames", list(WAIST))
        self._person, self._booted_s = Person.random(self._rng.randrange(2**31)), time.monotonic()
        self._rows, self._sent = Samples(np.empty(0), WAIST, np.empty((0, 3))), 0

    @property
    def is_settled(self) -> bool:
        return self._sent == len(self._rows)

    def step(self, now_s: float, is_calm: bool) -> None:
        device_s = now_s - self._booted_s
        if self.is_settled and not is_calm:
            acts = [Act("walk", self._rng.uniform(12, 20)), Act("fall", 25), Act("get_up", 8), Act("walk", 5)]
            wearer = Wearer(acts, self._rng.randrange(2**31), self._person)
            rows = wearer.sample(np.arange(0, wearer.duration_s, 1 / WEARER_HZ), WAIST)
            self._rows, self._sent = Samples(rows.t + device_s, WAIST, rows.values), 0
            [fall] = wearer.falls
            self.fall = Fall(self.name, time.time() + fall.down_s, time.time() + fall.end_s)
            self._record.falls.append(self.fall)
        if (due := int(np.searchsorted(self._rows.t, device_s))) > self._sent:
            rows = Samples(self._rows.t[self._sent : due], WAIST, self._rows.values[self._sent : due])
            self._port.write(self._encoder.encode(rows), patience_s=0)
            self._sent = due

    def close(self) -> None:
        self._port.close()


class Channel:
    """A `[[notify]]` program that is made to fail or hang, and keeps the events that it took."""

    def __init__(self, path: Path, seed: int, record: Record, after_s: float, is_faulty: bool) -> None:
        self.name, self.occurrences = path.name, record.told.setdefault(path.name, set())
        self.table = {
            "name": self.name,
            "command": ["sh", "-c", CHANNEL_PROGRAM, str(path)],
            "after_s": after_s,
        }
        self._path, self._record, self._rng = path, record, random.Random(f"{seed} {path.name}")
        self._fault, self._changes_s = "", 0.0 if is_faulty else math.inf
        self._path.with_suffix(".mode").write_text("\n")
        self._log = path.with_suffix(".log").open("a+")

    def step(self, now_s: float, is_calm: bool) -> None:
        if now_s >= self._changes_s:
            self._fault = "" if self._fault or is_calm else self._rng.choice(CHANNEL_FAULTS)
            self._path.with_suffix(".mode").write_text(f"{self._fault}\n")
            self._changes_s = now_s + self._rng.uniform(*((0.2, 3) if self._fault else (1, 3)))
            self._record.faults.update([self._fault] if self._fault else [])
        for line in self._log.readlines():
            if (event := msgspec.json.decode(line, type=Event)).event in ("raised", "reminder"):
                self.occurrences.add(event.occurrence)

    def close(self) -> None:
        self._log.close()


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

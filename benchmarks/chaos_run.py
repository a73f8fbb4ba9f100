"""One stage of a chaos run: a thread each harms the daemon and the broker, and one answers alarms."""

import itertools
import random
import signal
import threading
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any

import tomli_w

from benchmarks.chaos_audit import AROUND_IMPACT_S, Record
from benchmarks.chaos_parts import CHANNEL_FAULTS, LINK_FAULTS, PATIENCE_S, Channel, Faller, Tank, Witness
from edge.control.client import DaemonUnreachable, send_command
from edge.core.errors import InputError
from edge.core.messages import Command, Event
from edge.storage.open_alarms import read_spare
from edge.storage.reader import Reader
from edge.storage.rescue import UNREADABLE
from edge.storage.rows import event_from
from tests.support.broker import Broker, wait_until
from tests.support.daemon import Daemon
from tests.support.tank import TANK

TANKS = tuple(f"tank{number}" for number in range(1, 17))
KILL, RESTART, CRASH = "daemon kills", "broker restarts", "broker hangs and kills"
DAMAGE = "damage to the database or its log"
ROW_INTERVAL_S = 0.1
CHANNELS = (("steady", 0, False), ("faulty", 0, True), ("second", 1, True))
LEAK = {"chatter_limit": 1000, "priority": "urgent", "life_safety": True}
TANK_MONITOR = {
    "profile": "tank.toml",
    "slice_s": 0.2,
    "limits": {"level": {"stale_s": 5}},
    "alarms": {"leak": LEAK},
}


class Chaos:
    def __init__(self, folder: Path, seed: int, wearers: int, damage: bool, stack: ExitStack) -> None:
        self._seed, self._damage, self._record = seed, damage, Record()
        self._calm, self._news, self._ended = threading.Event(), threading.Event(), threading.Event()
        self._reading = threading.RLock()
        settings = ["allow_anonymous true", "persistence true", f"persistence_location {folder}/"]
        settings += ["max_inflight_messages 0", "max_queued_messages 0"]
        self._broker = stack.enter_context(Broker(folder, settings))
        self._witness = stack.enter_context(closing(Witness(self._broker.port)))
        self._restart_broker(0)  # This puts the subscriber's session on disk.

        def part(kind: Any, name: str, *arguments: object) -> Any:
            return stack.enter_context(closing(kind(folder / name, seed, self._record, *arguments)))

        self._tanks: dict[str, Tank] = {name: part(Tank, name) for name in TANKS}
        self._fallers: list[Faller] = [part(Faller, f"wearer{number + 1}") for number in range(wearers)]
        self._channels: list[Channel] = [part(Channel, *channel) for channel in CHANNELS]
        monitors = dict.fromkeys(TANKS, TANK_MONITOR) | {f.name: {"profile": "fall"} for f in self._fallers}
        config = {
            "site": "chaos",
            "mqtt": {"port": self._broker.port, "belief_interval_s": 10},
            "source": [{"name": name, "port": name} for name in monitors],
            "monitor": [{"name": name, "source": name, **table} for name, table in monitors.items()],
            "notify": [{**c.table, "timeout_s": 1, "events": ["raised", "reminder"]} for c in self._channels],
        }
        (folder / "tank.toml").write_text(TANK)
        self._daemon = Daemon(folder, tomli_w.dumps(config))
        stack.callback(self._daemon.kill)
        self._daemon.start()

    def run(self, faults: int) -> Record:
        record, sources = self._record, [*self._tanks.values(), *self._fallers]
        with ThreadPoolExecutor() as pool:
            harms = [pool.submit(self._harm_daemon), pool.submit(self._harm_broker)]
            pool.submit(self._answer)
            try:
                while not all(harm.done() for harm in harms) or not all(one.is_settled for one in sources):
                    self._step()
                    if self._has_suffered_all() and record.faults.total() >= faults:
                        self._calm.set()
                    for harm in harms:
                        if harm.done():
                            harm.result()
            finally:
                self._calm.set()
                self._ended.set()
        deadline_s = time.monotonic() + PATIENCE_S
        while self._is_delivering() and time.monotonic() < deadline_s:
            self._step()
        self._daemon.stop()
        self._step()
        self._witness.catch_up()
        record.committed = list(Reader(self._daemon.paths.database).events())
        record.arrivals = self._witness.arrivals
        return record

    def _is_delivering(self) -> bool:
        status = self._daemon.status()
        return bool(status.outbox) or any(channel.waiting for channel in status.notify.values())

    def _has_suffered_all(self) -> bool:
        record = self._record
        kinds = (KILL, RESTART, CRASH, *LINK_FAULTS, *CHANNEL_FAULTS, *[DAMAGE] * self._damage)
        return all([record.active_at_kills, record.waiting_at_kills, *(record.faults[k] for k in kinds)])

    def _step(self) -> None:
        self._read_news(40)
        for part in (*self._tanks.values(), *self._fallers, *self._channels):
            part.step(time.monotonic(), self._calm.is_set())
        time.sleep(ROW_INTERVAL_S)

    def _read_news(self, rows: int, ignored: Collection[str] = ()) -> None:
        with self._reading, suppress(*UNREADABLE):  # The daemon may be recovering its log.
            for row in reversed(self._daemon.query("SELECT * FROM events ORDER BY seq DESC LIMIT ?", rows)):
                if row[1] not in self._record.seen and row[1] not in ignored:
                    event = self._record.seen[row[1]] = event_from(row)
                    self._news.set()
                    if event.monitor in self._tanks:
                        self._tanks[event.monitor].notice(event)

    def _answer(self) -> None:
        """Acknowledge each leak once the last step has it, so that every one goes through the escalation."""
        while not self._ended.wait(0.3):
            for tank in self._tanks.values():
                if (occurrence := tank.occurrence) in self._channels[-1].occurrences:
                    with suppress(DaemonUnreachable):
                        with suppress(InputError):
                            command = Command(command="acknowledge", alarm="leak", occurrence=occurrence)
                            send_command(self._daemon.paths.socket, tank.name, command, "the chaos run")
                        tank.occurrence = None

    def _harm_daemon(self) -> None:
        rng, record = random.Random(f"{self._seed} daemon"), self._record
        while not self._await_moment(rng):
            with self._reading:
                self._daemon.kill()
                record.faults[KILL] += 1
                killed_unix_s, spoils = time.time(), self._damage and rng.random() < 0.5
                unfinished = self._unfinished() if spoils else set()
                self._read_news(500, unfinished)
                record.waiting_at_kills += len(self._ids("outbox"))
                active, stored = self._uncleared(), self._ids("events") - unfinished
                record.active_at_kills += len(active)
                if spoils:
                    self._spoil(rng)
            time.sleep(rng.uniform(0, 0.5))
            self._daemon.start()
            record.outages.append((killed_unix_s, time.time()))
            record.forgotten += self._forgotten(active)
            wait_until(lambda: self._daemon.status().counters["storage"]["commits"], "a commit", PATIENCE_S)
            if (now_stored := self._ids("events")) and "storage: " not in self._daemon.log:
                record.unreported += stored - now_stored
                record.torn += len(unfinished - now_stored)

    def _unfinished(self) -> set[str]:
        """The events whose commit the kill cut short, and which nobody had seen.

        If damage then takes them, it is as if the kill had come before: their leak must be raised anew.
        """
        newest_id = read_spare(self._daemon.paths.database).newest_id
        later = self._ids("events WHERE seq > (SELECT seq FROM events WHERE id = ?)", newest_id)
        return later - self._record.seen.keys()

    def _await_moment(self, rng: random.Random) -> bool:
        """Until a time around an impact, or close behind a commit, or at random. True at the end."""
        wait_s = rng.uniform(0.3, 12 if self._fallers else 4)
        impacts_s = [faller.fall.impact_unix_s - time.time() for faller in self._fallers if faller.fall]
        aims_s = [impact_s + rng.uniform(*AROUND_IMPACT_S) for impact_s in impacts_s]
        if aims_s := [aim_s for aim_s in aims_s if 0 < aim_s < wait_s]:
            return self._calm.wait(min(aims_s))
        if not self._calm.wait(wait_s) and rng.random() < 0.5:
            self._news.clear()
            self._news.wait(5)
        return self._calm.is_set()

    def _spoil(self, rng: random.Random) -> None:
        """A byte or a sector. Half fall in the file's last 200 kB, which holds what is still in use."""
        files = [Path(f"{self._daemon.paths.database}{suffix}") for suffix in ("", "-wal")]
        path = rng.choice([file for file in files if file.exists() and file.stat().st_size])
        size = path.stat().st_size
        with path.open("r+b") as file:
            file.seek(rng.randrange(rng.choice([0, max(0, size - 200_000)]), size))
            file.write(rng.randbytes(rng.choice([1, 512])))
        self._record.faults[DAMAGE] += 1

    def _ids(self, rows: str, *parameters: object) -> set[str]:
        with suppress(*UNREADABLE):
            return {key for (key,) in self._daemon.query(f"SELECT id FROM {rows}", *parameters)}
        return set()

    def _forgotten(self, raises: list[Event]) -> set[str]:
        monitors = self._daemon.status().monitors.values()
        active = {alarm.occurrence for m in monitors for alarm in m.alarms.values() if alarm.active}
        absent = {event.occurrence for event in raises} - active
        deadline_s = time.monotonic() + 20  # One may have been cleared this moment, and be about to commit.
        while absent and time.monotonic() < deadline_s:
            absent &= {event.occurrence for event in self._uncleared()}
            time.sleep(ROW_INTERVAL_S)
        return absent

    def _uncleared(self) -> list[Event]:
        latest: dict[tuple[str, str], Event] = {}
        for event in list(self._record.seen.values()):
            if event.event in ("raised", "cleared"):
                latest[event.monitor, event.alarm] = event
        return [event for event in latest.values() if event.event == "raised"]

    def _harm_broker(self) -> None:
        rng = random.Random(f"{self._seed} broker")
        kinds = itertools.cycle((CRASH, RESTART))
        while not self._calm.wait(rng.uniform(0.5, 8)):
            kind = next(kinds)
            (self._crash_broker if kind == CRASH else self._restart_broker)(rng.uniform(0.3, 2))
            self._record.faults[kind] += 1

    def _restart_broker(self, down_s: float) -> None:
        self._broker.process.terminate()
        self._broker.process.wait()
        time.sleep(down_s)
        self._broker.start()

    def _crash_broker(self, hung_s: float) -> None:
        """What the daemon sends meanwhile is lost. What the broker had accepted is passed on first."""
        self._witness.catch_up()
        self._broker.process.send_signal(signal.SIGSTOP)
        time.sleep(hung_s)
        self._witness.drain()
        self._broker.restart()


def run_chaos(folder: Path, faults: int, seed: int, wearers: int = 0, damage: bool = False) -> Record:
    with ExitStack() as stack:
        return Chaos(folder, seed, wearers, damage, stack).run(faults)

"""Alarms through the real daemon and mosquitto, while both are killed and the serial links fail.

Run it as `python -m benchmarks.chaos`. It prints Markdown, and exits with 1 if a promise is broken.
The seed fixes the schedule of leaks and faults, but not how the processes interleave.
"""

import itertools
import random
import signal
import sqlite3
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import click

from benchmarks.chaos_audit import Record, audit
from benchmarks.chaos_parts import LINK_FAULTS, PATIENCE_S, Tank, Witness
from edge.core.messages import Event
from edge.storage.reader import Reader
from edge.storage.rows import event_from
from tests.support.broker import Broker
from tests.support.daemon import Daemon
from tests.support.tank import TANK

TANKS = tuple(f"tank{number}" for number in range(1, 9))
KILL, RESTART, CRASH = "daemon kills", "broker restarts", "broker hangs and kills"
ROW_INTERVAL_S = 0.02

MONITOR = """
[[source]]
name = "{0}"
port = "{0}"

[[monitor]]
name = "{0}"
source = "{0}"
profile = "tank.toml"
slice_s = 0.05
limits.level.stale_s = 2
alarms.leak.chatter_limit = 1000
"""


class Chaos:
    def __init__(self, folder: Path, seed: int, stack: ExitStack) -> None:
        self._seed, self._record = seed, Record()
        self._calm, self._news = threading.Event(), threading.Event()
        self._newest_seq = 0
        settings = ["allow_anonymous true", "persistence true", f"persistence_location {folder}/"]
        settings += ["max_inflight_messages 0", "max_queued_messages 0"]
        self._broker = stack.enter_context(Broker(folder, settings))
        self._witness = stack.enter_context(closing(Witness(self._broker.port)))
        self._restart_broker(0)  # This puts the subscriber's session on disk.
        self._tanks = {
            name: stack.enter_context(closing(Tank(folder / name, seed, self._record.faults)))
            for name in TANKS
        }
        (folder / "tank.toml").write_text(TANK)
        config = f'site = "chaos"\n[mqtt]\nport = {self._broker.port}\n' + "".join(map(MONITOR.format, TANKS))
        self._daemon = Daemon(folder, config)
        stack.callback(self._daemon.kill)
        self._daemon.start()

    def run(self, alarms: int) -> Record:
        record, tanks = self._record, self._tanks.values()
        with ThreadPoolExecutor() as pool:
            harms = [pool.submit(self._harm_daemon), pool.submit(self._harm_broker)]
            try:
                while not all(harm.done() for harm in harms) or not all(tank.is_settled for tank in tanks):
                    self._step()
                    if self._has_suffered_all() and sum(tank.leaks for tank in tanks) >= alarms:
                        self._calm.set()
                    for harm in harms:
                        if harm.done():
                            harm.result()
            finally:
                self._calm.set()
        deadline_s = time.monotonic() + PATIENCE_S
        while self._daemon.status().outbox and time.monotonic() < deadline_s:
            self._step()
        self._daemon.stop()
        self._witness.catch_up()
        record.leaks.update({tank.name: tank.leaks for tank in tanks})
        record.committed = list(Reader(self._daemon.paths.database).events())
        record.arrivals = self._witness.arrivals
        return record

    def _has_suffered_all(self) -> bool:
        record = self._record
        kinds = (KILL, RESTART, CRASH, *LINK_FAULTS)
        return all([record.active_at_kills, record.waiting_at_kills, *(record.faults[k] for k in kinds)])

    def _step(self) -> None:
        sql = "SELECT * FROM events WHERE seq > ? ORDER BY seq"
        with suppress(sqlite3.OperationalError):  # The daemon may be recovering its log.
            for row in self._daemon.query(sql, self._newest_seq):
                self._newest_seq, event = row[0], event_from(row)
                self._record.seen_ids.add(event.id)
                self._news.set()
                if event.monitor in self._tanks:
                    self._tanks[event.monitor].notice(event)
        for tank in self._tanks.values():
            tank.step(time.monotonic(), self._calm.is_set())
        time.sleep(ROW_INTERVAL_S)

    def _harm_daemon(self) -> None:
        rng, record = random.Random(f"{self._seed} daemon"), self._record
        while not self._calm.wait(rng.uniform(0.3, 4)):
            if rng.random() < 0.5:  # Close behind a commit, where the event may still be on its way.
                self._news.clear()
                self._news.wait(5)
            self._daemon.kill()
            record.faults[KILL] += 1
            record.waiting_at_kills += self._daemon.query("SELECT count(*) FROM outbox")[0][0]
            active = self._uncleared()
            record.active_at_kills += len(active)
            time.sleep(rng.uniform(0, 0.5))
            self._daemon.start()
            record.forgotten += self._forgotten(active)

    def _forgotten(self, raises: list[Event]) -> set[str]:
        monitors = self._daemon.status().monitors.values()
        active = {alarm.occurrence for m in monitors for alarm in m.alarms.values() if alarm.active}
        absent = {event.occurrence for event in raises} - active
        deadline_s = time.monotonic() + 5  # One may have been cleared this moment, and be about to commit.
        while absent and time.monotonic() < deadline_s:
            absent &= {event.occurrence for event in self._uncleared()}
            time.sleep(ROW_INTERVAL_S)
        return absent

    def _uncleared(self) -> list[Event]:
        sql = (
            "SELECT * FROM events WHERE event = 'raised' "
            "AND occurrence NOT IN (SELECT occurrence FROM events WHERE event = 'cleared')"
        )
        return [event_from(row) for row in self._daemon.query(sql)]

    def _harm_broker(self) -> None:
        rng = random.Random(f"{self._seed} broker")
        kinds = itertools.cycle((CRASH, RESTART))
        while not self._calm.wait(rng.uniform(0.5, 5)):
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


def run_chaos(folder: Path, alarms: int, seed: int) -> Record:
    with ExitStack() as stack:
        return Chaos(folder, seed, stack).run(alarms)


@click.command(help=__doc__)
@click.option("--alarms", type=click.IntRange(1, 5000), default=1000, show_default=True, help="At least.")
@click.option("--seed", default=1, show_default=True)
def main(alarms: int, seed: int) -> None:
    started_s = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        try:
            record = run_chaos(Path(folder), alarms, seed)
        except TimeoutError as error:
            raise click.ClickException(f"{error}.") from None
    breaches = audit(record)
    figures = {
        "seconds": round(time.monotonic() - started_s),
        "leaks": record.leaks.total(),
        "events committed": len(record.committed),
        **dict(sorted(record.faults.items())),
        "alarms active at a kill": record.active_at_kills,
        "events in the outbox at a kill": record.waiting_at_kills,
        "repeats with the same id": len(record.arrivals) - len(record.first_arrivals()),
        "published after 250 ms, then killed before the commit": len(record.uncommitted()),
        **{f"**{promise}**": len(found) for promise, found in breaches.items()},
    }
    print(f"| seed {seed} | count |\n|---|--:|")
    print("\n".join(f"| {name} | {count:,} |" for name, count in figures.items()))
    if any(breaches.values()):
        raise click.ClickException(str({promise: found[:5] for promise, found in breaches.items() if found}))


if __name__ == "__main__":
    main()

"""Many simulated sites on one mosquitto with its default limits, seen by `edgemon watch`.

python -m benchmarks.fleet [--sites 1000]

Each site is the daemon's own MQTT client, with its own connection and last will, and the fall profile's
alarms with their life cycle. It has no sensors, filter or database. The exit status is 1 if a count is wrong.
"""

import argparse
import json
import logging
import multiprocessing
import resource
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.synchronize import Event as Flag
from pathlib import Path
from typing import NamedTuple

import msgspec

from edge.alarms.board import AlarmBoard
from edge.alarms.spec import AlarmSpec
from edge.alarms.system import SYSTEM, system_alarms
from edge.cli.tables import print_table
from edge.control.status import Health
from edge.core.messages import Command
from edge.daemon.clocks import now_label
from edge.daemon.status import HEALTH_S
from edge.fleet.client import FleetClient
from edge.fleet.sites import AlarmView
from edge.mqtt.connection import Incoming
from edge.mqtt.publisher import Publisher
from edge.mqtt.settings import Credentials, MqttSettings
from edge.mqtt.topics import Topics
from edge.profiles.loading import load_profile
from tests.support.broker import Broker, wait_until
from tests.support.command import edgemon

PATIENCE_S = 120


class Figure(NamedTuple):
    what: str
    seconds: float
    found: int
    expected: int


class SimulatedSite:
    def __init__(self, name: str, port: int, alarms: dict[str, AlarmSpec]) -> None:
        self.name, self._topics = name, Topics(name)
        self._boards = {"wearer": AlarmBoard("wearer", alarms), SYSTEM: AlarmBoard(SYSTEM, system_alarms(()))}
        self.publisher = Publisher(
            MqttSettings(port=port), Credentials(), self._topics, list, print, self._obey
        )
        for monitor, board in self._boards.items():
            for alarm in board.specs:
                self._announce(monitor, alarm)
        self.publisher.retain(self._topics.state("wearer"), b'{"protection": "protected"}', urgent=False)
        self.beat()
        self.publisher.start()

    def fall(self) -> None:
        self._boards["wearer"].judge_condition("fall", ["a hard impact"], 0.0)
        self._announce("wearer", "fall")

    def beat(self) -> None:
        health = Health(
            site=self.name, time=now_label(), uptime_s=time.monotonic(), healthy=True, problems=[], outbox=0,
            broker=None, sources={}, t={"wearer": 0.0}, counters={},
        )  # fmt: skip
        self.publisher.retain(self._topics.health, msgspec.json.encode(health), urgent=False)

    def _obey(self, message: Incoming) -> None:
        for event in self._boards["wearer"].command(msgspec.json.decode(message.payload, type=Command), 0.0):
            self._announce("wearer", event.alarm)

    def _announce(self, monitor: str, alarm: str) -> None:
        payload = msgspec.json.encode(self._boards[monitor].status()[alarm])
        self.publisher.retain(self._topics.alarm(monitor, alarm), payload, urgent=True)


@contextmanager
def simulated(names: Sequence[str], port: int) -> Iterator[list[SimulatedSite]]:
    alarms = {name: AlarmSpec(priority=spec.priority) for name, spec in load_profile("fall").alarms.items()}
    sites = [SimulatedSite(name, port, alarms) for name in names]
    stopping = threading.Event()

    def beat() -> None:
        while True:
            for site in sites:
                if stopping.wait(HEALTH_S / len(sites)):
                    return
                site.beat()

    threading.Thread(target=beat, daemon=True).start()
    try:
        wait_until(lambda: all(site.publisher.problems.connected for site in sites), "the sites", PATIENCE_S)
        yield sites
    finally:
        stopping.set()
        for site in sites:
            site.publisher.stop(0)


def run_until_killed(names: Sequence[str], port: int, connected: Flag) -> None:
    with simulated(names, port):
        connected.set()
        time.sleep(10 * PATIENCE_S)


def timed(what: str, count: Callable[[], int], expected: int, began_s: float) -> Figure:
    while (found := count()) != expected and time.monotonic() < began_s + PATIENCE_S:
        time.sleep(0.05)
    return Figure(what, time.monotonic() - began_s, found, expected)


def live_alarms(watcher: FleetClient) -> list[AlarmView]:
    return [alarm for site in watcher.snapshot().sites for alarm in site.alarms if alarm.live]


def in_state(watcher: FleetClient, state: str) -> int:
    return sum(site.state == state for site in watcher.snapshot().sites)


def one_shot(port: int, total: int, fallen: set[str]) -> Iterator[Figure]:
    began_s = time.monotonic()
    sites = json.loads(edgemon("watch", "--port", port, "--json").stdout)["sites"]
    seconds = time.monotonic() - began_s
    whole = [site for site in sites if site["state"] == "online" and site["status"] and not site["problems"]]
    right = [site for site in whole if bool(site["alarms"]) == (site["site"] in fallen)]
    yield Figure("`edgemon watch --json`, start to end: sites shown rightly", seconds, len(right), total)


def acknowledgements(watcher: FleetClient) -> Figure:
    round_trips_s, confirmed = [], 0
    for alarm in live_alarms(watcher):
        began_s = time.monotonic()
        request = watcher.acknowledge(alarm)
        while not request.is_settled:
            time.sleep(0.002)
        round_trips_s.append(time.monotonic() - began_s)
        confirmed += request.confirmed
    return Figure(
        "acknowledgements confirmed, median", statistics.median(round_trips_s), confirmed, len(round_trips_s)
    )


def measure(total: int, folder: Path) -> Iterator[Figure]:
    """One site in twenty has a fall, and another one in twenty is killed."""
    names = [f"site-{number:04}" for number in range(total)]
    doomed = names[10::20]
    spawn = multiprocessing.get_context("spawn")
    connected = spawn.Event()
    with Broker(folder) as broker:
        child = spawn.Process(target=run_until_killed, args=(doomed, broker.port, connected), daemon=True)
        child.start()
        with (
            simulated([name for name in names if name not in doomed], broker.port) as sites,
            FleetClient(MqttSettings(port=broker.port), Credentials()) as watcher,
        ):
            connected.wait(PATIENCE_S)
            wait_until(
                lambda: sum(bool(s.status) for s in watcher.snapshot().sites) == total, "all", PATIENCE_S
            )
            fallen, began_s = sites[::19], time.monotonic()
            for site in fallen:
                site.fall()
            yield timed("falls at once, all shown", lambda: len(live_alarms(watcher)), len(fallen), began_s)
            yield from one_shot(broker.port, total, {site.name for site in fallen})
            yield acknowledgements(watcher)

            began_s = time.monotonic()
            child.kill()
            yield timed(
                "sites killed, all offline", lambda: in_state(watcher, "offline"), len(doomed), began_s
            )

            began_s = time.monotonic()
            broker.stop()
            yield timed("broker killed: sites not live", lambda: in_state(watcher, "unknown"), total, began_s)
            began_s = time.monotonic()
            broker.start()
            yield timed(
                "broker back, empty: sites online", lambda: in_state(watcher, "online"), len(sites), began_s
            )
            yield timed(
                "and their alarms live again", lambda: len(live_alarms(watcher)), len(fallen), began_s
            )
            yield timed(
                "and killed sites missing", lambda: in_state(watcher, "missing"), len(doomed), began_s
            )
        child.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sites", type=int, default=1000, help="20 or more")
    total = max(20, parser.parse_args().sites)
    logging.disable(logging.WARNING)  # Every site would report the broker's restart.
    sys.setswitchinterval(0.5)  # Or a thousand threads spend the time asking for the interpreter.
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as folder:
        figures = list(measure(total, Path(folder)))
    rows = [(f.what, f"{f.found} of {f.expected}", f.seconds) for f in figures]
    print_table(["Step", "Count", "Seconds"], rows, title=f"{total} simulated sites", digits=2)
    raise SystemExit(any(figure.found != figure.expected for figure in figures))


if __name__ == "__main__":
    main()

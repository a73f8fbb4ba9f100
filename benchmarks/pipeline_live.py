"""The real daemon as a process, between real ptys and mosquitto. The wearer and the valves are simulated."""

import itertools
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from benchmarks.pipeline_parts import Figure, encoded_rows, live_site, peak_mib, play, usage
from edge.monitor.channels import merged
from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile
from firmware_bridge.samples import Samples
from hil.plant import Cycle, Valve, ValveLine, Wander
from hil.pty_port import PtyPort
from hil.wearer import Act, Wearer
from tests.support.broker import Subscriber, wait_until
from tests.support.command import BIN
from tests.support.daemon import Daemon

WEARER = '[[monitor]]\nname = "wearer"\nsource = "body"\nprofile = "fall"\n'
VALVES = '[[monitor]]\nname = "valve{{unit}}"\nunits = {}\nsource = "{}"\nprofile = "valve"\n'
CONTROL = '[control]\nsocket = "{}/control.sock"\n'
WEARER_HZ, VALVE_HZ = 100, 10
WARM_UP_S = 10
STARTS = 9
FALLS = 200
VALVES_S = 100
VALVES_PER_PORT = 50
"""Three channels each as CSV at 10 Hz: about 70 % of what 115,200 baud carries."""


def wearer(folder: Path) -> Iterator[Figure]:
    """Two minutes hold two routine commits."""
    acts = [Act("walk", 40), Act("stand", 10), Act("sit", 30), Act("walk", 30), Act("lie", 20)]
    wearer = Wearer([*acts, Act("walk", 10), Act("fall", 18)], seed=1)
    rows, end = encoded_rows(merged(list(wearer.chunks(WEARER_HZ))), "frames"), 130 * WEARER_HZ
    rows, fall = rows[:end], rows[end:]
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as memory,  # As /run is for the installed service.
        live_site(folder / "wearer", ["body"], "frames", WEARER + CONTROL.format(memory)) as (
            daemon,
            _,
            [port],
        ),
    ):
        pid = daemon.process.pid
        play([(port, rows[: WARM_UP_S * WEARER_HZ])], WEARER_HZ)
        before, size_before = usage(pid), _database_bytes(daemon)
        play([(port, rows[WARM_UP_S * WEARER_HZ :])], WEARER_HZ)
        cpu, wake_ups, written = usage(pid).per_second_since(before)
        _require_all_filtered(daemon, len(rows), len(rows) / WEARER_HZ)
        yield Figure("one wearer: processor", 100 * cpu, "% of a core", at_most=1)
        yield Figure("one wearer: peak resident memory", peak_mib(pid), "MiB", at_most=50)
        yield Figure("one wearer: wake-ups", wake_ups, "a second")
        # What the database gained is written once more, when SQLite empties its log some hours later.
        written += (_database_bytes(daemon) - size_before) / (len(rows) / WEARER_HZ - WARM_UP_S)
        yield Figure("one wearer: written to disk", written * 86_400 / 1e6, "MB a day", at_most=100)
        play([(port, fall)], WEARER_HZ)
        yield Figure("one wearer: peak resident memory, storing a fall's black box", peak_mib(pid), "MiB")
        daemon.stop()
        ready_s = statistics.median(_seconds_to_ready(daemon.config) for _ in range(STARTS))
        yield Figure("one wearer: time to ready", ready_s, "s", at_most=0.5)


def _database_bytes(daemon: Daemon) -> int:
    return int(daemon.query("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")[0][0])


def _seconds_to_ready(config: Path) -> float:
    began_s = time.monotonic()
    with subprocess.Popen([BIN / "edgemon", "run", config], stderr=subprocess.PIPE) as process:
        if b"ready\n" not in (process.stderr or ()):
            raise click.ClickException("the daemon did not start.")
        elapsed_s = time.monotonic() - began_s
        process.terminate()
    return elapsed_s


def _require_all_filtered(daemon: Daemon, rows: int, seconds: float) -> None:
    """A daemon that dropped or skipped its work would look cheap."""
    wait_until(lambda: sum(s.samples for s in daemon.status().sources.values()) == rows, "every row", 2)
    report = daemon.status()
    monitors = [monitor for monitor in report.monitors.values() if monitor.profile]
    if not report.healthy or any(monitor.t < seconds - 2 for monitor in monitors):
        raise click.ClickException(f"the daemon has not filtered all it was sent: {report.problems}")


def latency(folder: Path) -> Iterator[Figure]:
    """Rows go in at full speed until shortly before each that raises a fall, and then in real time."""
    acts = [Act("walk", 20), Act("fall", 12), Act("get_up", 8)] * FALLS
    samples = merged(list(Wearer(acts, seed=1).chunks(WEARER_HZ)))
    samples = Samples(samples.t.round(2), samples.channels, samples.values.round(3))  # As CSV carries them.
    rows, rng = encoded_rows(samples, "csv"), random.Random(1)
    events = Monitor("wearer", load_profile("fall")).feed(samples).events
    raises = [event.t for event in events if (event.alarm, event.event) == ("fall", "raised")]
    delays_ms, sent = [], 0
    with live_site(folder / "latency", ["body"], "csv", WEARER) as (daemon, broker, [port]):
        heard = broker.subscribe("edgemon/bench/wearer/event")
        wait_until(lambda: daemon.status().broker.connected, "the broker")
        for number, t in enumerate(raises):
            deciding = int(samples.t.searchsorted(t - 1e-6))
            # The daemon times a slice from the one before, and rests longer after several punctual ones.
            paced = deciding - rng.randint(60, 70) - (0 if number % 4 else 4 * WEARER_HZ)
            _catch_up(daemon, port, rows[sent:paced], paced)
            play([(port, [*rows[paced:deciding], b""])], WEARER_HZ)
            delays_ms.append(_delay_ms(port, rows[deciding], heard, t))
            sent = deciding + 1
    name = f"deciding byte to subscriber, {len(delays_ms)} falls"
    yield Figure(f"{name}: median", statistics.median(delays_ms), "ms")
    yield Figure(f"{name}: p99", float(np.percentile(delays_ms, 99)), "ms", at_most=50)
    yield Figure(f"{name}: worst", max(delays_ms), "ms")


def _catch_up(daemon: Daemon, port: PtyPort, rows: list[bytes], total: int) -> None:
    port.write(b"".join(rows))
    wait_until(lambda: daemon.status().sources["body"].samples == total, "the daemon to catch up")


def _delay_ms(port: PtyPort, deciding_row: bytes, heard: Subscriber, t: float) -> float:
    def arrival() -> float | None:
        raises = (
            m for m in heard.messages[-5:] if (m.value["alarm"], m.value["event"]) == ("fall", "raised")
        )
        return next((message.monotonic_s for message in raises if message.value["t"] == t), None)

    written_s = time.monotonic()
    port.write(deciding_row)
    return float(1000 * (wait_until(arrival, f"the fall at t = {t}") - written_s))


def valves(folder: Path) -> Iterator[Figure]:
    cases = [(count, VALVE_HZ, False) for count in (5, 50, 500)] + [(5000, 1, False), (5000, 1, True)]
    for count, rate_hz, throttles in cases:
        lines = [range(n, min(n + VALVES_PER_PORT, count + 1)) for n in range(1, count + 1, VALVES_PER_PORT)]
        names = [f"line{units[0]}" for units in lines]
        streams = [encoded_rows(_valve_rows(units, rate_hz, throttles), "csv") for units in lines]
        monitors = "".join(VALVES.format(list(units), name) for name, units in zip(names, lines, strict=True))
        with live_site(folder / f"valves{count}-{throttles}", names, "csv", monitors) as (daemon, _, ports):
            pid, warm = daemon.process.pid, WARM_UP_S * rate_hz
            play([(port, rows[:warm]) for port, rows in zip(ports, streams, strict=True)], rate_hz)
            before = usage(pid)
            play([(port, rows[warm:]) for port, rows in zip(ports, streams, strict=True)], rate_hz)
            cpu, resident_mib = usage(pid).per_second_since(before)[0], peak_mib(pid)
            _require_all_filtered(daemon, sum(map(len, streams)), len(streams[0]) / rate_hz)
        name = f"{count:,} {'control ' * throttles}valves at {rate_hz} Hz"
        yield Figure(f"{name}: processor", 100 * cpu, "% of a core", {500: 23, 5000: 100}.get(count))
        yield Figure(f"{name}: peak resident memory", resident_mib, "MiB", {500: 97, 5000: 200}.get(count))


def _valve_rows(units: range, rate_hz: float, throttles: bool) -> Samples:
    """An on/off valve strokes every 30 s, out of step with the others."""
    valves = {unit: Valve(demand=Wander() if throttles else Cycle(60, 0.37 * unit)) for unit in units}
    runs = [
        ValveLine([valve], rate_hz, unit, sensors=("position", "flow")).run(WARM_UP_S + VALVES_S)
        for unit, valve in valves.items()
    ]
    channels = tuple(f"{channel}_{unit}" for unit, channel in itertools.product(units, runs[0].channels))
    return Samples(runs[0].t, channels, np.hstack([run.values for run in runs]).round(1))

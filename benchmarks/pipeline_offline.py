"""Replay as a process, and a whole monitor over millions of slices."""

import itertools
import os
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from benchmarks.pipeline_parts import Figure, peak_mib, proc_number
from edge.monitor.channels import merged
from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile
from edge.recordings.reader import read_recording
from firmware_bridge.samples import Samples
from hil.plant import Cycle, Valve, ValveLine
from hil.wearer import Act, Wearer
from tests.support.command import BIN
from tests.support.recordings import write_recording
from tests.support.shared import SHARED

WALK_HZ = 300
SHORT_WALKS, LONG_WALKS = 8, 80
LAP_S = 60


def replay(folder: Path) -> Iterator[Figure]:
    """Recorded walks of five minutes if they lie beside the project, and simulated ones if not."""
    files = sorted((SHARED / "data/gaitndd").glob("*.csv.xz"))
    walks = [merged(list(read_recording(path, ("left", "right")))) for path in files]
    if files:
        cpu_s, _ = _replay(files)
        name = f"replay of {len(files)} recorded walks, .xz"
        yield Figure(name, sum(map(len, walks)) / cpu_s, "rows a second", at_least=300_000)
    else:
        wearers = (Wearer([Act("walk", 300)], seed) for seed in range(SHORT_WALKS))
        walks = [merged(list(wearer.chunks(WALK_HZ, ("left", "right")))) for wearer in wearers]
    peaks_mib = []
    for count in (SHORT_WALKS, LONG_WALKS):
        joined, path = list(itertools.islice(itertools.cycle(walks), count)), folder / f"walks{count}.csv"
        write_recording(path, _end_to_end(joined))
        cpu_s, resident_mib = _replay([path])
        peaks_mib.append(resident_mib)
    kind = "recorded" if files else "simulated"
    name = f"replay of {LONG_WALKS} {kind} walks in one file"
    yield Figure(name, sum(map(len, joined)) / cpu_s, "rows a second", at_least=300_000)
    yield Figure(f"{name}: peak resident memory", peaks_mib[1], "MiB")
    yield Figure(f"{name}: more than for {SHORT_WALKS} walks", peaks_mib[1] - peaks_mib[0], "MiB", at_most=2)


def _end_to_end(walks: Sequence[Samples]) -> Iterator[Samples]:
    start_s = 0.0
    for walk in walks:
        t = (walk.t - walk.t[0] + start_s).round(4)
        start_s = t[-1] + 1 / WALK_HZ
        yield Samples(t, walk.channels, walk.values)


def _replay(paths: Sequence[Path]) -> tuple[float, float]:
    """The processor seconds of the whole command, and its peak resident MiB."""
    before, resident_mib = os.times(), 0.0
    command = [BIN / "edgemon", "replay", "fall", *paths]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:  # The peak that wait4 reports would include this process's own.
            resident_mib = max(resident_mib, peak_mib(process.pid))
            time.sleep(0.02)
    if process.returncode:
        raise click.ClickException("the replay failed.")
    after = os.times()
    cpu_s = after.children_user + after.children_system - before.children_user - before.children_system
    return cpu_s, resident_mib


def ageing(slices: int) -> Iterator[Figure]:
    """A valve that goes through the same minute again and again, from samples to alarms."""
    profile = load_profile("valve")
    lap = ValveLine([Valve(demand=Cycle(LAP_S, LAP_S / 4))], sensors=("position", "flow"))
    lap.run(LAP_S)
    samples = lap.run(LAP_S)

    def laps() -> Iterator[float]:
        """The processor microseconds a slice, for each lap of one monitor."""
        monitor = Monitor("valve", profile)
        for number in itertools.count():
            began_s = time.process_time()
            output = monitor.feed(Samples(samples.t + number * LAP_S, samples.channels, samples.values))
            yield 1e6 * (time.process_time() - began_s) / len(output.slices)

    def resident_after(monitor_laps: Iterator[float], count: int) -> float:
        max(itertools.islice(monitor_laps, count))
        return proc_number(Path("/proc/self/status"), "VmRSS") / 1024

    aged, young = laps(), laps()
    resident_after(young, 20)
    before_mib = resident_after(aged, 20)
    grown_mib = resident_after(aged, max(1, round(slices * profile.slice_s / LAP_S))) - before_mib
    aged_us, young_us = map(
        statistics.median, zip(*itertools.islice(zip(aged, young, strict=True), 100), strict=True)
    )
    name = f"a valve after {slices:,} slices"
    yield Figure(f"{name}: growth of resident memory", grown_mib, "MiB", at_most=1)
    yield Figure(f"{name}: time for a slice", aged_us, "µs")
    yield Figure(f"{name}: the same, over a new monitor's", aged_us / young_us, "×", at_most=1.1)

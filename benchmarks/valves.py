"""How well the valve profiles detect faults, and what a slice costs.

python -m benchmarks.valves [--data FOLDER] [damadics] [loops] [simulated] [network] [speed]

FOLDER holds damadics/ and loops/, each with its index.csv.
"""

import argparse
import csv
import itertools
import math
import random
import statistics
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edge.cli.tables import Cell, print_table
from edge.core.messages import Event
from edge.evaluation.index import read_index
from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile
from edge.recordings.reader import read_recording
from firmware_bridge.samples import Samples
from hil.plant import VALVE_SENSORS, Cycle, Valve, ValveFault, ValveLine, Wander

FAULTS: tuple[ValveFault, ...] = (
    "stuck_open", "stuck_closed", "stuck_partway", "slow", "leaking", "feedback_failed",
)  # fmt: skip
SENSOR_SETS = (VALVE_SENSORS, ("position", "flow"), ("position",), ("open", "closed"), ("flow",))
POLLS_S = (1, 2, 3, 5, 7, 10, 15, 20, 30, 45, 60)


def raised(monitor: Monitor, samples: Samples) -> list[Event]:
    return [event for event in monitor.feed(samples).events if event.event == "raised"]


def damadics(data: Path) -> None:
    profile, generator = load_profile("valve"), np.random.default_rng(0)
    path = read_index(data / "damadics/index.csv")[0].path
    table: list[Sequence[Cell]] = []
    for channels in (("command", "position", "flow"), ("command", "position"), ("command", "flow")):
        chunks = list(read_recording(path, channels))
        t, values = np.concatenate([c.t for c in chunks]), np.vstack([c.values for c in chunks])
        names = chunks[0].channels
        views = [
            slice(phase, None, poll_s) for poll_s in POLLS_S for phase in range(0, poll_s, -(-poll_s // 5))
        ]
        alarmed = sum(bool(raised(Monitor("valve", profile), Samples(t[v], names, values[v]))) for v in views)
        feedback = [names.index(name) for name in channels[1:]]
        monitor, delays, done = Monitor("valve", profile), [], 0
        for start in range(100, len(t) - 120, 10):
            monitor.feed(Samples(t[done:start], names, values[done:start]))
            spliced, frozen, done = Monitor("valve", profile), values[start : start + 120].copy(), start
            spliced.restore(monitor.save())
            frozen[:, feedback] = frozen[0, feedback] + generator.normal(0, 0.3, (120, len(feedback)))
            events = raised(spliced, Samples(t[start : start + 120], names, frozen))
            delays.append(events[0].t - t[start] if events else math.inf)
        caught = f"{sum(delay <= 25 for delay in delays)} of {len(delays)}"
        table.append(
            (
                ", ".join(channels),
                f"{alarmed} of {len(views)}",
                caught,
                statistics.median(delays),
                max(delays),
            )
        )
    headings = ("Channels", "Views that alarm", "Freezes caught in 25 s", "Median, s", "Longest, s")
    print_table(headings, table, "valve on DAMADICS: as recorded, and with spliced freezes", digits=3)


def loops(data: Path) -> None:
    """The refinery's flow loops, with the controller's output as the command and nothing but the flow."""
    profile, counts = load_profile("valve"), Counter[tuple[str, bool]]()
    with (data / "loops/index.csv").open() as index:
        rows = [row for row in csv.DictReader(index) if row["activity"].startswith("F_")]
    for row in rows:
        monitor, events = Monitor("valve", profile), []
        for chunk in read_recording(data / "loops" / row["file"], ("command", "pv")):
            names = tuple("flow" if name == "pv" else name for name in chunk.channels)
            events += raised(monitor, Samples(chunk.t, names, chunk.values))
        counts[row["label"], bool(events)] += 1
    table = [(label, str(counts[label, True]), str(counts[label, False])) for label in ("normal", "fault")]
    print_table(("Label", "Alarmed", "Quiet"), table, "valve on real flow loops")


def simulated(_data: Path) -> None:
    profile = load_profile("valve")
    table: list[Sequence[Cell]] = []
    cases = list(itertools.product((2, 10, 60), (0.25, 1, 5)))
    for sensors in SENSOR_SETS:
        false_alarms, cells = 0, []
        for fault in FAULTS:
            caught = named = 0
            for seed, (travel_s, rate_hz) in enumerate(cases):
                period_s = 60 + 12 * travel_s
                valve = Valve(travel_s, Cycle(period_s))
                line, monitor = ValveLine([valve], rate_hz, seed, sensors=sensors), Monitor("valve", profile)
                false_alarms += len(raised(monitor, line.run(period_s * random.Random(seed).uniform(2, 3))))
                valve.inject(fault)
                if raised(monitor, line.run(3 * period_s)) and monitor.latest:
                    belief = monitor.latest.beliefs["Health"]
                    caught, named = caught + 1, named + (max(belief, key=belief.__getitem__) == fault)
            cells.append(f"{caught} / {named}")
        table.append([", ".join(sensors), false_alarms, *cells])
    title = f"valve, simulated: caught / rightly named, of {len(cases)} travel times and sample rates"
    print_table(("Sensors", "False alarms", *FAULTS), table, title)


def network(_data: Path) -> None:
    """Each setting of the three valves stands for 40 s, in a random order."""
    profile, table = load_profile("valve-network"), []
    for fault in FAULTS[:3]:
        right = wrong = 0
        for seed in range(12):
            settings, broken = list(itertools.product((0.0, 100.0), repeat=3)), seed % 3
            order = [s for k in range(5) for s in random.Random(100 * seed + k).sample(settings, 8)]
            valves = [
                Valve(2 + seed, lambda t, i=i, order=order: order[int(max(t, 0) // 40)][i])  # type: ignore[misc]
                for i in range(3)
            ]
            line, monitor = ValveLine(valves, 1, seed, sensors=["flow"]), Monitor("line", profile)
            wrong += len(raised(monitor, line.run(50 * seed)))
            valves[broken].inject(fault)
            blamed = {e.alarm for e in raised(monitor, line.run(960)) if e.alarm.startswith("valve")}
            right += f"valve{broken + 1}_failure" in blamed
            wrong += len(blamed - {f"valve{broken + 1}_failure"})
        table.append((fault, f"{right} of 12", str(wrong)))
    print_table(("Fault", "Named", "Wrong alarms"), table, "valve-network, simulated, from flow and commands")


def speed(_data: Path) -> None:
    table = []
    for name, count in (("valve", 1), ("valve-network", 3)):
        samples = ValveLine([Valve(demand=Wander()) for _ in range(count)]).run(2000)
        monitor, start_s = Monitor(name, load_profile(name)), time.process_time()
        slices = len(monitor.feed(samples).slices)
        table.append((name, round((time.process_time() - start_s) / slices * 1e6)))
    print_table(("Profile", "CPU per slice, µs"), table, "The whole monitor, all channels at 10 Hz")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (damadics, loops, simulated, network, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("parts", nargs="*", help="by default, all whose data is there")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    for name, part in parts.items():
        has_data = part not in (damadics, loops) or (arguments.data / name).exists()
        if name in arguments.parts or (has_data and not arguments.parts):
            part(arguments.data)

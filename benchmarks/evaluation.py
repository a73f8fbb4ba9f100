"""`edgemon evaluate` and `edgemon fit` beside another checkout, and what `loop` and `process` cost.

python -m benchmarks.evaluation commands CHECKOUT [FOLDER]      # FOLDER holds the sets of DATA_SETS
python -m benchmarks.evaluation plant
"""

import compileall
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import get_args

from edge.cli.tables import Cell, print_table
from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile
from hil.loop import Design, Loop
from hil.plant import Cycle, Plant, Pump, PumpFault, Valve, ValveFault, ValveLine, Wander
from tests.support.recordings import write_recording

ROOT = Path(__file__).parents[1]
RECORDINGS, HEALTHY_S, FAULTY_S = 18, 2400, 1200
DATA_SETS = {"skab": "process", "wells": "process", "sfu": "fall", "sisfall": "fall", "har70": "fall"}


def command_s(checkout: Path, *arguments: object) -> float:
    """The processor time of the whole command."""
    program = [sys.executable, "-c", "from edge.cli.main import main; main()", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(checkout), "OPENBLAS_NUM_THREADS": "1"}
    before_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(program, cwd=checkout, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before_s


def simulated_index(folder: Path, profile: str) -> Path:
    """An hour in each recording. Two in three get a fault."""
    lines = ["file,label,fault_start"]
    for seed in range(RECORDINGS):
        valve, pump = Valve(demand=Wander() if seed % 2 else Cycle(120)), Pump(seed=seed)
        plant = ValveLine([valve], 1.0, seed, sensors=("position", "flow")) if profile == "valve" else pump
        healthy = plant.run(HEALTHY_S)
        if is_faulty := seed % 3 > 0:
            valve.inject(get_args(ValveFault)[seed // 3])
            pump.inject(get_args(PumpFault)[seed // 6])
        write_recording(folder / f"{profile}{seed}.csv", [healthy, plant.run(FAULTY_S)])
        lines.append(f"{profile}{seed}.csv," + (f"fault,{HEALTHY_S}" if is_faulty else "normal,"))
    (index := folder / f"{profile}.csv").write_text("\n".join(lines) + "\n")
    return index


def commands(folder: Path, other: Path, data: Path | None) -> Iterator[Sequence[Cell]]:
    inputs = [(profile, "simulated", simulated_index(folder, profile)) for profile in ("valve", "process")]
    inputs += [(profile, name, data / name / "index.csv") for name, profile in DATA_SETS.items() if data]
    for profile, name, index in inputs:
        count = len(index.read_text().splitlines()) - 1
        for command, *options in (["evaluate"], ["fit", "-o", str(folder / "fitted.toml"), "--force"]):
            arguments = (command, profile, index, "--jobs", 1, *options)
            theirs, ours = (1000 * command_s(checkout, *arguments) / count for checkout in (other, ROOT))
            yield f"{command} {profile}", name, round(theirs), round(ours), f"{theirs / ours:.1f}"


def plants(folder: Path) -> Iterator[Sequence[Cell]]:
    sticky = Loop(Design(log_s=10))
    sticky.inject("stiction")
    cases: list[tuple[str, str, Plant, int]] = [
        ("process", "five channels each second", Pump(), 24),
        ("loop", "healthy, each second", Loop(Design(log_s=1)), 24),
        ("loop", "sticky, each 10 s", sticky, 7 * 24),
    ]
    for profile, name, plant, hours in cases:
        write_recording(path := folder / f"{name}.csv", [samples := plant.run(hours * 3600)])
        replay_s = command_s(ROOT, "replay", profile, path)
        # Live, rows come one at a time. The sixth hour is timed, when the history is full.
        monitor, hour = Monitor(profile, load_profile(profile)), len(samples) // hours
        monitor.feed(samples[: 5 * hour])
        rows, start_s = [samples[row : row + 1] for row in range(5 * hour, 6 * hour)], time.process_time()
        for row in rows:
            monitor.feed(row)
        share = (time.process_time() - start_s) / 3600
        yield profile, name, f"{24 * replay_s / hours:.2f}", f"{100 * share:.4f}", len(monitor.save()) // 1024


def main(folder: Path) -> None:
    for package in ("edge", "firmware_bridge"):
        compileall.compile_dir(ROOT / package, quiet=1)
    match sys.argv[1:]:
        case ["commands", other, *data] if len(data) < 2:
            lines = commands(folder, Path(other).resolve(), Path(data[0]).resolve() if data else None)
            print_table(
                ("Command", "Recordings", "The other, ms each", "This, ms each", "Ratio"), list(lines)
            )
        case ["plant"]:
            headings = ("Profile", "Input", "Replay, s a day", "Live, % of a core", "Saved state, KiB")
            print_table(headings, list(plants(folder)))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))

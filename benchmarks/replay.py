"""`edgemon replay` on hours of readings, beside another checkout.

python -m benchmarks.replay CHECKOUT FOLDER      # FOLDER holds har70/ and gaitndd/
"""

import compileall
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.evaluation import ROOT, command_s
from edge.cli.tables import Cell, print_table
from edge.evaluation.index import read_index
from edge.monitor.channels import merged
from edge.recordings.reader import read_recording
from firmware_bridge.samples import Samples
from hil.plant import Cycle, Valve, ValveLine, Wander
from tests.support.recordings import write_recording

DAY_S = 86_400


def joined(folder: Path, channels: Sequence[str], hz: float, every: int = 1) -> Iterator[Samples]:
    """A set's recordings end to end, with their gaps closed. `hz` is the rate of the rows that are kept."""
    rows = 0
    for trial in read_index(folder / "index.csv"):
        samples = merged(list(read_recording(trial.path, channels)))[::every]
        yield Samples(((rows + np.arange(len(samples))) / hz).round(4), samples.channels, samples.values)
        rows += len(samples)


def valve(demand: Cycle | Wander, hz: float, seconds: float) -> Iterator[Samples]:
    samples = ValveLine([Valve(demand=demand)], hz, seed=7, sensors=("position", "flow")).run(seconds)
    yield Samples(samples.t.round(3), samples.channels, samples.values.round(2))


def lines(other: Path, data: Path, folder: Path) -> Iterator[Sequence[Cell]]:
    cases = [
        ("fall", "har70, lower back at 50 Hz", joined(data / "har70", ("ax", "ay", "az"), 50)),
        ("fall", "gaitndd, feet at 300 Hz", joined(data / "gaitndd", ("left", "right"), 300)),
        ("fall", "gaitndd, feet at 50 Hz", joined(data / "gaitndd", ("left", "right"), 50, 6)),
        ("valve", "simulated on/off valve at 10 Hz", valve(Cycle(90), 10, DAY_S / 3)),
        ("valve", "simulated control valve at 1 Hz", valve(Wander(), 1, DAY_S)),
    ]
    for number, (profile, name, chunks) in enumerate(cases):
        write_recording(path := folder / f"{number}.csv", parts := list(chunks))
        # Ours runs before and after, so that a change in the machine's load cancels.
        before, theirs, after = (command_s(one, "replay", profile, path) for one in (ROOT, other, ROOT))
        hours, ours = parts[-1].t[-1] / 3600, (before + after) / 2
        yield name, f"{hours:.1f}", f"{theirs:.1f}", f"{ours:.1f}", f"{theirs / ours:.1f}"


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    other, data = (Path(argument).resolve() for argument in sys.argv[1:])
    for package in ("edge", "firmware_bridge"):
        for checkout in (ROOT, other):
            compileall.compile_dir(checkout / package, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        rows = list(lines(other, data, Path(folder)))
    print_table(("Recording", "Hours", "The other, s", "This, s", "Ratio"), rows)


if __name__ == "__main__":
    main()

"""The virtual rig against `edgemon replay` on the same recordings, and the rig's other speeds.

python -m benchmarks.rig
"""

import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage

import click

from firmware_bridge.samples import Samples
from hil.days import day_of_living
from hil.plant import Valve, ValveLine, Wander
from hil.wearer import Act, Wearer
from tests.support.command import BIN
from tests.support.recordings import write_recording

EXAMPLES = Path(__file__).parents[1] / "examples"
TARGET_RATIO = 1.5
MORNING_S = 9 * 3600


def living(hours: float, rate_hz: float, channels: tuple[str, ...]) -> Iterator[Samples]:
    acts, now_s = [], 0.0
    for act in day_of_living(1):
        if (seconds := min(now_s + act.seconds, MORNING_S + hours * 3600) - max(now_s, MORNING_S)) > 1:
            acts.append(Act(act.activity, seconds))
        now_s += act.seconds
    for chunk in Wearer(acts, 1).chunks(rate_hz, channels):
        yield Samples(chunk.t, chunk.channels, chunk.values.round(3))


def valve(hours: float) -> Iterator[Samples]:
    chunk = ValveLine([Valve(demand=Wander())], 1, 1, 1).run(hours * 3600)
    yield Samples(chunk.t, chunk.channels, chunk.values.round(2))


def processor_s(folder: Path, program: str, *arguments: object) -> float:
    """A scenario that fails has done the same work, so only a refusal is an error."""
    before = getrusage(RUSAGE_CHILDREN)
    done = subprocess.run([BIN / program, *map(str, arguments)], cwd=folder, capture_output=True, text=True)
    if done.returncode and "1 failed" not in done.stdout:
        raise click.ClickException(done.stderr)
    after = getrusage(RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def against_replay(folder: Path, repeats: int) -> bool:
    cases = {
        "waist, 5 min at 50 Hz": ("fall", living(1 / 12, 50, ("ax", "ay", "az"))),
        "waist, 4 h at 50 Hz": ("fall", living(4, 50, ("ax", "ay", "az"))),
        "feet, 2 h at 100 Hz": ("fall", living(2, 100, ("left", "right"))),
        "valve, 8 h at 1 Hz": ("valve", valve(8)),
    }
    print("| Recording | `replay`, s | Rig, s | Ratio | Rig with its plot, s |\n|---|--:|--:|--:|--:|")
    ratios = []
    for number, (name, (profile, chunks)) in enumerate(cases.items()):
        write_recording(folder / f"{number}.csv", chunks)
        (folder / "it.toml").write_text(f'profile = "{profile}"\nrecording = "{number}.csv"\n')
        commands = [
            ("edgemon", "replay", profile, f"{number}.csv"),
            ("edgemon-hil", "run", "it.toml", "--no-plot"),
        ]
        rounds = [[processor_s(folder, *command) for command in commands] for _ in range(repeats)]
        replay_s, rig_s = map(statistics.median, zip(*rounds, strict=True))
        ratios.append(rig_s / replay_s)
        plotted_s = processor_s(folder, "edgemon-hil", "run", "it.toml")
        print(f"| {name} | {replay_s:.2f} | {rig_s:.2f} | {ratios[-1]:.2f} | {plotted_s:.2f} |", flush=True)
    return max(ratios) <= TARGET_RATIO


def other_runs(folder: Path) -> None:
    shutil.copytree(EXAMPLES / "pendant", folder / "pendant")
    subprocess.run(["make", "-sC", folder / "pendant"], check=True)
    runs = {
        "The freezer's fortnight": [EXAMPLES / "freezer-fortnight.toml"],
        "The pendant's sketch, 35 s under simavr": ["pendant/fall.toml"],
        "`fall-and-get-up`, 100 seeds": ["fall-and-get-up", "--seeds", 100],
        "Every shipped scenario": ["--all"],
    }
    print("\n| Run | s |\n|---|--:|")
    for name, arguments in runs.items():
        print(
            f"| {name} | {processor_s(folder, 'edgemon-hil', 'run', *arguments, '--no-plot'):.1f} |",
            flush=True,
        )


@click.command()
@click.option("--repeats", default=3, show_default=True)
@click.option("--only-replay", is_flag=True)
def main(repeats: int, only_replay: bool) -> None:
    """Processor seconds of whole commands. Exits with 1 if the rig takes over 1.5 times as long as replay."""
    with tempfile.TemporaryDirectory() as folder:
        met = against_replay(Path(folder), repeats)
        if not only_replay:
            other_runs(Path(folder))
    raise SystemExit(not met)


if __name__ == "__main__":
    main()

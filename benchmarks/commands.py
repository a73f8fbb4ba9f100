"""Each command that works on files, on a usual input and on one ten times as large.

Run it as `python -m benchmarks.commands`. It prints Markdown: processor time with start-up, and peak memory.
"""

import math
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from edge.storage.database import Database
from edge.storage.records import BeliefRow, Checkpoint, Stamp, time_label
from edge.storage.settings import StorageSettings

EXAMPLES = Path(__file__).parents[1] / "examples"
COMMANDS = {
    "500 nodes": [
        "model query chain.toml N7=a",
        "model query star.toml N7=a",
        "model query chain.toml N7=a --mpe",
        "model show chain.toml",
        "model draw chain.toml chain.svg",
        "model convert chain.toml chain.dne",
        "model filter star.toml --slices 1",
        "model decide decision.toml N7=a",
        "model sensitivity chain.toml N7=a N9=b",
    ],
    "22 by 22 nodes, and 70 by 70": ["model query grid.toml"],
    "5,000 slices": [
        "model filter umbrella.toml days.csv",
        "model filter umbrella.toml days.csv --task smooth",
        "model filter umbrella.toml days.csv --task path",
        "model filter umbrella.toml days.csv --particles 500",
        "model learn cases.csv",
        "model learn cases.csv --method pc",
        "model learn cases.csv --hidden Cause=2",
        "replay freezer.toml freezer.csv",
        "export freezer.toml freezer.csv --table beliefs",
        "plot freezer.toml freezer.csv -o freezer.png",
        "model sensitivity freezer.toml --recording freezer.csv --top 2",
    ],
    "3 days, a row each 20 s": [
        "export monitor.db --table beliefs",
        "plot monitor.db -o month.png",
    ],
}


DECISION = """
decisions.Act = { states = ["leave", "swap"], parents = ["N3"] }
utilities.Cost = { parents = ["Act", "N%d"], table = [[0, -100], [-30, -30]] }
"""
TABLES = ([0.5, 0.5], [[0.9, 0.1], [0.3, 0.7]], [[0.9, 0.1], [0.3, 0.7], [0.6, 0.4], [0.2, 0.8]])


def network(parents: Iterable[Sequence[int]]) -> str:
    node = 'nodes.N{} = {{ states = ["a", "b"], parents = {}, table = {} }}\n'
    return "".join(
        node.format(number, [f"N{parent}" for parent in own], TABLES[len(own)])
        for number, own in enumerate(parents)
    )


def grid(side: int) -> str:
    return network([n - 1] * (n % side > 0) + [n - side] * (n >= side) for n in range(side * side))


def belief_rows(days: int, rng: random.Random) -> Iterator[BeliefRow]:
    for t in range(0, days * 86_400, 20):
        weights = [rng.random() for _ in range(8)]
        belief = {f"s{number}": weight / sum(weights) for number, weight in enumerate(weights)}
        time = time_label(datetime(2020, 1, 1, tzinfo=UTC) + timedelta(seconds=t))
        yield BeliefRow("one", time, t, {"Status": belief}, {})


def write_inputs(folder: Path, scale: int) -> None:
    rng, nodes, slices = random.Random(0), range(1, 500 * scale), range(5000 * scale)
    texts = {
        "chain.toml": network([[], *([n - 1] for n in nodes)]),
        "decision.toml": network([[], *([n - 1] for n in nodes[:-2])]) + DECISION % nodes[-3],
        "star.toml": network([[], *([0] for _ in nodes)]),
        "grid.toml": grid(math.isqrt(500 * scale)),
        "days.csv": "Umbrella\n" + "".join(rng.choice(["yes\n", "no\n"]) for _ in slices),
        "cases.csv": "A,B,C,D,E\n" + "".join(",".join(rng.choices("xy", k=5)) + "\n" for _ in slices),
        "freezer.csv": "t,celsius,door\n"
        + "".join(f"{60 * n},{rng.gauss(-20, 0.1):.2f},0\n" for n in slices),
    }
    texts |= {name: (EXAMPLES / name).read_text() for name in ("umbrella.toml", "freezer.toml")}
    for name, text in texts.items():
        (folder / name).write_text(text)
    with closing(Database(folder / "monitor.db", StorageSettings())) as database:
        checkpoint = Checkpoint("one", Stamp("", 0, 0, False), b"", {})
        database.commit([*belief_rows(3 * scale, rng), checkpoint], "no broker")


def measured(command: str, folder: Path) -> str:
    # A child's peak memory starts at that of the process which forks it, so GNU time does the forking.
    program = ["time", "-f", "%U %S %M", str(Path(sys.executable).with_name("edgemon")), *command.split()]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(
        program, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    refused = "would pass the memory limit" in done.stderr
    if done.returncode and not refused:
        raise click.ClickException(f"{command}: {done.stderr}")
    user_s, system_s, peak_kib = map(float, done.stderr.splitlines()[-1].split())
    return f"{user_s + system_s:.1f} s, {peak_kib / 1024:.0f} MiB{', refused' * refused}"


@click.command(help=__doc__)
@click.argument("words", nargs=-1)
def main(words: Sequence[str]) -> None:
    """With `words`, only the commands that hold one of them."""
    with tempfile.TemporaryDirectory() as usual, tempfile.TemporaryDirectory() as large:
        write_inputs(Path(usual), 1)
        write_inputs(Path(large), 10)
        print("| command | usual input | usual | ten times |\n|---|---|--:|--:|")
        for size, commands in COMMANDS.items():
            for command in commands:
                if not words or any(word in command for word in words):
                    figures = " | ".join(measured(command, Path(folder)) for folder in (usual, large))
                    print(f"| `{command}` | {size} | {figures} |", flush=True)


if __name__ == "__main__":
    main()

"""How well the `loop` profile tells a loop's conditions apart.

python -m benchmarks.loops simulated
python -m benchmarks.loops real FOLDER      # FOLDER holds loops/ with its index.csv
"""

import itertools
import statistics
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import get_args

from edge.cli.tables import Cell, print_table
from edge.evaluation.index import read_index
from edge.evaluation.rates import proportion
from edge.evaluation.trials import Method, Outcome, run_trial
from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile
from edge.recordings.columns import Columns
from hil.loop import Loop, LoopFault, Process, random_design

LOGS_S = (1, 5, 10, 30, 60)
REPEATS = 2
FIRST_SEED = 30_000
HEALTHY_S, FAULTY_S = 600, 4 * 3600


def share(results: Iterable[bool]) -> str:
    found = list(results)
    rate = proportion(sum(found), len(found))
    return (
        f"{rate.count} of {len(found)}, {rate.value:.0%} ({rate.low:.0%} to {rate.high:.0%})" if rate else ""
    )


def simulated() -> None:
    """A run is right if it ends in the true condition and has raised no other condition's alarm."""
    profile, faults = load_profile("loop"), (None, *get_args(LoopFault))
    right: dict[tuple[str, str, int, int], bool] = {}
    delays_s, bands = [], []
    cases = itertools.product(range(REPEATS), faults, get_args(Process), LOGS_S)
    for seed, (_, fault, process, log_s) in enumerate(cases, FIRST_SEED):
        loop, monitor = Loop(random_design(process, log_s, seed, fault), seed), Monitor("loop", profile)
        events = monitor.feed(loop.run(HEALTHY_S)).events
        if fault:
            loop.inject(fault)
        events += monitor.feed(loop.run(FAULTY_S)).events
        assert monitor.latest
        truth, belief = loop.truth()["loop"], monitor.latest.beliefs["Loop"]
        # Hours at a limit are rightly announced as such.
        alarms = {event.alarm for event in events} - ({"loop_unwatched"} if fault == "saturation" else set())
        is_right = max(belief, key=belief.__getitem__) == truth and alarms == {truth} & {*profile.alarms}
        right[fault or "healthy", process, log_s, seed] = is_right
        if not is_right:
            print(
                f"{process}, every {log_s} s, {fault}: {max(belief, key=belief.__getitem__)}, alarms {alarms}"
            )
        elif fault == "stiction":
            delays_s.append(events[0].t - HEALTHY_S)
            quoted = next(words for words in events[0].because if " about " in words)
            bands.append(float(quoted.partition(" about ")[2].split()[0]) / loop.design.band)
    lines: list[Sequence[Cell]] = [("all", share(right.values()))]
    for place in range(3):
        for value in dict.fromkeys(key[place] for key in right):
            lines.append((str(value), share(ok for key, ok in right.items() if key[place] == value)))
    print_table(("Runs", "Right"), lines, "loop, simulated")
    print(f"Stiction: median delay {statistics.median(delays_s):.0f} s.", end=" ")
    print("Quoted over true band, quartiles:", *(f"{ratio:.2f}" for ratio in statistics.quantiles(bands)))


def real(data: Path) -> None:
    """No real loop took part in training, so each is left out."""
    profile, method = load_profile("loop"), Method(("stiction",), Columns())
    outcomes: dict[str, list[Outcome]] = {}
    for trial in read_index(data / "loops/index.csv"):
        outcomes.setdefault(trial.subject, []).append(run_trial(profile, trial, method))
    lines = []
    for name, own in outcomes.items():
        alarmed = sum(o.detection.caught or o.detection.false_alarms > 0 for o in own)
        others = {alarm for outcome in own for alarm in outcome.other_alarms}
        lines.append((name, own[0].trial.label, alarmed, len(own), ", ".join(others)))
    print_table(("Loop", "Label", "Alarmed", "Records", "Also raised"), lines, "loop, on real loops")
    # A healthy loop is wrong if any record alarms, and a sticky one right if most do.
    healthy = [not alarmed for _, label, alarmed, _, _ in lines if label == "normal"]
    sticky = [2 * alarmed > records for _, label, alarmed, records, _ in lines if label != "normal"]
    print(f"Loops right: {share(healthy + sticky)}. Healthy: {share(healthy)}. Sticky: {share(sticky)}.")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["simulated"]:
            simulated()
        case ["real", folder]:
            real(Path(folder))
        case _:
            sys.exit(__doc__)

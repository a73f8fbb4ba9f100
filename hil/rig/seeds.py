"""One scenario over many seeds: how often it passes, and how its delays are spread."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edge.core import progress
from edge.evaluation.parallel import in_parallel
from edge.evaluation.rates import proportion
from hil.rig.plan import Plan
from hil.rig.runner import Outcome, Result, Rig, new_folder, run_plan

MAX_FAILURES_SHOWN = 10


@dataclass(frozen=True)
class Sweep:
    plan: Plan
    rig: str
    folder: Path
    outcomes: Sequence[Outcome]

    @property
    def failed(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.failures]

    @property
    def pass_rate(self) -> float:
        return (len(self.outcomes) - len(self.failed)) / len(self.outcomes)

    @property
    def summary(self) -> str:
        rate = proportion(len(self.outcomes) - len(self.failed), len(self.outcomes))
        assert rate
        return (
            f"{self.rig}, seeds {self.outcomes[0].seed} to {self.outcomes[-1].seed}: {rate.count} passed, "
            f"{100 * rate.value:.1f} %, with a 95 % interval of {100 * rate.low:.1f} to {100 * rate.high:.1f}"
        )

    def lines(self) -> Iterator[str]:
        for index, expected in enumerate(self.plan.scenario.expectations):
            delays_s = [s for outcome in self.outcomes if (s := outcome.delays_s[index]) is not None]
            optional = ", optional" if expected.optional else ""
            yield f"{expected}{optional}: met in {len(delays_s)} of {len(self.outcomes)}"
            if delays_s and not expected.throughout:
                spread = np.percentile(delays_s, (0, 50, 95, 100), method="inverted_cdf")
                yield "  delay: least {:.1f} s, median {:.1f} s, 95 % {:.1f} s, most {:.1f} s".format(*spread)
        for outcome in self.failed[:MAX_FAILURES_SHOWN]:
            yield f"seed {outcome.seed}: {outcome.failures[0]}"
        if self.failed:
            yield f"the {len(self.failed)} that failed are kept in {self.folder}"


def run_seeds(
    plan: Plan,
    rig: Rig,
    seeds: range,
    results: Path,
    jobs: int,
    keep: bool,
    draw: Callable[[Result], None] | None,
) -> Sweep:
    """Only a run that fails leaves a folder, unless `keep`."""
    folder = new_folder(results, plan.name)

    def run(seed: int) -> Outcome:
        result = run_plan(plan.with_seed(seed), rig, folder, keep, f"seed-{seed}")
        if result.passed and not keep:
            shutil.rmtree(result.folder)
        elif draw:
            draw(result)
        return result.outcome()

    outcomes = progress.task(f"{plan.name}, seeds", in_parallel(run, seeds, jobs), len(seeds))
    sweep = Sweep(plan, rig.name, folder, list(outcomes))
    (folder / "result.txt").write_text("\n".join([sweep.summary, *sweep.lines(), ""]), encoding="utf-8")
    rows = [["seed", "passed", *(f"delay_s_{n + 1}" for n in range(len(plan.scenario.expectations)))]]
    for outcome in sweep.outcomes:
        delays = ("" if s is None else f"{s:.2f}" for s in outcome.delays_s)
        rows.append([str(outcome.seed), str(int(not outcome.failures)), *delays])
    (folder / "seeds.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    return sweep

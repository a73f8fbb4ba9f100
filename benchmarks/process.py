"""The `process` profile on the SKAB rig, with its settings chosen inside the folds.

python -m benchmarks.process FOLDER     # FOLDER holds skab/ and skab_healthy/, each with its index.csv
"""

import itertools
import random
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

from edge.cli.tables import Cell, print_table
from edge.evaluation.index import read_indexes
from edge.evaluation.scores import RowScores, row_scores
from edge.evaluation.trials import Detection, Method, run_trial
from edge.profiles.loading import load_profile
from edge.recordings.columns import Columns

METHOD = Method(("process_deviation",), Columns(), unscored_rows=400)
GRID = list(itertools.product((2.5, 3, 3.5), (0.0075, 0.01), (200, 300, 500)))
SHIPPED = (3, 0.01, 300)
MAX_FALSE_ALARM_RATE = 0.07


def pooled(detections: Sequence[Detection]) -> RowScores:
    scores = row_scores(detections)
    assert scores
    return scores


def with_intervals(runs: Sequence[Detection]) -> list[str]:
    """F1 and the false-alarm rate. Rows of one run go together, so whole runs are resampled."""
    generator, scores = random.Random(0), pooled(runs)
    draws = [pooled(generator.choices(runs, k=len(runs))) for _ in range(2000)]
    cells = []
    for name in ("f1", "false_alarm_rate"):
        low, *_, high = statistics.quantiles([getattr(draw, name) for draw in draws], n=40)
        cells.append(f"{getattr(scores, name):.3f} ({low:.3f} to {high:.3f})")
    return cells


def main(data: Path) -> None:
    trials = read_indexes([data / "skab/index.csv", data / "skab_healthy/index.csv"])
    results = {}
    for sigmas, share, track_s in GRID:
        settings = {"sigmas": sigmas, "track_s": track_s, "watch": {"flow": {"min_share": share}}}
        profile = load_profile("process", {"signals": {"baseline": settings}})
        results[sigmas, share, track_s] = [run_trial(profile, trial, METHOD).detection for trial in trials]

    def merit(detections: Sequence[Detection], left_out: int) -> tuple[bool, bool, float]:
        *faulty, healthy = detections
        scores = pooled([one for number, one in enumerate(faulty) if number != left_out])
        is_quiet = left_out == len(faulty) or healthy.false_alarms <= 1
        return is_quiet, (scores.false_alarm_rate or 0) <= MAX_FALSE_ALARM_RATE, scores.f1 or 0

    held_out = [max(results.values(), key=lambda found: merit(found, n))[n] for n in range(len(trials))]
    lines: list[Sequence[Cell]] = []
    for name, (*faulty, healthy) in (("chosen without the run", held_out), ("as shipped", results[SHIPPED])):
        share_on = pooled([healthy]).false_alarm_rate
        lines.append((name, *with_intervals(faulty), healthy.false_alarms, share_on))
    headings = ("Settings", "F1", "False-alarm rate", "Alarms in the healthy run", "Its share in alarm")
    print_table(headings, lines, f"process on {len(trials)} SKAB runs", digits=3)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

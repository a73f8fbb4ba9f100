"""`edgemon evaluate`"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from edge.cli.data.replay_options import jobs_option, overrides_and_columns
from edge.cli.tables import Cell, print_json, print_table
from edge.core.errors import InputError
from edge.evaluation.index import read_indexes
from edge.evaluation.labels import require_known, scored_alarms
from edge.evaluation.parallel import Mapper
from edge.evaluation.rates import Rate
from edge.evaluation.scores import Evaluation, Mistake, Scores, report
from edge.evaluation.trials import Method, run_trial
from edge.profiles.loading import load_profile
from edge.recordings.columns import Columns
from edge.workbench.parameters.folds import cross_validate


@click.command()
@click.argument("profile_name", metavar="PROFILE")
@overrides_and_columns
@click.argument("indexes", metavar="INDEX.csv...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--alarm", "alarms", multiple=True, metavar="NAME", help="Count only this alarm as a detection."
)
@click.option(
    "--skip-rows",
    type=click.IntRange(min=0),
    default=400,
    show_default=True,
    metavar="N",
    help="Rows of each recording that are left for learning, when scoring row by row.",
)
@click.option(
    "--folds",
    type=click.IntRange(min=2),
    metavar="K",
    help="Cross-validate: split the subjects K ways, and score each part after fitting to the rest.",
)
@jobs_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
def evaluate(
    profile_name: str,
    overrides: dict[str, Any],
    packages: tuple[str, ...],
    columns: Columns,
    indexes: tuple[Path, ...],
    alarms: tuple[str, ...],
    skip_rows: int,
    folds: int | None,
    mapper: Mapper,
    as_json: bool,
) -> None:
    """Measure faults caught and false alarms on labelled recordings.

    An index has the columns file and label (normal, fall or fault), and may have subject, activity,
    fault_start, fault_end and healthy_until.
    """
    profile = load_profile(profile_name, overrides, packages=packages, allow_blanks=bool(folds))
    require_known(alarms, profile.alarms, "--alarm")
    if not (alarms := alarms or scored_alarms(profile)):
        raise InputError(f'profile "{profile.name}" has only health alarms. Choose one with --alarm.')
    trials = read_indexes(indexes)
    by_row = any(trial.fault_start_s is not None for trial in trials)
    method = Method(alarms, columns, skip_rows if by_row else None)
    if folds:
        outcomes = cross_validate(profile, trials, method, folds, mapper)
    else:
        outcomes = mapper(lambda trial: run_trial(profile, trial, method), trials, "Replaying")
    if as_json:
        print_json(report(outcomes))
    else:
        _print_report(report(outcomes))


def _print_report(scores: Evaluation) -> None:
    title = f"Recordings: {scores.recordings}. Subjects: {scores.subjects}."
    print_table(["Measure", "Value", "95 % interval", "From"], _summary(scores), title)
    _print_groups("Activity", scores.activities)
    _print_groups("Threshold", {str(threshold): row for threshold, row in scores.thresholds.items()})
    _print_mistakes("Missed", scores.missed)
    _print_mistakes("False alarm in", scores.false_alarms)
    _print_section(["Also raised", "Recordings"], list(scores.other_alarms.items()))


def _summary(scores: Scores) -> list[Sequence[Cell]]:
    lines: list[Sequence[Cell]] = []
    for name, rate in (("Sensitivity", scores.sensitivity), ("Specificity", scores.specificity)):
        if rate:
            lines.append(
                (name, _percent(rate.value), f"{_percent(rate.low)} to {_percent(rate.high)}", _of(rate))
            )
    if rate := scores.false_alarms_per_hour:
        interval, source = f"{rate.low:.2f} to {rate.high:.2f}", f"{rate.count} in {rate.out_of:.2f} h"
        lines.append(("False alarms per hour", f"{rate.value:.2f}", interval, source))
        lines.append(("Time in false alarm", _percent(scores.false_time_share), None, f"{rate.out_of:.2f} h"))
    if delay := scores.delay_s:
        spread = f"95th percentile {delay.p95:.1f} s, longest {delay.max:.1f} s"
        lines.append(("Median delay", f"{delay.median:.1f} s", None, spread))
    if rows := scores.rows:
        faulty, healthy = rows.hits + rows.misses, rows.false_alarms + rows.quiet
        lines += [
            ("F1 by row", _fixed(rows.f1, 3), None, f"{faulty + healthy} rows"),
            (
                "False-alarm rate by row",
                _percent(rows.false_alarm_rate),
                None,
                f"{rows.false_alarms} of {healthy}",
            ),
            (
                "Missed-alarm rate by row",
                _percent(rows.missed_alarm_rate),
                None,
                f"{rows.misses} of {faulty}",
            ),
        ]
    return lines


def _print_groups(kind: str, groups: Mapping[str, Scores]) -> None:
    """Columns that no group has a score for are left out."""
    lines = [
        {
            kind: name,
            "Caught": _of(scores.sensitivity),
            "Stayed quiet": _of(scores.specificity),
            "False alarms": scores.false_alarms_per_hour.count if scores.false_alarms_per_hour else None,
            "Median delay, s": _fixed(scores.delay_s.median, 1) if scores.delay_s else None,
            "F1 by row": _fixed(scores.rows.f1, 3) if scores.rows else None,
            "False rows": _percent(scores.rows.false_alarm_rate) if scores.rows else None,
        }
        for name, scores in groups.items()
    ]
    headings = [key for key in (lines[0] if lines else ()) if any(line[key] is not None for line in lines)]
    _print_section(headings, [[line[heading] for heading in headings] for line in lines])


def _print_mistakes(kind: str, mistakes: Sequence[Mistake]) -> None:
    lines = [(m.file, m.activity, m.peak_probability, ", ".join(m.other_alarms)) for m in mistakes]
    _print_section([kind, "Activity", "Peak probability", "Also raised"], lines)


def _print_section(headings: Sequence[str], lines: Sequence[Sequence[Cell]]) -> None:
    if lines:
        click.echo()
        print_table(headings, lines, digits=3)


def _of(rate: Rate | None) -> str | None:
    return f"{rate.count} of {rate.out_of}" if rate else None


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{100 * share:.1f} %"


def _fixed(number: float | None, decimals: int) -> str | None:
    return None if number is None else f"{number:.{decimals}f}"

"""`edgemon fit`"""

import re
from pathlib import Path
from typing import Any

import click
import numpy as np

from edge.cli.data.replay_options import jobs_option, overrides_and_columns
from edge.cli.tables import print_notes, print_table
from edge.core.documents import read_text
from edge.core.errors import InputError, require_extra
from edge.evaluation.index import Trial, read_indexes
from edge.evaluation.labels import require_known
from edge.evaluation.parallel import Mapper
from edge.profiles.loading import load_profile
from edge.profiles.profile import Profile
from edge.recordings.columns import Columns
from edge.workbench.parameters.cases import read_cases
from edge.workbench.parameters.documents import moved_to, unfitted
from edge.workbench.parameters.false_alarms import personal_classifier, without_false_alarms
from edge.workbench.parameters.fitting import fit_profile
from edge.workbench.parameters.targets import Targets, targets_of


@click.command()
@click.argument("profile_name", metavar="PROFILE")
@overrides_and_columns
@click.argument("indexes", metavar="INDEX.csv...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The profile to write.",
)
@click.option("--force", is_flag=True, help="Replace the output file if it exists.")
@click.option(
    "--node", "nodes", multiple=True, metavar="NAME", help="Fit this node, instead of the usual ones."
)
@click.option(
    "--observation",
    "observations",
    multiple=True,
    metavar="NAME",
    help="Fit this observation, such as the edges of its bins, instead of the usual ones.",
)
@click.option(
    "--subject", "subjects", multiple=True, metavar="NAME", help="Use only this subject's recordings."
)
@click.option(
    "--wearer", is_flag=True, help="Personalise to one wearer, and stop their false alarms repeating."
)
@click.option("--afresh", is_flag=True, help="Start from the numbers as they were before any fitting.")
@jobs_option
def fit(
    profile_name: str,
    overrides: dict[str, Any],
    packages: tuple[str, ...],
    columns: Columns,
    indexes: tuple[Path, ...],
    output: Path,
    force: bool,
    nodes: tuple[str, ...],
    observations: tuple[str, ...],
    subjects: tuple[str, ...],
    wearer: bool,
    afresh: bool,
    mapper: Mapper,
) -> None:
    """Learn a profile's tables and observations from labelled recordings, and write a new profile."""
    require_extra("workbench", "tomlkit")
    from edge.workbench.parameters.editing import edited

    profile = load_profile(profile_name, overrides, packages=packages, allow_blanks=True)
    if output.exists() and not force:
        raise InputError(f"{output}: exists already. Choose another name, or add --force to replace it.")
    if not output.parent.is_dir():
        raise InputError(f"{output}: there is no such folder. Make it first.")
    require_known(nodes, profile.network.nodes, "--node")
    require_known(observations, profile.observations, "--observation")
    listed = read_indexes(indexes)
    if output.exists() and any(map(output.samefile, [*indexes, *(trial.path for trial in listed)])):
        raise InputError(f"{output}: is one of the files to learn from. Choose another name.")
    trials = _chosen(listed, subjects, wearer)
    stops_false_alarms = wearer and personal_classifier(profile)
    # Without a single fault to learn from, a plain fit could only teach that everything is normal.
    if not (wearer or nodes or observations) and all(trial.is_normal for trial in trials):
        print_notes(["Every recording is normal, so the signs of an alarm are kept, as with --wearer."])
        wearer = True

    start = unfitted(profile) if afresh else profile
    targets = targets_of(start, wearer, nodes, observations)
    cases = read_cases(start, trials, columns, targets.observations, mapper)
    result = fit_profile(start, cases, targets, mapper)
    fitted, personal = result.profile, None
    if stops_false_alarms:
        personal = without_false_alarms(fitted, _chosen(listed, subjects, False), columns)
        fitted = personal.profile
        if fitted.network_fingerprint == start.network_fingerprint:
            raise InputError(
                "nothing to learn: no normal recording raises an alarm under this profile, "
                f"and none has evidence on {', '.join(targets.nodes)}."
            )
    document = moved_to(fitted, output.parent)
    summary = f"Fitted to {len(trials)} recording{'s' * (len(trials) > 1)}, {result.slices} slices."
    original = re.sub(r"\A# Fitted to .*\n", "", read_text(profile.path))
    heading = f"# {summary} [labels] holds the numbers from before the fit.\n"
    output.write_text(heading + edited(original, document), encoding="utf-8")
    click.echo(f"{summary} Rounds: {result.rounds}.")
    _print_changes(start, fitted, targets)
    if personal and personal.stopped:
        click.echo(
            f"Stopped the false alarms of {personal.stopped} recording{'s' * (personal.stopped > 1)}. "
            f"Of the real cases on record, {personal.lost:.1%} would now be missed too."
        )


def _print_changes(start: Profile, fitted: Profile, targets: Targets) -> None:
    before, after = start.network.nodes, fitted.network.nodes
    if changes := [(n, float(np.abs(after[n].table - before[n].table).max())) for n in targets.nodes]:
        print_table(["Node", "Largest change"], changes, digits=3)
    if lines := [(name, _summary(fitted.document["observations"][name])) for name in targets.observations]:
        print_table(["Observation", "Learned"], lines)


def _summary(table: dict[str, Any]) -> str:
    parts = [f"{state} {d['mean']:g} ± {d['sd']:g}" for state, d in table.get("states", {}).items()]
    parts += [f"{state} {share:.1%} of the examples" for state, share in table.get("shares", {}).items()]
    return ", ".join(parts) or f"edges {table['edges']}"


def _chosen(trials: list[Trial], subjects: tuple[str, ...], wearer: bool) -> list[Trial]:
    require_known(subjects, {trial.subject for trial in trials}, "--subject")
    chosen = [t for t in trials if (not subjects or t.subject in subjects) and (t.is_normal or not wearer)]
    if not chosen:
        raise InputError('--wearer learns from recordings labelled "normal", but there are none.')
    return chosen

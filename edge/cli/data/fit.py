"""`edgemon fit`"""

import re
from pathlib import Path

import click
import numpy as np

from edge.cli.data.replay_options import jobs_option, profile_and_columns
from edge.cli.tables import print_notes, print_table
from edge.core.documents import read_text
from edge.core.errors import InputError, require_extra
from edge.evaluation.index import Trial, read_indexes
from edge.evaluation.labels import require_known
from edge.evaluation.parallel import Mapper
from edge.profiles.profile import Profile
from edge.recordings.columns import Columns
from edge.workbench.parameters.cases import read_case
from edge.workbench.parameters.documents import moved_to, unfitted, with_tables
from edge.workbench.parameters.em import fit_tables, nodes_to_fit


@click.command()
@profile_and_columns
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
    "--subject", "subjects", multiple=True, metavar="NAME", help="Use only this subject's recordings."
)
@click.option(
    "--wearer", is_flag=True, help="Personalise to normal recordings, and keep the signs of an alarm."
)
@click.option("--afresh", is_flag=True, help="Start from the tables as they were before any fitting.")
@jobs_option
def fit(
    profile: Profile,
    columns: Columns,
    indexes: tuple[Path, ...],
    output: Path,
    force: bool,
    nodes: tuple[str, ...],
    subjects: tuple[str, ...],
    wearer: bool,
    afresh: bool,
    mapper: Mapper,
) -> None:
    """Learn a profile's tables from labelled recordings, and write a new profile."""
    require_extra("workbench", "tomlkit")
    from edge.workbench.parameters.editing import edited

    if output.exists() and not force:
        raise InputError(f"{output}: exists already. Choose another name, or add --force to replace it.")
    if not output.parent.is_dir():
        raise InputError(f"{output}: there is no such folder. Make it first.")
    require_known(nodes, profile.network.nodes, "--node")
    listed = read_indexes(indexes)
    if output.exists() and any(map(output.samefile, [*indexes, *(trial.path for trial in listed)])):
        raise InputError(f"{output}: is one of the files to learn from. Choose another name.")
    trials = _chosen(listed, subjects, wearer)
    # Without a single fault to learn from, a plain fit could only teach that everything is normal.
    if not (wearer or nodes) and all(trial.is_normal for trial in trials):
        print_notes(["Every recording is normal, so the signs of an alarm are kept, as with --wearer."])
        wearer = True

    start = unfitted(profile) if afresh else profile
    cases = mapper(lambda trial: read_case(start, trial, columns), trials, "Reading")
    result = fit_tables(start, cases, nodes or nodes_to_fit(start, wearer), mapper, wearer)
    document = moved_to(with_tables(start, result.tables), output.parent)
    summary = f"Fitted to {len(trials)} recording{'s' * (len(trials) > 1)}, {result.slices} slices."
    original = re.sub(r"\A# Fitted to .*\n", "", read_text(profile.path))
    heading = f"# {summary} [labels.prior] holds the fitted nodes' earlier tables.\n"
    output.write_text(heading + edited(original, document), encoding="utf-8")

    changes = [(n, float(np.abs(t - start.network.nodes[n].table).max())) for n, t in result.tables.items()]
    title = f"{summary} Rounds: {result.rounds}. Gain in log likelihood: {result.gain:.1f}."
    print_table(["Node", "Largest change"], changes, title, digits=3)


def _chosen(trials: list[Trial], subjects: tuple[str, ...], wearer: bool) -> list[Trial]:
    require_known(subjects, {trial.subject for trial in trials}, "--subject")
    chosen = [t for t in trials if (not subjects or t.subject in subjects) and (t.is_normal or not wearer)]
    if not chosen:
        raise InputError('--wearer learns from recordings labelled "normal", but there are none.')
    return chosen

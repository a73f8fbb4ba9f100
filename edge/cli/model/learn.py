"""`edgemon model learn`."""

import re
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

import click
from click.core import ParameterSource

from edge.cli.model.options import json_option, link_option, open_model
from edge.cli.tables import print_json, print_notes, print_table
from edge.core.errors import InputError
from edge.core.text import printable
from edge.model.formats.saving import check_destination, save_model
from edge.model.formats.toml import node_to_table
from edge.model.graph import carried
from edge.workbench.structure import learner
from edge.workbench.structure.from_database import cases_from_database, is_database
from edge.workbench.structure.from_sheet import BINS, cases_from_sheet

_FILE = click.Path(dir_okay=False, path_type=Path)
_MAX_HIDDEN_STATES = 50
_REPEATED_STATES = (
    "Without --temporal a state that persists counts as many cases, so chance can look like a link."
)


@click.command()
@click.argument("data", type=_FILE)
@click.option("-o", "--output", type=_FILE, help="Write the model, as .toml, .dne, .bif or .xmlbif.")
@click.option("--force", is_flag=True, help="Replace that file if it exists.")
@click.option("--method", type=click.Choice(learner.METHODS), default="mdl", show_default=True)
@click.option("--class", "root", metavar="NAME", help="What naive-bayes or tan predicts; chow-liu's root.")
@click.option("--temporal", is_flag=True, help="Cases follow one another: also learn links between slices.")
@click.option("--columns", multiple=True, metavar="A,B", help="Only these variables.")
@click.option("--hidden", multiple=True, metavar="NAME=STATES", help="Add an unobserved cause, as Wear=2.")
@click.option("--structure", metavar="MODEL", help="Keep this model's graph, and fit only its tables.")
@link_option
@click.option(
    "--pseudocount",
    type=click.FloatRange(0, 1e6),
    default=learner.PSEUDOCOUNT,
    show_default=True,
    help="Added to every count.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="For missing values and hidden nodes.")
@click.option("--sequence", metavar="COLUMN", help="CSV: the column that tells one log from another.")
@click.option(
    "--bins", type=click.IntRange(2, 50), default=BINS, help=f"CSV: states for a measurement ({BINS})."
)
@click.option("--monitor", multiple=True, metavar="NAME", help="Database: these monitors, not all.")
@click.option("--since", metavar="TIME", help="Database: from this ISO time; local unless it has a zone.")
@click.option("--until", metavar="TIME", help="Database: up to, but without, this time.")
@click.option(
    "--every", type=click.FloatRange(0.001, 1e7), metavar="SECONDS", help="Database: between cases."
)
@click.option("--alarms", is_flag=True, help="Database: learn from the alarms, not the published nodes.")
@json_option
def learn(
    data: Path, output: Path | None, force: bool, method: str, root: str | None, temporal: bool,
    columns: Sequence[str], hidden: Sequence[str], structure: str | None, link_texts: Sequence[str],
    pseudocount: float, seed: int, sequence: str | None, bins: int, monitor: Sequence[str],
    since: str | None, until: str | None, every: float | None, alarms: bool, as_json: bool,
) -> None:  # fmt: skip
    """Learn a network's links and tables from a CSV file or the daemon's database."""
    if output:
        check_destination(output, force)
    if structure:
        _refuse_given("does not go with --structure", "method", "root", "hidden", "bins")
    else:
        _refuse_given("needs --structure", "link_texts")
    model = open_model(structure, link_texts) if structure else None
    temporal = temporal or bool(model and carried(model.nodes))
    if is_database(data):
        _refuse_given("is for a CSV file", "sequence", "bins")
        period = _time(since), _time(until)
        cases = cases_from_database(data, _listed(monitor), *period, every, alarms, _listed(columns))
        if not temporal:
            print_notes([_REPEATED_STATES])
    else:
        _refuse_given("is for the daemon's database", "monitor", "since", "until", "every", "alarms")
        known = learner.variables_of(model) if model else ()
        cases = cases_from_sheet(data, _listed(columns), temporal, sequence, bins, known)
    print_notes(cases.notes)
    if model:
        learned = learner.refit(model, cases, pseudocount, seed)
    else:
        learned = learner.learn(cases, method, temporal, _hidden(hidden), root, pseudocount, seed)
    print_notes(learned.network.notes)
    if output:
        print_notes(save_model(learned.network, output, force))
    if not as_json:
        _print_report(learned, len(cases.codes), output)
        return
    print_json(
        {
            "cases": len(cases.codes),
            "graphs": learned.graphs,
            "links": learned.links,
            "proved_shortest": learned.proved_shortest,
            "log_likelihoods": learned.log_likelihoods,
            "nodes": {name: node_to_table(node) for name, node in learned.network.nodes.items()},
            "written": output and str(output),
        }
    )


def _print_report(learned: learner.LearnedNetwork, case_count: int, output: Path | None) -> None:
    if learned.graphs:
        best = learned.graphs[0].links
        rows = [
            (
                rank,
                round(graph.length, 3),
                graph.found_by,
                _changes(graph.links, best) if rank > 1 else _spelled(best),
            )
            for rank, graph in enumerate(learned.graphs, start=1)
        ]
        print_table(["Rank", "Length", "Found by", "Links"], rows, digits=12)
        click.echo()
    if learned.links:
        links = [
            (link.parent, link.child, round(link.saves, 3), "either way" if link.reversible else "as shown")
            for link in learned.links
        ]
        print_table(["From", "To", "Saves", "Direction"], links, digits=12)
        click.echo()
    click.echo(f"Learned from {case_count:,} cases.")
    if learned.proved_shortest:
        click.echo("Exhaustive search finds no graph shorter than the first.")
    if rounds := learned.log_likelihoods:
        click.echo(f"EM fitted the tables in {len(rounds)} rounds, to a log likelihood of {rounds[-1]:.3f}.")
    click.echo(printable(f"Wrote {output}") if output else "For the tables, add -o MODEL.toml or --json.")


def _spelled(links: Sequence[tuple[str, str]]) -> str:
    return ", ".join(f"{parent} -> {child}" for parent, child in links) or "none"


def _changes(links: Sequence[tuple[str, str]], best: Sequence[tuple[str, str]]) -> str:
    added, removed = (
        [link for link in links if link not in best],
        [link for link in best if link not in links],
    )
    parts = [f"{word} {_spelled(some)}" for word, some in (("without", removed), ("with", added)) if some]
    return f"the first, {'; '.join(parts)}"


def _refuse_given(reason: str, *names: str) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in names and context.get_parameter_source(option.name) != ParameterSource.DEFAULT:
            raise InputError(f"{option.opts[0]} {reason}.")


def _listed(texts: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(name.strip() for text in texts for name in text.split(",") if name.strip()))


def _hidden(texts: Sequence[str]) -> dict[str, int]:
    sizes = {}
    for text in _listed(texts):
        found = re.fullmatch(r"([^=:]*[^=:\s])\s*(?:[=:]\s*([0-9]{1,4}))?", text)
        if not found or not 2 <= int(found[2] or 2) <= _MAX_HIDDEN_STATES:
            raise InputError(f'--hidden "{text}": write NAME=STATES, with 2 to {_MAX_HIDDEN_STATES} states.')
        sizes[found[1]] = int(found[2] or 2)
    return sizes


def _time(text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise InputError(f'"{text}" is not a time. Write it as 2027-01-31 or 2027-01-31T09:30Z.') from None

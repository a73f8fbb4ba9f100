"""`edgemon model filter`."""

import csv
import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import click
import numpy as np

from edge.cli.model.options import (
    chosen_nodes,
    json_option,
    model_argument,
    nodes_option,
    note_open_decisions,
)
from edge.cli.tables import print_json, print_notes
from edge.core import progress
from edge.core.errors import InputError
from edge.core.messages import Beliefs
from edge.inference.filter import Filter
from edge.inference.path import most_likely_path
from edge.inference.smoothing import smooth_sequences
from edge.model.graph import carried, decisions_as_inputs
from edge.model.network import Evidence, Network
from edge.recordings.evidence import MAX_SLICE, read_evidence
from edge.recordings.sheets import safe_cell
from edge.workbench.drawing.plots import Panel, check_plot_path, save_plot

MAX_PANELS = 12
MAX_HELD_NUMBERS = 10**7


@click.command("filter")
@model_argument
@click.argument("evidence_file", required=False, type=Path, metavar="[EVIDENCE.csv]")
@click.option(
    "--slices",
    type=click.IntRange(0, MAX_SLICE),
    default=0,
    metavar="N",
    help="Run on to slice N without evidence.",
)
@click.option(
    "--task",
    type=click.Choice(["filter", "smooth", "path"]),
    default="filter",
    show_default=True,
    help="Beliefs given the evidence so far, beliefs given all of it, or the most likely states.",
)
@click.option("--particles", type=int, metavar="N", help="Filter with N particles, past the exact limit.")
@click.option("--seed", type=int, default=0, show_default=True, help="For the particles.")
@nodes_option
@click.option(
    "--plot", type=Path, metavar="FILE", help="Also draw the beliefs, as .png, .svg or Gnuplot .plt."
)
@json_option
def filter_command(
    network: Network,
    evidence_file: Path | None,
    slices: int,
    task: str,
    particles: int | None,
    seed: int,
    node_texts: Sequence[str],
    plot: Path | None,
    as_json: bool,
) -> None:
    """Track beliefs slice by slice, and print them as CSV.

    EVIDENCE.csv has a column per observed node and a row per slice from 1, or a "slice" column, which may
    start at 0. An empty cell is unobserved.
    """
    if particles is not None and task != "filter":
        raise click.UsageError(f"--task {task} is exact, so it takes no --particles.")
    chosen = chosen_nodes(node_texts, network)
    names, drawn = chosen or list(network.nodes), chosen or carried(network.nodes) or list(network.nodes)
    if plot:
        check_plot_path(plot)
        if len(drawn) > MAX_PANELS:
            raise InputError(
                f"--plot: {len(drawn)} nodes are too many. Choose up to {MAX_PANELS} with --node."
            )
    given = read_evidence(evidence_file, decisions_as_inputs(network).nodes) if evidence_file else {}
    note_open_decisions(network, {})
    last = max([slices, *given])
    if 0 < slices < last:
        print_notes([f"the evidence goes on past slice {slices}, to slice {last}. All of it is used."])
    if (plot or as_json) and last * sum(len(network.nodes[name].states) for name in names) > MAX_HELD_NUMBERS:
        raise InputError(
            f"{last:,} slices are too many for --plot and --json. Use CSV, or fewer nodes with --node."
        )

    evidence = _each_slice(given, last)
    beliefs: Iterable[Beliefs]
    if task == "filter":
        beliefs = _filtered(Filter(network, next(evidence), particles=particles, seed=seed), evidence, names)
    else:
        beliefs = _in_hindsight(network, list(evidence), task, names)
    if plot:
        beliefs = list(beliefs)
        print_notes(f"wrote {path}" for path in _draw(plot, beliefs, drawn, f"{network.source}: {task}"))
    if task == "path":
        path = (
            {name: max(belief, key=belief.__getitem__) for name, belief in row.items()} for row in beliefs
        )
        if as_json:
            print_json([{"slice": number, "states": states} for number, states in enumerate(path)])
        else:
            _print_csv(names, (map(safe_cell, states.values()) for states in path))
    elif as_json:
        print_json([{"slice": number, "beliefs": row} for number, row in enumerate(beliefs)])
    else:
        titles = [f"{name}={state}" for name in names for state in network.nodes[name].states]
        _print_csv(titles, ([p for belief in row.values() for p in belief.values()] for row in beliefs))


def _each_slice(given: Mapping[int, Evidence], last: int) -> Iterator[Evidence]:
    return map(given.get, range(last + 1), itertools.repeat({}))


def _in_hindsight(
    network: Network, evidence: Sequence[Evidence], task: str, names: Sequence[str]
) -> Iterable[Beliefs]:
    """Per slice. A path is a series of beliefs that are certain."""
    states = {name: network.nodes[name].states for name in names}
    if task == "smooth":
        tables = smooth_sequences(network, [evidence], names)
        return (
            {name: dict(zip(states[name], tables[name][number].tolist(), strict=True)) for name in names}
            for number in range(len(evidence))
        )
    return (
        {name: {state: float(state == row[name]) for state in states[name]} for name in names}
        for row in most_likely_path(network, evidence).states
    )


def _filtered(tracker: Filter, slices: Iterable[Evidence], names: Sequence[str]) -> Iterator[Beliefs]:
    yield tracker.beliefs(names)
    noted = False
    for evidence in slices:
        tracker.step(evidence)
        if tracker.lost_track and not noted:
            noted = True
            progress.erase()
            print_notes([f"the particles lost track at slice {tracker.slice}. Give more of them."])
        yield tracker.beliefs(names)


def _print_csv(titles: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["slice", *map(safe_cell, titles)])
    with progress.shown(not sys.stdout.isatty()):
        writer.writerows([number, *row] for number, row in enumerate(progress.rows(rows)))


def _draw(path: Path, beliefs: Sequence[Beliefs], names: Sequence[str], title: str) -> list[Path]:
    panels = [
        Panel(name, {state: np.array([row[name][state] for row in beliefs]) for state in beliefs[0][name]})
        for name in names
    ]
    return save_plot(path, np.arange(len(beliefs), dtype=np.float64), panels, title=title)

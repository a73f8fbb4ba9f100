"""`edgemon model sensitivity`."""

from collections.abc import Sequence
from pathlib import Path

import click

from edge.cli.data.replay_options import packages_option
from edge.cli.model.options import (
    chosen_nodes,
    findings_argument,
    json_option,
    link_option,
    note_static_reading,
    open_model,
)
from edge.cli.tables import print_json, print_table
from edge.core.errors import InputError, require_extra
from edge.model.findings import parse_findings
from edge.model.graph import decisions_as_inputs
from edge.model.network import Network
from edge.profiles.loading import load_profile
from edge.workbench.sensitivity.alarms import AlarmSensitivity, ReplayResult, TableEntry, alarm_sensitivity

DEFAULT_TOP = 10


@click.command()
@click.argument("model", metavar="MODEL|PROFILE")
@findings_argument
@click.option("--delta", type=float, default=0.05, show_default=True, help="How far each entry may be off.")
@click.option(
    "--node", "node_texts", multiple=True, metavar="NODE", help="More nodes for the joint distribution."
)
@link_option
@click.option("--recording", type=Path, metavar="FILE", help="Test a profile's alarm on this recording.")
@click.option("--alarm", metavar="NAME", help="With --recording: which alarm, if there are several.")
@click.option(
    "--top",
    type=click.IntRange(1, 200),
    metavar="N",
    help=f"With --recording: how many entries.  [default: {DEFAULT_TOP}]",
)
@click.option(
    "--absolute", is_flag=True, help="With --recording: move entries by delta, not by that share of them."
)
@packages_option
@json_option
def sensitivity(
    model: str,
    finding_texts: Sequence[str],
    delta: float,
    node_texts: Sequence[str],
    link_texts: Sequence[str],
    recording: Path | None,
    alarm: str | None,
    top: int | None,
    absolute: bool,
    packages: Sequence[str],
    as_json: bool,
) -> None:
    """How much results depend on the numbers in the tables.

    For a model and findings: how far the probability of that evidence can move, if each entry of the nodes'
    joint distribution is off by delta. Node=0.7,0.3 is evidence that is itself a distribution.

    For a profile and --recording: the table entries that move an alarm's probability most, and whether it
    is still raised when they are off by delta.
    """
    if not 0 < delta <= 1:
        raise InputError(f"--delta {delta:g}: it must be above 0 and at most 1.")
    if recording and not (finding_texts or node_texts or link_texts):
        report = alarm_sensitivity(
            load_profile(model, packages=packages), recording, alarm, delta, not absolute, top or DEFAULT_TOP
        )
        (print_json if as_json else _print_alarm)(report)
    elif finding_texts and not (recording or alarm or top or absolute or packages):
        _of_evidence(open_model(model, link_texts), finding_texts, node_texts, delta, as_json)
    else:
        raise click.UsageError(
            "Give either a model and findings, or a profile and --recording with its options."
        )


def _of_evidence(
    network: Network, finding_texts: Sequence[str], node_texts: Sequence[str], delta: float, as_json: bool
) -> None:
    require_extra("workbench", "scipy")
    from edge.workbench.sensitivity.evidence import evidence_sensitivity

    findings = parse_findings(finding_texts, decisions_as_inputs(network).nodes, network.source)
    note_static_reading(network, findings)
    nodes = list(dict.fromkeys([*findings, *chosen_nodes(node_texts, network)]))
    result = evidence_sensitivity(network, nodes, findings, delta)
    if as_json:
        print_json(result)
        return
    kind = "Certain" if all(isinstance(finding, str) for finding in findings.values()) else "Uncertain"
    rows = [
        ("probability of the evidence", result.probability),
        ("lowest", result.lowest),
        ("highest", result.highest),
        ("largest move, P fixed", result.fixed),
        ("largest move, P free", result.free),
        ("quick bound", result.bound),
    ]
    print_table(
        ["", "value"], rows, f"{kind} evidence; P({', '.join(nodes)}) is off by up to {delta:g} an entry"
    )


def _print_alarm(report: AlarmSensitivity) -> None:
    def cells(run: ReplayResult) -> tuple[float, str]:
        return run.probability, "no" if run.raised_t is None else f"at {run.raised_t:.10g} s"

    rows = [("unchanged", None, None, *cells(report.unchanged), *cells(report.unchanged))]
    changes = [(*_describe(e.entry), *cells(e.against), *cells(e.towards)) for e in report.effects]
    print_table(
        ["entry", "value", "step", "p against", "raised", "p towards", "raised"],
        [*rows, *changes],
        f"{report.alarm} at {report.deciding_t:.10g} s, with entries moved against it and towards it",
    )


def _describe(entry: TableEntry | None) -> tuple[str, float | None, float | None]:
    if entry is None:
        return "all of these at once", None, None
    given = ", ".join(f"{parent}={state}" for parent, state in entry.given.items())
    text = f"{'initial ' * entry.initial}{entry.node}={entry.state}{' | ' * bool(given)}{given}"
    return text, entry.value, entry.step

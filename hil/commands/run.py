"""`edgemon-hil run` and `list`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from edge.cli.tables import print_table
from edge.core import progress
from edge.core.documents import read_toml
from edge.core.errors import InputError, require_extra
from edge.core.text import printable
from hil.commands.options import checked_speed
from hil.rig.choice import RIGS, choose_rig
from hil.rig.junit import write_junit
from hil.rig.plan import load_plan, shipped_scenarios
from hil.rig.runner import Result, run_plan
from hil.rig.scenario import MAX_SEED

FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("scenarios", nargs=-1, metavar="SCENARIO...")
@click.option("--all", "every", is_flag=True, help="Run every shipped scenario.")
@click.option("--rig", "rig_name", type=click.Choice(RIGS), default="virtual", show_default=True)
@click.option("--seed", type=click.IntRange(0, MAX_SEED), help="In place of each scenario's own.")
@click.option("--speed", default=1.0, callback=checked_speed, help="Times real time, on a rig with a daemon.")
@click.option("--junit", type=FILE, help="Write the results to this file as JUnit XML.")
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), default="hil-results", show_default=True,
    help="Each run makes a new folder in this one.",
)  # fmt: skip
@click.option("--plot/--no-plot", default=True, help="Draw each run's timeline.")
@click.option("--keep", is_flag=True, help="Keep the bytes and logs of passing runs too.")
@click.option("--broker", metavar="HOST:PORT", help="In place of the embedded broker, or of the config's.")
@click.option("--config", type=FILE, help="Serial rig: a copy of the config of the device under test.")
@click.option("--port", "ports", multiple=True, help="Serial rig: the port wired to each of its sources.")
@click.option("--monitor", help="Serial rig: which of its monitors to test.")
@click.option("--relearn", is_flag=True, help="Serial rig: erase what it has learned before each scenario.")
def run(
    scenarios: tuple[str, ...],
    every: bool,
    rig_name: str,
    seed: int | None,
    speed: float,
    junit: Path | None,
    out: Path,
    plot: bool,
    keep: bool,
    broker: str | None,
    config: Path | None,
    ports: tuple[str, ...],
    monitor: str | None,
    relearn: bool,
) -> None:
    """Run scenarios, and exit with 1 if any fails.

    A SCENARIO is a shipped name, a TOML file, or a folder of them.
    """
    plans = [
        load_plan(name, seed)
        for name in (*_expanded(scenarios), *(shipped_scenarios().values() if every else ()))
    ]
    if not plans:
        raise click.UsageError("Name a scenario, or give --all. `edgemon-hil list` shows the shipped ones.")
    rig = choose_rig(rig_name, speed, broker, config, ports, monitor, relearn)
    skipped = [(plan.name, reason) for plan in plans if (reason := rig.skip_reason(plan))]
    if len(skipped) == len(plans):
        raise InputError(f"{skipped[0][0]}: cannot run on the {rig.name} rig: {skipped[0][1]}.")
    if plot:
        require_extra("hil", "matplotlib")
        from hil.rig.plot import save_plot
    if junit:
        _clear_for_report(junit)
    for name, reason in skipped:
        click.echo(printable(f"SKIP {name}: {reason}"))
    results = []
    for plan in (plan for plan in plans if not rig.skip_reason(plan)):
        with progress.shown():
            results.append(run_plan(plan, rig, out, keep))
        if plot:
            save_plot(results[-1])
        _print(results[-1])
    if junit:
        write_junit(junit, rig.name, results, skipped)
    failed = sum(not result.passed for result in results)
    click.echo(
        printable(f"{len(results) - failed} passed, {failed} failed, {len(skipped)} skipped. See {out}.")
    )
    raise SystemExit(1 if failed else 0)


@click.command()
def list_scenarios() -> None:
    """List the shipped scenarios."""
    documents = {name: read_toml(path) for name, path in shipped_scenarios().items()}
    print_table(
        ("scenario", "profile", "about"), [(n, d["profile"], d["about"]) for n, d in documents.items()]
    )


def _expanded(names: Sequence[str]) -> Iterator[str | Path]:
    for name in names:
        if name in shipped_scenarios() or not Path(name).is_dir():
            yield name
        elif paths := sorted(Path(name).glob("*.toml")):
            yield from paths
        else:
            raise InputError(f"{name}: this folder has no .toml files.")


def _clear_for_report(path: Path) -> None:
    """An interrupted run must not keep the last run's report, nor a mistyped path replace a scenario."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if b"<testsuite" not in file.read(4096):
                raise InputError(f"{path}: exists, and is not a JUnit report. Choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"")


def _print(result: Result) -> None:
    word = click.style("PASS", fg="green") if result.passed else click.style("FAIL", fg="red", bold=True)
    click.echo(f"{word} {printable(result.plan.name)} ({result.summary})")
    for line in () if result.passed else [*result.lines(), f"kept in {result.folder}"]:
        click.echo(f"     {printable(line)}")

"""`edgemon-hil run` and `list`."""

import dataclasses
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import click

from edge.cli.data.replay_options import packages_option
from edge.cli.tables import print_table
from edge.core import progress
from edge.core.documents import read_toml
from edge.core.errors import InputError, require_extra
from edge.core.text import printable
from hil.commands.options import checked_speed
from hil.rig.choice import RIGS, choose_rig
from hil.rig.junit import write_junit
from hil.rig.plan import load_plan, shipped_scenarios
from hil.rig.runner import Outcome, run_plan
from hil.rig.scenario import MAX_SEED
from hil.rig.seeds import run_seeds

FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("scenarios", nargs=-1, metavar="SCENARIO...")
@click.option("--all", "every", is_flag=True, help="Run every shipped scenario.")
@click.option("--rig", "rig_name", type=click.Choice(RIGS), default="virtual", show_default=True)
@click.option("--seed", type=click.IntRange(0, MAX_SEED), help="In place of each scenario's own.")
@click.option(
    "--seeds", type=click.IntRange(1, 100_000), metavar="N", help="Run that seed and the next N - 1."
)
@click.option(
    "--pass-rate", type=click.FloatRange(0, 1), help="The share of --seeds that must pass.  [default: 1]"
)
@click.option("--jobs", type=click.IntRange(1, 256), metavar="N", help="Cores for --seeds.  [default: all]")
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
@packages_option
def run(
    scenarios: tuple[str, ...],
    every: bool,
    rig_name: str,
    seed: int | None,
    seeds: int | None,
    pass_rate: float | None,
    jobs: int | None,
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
    packages: tuple[str, ...],
) -> None:
    """Run scenarios, and exit with 1 if any fails.

    A SCENARIO is a shipped name, a TOML file, or a folder of them, where their profiles may lie too.
    """
    if not seeds and (pass_rate is not None or jobs):
        raise click.UsageError("--pass-rate and --jobs apply only with --seeds.")
    names = (*_expanded(scenarios), *(shipped_scenarios().values() if every else ()))
    with progress.shown():
        plans = [dataclasses.replace(load_plan(name, seed, packages), is_plotted=plot) for name in names]
    if any(plan.scenario.seed + (seeds or 1) - 1 > MAX_SEED for plan in plans):
        raise click.UsageError(f"The last seed would be above {MAX_SEED}. Give a lower --seed.")
    if not plans:
        raise click.UsageError("Name a scenario, or give --all. `edgemon-hil list` shows the shipped ones.")
    rig = choose_rig(rig_name, speed, broker, config, ports, monitor, relearn)
    reasons = [rig.skip_reason(plan) for plan in plans]
    skipped = [(plan.name, reason) for plan, reason in zip(plans, reasons, strict=True) if reason]
    if len(skipped) == len(plans):
        raise InputError(f"{skipped[0][0]}: cannot run on the {rig.name} rig: {skipped[0][1]}.")
    draw = None
    if plot:
        require_extra("hil", "matplotlib")
        from hil.rig.plot import save_plot

        draw = save_plot
    if junit:
        _clear_for_report(junit)
    for name, reason in skipped:
        click.echo(printable(f"SKIP {name}: {reason}"))
    outcomes: list[Outcome] = []
    passes = []
    for plan in (plan for plan, reason in zip(plans, reasons, strict=True) if not reason):
        if seeds:
            chosen = range(plan.scenario.seed, plan.scenario.seed + seeds)
            cores = 1 if rig.name == "serial" else jobs or len(os.sched_getaffinity(0))
            with progress.shown():
                sweep = run_seeds(plan, rig, chosen, out, cores, keep, draw)
            outcomes += (each._replace(name=f"{each.name}, seed {each.seed}") for each in sweep.outcomes)
            passes.append(sweep.pass_rate >= (1 if pass_rate is None else pass_rate))
            _print(plan.name, passes[-1], sweep.summary, sweep.lines())
            continue
        with progress.shown():
            result = run_plan(plan, rig, out, keep)
        if draw:
            draw(result)
        outcomes.append(result.outcome())
        passes.append(result.passed)
        details = () if result.passed else (*result.lines(), f"kept in {result.folder}")
        _print(plan.name, result.passed, result.summary, details)
    if junit:
        write_junit(junit, rig.name, outcomes, skipped)
    failed = passes.count(False)
    click.echo(printable(f"{sum(passes)} passed, {failed} failed, {len(skipped)} skipped. See {out}."))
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
            named = {file for path in paths for file in _named_by(path)}
            yield from (path for path in paths if path.resolve() not in named)
        else:
            raise InputError(f"{name}: this folder has no .toml files.")


def _named_by(path: Path) -> set[Path]:
    """A scenario's profile and firmware description, which may lie beside it and are no scenarios."""
    names = map(read_toml(path).get, ("profile", "firmware"))
    files = (path.parent / name for name in names if isinstance(name, str))
    return {file.resolve() for file in files if file.is_file()} - {path.resolve()}


def _clear_for_report(path: Path) -> None:
    """An interrupted run must not keep the last run's report, nor a mistyped path replace a scenario."""
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if b"<testsuite" not in file.read(4096):
                raise InputError(f"{path}: exists, and is not a JUnit report. Choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"")


def _print(name: str, passed: bool, summary: str, lines: Iterable[str]) -> None:
    word = click.style("PASS", fg="green") if passed else click.style("FAIL", fg="red", bold=True)
    click.echo(f"{word} {printable(name)} ({summary})")
    for line in lines:
        click.echo(f"     {printable(line)}")

"""`edgemon export`."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

import click

from edge.cli.data.period_options import period_arguments
from edge.cli.tables import print_notes
from edge.core import progress
from edge.core.errors import InputError
from edge.core.text import printable
from edge.recordings.writer import create_text
from edge.workbench.history import black_box, tables
from edge.workbench.history.marked import export_marked
from edge.workbench.history.periods import Logged, Period

_FORMATS = ("csv", "jsonl")


@click.command()
@period_arguments
@click.option("--table", type=click.Choice(list(tables.COLUMNS)), help="[default: events]")
@click.option(
    "--format", "file_format", type=click.Choice(_FORMATS), help="[default: by the suffix of -o, else csv]"
)
@click.option(
    "--black-box",
    "occurrence",
    metavar="OCCURRENCE",
    help='Write the samples and state of this alarm, or of the "last", and print how to replay them.',
)
@click.option(
    "--marked",
    is_flag=True,
    help="Write the black boxes that are marked real or false, with an index for evaluate and fit.",
)
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="A new file, or a new folder for black boxes."
)
def export(
    period: Period,
    table: str | None,
    file_format: str | None,
    occurrence: str | None,
    marked: bool,
    output: Path | None,
) -> None:
    """Write out events, beliefs or an alarm's black box.

    SOURCE is a config or its database. With a RECORDING, it is the profile to replay that with.
    """
    if occurrence is None and not marked:
        _export_table(period, table or "events", file_format or _format_of(output), output)
    elif table or file_format or (marked and occurrence) or not isinstance(period, Logged):
        raise click.UsageError("--black-box or --marked reads a database, and takes no --table or --format.")
    elif occurrence is not None:
        _export_box(period, occurrence, output)
    else:
        count, notes = export_marked(period, folder := output or Path("marked"))
        print_notes(notes)
        click.echo(printable(f"Wrote {folder / 'index.csv'}. Black boxes: {count}."), err=True)


def _format_of(output: Path | None) -> str:
    if output is None:
        return "csv"
    suffix = Path(output.name.lower().removesuffix(".gz").removesuffix(".xz")).suffix.lstrip(".")
    if suffix not in _FORMATS:
        raise InputError(f"{output}: name it .csv or .jsonl, or give --format.")
    return suffix


def _export_table(period: Period, table: str, file_format: str, output: Path | None) -> None:
    rows: Iterator[tables.TableRow]
    if table != "journal":
        rows = period.events() if table == "events" else period.beliefs()
    elif isinstance(period, Logged):
        rows = period.journal()
    else:
        raise click.UsageError("only a database has a journal.")
    rows = chain(list(islice(rows, 1)), rows)  # A refusal comes before the header.
    with _opened(output) as file:
        is_csv = file_format == "csv"
        count = tables.write_csv(rows, table, file) if is_csv else tables.write_json_lines(rows, file)
    if not count:
        print_notes([f"there is nothing in {table} for this period."])
    if output:
        click.echo(printable(f"Wrote {output}."), err=True)


@contextmanager
def _opened(path: Path | None) -> Iterator[TextIO]:
    if path is None:
        with progress.shown(not sys.stdout.isatty()):
            yield sys.stdout
        return
    file = create_text(path)
    try:
        with file:
            yield file
    except BaseException:
        path.unlink()  # Half a table would pass for a whole one.
        raise


def _export_box(period: Logged, occurrence: str, output: Path | None) -> None:
    box = black_box.find_box(period, occurrence)
    folder = output or Path(Path(f"{box.alarm}-{box.occurrence[:8]}").name)
    unpacked = black_box.unpack(box, period, folder)
    click.echo(printable(f"Wrote {folder}: {box.alarm} of {box.monitor}, raised at {box.time}."), err=True)
    click.echo(shlex.join(unpacked.replay_command))
    if unpacked.problem:
        raise click.ClickException(f"the readings were written, but not replayed: {unpacked.problem}")
    if unpacked.raised is None:
        raise click.ClickException(
            f"this replay does not raise the alarm at t = {box.t}. It cannot if the source had never been "
            "heard, quiet hours held the alarm back, or a model file or edgemon has changed since."
        )
    click.echo(f"That replay raises it again, at t = {box.t}.", err=True)

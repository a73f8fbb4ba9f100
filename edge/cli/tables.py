"""Results on standard output: tables for people, JSON for programs."""

import sys
from collections.abc import Iterable, Sequence

import click
import msgspec

from edge.core.text import printable, printable_json

Cell = str | int | float | None

_PIPE_WIDTH = 100_000
_MAX_RULE_WIDTH = 120


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[Cell]], title: str = "", digits: int = 6
) -> None:
    """Numbers are right-aligned, floats to `digits` significant digits. No cell is ever cut short."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column, heading in enumerate(headings):
        numeric = any(isinstance(row[column], int | float) for row in rows)
        table.add_column(Text(printable(heading)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell_text(cell, digits)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with console.capture() as captured:
        if title:
            console.print(Text(printable(title), style="bold"))
        console.print(table)
    lines = (line.rstrip() for line in captured.get().splitlines())
    click.echo("\n".join(line if line.strip("─") else line[:_MAX_RULE_WIDTH] for line in lines))


def print_json(value: object) -> None:
    """Also takes structs, dataclasses and numpy values. NaN and infinity become null."""
    encoded = msgspec.json.encode(value, enc_hook=lambda array: array.tolist())
    click.echo(printable_json(msgspec.json.format(encoded, indent=2)))


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        click.echo(f"Note: {printable(note)}", err=True)


def _cell_text(cell: Cell, digits: int) -> str:
    if cell is None:
        return ""
    return f"{cell:.{digits}g}" if isinstance(cell, float) else printable(str(cell))

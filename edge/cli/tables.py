"""Results on standard output: tables for people, JSON for programs."""

import itertools
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

import click
import msgspec

from edge.core.text import printable, printable_json

Cell = str | int | float | None

_GAP = "   "
_LEAST_FOLDED_WIDTH = 8
_MAX_RULE_WIDTH = 120


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[Cell]], title: str = "", digits: int = 6
) -> None:
    """Numbers are right-aligned, floats to `digits` significant digits. On a terminal, long cells fold."""
    from rich.cells import cell_len  # rich's own tables take seconds for a large model's beliefs.

    rows = list(rows)
    numeric = [any(isinstance(row[column], int | float) for row in rows) for column in range(len(headings))]
    texts = [
        [_cell_text(cell, digits).expandtabs().splitlines() for cell in row] for row in (headings, *rows)
    ]
    widths = [
        max((cell_len(line) for cell in column for line in cell), default=0)
        for column in zip(*texts, strict=True)
    ]
    if sys.stdout.isatty():
        room = shutil.get_terminal_size().columns - len(_GAP) * (len(widths) - 1)
        while sum(widths) > room and max(widths) > _LEAST_FOLDED_WIDTH:
            widths[widths.index(max(widths))] -= 1

    def padded(line: str, column: int) -> str:
        padding = " " * (widths[column] - cell_len(line))
        return padding + line if numeric[column] else line + padding

    lines = [click.style(printable(title), bold=True)] if title else []
    for number, row in enumerate(texts):
        folded = [
            [part for line in cell for part in (textwrap.wrap(line, width) if len(line) > width else [line])]
            for cell, width in zip(row, widths, strict=True)
        ]
        for parts in list(itertools.zip_longest(*folded, fillvalue="")) or [()]:
            line = _GAP.join(map(padded, parts, itertools.count())).rstrip()
            lines.append(line if number else click.style(line, bold=True))
        if not number:
            lines.append("─" * min(sum(widths) + len(_GAP) * (len(widths) - 1), _MAX_RULE_WIDTH))
    click.echo("\n".join(lines))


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

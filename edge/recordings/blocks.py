"""A run of lines, cut into columns of cells."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edge.core.arrays import FloatArray
from edge.recordings.cells import NumberStyle
from edge.recordings.sheets import SheetLayout, SheetRow
from firmware_bridge.codecs.number_lines import number_table


@dataclass(frozen=True)
class CellColumns:
    layout: SheetLayout
    lines: Sequence[int]
    """The number of each row's line."""
    cells: Sequence[Sequence[str]] | FloatArray
    """By position. Where all are plain numbers, cutting has already given their values."""

    def numbers(self, position: int, style: NumberStyle) -> FloatArray:
        cells = self.cells[position]
        if isinstance(cells, np.ndarray):
            return cells
        table = _plain_numbers("\n".join([*cells, ""]), 1, ";", style)
        return (
            table[:, 0]
            if table is not None and len(table) == len(cells)
            else self.parsed(position, style.number)
        )

    def parsed(self, position: int, parser: Callable[[str], float]) -> FloatArray:
        cells = self.cells[position]
        values: list[float] = []
        try:
            values += map(parser, cells)
        except ValueError as error:
            raise self.layout.refusal(self.lines[len(values)], position, cells[len(values)], error) from None
        return np.array(values)

    def text(self, row: int, position: int) -> str:
        cell = self.cells[position][row]
        return cell if isinstance(cell, str) else f"{cell:.15g}".replace("nan", "")


def cut_numbers(layout: SheetLayout, block: str, first_line: int, style: NumberStyle) -> CellColumns | None:
    table = _plain_numbers(block, len(layout.header), layout.delimiter, style)
    if table is None or np.isnan(table[np.isnan(table[:, 0])]).all(axis=1).any():
        return None
    return CellColumns(layout, range(first_line, first_line + len(table)), table.T)


def cut_text(layout: SheetLayout, rows: Sequence[SheetRow]) -> CellColumns:
    return CellColumns(
        layout, [row.line for row in rows], list(zip(*(row.cells for row in rows), strict=True))
    )


def _plain_numbers(lines: str, width: int, delimiter: str, style: NumberStyle) -> FloatArray | None:
    marks = style.decimal_marks
    return number_table(lines.encode(), width, delimiter, *marks) if len(marks) <= 1 else None

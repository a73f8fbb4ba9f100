"""Cases from a CSV file: a column per variable and a row per case."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.core.errors import InputError, suggest
from edge.model.bins import bin_index, bin_names
from edge.recordings.columns import TIME_TITLES
from edge.recordings.sheets import Sheet, SheetRow, fold, is_missing, read_sheet
from edge.recordings.timestamps import Timestamps
from edge.workbench.structure.cases import MISSING, Cases, Variable

BINS = 3
MAX_NUMBERED_STATES = 12
MAX_NAMED_STATES = 100

_CLOCK_TITLES = ("slice", *TIME_TITLES)
_LABEL_TITLES = {*_CLOCK_TITLES, "date", "id", "idnum", "index", ""}
_DASHES = ("-", "–", "—")
_GAP_STEPS = 1.75
_STRAY_WORDS = 3


def cases_from_sheet(
    path: Path,
    chosen: Sequence[str] = (),
    temporal: bool = False,
    sequence: str | None = None,
    bins: int = BINS,
    known: Sequence[Variable] = (),
) -> Cases:
    """`sequence` is the column that tells one log from another. `known` fixes the variables and states."""
    by_name = {variable.name: variable for variable in known}
    sheet = read_sheet(path, [*chosen, *by_name], keep_blank=temporal)
    if len(sheet.rows) < 2:
        raise InputError(f"{path}: needs a header that names the variables, and at least two rows beneath.")
    group = sheet.require(sequence) if sequence else None
    picked = {sheet.require(name) for name in chosen}
    # A capital T is likelier a variable, such as a temperature, than the time.
    titles = [title for title in sheet.header if title == "T" or fold(title) not in _LABEL_TITLES]
    columns = {
        name: column
        for name in by_name or [sheet.header[column] for column in sorted(picked)] or titles
        if (column := sheet.find(name)) is not None and column != group and (not picked or column in picked)
    }
    unused = [
        title or f"column {column + 1}"
        for column, title in enumerate(sheet.header)
        if column not in (group, *columns.values()) and any(row.cells[column] for row in sheet.rows)
    ]
    notes = [f"Columns that are not used as variables: {', '.join(unused)}."] if unused and not chosen else []

    variables, codes = [], []
    for name, column in columns.items():
        cells = Counter(row.cells[column] for row in sheet.rows)
        if not known and all(map(_is_gap, cells)):
            notes.append(f'The column "{name}" is empty, and is left out.')
            continue
        variable = by_name.get(name) or _variable(name, column, cells, sheet, bins)
        if variable.edges and not known:
            notes.append(f'"{name}" is cut into bins of like frequency: {", ".join(variable.states)}.')
        example = {row.cells[column]: row for row in reversed(sheet.rows)}
        code_of = {cell: _code(variable, sheet, example[cell], column) for cell in cells}
        variables.append(variable)
        counts = Counter(code_of[cell] for cell in cells.elements())
        once = [f'"{state}"' for code, state in enumerate(variable.states) if counts[code] == 1]
        if once and not known and len(sheet.rows) >= 20 * len(variable.states):
            notes.append(f'Seen only once in "{name}", so perhaps mistyped: {", ".join(once)}.')
        if gaps := [f'"{cell}"' for cell in cells if cell and code_of[cell] == MISSING]:
            notes.append(f'Taken as missing in "{name}": {", ".join(gaps)}.')
        if len(variable.states) == 1 and not known:
            notes.append(f'"{name}" has one state, so it tells nothing. An empty cell counts as unknown.')
        codes.append([code_of[row.cells[column]] for row in sheet.rows])
    table = np.array(codes, dtype=np.int16).reshape(len(codes), len(sheet.rows)).T
    order, starts = np.arange(len(table)), np.ones(len(table), dtype=bool)
    if temporal:
        order, starts = _in_time(sheet, group, columns)
    return Cases(str(path), tuple(variables), table[order], starts, tuple(notes))


def _is_gap(cell: str) -> bool:
    """In a fault log, "none" is a state. Netica writes * for a missing value."""
    return cell == "*" or (is_missing(cell) and cell.casefold() != "none")


def _variable(name: str, column: int, cells: Counter[str], sheet: Sheet, bins: int) -> Variable:
    filled = [cell for cell, _ in cells.most_common() if not _is_gap(cell)]
    readings = [cell for cell in filled if not is_missing(cell)]
    numeric = {cell for cell in readings if sheet.style.is_number(cell) and not cell.isalpha()}
    # A few words among numbers are mistakes, which reading the column as numbers then reports.
    words = sum(cells[cell] for cell in readings if cell not in numeric)
    if len(numeric) > MAX_NUMBERED_STATES or (numeric and words <= min(_STRAY_WORDS, cells.total() / 10)):
        rows = (row for row in sheet.rows if not _is_gap(row.cells[column]))
        numbers = np.array([sheet.parse(row, column, partial(_finite, sheet)) for row in rows])
        numbers = numbers[~np.isnan(numbers)]
        if len(values := np.unique(numbers).tolist()) <= MAX_NUMBERED_STATES:
            return Variable(name, tuple(f"{value:.15g}" for value in values), values=tuple(values))
        above_least = numbers[numbers > values[0]]
        cuts = np.quantile(numbers, np.arange(1, bins) / bins, method="higher").clip(min=above_least.min())
        edges = (-math.inf, *np.unique(cuts).tolist(), math.inf)
        return Variable(name, bin_names(edges), edges=edges)
    commonest_spelling = {cell.casefold(): cell for cell in reversed(filled)}
    if len(commonest_spelling) == 1:  # Beside a single mark, such as + or x, a dash is its opposite.
        commonest_spelling |= {dash: dash for dash in _DASHES if dash in cells}
    count = len(commonest_spelling)
    if count > MAX_NAMED_STATES or (count > MAX_NUMBERED_STATES and count == cells.total()):
        raise InputError(
            f'{sheet.path}: the column "{name}" has {count} different entries, too many for states. '
            "Choose the variables with --columns."
        )
    return Variable(name, tuple(commonest_spelling[key] for key in sorted(commonest_spelling)))


def _finite(sheet: Sheet, cell: str) -> float:
    if math.isinf(number := sheet.style.number(cell)):
        raise ValueError("is infinite. Write a number, or leave the cell empty")
    return number


def _code(variable: Variable, sheet: Sheet, row: SheetRow, column: int) -> int:
    cell, states = row.cells[column], variable.states
    if cell in states:
        return states.index(cell)
    if cell.casefold() in (folded := [state.casefold() for state in states]):
        return folded.index(cell.casefold())
    if is_missing(cell) or _is_gap(cell):
        return MISSING
    if variable.edges and (index := bin_index(variable.edges, sheet.number(row, column))) is not None:
        return index
    if variable.values and sheet.style.is_number(cell) and sheet.number(row, column) in variable.values:
        return variable.values.index(sheet.number(row, column))
    raise InputError(
        f'{sheet.where(row)}: "{cell[:60]}" is no state of "{variable.name}". {suggest(cell, states)}'
    )


def _in_time(
    sheet: Sheet, group: int | None, used: Mapping[str, int]
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The rows in sequence, and where one breaks: at a gap, or where the clock starts again."""
    clocks = (sheet.find(title) for title in _CLOCK_TITLES)
    clock = next((column for column in clocks if column is not None and column not in used.values()), None)
    kept = [n for n, row in enumerate(sheet.rows) if any(row.cells) or (clock is None and group is None)]
    labels = ["" if group is None else sheet.rows[n].cells[group] for n in kept]
    groups = np.unique(labels, return_inverse=True)[1]
    order = np.array(kept, dtype=np.intp)[np.argsort(groups, kind="stable")]
    breaks = np.diff(np.sort(groups)) != 0
    if clock is not None and not breaks.all():
        rows = [sheet.rows[n] for n in order]
        parser = sheet.style.number if sheet.style.is_number(rows[0].cells[clock]) else Timestamps().seconds
        steps = np.diff([sheet.parse(row, clock, parser) for row in rows])
        moving = steps[~breaks & (steps != 0) & ~np.isnan(steps)]
        usual = np.median(moving) if len(moving) else 1.0
        breaks |= ~((steps / usual >= 0) & (steps / usual < _GAP_STEPS))
        if usual < 0:  # Newest first.
            order, breaks = order[::-1], breaks[::-1]
    return order, np.append(True, breaks)

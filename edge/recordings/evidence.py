"""Evidence files: a column per observed node and a row per slice."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from edge.core.documents import read_text
from edge.core.errors import InputError, suggest
from edge.model.findings import known_name, no_such_state, state_of_number
from edge.model.network import Evidence, Finding, Node
from edge.recordings.sheets import Sheet, SheetRow, fold, is_missing, read_sheet

MAX_SLICE = 10**7
_NUMBER = re.compile(r"[-+−]?[\d.,][-+\d\s.,'eE]*")


@dataclass(frozen=True)
class _EvidenceColumns:
    slice: int | None
    states: Mapping[str, int]
    likelihoods: Mapping[str, list[int]]
    """Per node, its `Node=state` columns in the order of its states."""


def read_evidence(path: Path, nodes: Mapping[str, Node]) -> dict[int, Evidence]:
    """By slice, for the slices that have a row."""
    titles = [*nodes, *(f"{name}={state}" for name, node in nodes.items() for state in node.states)]
    sheet = read_sheet(path, ["slice", *titles], keep_blank=True)
    columns = _find_columns(sheet, nodes, titles)
    lines = read_text(path).split("\n")
    slices: dict[int, Evidence] = {}
    for row in sheet.rows:
        number = len(slices) + 1
        if columns.slice is not None:
            if not any(row.cells):
                continue
            number = _slice_number(sheet, row, columns.slice)
            if number in slices:
                raise InputError(f"{sheet.where(row)}: slice {number} has a row already. Join the two.")
        elif len(sheet.header) > 1 and not lines[row.line - 1].strip():
            continue  # With one column, an empty line is an empty cell. With more, it is no row at all.
        slices[number] = _evidence(sheet, row, columns, nodes)
    return slices


def _find_columns(sheet: Sheet, nodes: Mapping[str, Node], titles: list[str]) -> _EvidenceColumns:
    where, exact = f"{sheet.path}: line {sheet.header_line}", {"slice", *titles}
    found: dict[str, int] = {}
    for column, typed in enumerate(sheet.header):
        if not typed and not any(row.cells[column] for row in sheet.rows):
            continue
        meanings = [typed] if typed in exact else [title for title in exact if fold(title) == fold(typed)]
        if len(meanings) != 1:
            raise InputError(
                f'{where}: column {column + 1}, "{typed}", is not a node. Rename or remove it. '
                + suggest(typed, titles if "=" in typed else ["slice", *nodes])
            )
        if found.setdefault(meanings[0], column) != column:
            raise InputError(f'{where}: two columns stand for "{meanings[0]}". Remove one.')
    likelihoods = {}
    for name, node in nodes.items():
        own = [f"{name}={state}" for state in node.states]
        if any(title in found for title in own):
            if not all(title in found for title in own):
                raise InputError(
                    f'{where}: a likelihood for "{name}" needs all the columns {", ".join(own)}.'
                )
            likelihoods[name] = [found[title] for title in own]
    states = {name: found[name] for name in nodes if name in found}
    return _EvidenceColumns(None if "slice" in nodes else found.get("slice"), states, likelihoods)


def _slice_number(sheet: Sheet, row: SheetRow, column: int) -> int:
    number = sheet.number(row, column)
    if not (0 <= number <= MAX_SLICE and number.is_integer()):
        raise InputError(
            f'{sheet.where(row)}: the slice "{row.cells[column]}" must be a whole number '
            f"from 0 to {MAX_SLICE:,}."
        )
    return int(number)


def _evidence(sheet: Sheet, row: SheetRow, columns: _EvidenceColumns, nodes: Mapping[str, Node]) -> Evidence:
    evidence: dict[str, Finding] = {}
    for name, column in columns.states.items():
        node, text = nodes[name], row.cells[column]
        if state := known_name(text, node.states):
            evidence[name] = state
        elif not is_missing(text):
            if not (_NUMBER.fullmatch(text) and (state := state_of_number(node, sheet.number(row, column)))):
                raise no_such_state(node, text, sheet.where(row))
            evidence[name] = state
    for name, own in columns.likelihoods.items():
        if not all(is_missing(row.cells[column]) for column in own):
            values = [sheet.number(row, column) for column in own]
            if name in evidence or not all(0 <= value < math.inf for value in values):
                raise InputError(
                    f'{sheet.where(row)}: give "{name}" either a state, or 0 or more for every state.'
                )
            evidence[name] = values
    return evidence

"""Events, beliefs and journal lines as CSV or JSON Lines, a row at a time."""

import csv
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import TextIO, TypeAlias

import msgspec

from edge.core.messages import Event
from edge.recordings.cells import safe_cell
from edge.storage.records import BeliefRow, Note

TableRow: TypeAlias = Event | BeliefRow | Note

COLUMNS: Mapping[str, tuple[str, ...]] = {
    "events": (
        *("time", "t", "monitor", "alarm", "event", "priority", "probability"),
        *("because", "action", "test", "occurrence", "id", "by", "verdict", "note"),
    ),
    "beliefs": ("time", "t", "monitor", "node", "state", "probability"),
    "journal": ("time", "kind", "monitor", "message"),
}


def write_json_lines(rows: Iterable[TableRow], file: TextIO) -> int:
    """An event is written as it is published. Returns the number of lines."""
    count = 0
    for row in rows:
        value = row if isinstance(row, Event) else dataclasses.asdict(row) | {"time": row.time or None}
        file.write(msgspec.json.encode(value, enc_hook=float).decode() + "\n")
        count += 1
    return count


def write_csv(rows: Iterable[TableRow], table: str, file: TextIO) -> int:
    """Returns the number of rows beneath the header."""
    writer, count = csv.writer(file, lineterminator="\n"), 0
    writer.writerow(COLUMNS[table])
    for row in rows:
        for values in _values(row, COLUMNS[table]):
            writer.writerow(map(_cell, values))
            count += 1
    return count


def _values(row: TableRow, columns: tuple[str, ...]) -> Iterator[Iterable[object]]:
    if not isinstance(row, BeliefRow):
        yield (getattr(row, column) for column in columns)
        return
    # A row per state, so that monitors with different models fit in one table.
    for node, belief in row.beliefs.items():
        for state, probability in belief.items():
            yield row.time, row.t, row.monitor, node, state, probability


def _cell(value: object) -> object:
    match value:
        case str():
            return safe_cell(value)
        case tuple():
            return "; ".join(map(safe_cell, value))
        case bool():
            return int(value)
    return value

"""Records as rows, and back. Values always travel as SQL parameters.

A row is what `SELECT *` gives. Migrations only append columns, so a row of an older schema is just shorter.
SQLite has no checksums, so the rows that alarms depend on carry one.
"""

import math
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import msgspec
import numpy as np

from edge.core.messages import AlarmStatus, Event
from edge.storage.records import (
    BeliefRow,
    BlackBox,
    Checkpoint,
    Delivery,
    Note,
    Published,
    Record,
    SavedEscalation,
    Stamp,
)
from firmware_bridge.samples import Samples

Row: TypeAlias = tuple[Any, ...]

DELIVERY_COLUMN = 13
EVENT_DELIVERIES = ("pending", "delivered", "superseded", "no broker")
_FIRST_FIELDS = DELIVERY_COLUMN - 1
"""How many of an event's fields stand between `seq` and `delivery`. The rest follow `running_s`."""
_ROWS_PER_STATEMENT = 50


class DamagedRow(ValueError):
    pass


UNDECODABLE = (ValueError, TypeError, IndexError, msgspec.DecodeError, zlib.error)


def write(connection: sqlite3.Connection, records: Iterable[Record], running_s: int, delivery: str) -> None:
    """Writing any but a belief row or a note twice does no harm."""
    # After each statement this thread waits its turn behind a busy daemon, so routine rows share statements.
    routine: defaultdict[str, list[Row]] = defaultdict(list)
    for record in records:
        if not isinstance(record, BeliefRow | Checkpoint):
            _write_one(connection, record, running_s, delivery)
            continue
        into, row = _routine_row(record, running_s)
        routine[into].append(row)
        if len(routine[into]) == _ROWS_PER_STATEMENT:
            _insert(connection, into, routine.pop(into))
    for into, rest in routine.items():
        _insert(connection, into, rest)


def _insert(connection: sqlite3.Connection, into: str, rows: Sequence[Row], upsert: str = "") -> None:
    places = ", ".join([f"({', '.join('?' * len(rows[0]))})"] * len(rows))
    connection.execute(f"INSERT {into} VALUES {places} {upsert}", [value for row in rows for value in row])


def _routine_row(record: BeliefRow | Checkpoint, running_s: int) -> tuple[str, Row]:
    if isinstance(record, Checkpoint):
        fields = (record.monitor, running_s, as_json(record.stamp), as_json(record.alarms), record.state)
        return "OR REPLACE INTO checkpoints", (*fields, _checksum(fields))
    short = {node: {s: round(p, 7) for s, p in belief.items()} for node, belief in record.beliefs.items()}
    found = as_json(short), as_json(record.status)
    return "INTO belief_log", (None, record.monitor, record.time, record.t, *found, running_s)


def _write_one(connection: sqlite3.Connection, record: Record, running_s: int, delivery: str) -> None:
    def insert(into: str, *values: object, upsert: str = "") -> None:
        _insert(connection, into, [values], upsert)

    match record:
        case Event():
            if not record.test and record.event != "marked":
                connection.execute(
                    "UPDATE events SET delivery = 'superseded' WHERE delivery = 'pending' "
                    "AND monitor = ? AND alarm = ? AND event = 'reminder' AND id != ?",
                    (record.monitor, record.alarm, record.id),
                )
            fields = tuple((msgspec.structs.asdict(record) | {"because": as_json(record.because)}).values())
            first, rest = fields[:_FIRST_FIELDS], fields[_FIRST_FIELDS:]
            insert("OR IGNORE INTO events", None, *first, delivery, running_s, *rest, _checksum(fields))
        case Published(event_id):
            connection.execute("UPDATE events SET delivery = 'delivered' WHERE id = ?", (event_id,))
        case Delivery(event_id, channel, state, attempts, time, message):
            changes = ", ".join(f"{c} = excluded.{c}" for c in ("state", "attempts", "time", "message"))
            values = (None, event_id, channel, state, attempts, time, message, running_s)
            insert(
                "INTO deliveries", *values, upsert=f"ON CONFLICT (event_id, channel) DO UPDATE SET {changes}"
            )
        case SavedEscalation(monitor, alarm, None):
            connection.execute("DELETE FROM escalations WHERE monitor = ? AND alarm = ?", (monitor, alarm))
        case SavedEscalation(monitor, alarm, packed):
            insert("OR REPLACE INTO escalations", monitor, alarm, packed, running_s)
        case Note(time, kind, monitor, text, since):
            insert("INTO journal", None, time, kind, monitor, text, running_s, since)
        case BlackBox(occurrence, monitor, alarm, time, t, profile_path, profile, packed, samples):
            table = np.empty((1 + len(samples.channels), len(samples)), "<f8")
            table[0], table[1:] = samples.t, samples.values.T
            about = (occurrence, monitor, alarm, time, t, profile_path, as_json(samples.channels))
            content = (
                zlib.compress(msgspec.msgpack.encode(profile)),
                packed,
                zlib.compress(table.data, 1),
            )
            insert("OR REPLACE INTO black_boxes", None, running_s, *about, *content)


def event_from(row: Row) -> Event:
    later = row[DELIVERY_COLUMN + 2 :]
    values = (*row[1:DELIVERY_COLUMN], *later[:-1])
    _verify(values, later[-1] if later else None)
    fields = dict(zip(Event.__struct_fields__, values, strict=False))
    fields["because"] = msgspec.json.decode(fields["because"])
    return msgspec.convert(fields, Event, strict=False)


def delivery_from(row: Row) -> Delivery:
    return msgspec.convert(dict(zip(Delivery.__match_args__, row[1:-1], strict=True)), Delivery)


def escalation_from(row: Row) -> SavedEscalation:
    return SavedEscalation(*msgspec.convert(row[:3], tuple[str, str, bytes]))


def beliefs_from(row: Row) -> BeliefRow:
    _, monitor, time, t, beliefs, status, _ = row
    return BeliefRow(monitor, time, t, msgspec.json.decode(beliefs), msgspec.json.decode(status))


def note_from(row: Row) -> Note:
    _, time, kind, monitor, message, _, *since = row
    return Note(time, kind, monitor, message, *since)


def checkpoint_from(row: Row) -> Checkpoint:
    monitor, _, stamp, alarms, state, *checksum = row
    _verify(row[:5], checksum[0] if checksum else None)
    return Checkpoint(
        monitor,
        msgspec.json.decode(stamp, type=Stamp),
        state,
        msgspec.json.decode(alarms, type=dict[str, AlarmStatus]),
    )


def black_box_from(row: Row) -> BlackBox:
    _, _, occurrence, monitor, alarm, time, t, profile_path, names, profile, state, content = row
    channels = msgspec.json.decode(names, type=tuple[str, ...])
    table = np.frombuffer(zlib.decompress(content), "<f8").reshape(1 + len(channels), -1)
    samples = Samples(table[0], channels, table[1:].T)
    document = msgspec.msgpack.decode(zlib.decompress(profile))
    return BlackBox(occurrence, monitor, alarm, time, t, profile_path, document, state, samples)


def as_json(value: object) -> str:
    return msgspec.json.encode(value, enc_hook=float).decode()


def _checksum(values: Row) -> int:
    """Of the values as SQLite gives them back: it keeps neither booleans, NaN nor the sign of zero."""
    plain = [
        (None if math.isnan(value) else float(value) + 0.0) if isinstance(value, int | float) else value
        for value in values
    ]
    return zlib.crc32(msgspec.msgpack.encode(plain))


def _verify(values: Row, checksum: int | None) -> None:
    """Rows of release 0.1.0 have none."""
    if checksum is not None and checksum != _checksum(values):
        raise DamagedRow("a row does not match its checksum")

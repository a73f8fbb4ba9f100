"""Records as rows, and back. Values always travel as SQL parameters."""

import sqlite3
import zlib
from typing import Any

import msgspec
import numpy as np

from edge.core.messages import AlarmStatus, Event
from edge.storage.records import BeliefRow, BlackBox, Checkpoint, Note, Published, Record, Stamp
from firmware_bridge.samples import Samples

EVENT_COLUMNS = ", ".join(f"[{field}]" for field in Event.__struct_fields__)
BELIEF_COLUMNS = "monitor, time, t, beliefs, status"
NOTE_COLUMNS = "time, kind, monitor, message, since"
CHECKPOINT_COLUMNS = "monitor, stamp, state, alarms"
BOX_COLUMNS = "occurrence, monitor, alarm, time, t, profile_path, profile, state, channels, samples"


def write(connection: sqlite3.Connection, record: Record, running_s: int, delivery: str) -> None:
    """Writing an event, a checkpoint or a black box twice does no harm."""

    def insert(into: str, columns: str, *values: object) -> None:
        marks = "?, " * len(values)
        connection.execute(f"INSERT {into} ({columns}, running_s) VALUES ({marks}?)", (*values, running_s))

    match record:
        case Event():
            if not record.test:
                connection.execute(
                    "UPDATE events SET delivery = 'superseded' WHERE delivery = 'pending' "
                    "AND monitor = ? AND alarm = ? AND event = 'reminder' AND id != ?",
                    (record.monitor, record.alarm, record.id),
                )
            fields = msgspec.structs.asdict(record) | {"because": _json(record.because)}
            insert("OR IGNORE INTO events", f"{EVENT_COLUMNS}, delivery", *fields.values(), delivery)
        case Published(event_id):
            connection.execute("UPDATE events SET delivery = 'delivered' WHERE id = ?", (event_id,))
        case BeliefRow(monitor, time, t, beliefs, status):
            short = {node: {s: round(p, 7) for s, p in belief.items()} for node, belief in beliefs.items()}
            insert("INTO belief_log", BELIEF_COLUMNS, monitor, time, t, _json(short), _json(status))
        case Note(time, kind, monitor, message, since):
            insert("INTO journal", NOTE_COLUMNS, time, kind, monitor, message, since)
        case Checkpoint(monitor, stamp, state, alarms):
            insert(
                "OR REPLACE INTO checkpoints", CHECKPOINT_COLUMNS, monitor, _json(stamp), state, _json(alarms)
            )
        case BlackBox(occurrence, monitor, alarm, time, t, profile_path, profile, state, samples):
            table = np.vstack((samples.t, samples.values.T)).astype("<f8")
            source = (profile_path, zlib.compress(msgspec.msgpack.encode(profile)), state)
            content = (_json(samples.channels), zlib.compress(table.tobytes(), 1))
            about = (occurrence, monitor, alarm, time, t)
            insert("OR REPLACE INTO black_boxes", BOX_COLUMNS, *about, *source, *content)


def as_schema_2(connection: sqlite3.Connection) -> None:
    """Let a connection that may not migrate a file of schema 1 read it like any other."""
    connection.executescript("""
        PRAGMA temp_store = MEMORY;
        CREATE TEMP VIEW events AS SELECT *, NULL AS site, NULL AS [by], NULL AS verdict, NULL AS note,
            NULL AS reminders, NULL AS age_s, 0 AS restarted, NULL AS checksum FROM main.events;
        CREATE TEMP VIEW outbox AS SELECT * FROM events WHERE delivery = 'pending';
        CREATE TEMP VIEW journal AS SELECT *, NULL AS since FROM main.journal;
        CREATE TEMP TABLE deliveries (seq, event_id, channel, state, attempts, time, message, running_s);
        CREATE TEMP TABLE escalations (monitor, alarm, state, running_s);
    """)


def event_from(row: tuple[Any, ...]) -> Event:
    fields = dict(zip(Event.__struct_fields__, row, strict=True))
    fields["because"] = msgspec.json.decode(fields["because"])
    return msgspec.convert(fields, Event, strict=False)


def beliefs_from(row: tuple[Any, ...]) -> BeliefRow:
    monitor, time, t, beliefs, status = row
    return BeliefRow(monitor, time, t, msgspec.json.decode(beliefs), msgspec.json.decode(status))


def checkpoint_from(row: tuple[Any, ...]) -> Checkpoint:
    monitor, stamp, state, alarms = row
    return Checkpoint(
        monitor,
        msgspec.json.decode(stamp, type=Stamp),
        state,
        msgspec.json.decode(alarms, type=dict[str, AlarmStatus]),
    )


def black_box_from(row: tuple[Any, ...]) -> BlackBox:
    occurrence, monitor, alarm, time, t, profile_path, profile, state, names, content = row
    channels = msgspec.json.decode(names, type=tuple[str, ...])
    table = np.frombuffer(zlib.decompress(content), "<f8").reshape(1 + len(channels), -1)
    samples = Samples(table[0], channels, table[1:].T)
    document = msgspec.msgpack.decode(zlib.decompress(profile))
    return BlackBox(occurrence, monitor, alarm, time, t, profile_path, document, state, samples)


def _json(value: object) -> str:
    return msgspec.json.encode(value, enc_hook=float).decode()

"""Records as rows, and back. Values always travel as SQL parameters."""

import sqlite3
import zlib
from typing import Any

import msgspec
import numpy as np

from edge.core.messages import AlarmStatus, Event
from edge.storage.records import BeliefRow, BlackBox, Checkpoint, Delivery, Note, Record, Stamp
from firmware_bridge.samples import Samples

EVENT_COLUMNS = "id, occurrence, monitor, alarm, event, priority, probability, t, time, because, action, test"
BELIEF_COLUMNS = "monitor, time, t, beliefs, status"
NOTE_COLUMNS = "time, kind, monitor, message"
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
            values = (fields[column] for column in EVENT_COLUMNS.split(", "))
            insert("OR IGNORE INTO events", f"{EVENT_COLUMNS}, delivery", *values, delivery)
        case Delivery(event_id):
            connection.execute("UPDATE events SET delivery = 'delivered' WHERE id = ?", (event_id,))
        case BeliefRow(monitor, time, t, beliefs, status):
            short = {node: {s: round(p, 7) for s, p in belief.items()} for node, belief in beliefs.items()}
            insert("INTO belief_log", BELIEF_COLUMNS, monitor, time, t, _json(short), _json(status))
        case Note(time, kind, monitor, message):
            insert("INTO journal", NOTE_COLUMNS, time, kind, monitor, message)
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


def event_from(row: tuple[Any, ...]) -> Event:
    fields = dict(zip(EVENT_COLUMNS.split(", "), row, strict=True))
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

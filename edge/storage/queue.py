"""Records on their way to the disk. Each stays here until its commit has succeeded, in bounded memory."""

import itertools
from collections.abc import Hashable, Iterable
from typing import TypeAlias

from edge.core.messages import Event
from edge.storage.records import BlackBox, Checkpoint, Delivery, Record, SavedEscalation

MAX_RECORDS = 20_000
MAX_URGENT_RECORDS = 100_000
"""An event brings a delivery for each channel, an escalation and a checkpoint."""
MAX_BOX_BYTES = 32 * 2**20

Batch: TypeAlias = dict[Hashable, Record]


class RecordQueue:
    """A newer checkpoint, delivery, escalation or black box takes the place of the one that it outdates."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self.records: Batch = {}
        self.dropped = 0
        self._box_bytes: dict[Hashable, int] = {}
        self._serial = itertools.count()

    def add(self, record: Record) -> None:
        key = self._key(record)
        is_box = isinstance(record, BlackBox)
        full = len(self.records) >= self._limit or (is_box and sum(self._box_bytes.values()) > MAX_BOX_BYTES)
        if full and key not in self.records:
            self.dropped += 1
            return
        self.records[key] = record
        if isinstance(record, BlackBox):
            self._box_bytes[key] = record.samples.values.nbytes + len(record.state)

    def put_first(self, events: Iterable[Event]) -> None:
        older: Batch = {self._key(event): event for event in events}
        self.records = older | self.records

    def withdraw(self, checkpoint: Checkpoint) -> None:
        self.records.pop(self._key(checkpoint), None)

    def settle(self, committed: Batch) -> None:
        for key, record in committed.items():
            if self.records.get(key) is record:
                del self.records[key]
                self._box_bytes.pop(key, None)

    def _key(self, record: Record) -> Hashable:
        match record:
            case Event():
                return record.id
            case Checkpoint():
                return ("state", record.monitor)
            case BlackBox():
                return ("box", record.occurrence)
            case Delivery():
                return ("delivery", record.event_id, record.channel)
            case SavedEscalation():
                return ("escalation", record.monitor, record.alarm)
        return next(self._serial)

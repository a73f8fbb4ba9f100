"""The storage thread. Whatever the disk does, its callers never wait for it.

Events and their monitor's state are committed together and at once. The rest waits for a routine commit.
"""

import logging
import os
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path

from edge.core.errors import InputError
from edge.core.messages import Event
from edge.storage.database import Database, finish_replacing, is_corruption, lock, replace_file
from edge.storage.open_alarms import OpenAlarms, Spare, read_spare, write_spare
from edge.storage.outbox import WINDOW, Outbox
from edge.storage.queue import MAX_RECORDS, MAX_URGENT_RECORDS, Batch, RecordQueue
from edge.storage.records import BeliefRow, BlackBox, Checkpoint, Note, Published, Record
from edge.storage.rescue import open_damaged
from edge.storage.saved import Saved, read_saved, salvage
from edge.storage.settings import StorageSettings

log = logging.getLogger(__name__)

ROUTINE_S = 60.0
FIRST_ROUTINE_S = 3.0
ROUTINE_RECORDS = 1100
"""So many are committed without waiting for the time, to free their memory."""
RETRY_S = 2.0
STALL_S = 5.0
LOSS_REPORTED_S = 60.0
RESCUE_INTERVAL_S = 60.0
"""A card that spoils every new file must not be worn out by copying."""


class Writer:
    def __init__(self, path: Path, settings: StorageSettings, has_broker: bool) -> None:
        self.outbox = Outbox()
        self.on_offer: Callable[[], None] = lambda: None
        self._path, self._settings, self._has_broker = path, settings, has_broker
        self._file_lock: int | None = None
        self._database: Database | None = None
        self._counts = {"commits": 0, "errors": 0, "files_replaced": 0}
        self._error: str | None = None
        self._loss, self._loss_until_s = "", 0.0
        self._busy_since_s: float | None = None
        self._changed = threading.Condition()
        self._urgent, self._routine = RecordQueue(MAX_URGENT_RECORDS), RecordQueue(MAX_RECORDS)
        self._open_alarms = OpenAlarms()
        self._repeated: dict[str, Event] = {}
        """Old events that are committed once more after a rescue, and so change no open alarm."""
        self._newest_id: str | None = None
        self._is_spare_stale, self._log_has_events = True, False
        self._is_corrupt, self._rescue_due_s = False, 0.0
        self._routine_due_s = time.monotonic() + FIRST_ROUTINE_S
        self._woken = self._stopping = False
        self._thread = threading.Thread(target=self._run, name="storage", daemon=True)

    def start(self) -> Saved:
        """A database that is not ours to use is refused. A broken disk or a damaged file is not."""
        spare = Spare()
        try:
            finish_replacing(self._path)
            spare = read_spare(self._path) if self._path.exists() else spare
            database = self._open()
            if database.found_version == 1:  # The spare is from before a rollback to release 0.1.0.
                spare = Spare()
            saved = read_saved(database.connection, spare)
            self._load_outbox(database)
        except InputError:
            raise
        except Exception as error:
            self._fail(error)
            saved = self._salvage(spare)
        self._open_alarms, self._newest_id = OpenAlarms(saved.open_alarms.events), saved.newest_id
        if saved.rolled_back and not self._is_corrupt:
            self.report_loss("has lost its latest commits")
        self.commit(saved.lost)
        self._thread.start()
        return saved

    def stop(self, timeout_s: float) -> None:
        with self._changed:
            self._stopping = True
            self._wake()
        self._thread.join(timeout_s)

    @property
    def counters(self) -> dict[str, int]:
        dropped = self._urgent.dropped + self._routine.dropped
        return self._counts | {"records_dropped": dropped, "events_dropped": self.outbox.dropped}

    def problem(self, monotonic_s: float) -> str | None:
        if (since_s := self._busy_since_s) and monotonic_s - since_s > STALL_S:
            return f"{self._path} is stalled: a write has taken more than {STALL_S:g} s"
        return self._error or (self._loss if monotonic_s < self._loss_until_s else None)

    def report_loss(self, what: str) -> None:
        self._loss, self._loss_until_s = f"{self._path} {what}", time.monotonic() + LOSS_REPORTED_S
        log.error("storage: %s", self._loss)

    def commit(self, records: Iterable[Record]) -> None:
        """At once, and in one transaction."""
        with self._changed:
            for record in records:
                if isinstance(record, Event) and self._has_broker:
                    self.outbox.add(record, time.monotonic())
                elif isinstance(record, Checkpoint):
                    self._routine.withdraw(record)
                self._urgent.add(record)
            self._wake()
        self.on_offer()

    def mark_delivered(self, event: Event) -> None:
        self.outbox.mark_delivered(event)
        self.commit([Published(event.id, event.monitor)])

    def holds(self, event: Event) -> bool:
        """Whether it is still to be committed."""
        return event.id in self._urgent.records

    def uncommitted_events(self) -> list[Event]:
        with self._changed:
            return [record for record in self._urgent.records.values() if isinstance(record, Event)]

    def log(self, record: BeliefRow | Note | Checkpoint | BlackBox, soon: bool = False) -> None:
        with self._changed:
            self._routine.add(record)
            if soon or len(self._routine.records) == ROUTINE_RECORDS:
                self._routine_due_s = 0.0
                self._wake()

    def _wake(self) -> None:
        self._woken = True
        self._changed.notify()

    def _run(self) -> None:
        pruning = stopping = False
        while not stopping:
            with self._changed:
                wait_s = RETRY_S if self._error else 0 if pruning else self._routine_due_s - time.monotonic()
                self._changed.wait_for(lambda: self._woken, wait_s)
                self._woken, stopping = False, self._stopping
            self._busy_since_s = time.monotonic()
            try:
                if self._database and not self._database.is_in_place():
                    self._replace("was deleted or moved", self._database.connection)
                if self._is_corrupt:
                    with closing(open_damaged(self._path)) as damaged:
                        self._replace("is corrupt", damaged)
                if (database := self._database) is None:
                    self._load_outbox(database := self._open())
                pruning |= self._commit(database, everything=stopping or self._error is not None)
                pruning = pruning and not stopping and database.prune_step()
            except Exception as error:  # This thread must outlive any fault, and report it.
                self._fail(error)
            self._busy_since_s = None
        self._close()
        if self._file_lock is not None:
            os.close(self._file_lock)

    def _commit(self, database: Database, everything: bool) -> bool:
        """Say whether it was a routine commit."""
        with self._changed:
            if everything := everything or time.monotonic() >= self._routine_due_s:
                self._routine_due_s = time.monotonic() + ROUTINE_S
            # Taken together, so that no state is saved ahead of an event that led to it.
            urgent, routine = dict(self._urgent.records), dict(self._routine.records) if everything else {}
        self._commit_batch(database, self._urgent, urgent)
        if self._is_spare_stale:  # Before the slow routine commit: until then, a loss would not show.
            write_spare(self._path, Spare(self._open_alarms.events, self._newest_id))
            self._is_spare_stale = False
        self._commit_batch(database, self._routine, routine)
        if routine and self._log_has_events:
            database.empty_log()
            self._log_has_events = False
        if self._error and (urgent or routine):
            log.info("storage: %s works again", self._path)
            self._error = None
        return everything

    def _commit_batch(self, database: Database, queue: RecordQueue, batch: Batch) -> None:
        if batch:
            database.commit(batch.values(), "pending" if self._has_broker else "no broker")
            self._counts["commits"] += 1
            if queue is self._urgent:
                self._reload_outbox(database, batch)
                self._note_events(batch)
            with self._changed:
                queue.settle(batch)

    def _note_events(self, committed: Batch) -> None:
        for record in committed.values():
            if isinstance(record, Event) and not self._repeated.pop(record.id, None):
                self._open_alarms.add(record)
                self._newest_id, self._is_spare_stale, self._log_has_events = record.id, True, True

    def _reload_outbox(self, database: Database, committed: Batch) -> None:
        if not self._has_broker:
            return
        by_monitor: defaultdict[str, list[Event | Published]] = defaultdict(list)
        for record in committed.values():
            if isinstance(record, Event | Published):
                by_monitor[record.monitor].append(record)
        for monitor, saved in by_monitor.items():
            self.outbox.load(monitor, *database.waiting_events(monitor, WINDOW), saved)
        self.on_offer()

    def _open(self) -> Database:
        if self._file_lock is None:
            self._file_lock = lock(self._path)
        self._database = Database(self._path, self._settings)
        return self._database

    def _load_outbox(self, database: Database) -> None:
        if self._has_broker:
            for monitor in {*database.waiting_monitors(), *self.outbox.monitors()}:
                self.outbox.load(monitor, *database.waiting_events(monitor, WINDOW))
            self.on_offer()

    def _salvage(self, spare: Spare) -> Saved:
        try:
            with closing(open_damaged(self._path)) as damaged:
                saved, waiting = salvage(damaged, spare)
        except (sqlite3.Error, OSError):
            saved, waiting = salvage(None, spare)
        saved.damaged |= self._is_corrupt
        by_monitor: defaultdict[str, list[Event]] = defaultdict(list)
        for event in waiting if self._has_broker else ():
            by_monitor[event.monitor].append(event)
        for monitor, events in by_monitor.items():
            self.outbox.load(monitor, events[:WINDOW], len(events))
        return saved

    def _close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def _fail(self, error: Exception) -> None:
        self._counts["errors"] += 1
        self._close()  # A connection that was opened on a read-only disk would stay read-only.
        if is_corruption(error) and not self._is_corrupt and time.monotonic() >= self._rescue_due_s:
            log.error("storage: %s: %s", self._path, error)
            self._is_corrupt = self._woken = True
            return
        problem = f"{self._path} cannot be written: {getattr(error, 'strerror', None) or error}"
        if problem != self._error:
            log.error("storage: %s", problem)
        self._error = problem

    def _replace(self, why: str, source: sqlite3.Connection) -> None:
        with self._changed:  # Memory may hold what the file no longer does.
            self._repeated = {e.id: e for e in (*self._open_alarms.events, *self.outbox.committed_events())}
            self._urgent.put_first(self._repeated.values())
        aside = replace_file(self._path, source, self._settings)
        self._close()
        self._is_corrupt, self._newest_id, self._is_spare_stale = False, None, True
        self._counts["files_replaced"] += 1
        kept = f"; it is kept as {aside.name}" if aside else ""
        self.report_loss(f"{why}, so what could be read of it was moved to a new database{kept}")
        self._routine_due_s = time.monotonic() + RETRY_S
        self._rescue_due_s = time.monotonic() + RESCUE_INTERVAL_S

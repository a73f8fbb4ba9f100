"""The database file and the only connection that ever writes to it."""

import fcntl
import itertools
import logging
import os
import re
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from edge.core.errors import InputError
from edge.core.messages import Event
from edge.storage import rows
from edge.storage.identity import SCHEMA_VERSION, schema_version
from edge.storage.records import Checkpoint, Record
from edge.storage.retention import prune_step
from edge.storage.settings import StorageSettings

log = logging.getLogger(__name__)

FILE_MODE = 0o660
PAGE_BYTES = 1024
"""A commit changes a little of many pages, so small ones spare the SD card."""
_DAMAGED_SCHEMA = re.compile("no such (table|column)|has no column|Could not decode")


def lock(path: Path) -> int:
    """Hold the database for this process until the returned descriptor is closed."""
    path.parent.mkdir(mode=0o770, parents=True, exist_ok=True)
    descriptor = os.open(f"{path}.lock", os.O_RDONLY | os.O_CREAT, FILE_MODE)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        raise InputError(
            f"{path}: is in use by another edgemon daemon. Stop that one, or give this one its own database."
        ) from None
    return descriptor


def is_corruption(error: Exception) -> bool:
    """SQLite has no checksums, so some damage shows only as a row or a schema that makes no sense."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return (
        code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        or isinstance(error, UnicodeDecodeError | msgspec.DecodeError)
        or (isinstance(error, sqlite3.OperationalError) and bool(_DAMAGED_SCHEMA.search(str(error))))
    )


def set_aside(path: Path) -> Path:
    names = (Path(f"{path}.corrupt-{number}") for number in itertools.count(1))
    aside = next(name for name in names if not name.exists())
    for suffix in ("-shm", "-wal", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return aside


def migrate(path: Path) -> None:
    """In a child, because a daemon that imported sqlite-utils would carry its 4 MiB for good."""
    # sqlite-utils would also load pandas, slowly, only because it is installed.
    program = (
        "import sys; sys.modules['pandas'] = None; from edge.storage.schema import apply; apply(sys.argv[1])"
    )
    child = subprocess.run([sys.executable, "-P", "-c", program, path], capture_output=True, text=True)
    if child.returncode:
        raise OSError(f"its tables cannot be made: {child.stderr.strip().rpartition(': ')[2]}")


class ReadOnlyDatabase:
    """What a daemon needs to carry on where the last one stopped."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    @classmethod
    def read_only(cls, path: Path) -> "ReadOnlyDatabase":
        """For a disk that takes no writes, not even those of SQLite's side files."""
        log_file = Path(f"{path}-wal")
        immutable = not (log_file.exists() and log_file.stat().st_size)
        connection = sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable={immutable:d}", uri=True)
        if schema_version(connection, path) == 1:
            rows.as_schema_2(connection)
        return cls(connection)

    def checkpoints(self) -> dict[str, Checkpoint]:
        found = {}
        for row in self._db.execute(f"SELECT {rows.CHECKPOINT_COLUMNS} FROM checkpoints").fetchall():
            try:
                found[row[0]] = rows.checkpoint_from(row)
            except (msgspec.MsgspecError, TypeError) as error:
                log.warning("%s: the checkpoint is unreadable, so it starts afresh: %s", row[0], error)
        return found

    def waiting_monitors(self) -> list[str]:
        return [monitor for (monitor,) in self._db.execute("SELECT DISTINCT monitor FROM outbox").fetchall()]

    def waiting_events(self, monitor: str, limit: int) -> tuple[list[Event], int]:
        """The oldest undelivered events, and how many there are in all."""
        sql = f"SELECT {rows.EVENT_COLUMNS} FROM outbox WHERE monitor = ? ORDER BY seq LIMIT ?"
        oldest = [rows.event_from(row) for row in self._db.execute(sql, (monitor, limit)).fetchall()]
        [(total,)] = self._db.execute("SELECT count(*) FROM outbox WHERE monitor = ?", (monitor,)).fetchall()
        return oldest, total

    def readable_events(self) -> Iterator[Event]:
        """The undelivered events of a damaged file. One bad row does not take the others with it."""
        self._db.text_factory = lambda text: text.decode(errors="replace")
        for row in self._db.execute(f"SELECT {rows.EVENT_COLUMNS} FROM outbox ORDER BY seq"):
            with suppress(msgspec.DecodeError, TypeError):
                yield rows.event_from(row)

    def close(self) -> None:
        self._db.close()


class Database(ReadOnlyDatabase):
    def __init__(self, path: Path, settings: StorageSettings) -> None:
        self._path, self._settings = path, settings
        with suppress(FileExistsError):
            path.touch(FILE_MODE, exist_ok=False)  # SQLite gives its side files the same mode.
        super().__init__(sqlite3.connect(path, timeout=1, isolation_level=None, check_same_thread=False))
        try:
            self._prepare()
            self._inode = path.stat().st_ino
            newest_s = self._db.execute("SELECT max(running_s) FROM checkpoints").fetchone()[0] or 0
            self._running_offset_s = float(newest_s) - time.monotonic()
        except BaseException:
            self.close()
            raise

    def _prepare(self) -> None:
        version = schema_version(self._db, self._path)
        for file in (Path(f"{self._path}{suffix}") for suffix in ("", "-wal", "-shm")):
            with suppress(OSError):  # A copy restored from a backup may be open to all.
                file.chmod(file.stat().st_mode & FILE_MODE)
        if version == 0:
            self._db.execute(f"PRAGMA page_size = {PAGE_BYTES}")
            self._db.execute("PRAGMA auto_vacuum = INCREMENTAL")
        for pragma in (
            "journal_mode = WAL",
            "synchronous = FULL",  # NORMAL can lose the last commits when the power fails.
            f"journal_size_limit = {self._settings.wal_bytes}",
            f"wal_autocheckpoint = {self._settings.wal_bytes // PAGE_BYTES}",
            "secure_delete = OFF",  # Debian turns it on, and then pruning writes all that it frees.
            "cache_size = -512",
        ):
            self._db.execute(f"PRAGMA {pragma}").fetchall()
        if version < SCHEMA_VERSION:
            migrate(self._path)

    @property
    def _running_s(self) -> int:
        return int(self._running_offset_s + time.monotonic())

    def is_in_place(self) -> bool:
        """SQLite goes on writing to a deleted file without complaint."""
        return self._path.exists() and self._path.stat().st_ino == self._inode

    def commit(self, records: Iterable[Record], delivery: str) -> None:
        running_s = self._running_s
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            for record in records:
                rows.write(self._db, record, running_s, delivery)

    def prune_step(self) -> bool:
        return prune_step(self._db, self._settings, self._running_s)

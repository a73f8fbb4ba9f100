"""The database file and the only connection that ever writes to it."""

import fcntl
import logging
import os
import re
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from edge.core.errors import InputError
from edge.core.messages import Event
from edge.storage import rescue, rows
from edge.storage.identity import SCHEMA_VERSION, schema_version
from edge.storage.records import Record
from edge.storage.retention import prune_step
from edge.storage.settings import FILE_MODE, StorageSettings

log = logging.getLogger(__name__)

PAGE_BYTES = 1024
"""A commit changes a little of many pages, so small ones spare the SD card."""
MAX_DAMAGED_FILES = 3
"""Then the newest is replaced, or a card that spoils every new file would fill up with them."""
_CACHED_STATEMENTS = 16
"""Inserts come in many lengths, and a long one holds on to its rows."""
_SUFFIXES = ("-shm", "-wal", "")
_DAMAGED_SCHEMA = re.compile(
    r"no such |has no column|has \d+ columns|Could not decode|unsupported file format|ON CONFLICT clause"
)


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
    """Some damage shows only as a row or a schema that makes no sense."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return (
        code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        or isinstance(error, (*rows.UNDECODABLE, sqlite3.IntegrityError, MemoryError))
        or (isinstance(error, sqlite3.OperationalError) and bool(_DAMAGED_SCHEMA.search(str(error))))
    )


def replace_file(path: Path, source: sqlite3.Connection, settings: StorageSettings) -> Path | None:
    """Put a new file in its place, with all that `source` can still read. Returns the old one's new name.

    The old one stays until the new one is whole, so that a crash in between only starts this over.
    """
    draft = Path(f"{path}.rescuing")
    for suffix in _SUFFIXES:
        Path(f"{draft}{suffix}").unlink(missing_ok=True)
    with closing(Database(draft, settings)) as new:
        for table in rescue.TABLES:
            # The disk may have no room for the history.
            with suppress(*(() if table in rescue.ESSENTIAL_TABLES else (sqlite3.OperationalError,))):
                rescue.copy_table(source, new.connection, table)
    draft.rename(f"{path}.rescued")
    names = [Path(f"{path}.corrupt-{number + 1}") for number in range(MAX_DAMAGED_FILES)]
    aside = next((name for name in names if not name.exists()), names[-1]) if path.exists() else None
    for suffix in _SUFFIXES:
        if aside:
            Path(f"{aside}{suffix}").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            old = Path(f"{path}{suffix}")
            old.rename(f"{aside}{suffix}") if aside else old.unlink()
    finish_replacing(path)
    return aside


def finish_replacing(path: Path) -> None:
    if not path.exists():
        with suppress(FileNotFoundError):
            Path(f"{path}.rescued").rename(path)


def migrate(path: Path) -> None:
    """In a child, because a daemon that imported sqlite-utils would carry its 4 MiB for good."""
    # sqlite-utils would also load pandas, slowly, only because it is installed.
    program = (
        "import sys; sys.modules['pandas'] = None; from edge.storage.schema import apply; apply(sys.argv[1])"
    )
    child = subprocess.run([sys.executable, "-P", "-c", program, path], capture_output=True, text=True)
    if child.returncode:
        cause = child.stderr.strip().rpartition(": ")[2]
        is_damage = "malformed" in child.stderr or _DAMAGED_SCHEMA.search(child.stderr)
        raise (rows.DamagedRow if is_damage else OSError)(f"its tables cannot be made: {cause}")


class Database:
    def __init__(self, path: Path, settings: StorageSettings) -> None:
        self._path, self._settings = path, settings
        with suppress(FileExistsError):
            path.touch(FILE_MODE, exist_ok=False)  # SQLite gives its side files the same mode.
        with path.open("rb") as file:  # Before connecting: closing any descriptor drops SQLite's locks.
            if file.read(19)[18:] > b"\x02":  # SQLite would take it for a newer format, and only read it.
                raise rows.DamagedRow("the file's header is damaged")
        self.connection = sqlite3.connect(
            path,
            timeout=1,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=_CACHED_STATEMENTS,
        )
        try:
            self._prepare()
            self._inode = path.stat().st_ino
            newest_s = self.connection.execute("SELECT max(running_s) FROM checkpoints").fetchone()[0] or 0
            self._running_offset_s = float(newest_s) - time.monotonic()
        except BaseException:
            self.close()
            raise

    def _prepare(self) -> None:
        self.found_version = version = schema_version(self.connection, self._path)
        for file in (Path(f"{self._path}{suffix}") for suffix in ("", "-wal", "-shm")):
            with suppress(OSError):  # A copy restored from a backup may be open to all.
                file.chmod(file.stat().st_mode & FILE_MODE)
        if version == 0:
            self.connection.execute(f"PRAGMA page_size = {PAGE_BYTES}")
            self.connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
        for pragma in (
            "journal_mode = WAL",
            "synchronous = FULL",  # NORMAL can lose the last commits when the power fails.
            f"journal_size_limit = {self._settings.wal_bytes}",
            f"wal_autocheckpoint = {self._settings.wal_bytes // PAGE_BYTES}",
            "secure_delete = OFF",  # Debian turns it on, and then pruning writes all that it frees.
            "cache_size = -256",
        ):
            self.connection.execute(f"PRAGMA {pragma}").fetchall()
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
        with self.connection:
            self.connection.execute("BEGIN IMMEDIATE")
            rows.write(self.connection, records, running_s, delivery)

    def waiting_monitors(self) -> list[str]:
        return [name for (name,) in self.connection.execute("SELECT DISTINCT monitor FROM outbox").fetchall()]

    def waiting_events(self, monitor: str, limit: int) -> tuple[list[Event], int]:
        """The oldest that the broker has yet to accept, and how many there are in all."""
        waiting = "FROM outbox WHERE monitor = ?"
        oldest = self.connection.execute(
            f"SELECT * {waiting} ORDER BY seq LIMIT ?", (monitor, limit)
        ).fetchall()
        [(total,)] = self.connection.execute(f"SELECT count(*) {waiting}", (monitor,)).fetchall()
        return list(map(rows.event_from, oldest)), total

    def empty_log(self) -> None:
        """One bad byte in the log costs every later commit. In the file itself it costs one row."""
        self.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def close(self) -> None:
        self.connection.close()

    def prune_step(self) -> bool:
        return prune_step(self.connection, self._settings, self._running_s)

"""Telling edgemon's databases from others, and those of a newer release from its own."""

import sqlite3
from pathlib import Path

from edge.core.errors import InputError
from edge.storage.rows import DamagedRow

APPLICATION_ID = int.from_bytes(b"edgm")
SCHEMA_VERSION = 2
"""How many migrations there are."""


def schema_version(connection: sqlite3.Connection, path: Path) -> int:
    """0 for an empty database. Raises InputError for one that this release must leave alone."""

    def value_of(sql: str) -> int:
        return int(connection.execute(sql).fetchall()[0][0])

    if not value_of("SELECT count(*) FROM sqlite_master WHERE tbl_name != '_sqlite_migrations'"):
        return 0
    application, user_version = value_of("PRAGMA application_id"), value_of("PRAGMA user_version")
    # Refusing to start would be the worst answer to a flipped byte.
    same = sum((application ^ APPLICATION_ID) >> shift & 0xFF == 0 for shift in (0, 8, 16, 24))
    if same == 3 or (same == 4 and not 0 < user_version < 100):
        raise DamagedRow("the file's header is damaged")
    if application != APPLICATION_ID:
        raise InputError(f"{path}: is not an edgemon database. Check the path.")
    version = max(user_version, value_of("SELECT count(*) FROM _sqlite_migrations"))
    if version > SCHEMA_VERSION:
        raise InputError(
            f"{path}: was written by a newer release of edgemon. Upgrade, or use another database."
        )
    return version

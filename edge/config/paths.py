"""Where a config's daemon keeps its database and its control socket, and whose signals it may import.

Only these are read, so that an alarm can be acknowledged while the rest is half edited.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from edge.core.documents import convert, read_toml
from edge.storage.settings import PathText, StorageSettings


class ControlSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    socket: PathText | None = None


class _Tables(msgspec.Struct):
    signal_packages: tuple[str, ...] = ()
    storage: StorageSettings = StorageSettings()
    control: ControlSettings = ControlSettings()


@dataclass(frozen=True)
class Paths:
    database: Path
    socket: Path

    @property
    def alive(self) -> Path:
        """Beside the socket, which under /run spares the card."""
        return self.socket.with_suffix(".alive")

    signal_packages: tuple[str, ...]


def locate(config_path: Path) -> Paths:
    return paths_in(read_toml(config_path), config_path)


def paths_in(document: dict[str, Any], config_path: Path) -> Paths:
    tables = convert(document, _Tables, str(config_path))
    database = (config_path.parent / tables.storage.path).resolve()
    socket = config_path.absolute().parent / (tables.control.socket or f"{database}.sock")
    return Paths(database, socket, tables.signal_packages)

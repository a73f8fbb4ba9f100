"""Model files, told apart by their suffix. A format's module is imported only when a file needs it."""

import importlib
import itertools
import os
import re
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType

from edge.core.documents import read_bytes
from edge.core.errors import InputError
from edge.model.linking import linked
from edge.model.network import Network

READERS = {
    ".toml": "toml",
    ".dne": "netica",
    ".dnet": "netica",
    ".xdsl": "genie",
    ".net": "hugin",
    ".bif": "bif",
    ".xmlbif": "xmlbif",
    ".bifxml": "xmlbif",
    ".xml": "xmlbif",
}

UNREADABLE = {
    ".neta": "is Netica's binary format. In Netica, choose File > Save As and save it as .dne.",
    ".hkb": "is Hugin's binary format. In Hugin, save it as a .net file.",
    ".oobn": "is a Hugin class. In Hugin, save its run-time domain as a .net file.",
    ".xlsx": "is an Excel workbook, not a model. To learn one from its cases, save the sheet as CSV.",
    ".dsl": "is GeNIe's old format. In GeNIe, save it as .xdsl.",
}

MAX_WORDS = 2_000_000
"""Numbers, names and escapes. Each costs a reader about 100 bytes. Pathfinder has under 300,000."""


class LineError(InputError):
    """Raised by the readers. `load_model` adds the file's name."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


def load_model(
    path: str | os.PathLike[str],
    links: Mapping[str, str] = MappingProxyType({}),
    slice_s: float | None = None,
) -> Network:
    """Read and check a model of any supported format.

    `links` maps the past copy of each temporal node to its present copy, for two slices drawn as one network.
    `slice_s` turns a TOML model's rates and durations into tables.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix in UNREADABLE:
        raise InputError(f"{path}: {UNREADABLE[suffix]}")
    if suffix not in READERS:
        raise InputError(f"{path}: a model's format is told by its suffix, one of {', '.join(READERS)}.")
    module = importlib.import_module(f"{__name__}.{READERS[suffix]}")
    try:
        check_count(read_bytes(path), rb"[^\s,|\\]+|\\", MAX_WORDS, "words and numbers")
        network: Network = module.read(path, slice_s) if suffix == ".toml" else module.read(path)
    except LineError as error:
        raise InputError(f"{path}: {error}") from None
    return linked(network, links) if links else network


def check_count(content: bytes, pattern: bytes, limit: int, counted: str) -> None:
    """Refuse a file before anything is built from it."""
    if len(content) <= limit:
        return
    for excess in itertools.islice(re.finditer(pattern, content), limit, None):
        line = content.count(b"\n", 0, excess.start()) + 1
        raise LineError(line, f"is past the limit of {limit:,} {counted} in one file.")

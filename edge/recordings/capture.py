"""A capture: the bytes that a device sent, with when they came. docs/scenarios.md has the format."""

import lzma
import math
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, TypeAlias

import msgspec

from edge.core.documents import convert
from edge.core.errors import InputError
from edge.recordings.files import MAX_LINE_BYTES, open_binary
from firmware_bridge.settings import Condition, Seconds, SourceSettings
from firmware_bridge.sources import silence_limit_s
from firmware_bridge.timing.units import TimeUnit

MAX_CAPTURE_BYTES = 2**29
VERSION = 1

LinkKind: TypeAlias = Literal["serial", "socket", "rfc2217", "ble", "topic", "command"]
Format: TypeAlias = Literal["frames", "csv", "jsonl", "witmotion"]


class Layout(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """The keys of a `[[source]]` that say how to read its bytes."""

    format: Format | None = None
    columns: tuple[str, ...] = ()
    t_unit: TimeUnit = "s"
    rows: str = ""
    where: dict[str, Condition] = {}
    fields: dict[str, str] = {}

    def source_keys(self) -> dict[str, object]:
        return {key: getattr(self, key) for key in Layout.__struct_fields__}


class CapturedSource(Layout, frozen=True):
    link: LinkKind = "serial"
    timeout_s: Seconds | None = None


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """One line."""

    edgemon_capture: int = 0
    source: CapturedSource | None = None
    t: Annotated[float, msgspec.Meta(ge=0, le=1e10)] | None = None
    data: bytes = b""
    open: bool | None = None
    """The link was lost, or is back."""


@dataclass(frozen=True)
class Capture:
    source: CapturedSource
    entries: list[Entry]
    """Those with a time, in order."""


class CaptureWriter:
    """Its times count from the first byte."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._first_s, self._latest_s, self._flush_s = math.inf, 0.0, -math.inf
        self._start("xb")

    def restart(self) -> None:
        """Discard what was read at a wrong baud rate."""
        self._file.close()
        self._start("wb")

    def describe(self, settings: SourceSettings) -> None:
        keys = {key: getattr(settings, key) for key in Layout.__struct_fields__}
        link = "serial" if settings.link == "device" else settings.link
        keys |= {"link": link, "timeout_s": silence_limit_s(settings)}
        self._write(Entry(source=msgspec.convert(keys, CapturedSource)))

    def add(self, data: bytes, is_open: bool, monotonic_s: float) -> None:
        """One read, and the state of the link after it."""
        self._latest_s = monotonic_s
        if data:
            self._first_s = min(self._first_s, monotonic_s)
            self._note_link(True)
            self._write(Entry(t=self._t, data=data))
            self.size += len(data)
        if self.size:
            self._note_link(is_open)
        if monotonic_s >= self._flush_s:
            self._file.flush()
            self._flush_s = monotonic_s + 1.0

    def close(self) -> None:
        if self.size:
            self._write(Entry(t=self._t))  # A silence at the end may be the fault.
        self._file.close()
        if not self.size:
            self._path.unlink()

    @property
    def _t(self) -> float:
        return round(self._latest_s - self._first_s, 4)

    def _start(self, mode: Literal["wb", "xb"]) -> None:
        self._file = open_binary(self._path, mode)
        self.size, self._is_open = 0, True
        self._first_s = math.inf
        self._write(Entry(edgemon_capture=VERSION))

    def _note_link(self, is_open: bool) -> None:
        if is_open != self._is_open:
            self._is_open = is_open
            self._write(Entry(t=self._t, open=is_open))

    def _write(self, entry: Entry) -> None:
        self._file.write(msgspec.json.encode(entry) + b"\n")


def is_capture(path: Path) -> bool:
    if not path.is_file():  # Looking into a pipe would take its first line.
        return False
    return b'"edgemon_capture"' in next(_lines(path), b"")[:40]


def read_capture(path: Path) -> Capture:
    """A last line that a power cut has left unfinished is left out."""
    source, entries, latest_s = CapturedSource(), [], 0.0
    if path.is_file() and not is_capture(path):
        raise InputError(f"{path}: is not a capture, as `edgemon record --raw` writes them, in UTF-8.")
    decoder = msgspec.json.Decoder(Entry)
    for number, line in enumerate(_lines(path), 1):
        if not (text := line.removeprefix(b"\xef\xbb\xbf").strip()):
            continue
        try:
            entry = decoder.decode(text)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
                convert(msgspec.json.decode(text), Entry, f"{path}: line {number}")
            if not line.endswith(b"\n"):
                break
            raise InputError(f"{path}: line {number} is damaged. Delete it.") from None
        if entry.edgemon_capture > VERSION:
            raise InputError(f"{path}: was written by a later edgemon. Upgrade this one.")
        source = entry.source or source
        if entry.t is not None and entry.t >= latest_s:
            entries.append(entry)
            latest_s = entry.t
        elif entry.t is not None or entry.data:
            raise InputError(f'{path}: line {number}: "t" is missing, or is earlier than the one before.')
    if not any(entry.data for entry in entries):
        raise InputError(f"{path}: holds no bytes.")
    if start_s := entries[0].t:  # Its beginning has been cut away.
        entries = [msgspec.structs.replace(e, t=round((e.t or 0) - start_s, 4)) for e in entries]
    return Capture(source, entries)


def _lines(path: Path) -> Iterator[bytes]:
    size = 0
    try:
        with open_binary(path, "rb") as file, suppress(EOFError):
            while line := file.readline(MAX_LINE_BYTES):
                if (size := size + len(line)) > MAX_CAPTURE_BYTES or len(line) == MAX_LINE_BYTES:
                    raise InputError(
                        f"{path}: passes the limit of {MAX_CAPTURE_BYTES >> 20} MiB, or of 1 MiB a line."
                    )
                yield line
    except (OSError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', '') or error}.") from None

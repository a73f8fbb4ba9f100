"""The `csv` format: a line of comma-separated numbers per row."""

import math
import re
from collections import Counter, deque
from collections.abc import Sequence

from firmware_bridge.codecs.rows import Row
from firmware_bridge.samples import Samples
from firmware_bridge.settings import MAX_CHANNELS, TIME_COLUMN

MAX_HEADER_CANDIDATES = 32
"""Any line of words may be the header, or only a start-up message."""

_NAME = re.compile(rb"[A-Za-z_][\w .%/()\[\]-]{0,63}")
_WORD = re.compile(rb"[A-Za-z/]+")
_UP_TO_LAST_NOISE = re.compile(rb"^.*[^\t -~]", re.DOTALL)


class CsvDecoder:
    """Columns are named by the config or by a header line. A header counts once a row fits it."""

    delimiters = b"\n\r"

    def __init__(self, counters: Counter[str], columns: tuple[str, ...], ticks_per_s: float) -> None:
        self._counters = counters
        self._ticks_per_s = ticks_per_s
        self._configured = bool(columns)
        self._headers: deque[tuple[str, ...]] = deque(maxlen=MAX_HEADER_CANDIDATES)
        self._channels: tuple[str, ...] = ()
        self._use(columns)
        self.reconnect()

    def reconnect(self) -> None:
        self._first_line = True
        self._settled = False

    def decode(self, record: bytes) -> list[Row]:
        first_line, self._first_line = self._first_line, False
        cells = record.split(b",")
        try:
            values = list(map(float, cells))
        except ValueError:
            if header := _header_in(record):
                self._headers.append(header)
                return []
            values = [self._reading(cell.strip(b' \t"')) for cell in cells]
        if self._headers:
            self._choose_header(cells)
        if len(cells) != len(self._columns):
            if not self._columns:
                raise ValueError("no header line has named the columns, so set them with `columns`")
            if not _fits(cells, self._columns):
                raise ValueError(f"it has {len(cells)} cells for {len(self._columns)} columns")
            values.pop()
        self._settled = True
        if first_line and self._time_index != 0:
            values[0] = math.nan  # The port may have opened in mid-number. A cut time is the clock's to find.
        device_s = None if self._time_index is None else values.pop(self._time_index) / self._ticks_per_s
        return [Row(device_s, self._channels, values)]

    def _use(self, columns: tuple[str, ...]) -> None:
        self._columns = columns
        self._time_index = columns.index(TIME_COLUMN) if TIME_COLUMN in columns else None
        if (channels := tuple(name for name in columns if name != TIME_COLUMN)) != self._channels:
            self._channels = channels

    def _choose_header(self, cells: list[bytes]) -> None:
        """A log message or a damaged header must not rename columns that are working."""
        header = next((header for header in reversed(self._headers) if _fits(cells, header)), None)
        fits_already = _fits(cells, self._columns)
        if header or fits_already:
            self._headers.clear()
        fixed = self._configured or (self._settled and fits_already)
        if header and (set(header) == set(self._columns) or not fixed):
            self._use(header)

    def _reading(self, cell: bytes) -> float:
        try:
            return float(cell or b"nan")
        except ValueError:
            # A word such as "ovf" is one sensor's failure. Anything else means that the line is damaged.
            if not _WORD.fullmatch(cell):
                raise ValueError("a cell is not a number") from None
            self._counters["bad_values"] += 1
            return math.nan


class CsvEncoder:
    """The device's side: a header, then rows that begin with the time."""

    def __init__(self, channels: Sequence[str]) -> None:
        self._header = ",".join((TIME_COLUMN, *channels)) + "\n"

    def encode(self, samples: Samples) -> bytes:
        text, self._header = self._header, ""
        for device_s, values in zip(samples.t.tolist(), samples.values.tolist(), strict=True):
            cells = ("" if math.isnan(value) else f"{value:.7g}" for value in values)
            text += f"{round(device_s, 6)},{','.join(cells)}\n"
        return text.encode()


def _fits(cells: list[bytes], columns: tuple[str, ...]) -> bool:
    """A sketch that prints in a loop leaves a comma after the last cell."""
    return len(cells) == len(columns) or (len(cells) == len(columns) + 1 and not cells[-1].strip())


def _header_in(line: bytes) -> tuple[str, ...] | None:
    """Boot noise has no line end of its own, so it may be stuck to the front."""
    cells = [cell.strip(b' \t"#') for cell in _UP_TO_LAST_NOISE.sub(b"", line).rstrip(b", ").split(b",")]
    if len(set(cells)) == len(cells) <= MAX_CHANNELS and all(map(_NAME.fullmatch, cells)):
        return tuple(cell.decode() for cell in cells)
    return None

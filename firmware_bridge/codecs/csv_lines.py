"""The `csv` format: a line of text per row, with cells between separators or with `name:value` pairs."""

import math
import re
from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from firmware_bridge.codecs.named_values import NamedValues
from firmware_bridge.codecs.number_lines import number_table
from firmware_bridge.codecs.pairs import SWITCH_WORDS, pairs_in
from firmware_bridge.codecs.rows import Decoder, NotSelected, Row, RowBlock, Selection
from firmware_bridge.samples import Samples
from firmware_bridge.settings import MAX_CHANNELS, TAG, TIME_COLUMN
from firmware_bridge.timing.time_of_day import CLOCK, clock_seconds

MAX_HEADER_CANDIDATES = 32
"""Any line of words may be the header, or only a start-up message."""
MAX_TAGS = 32
MAX_ROWS_AHEAD = 20

_NAME = re.compile(rb"[A-Za-z_][\w .%/^()\[\]-]{0,63}")
_WORD = re.compile(rb"[A-Za-z][\w/-]{0,63}")
_DATE_OR_CLOCK = re.compile(rb"\d{1,4}([-/.])\d\d?\1\d{1,4}(?:[ T][\d:.+Z-]+)?|\d+:\d\d:\d\d[\d.:]*")
_TAGGED = re.compile(rb">?(\$?(?!nan|inf|ovf)[A-Za-z]\w{0,15})(?: *[:,;\t] *| +)(?=[-+.\d])")
_UP_TO_LAST_NOISE = re.compile(rb"^.*[^\t -~]", re.DOTALL)


class Cells(NamedTuple):
    separator: bytes
    cells: list[bytes]

    def fit(self, width: int) -> bool:
        """A sketch that prints in a loop leaves a separator after the last cell."""
        return len(self.cells) == width or (len(self.cells) == width + 1 and not self.cells[-1].strip())


class _Picks(NamedTuple):
    """Where the time and the channels are in a line."""

    time: int | None
    channels: tuple[str, ...]
    positions: list[int]


class CsvDecoder(Decoder):
    """Columns are named by the config or by a header line. A header counts once a row fits it."""

    def __init__(self, counters: Counter[str], selection: Selection) -> None:
        super().__init__(counters)
        self.columns = selection.columns
        self.has_pairs = False
        self._selection = selection
        self._named = NamedValues(counters, selection)
        self._headers: deque[tuple[bytes, tuple[str, ...]]] = deque(maxlen=MAX_HEADER_CANDIDATES)
        self._picks: _Picks | None = None
        self._tags: Counter[bytes] = Counter()
        self._tag: bytes | None = None
        self.reconnect(mid_record=True)

    def reconnect(self, mid_record: bool) -> None:
        super().reconnect(mid_record)
        self._may_be_cut = mid_record
        self._separator: bytes | None = None  # That of the rows, once one has been read.
        self._rows_ahead = 0  # Of lines of pairs, which among plain rows are only a log.

    def decode(self, record: bytes) -> list[Row]:
        may_be_cut, self._may_be_cut = self._may_be_cut, False
        line = cells_of(record)
        numbers = _numbers(line.cells)
        tag = b""
        if numbers is None:
            if header := _header_in(record):
                self._headers.append(header)
                return []
            if pairs := pairs_in(record.decode(errors="replace")):
                return self._pairs(pairs, may_be_cut)
            tag, rest = split_tag(record)
            if self._selection.where and not self._selection.accepts({TAG: tag.decode()}):
                raise NotSelected("its tag does not match `where`")
        elif self._selection.where:
            raise NotSelected("it has no tag to match `where`")
        if self._headers:
            self._choose_header([line, cells_of(rest)] if tag else [line])
        if line.fit(len(self.columns)):
            tag = b""
        elif tag:
            line, may_be_cut = cells_of(rest), False
            numbers = _numbers(line.cells)
        if numbers is None and line.separator == b" " and any(map(_is_prose, line.cells)):
            raise ValueError("it is a message, not a row")
        self._require_fit(line, tag)
        return [self._row(line, numbers, may_be_cut)]

    def decode_block(self, records: Sequence[bytes]) -> RowBlock | None:
        picks = self._picks
        if not (self._separator and picks and picks.time is not None) or self._headers or self._tag:
            return None
        table = number_table(b"\n".join([*records, b""]), len(self.columns), self._separator.decode())
        if table is None or self._selection.where:
            return None
        return RowBlock(
            table[:, picks.time] / self._selection.ticks_per_s, picks.channels, table[:, picks.positions]
        )

    def _pairs(self, pairs: dict[str, float], may_be_cut: bool) -> list[Row]:
        self._rows_ahead = max(0, self._rows_ahead - 1)
        if self._rows_ahead:
            raise ValueError("it has names, and the rows have none")
        first = next(iter(pairs))
        if may_be_cut and first not in (TIME_COLUMN, *self.columns, *self._selection.fields.values()):
            del pairs[first]  # Its name may have lost its front.
        rows = self._named.row(pairs) if pairs else []
        self.has_pairs = True
        return rows

    def _require_fit(self, line: Cells, tag: bytes) -> None:
        if not self.columns:
            raise ValueError("no header line has named the columns, so set them with `columns`")
        if not line.fit(len(self.columns)):
            raise ValueError(f"it has {len(line.cells)} cells for {len(self.columns)} columns")
        if self._selection.where:
            return
        # Lines with another tag are another sensor's, or a log's. A rare tag must not keep the place.
        if tag in self._tags or len(self._tags) < MAX_TAGS:
            self._tags[tag] += 1
        if self._tag is None or self._tags[tag] > 2 * self._tags[self._tag]:
            self._tag = tag
        if tag != self._tag:
            raise ValueError(
                f'the rows have the tag "{self._tag.decode()}". To read others, '
                f'set where.{TAG} = "{tag.decode()}"'
            )

    def _row(self, line: Cells, numbers: list[float] | None, may_be_cut: bool) -> Row:
        picks = self._picks or self._pick(line.cells)
        if numbers is None:
            values = [self._reading(line.cells[position]) for position in picks.positions]
        else:
            values = [numbers[position] for position in picks.positions]
        if may_be_cut and picks.positions[0] == 0:
            values[0] = math.nan  # The link may have opened in mid-number. A cut time is the clock's to find.
        if picks.time is None:
            device_s = None
        elif numbers is None and (clock := CLOCK.search(line.cells[picks.time].decode("latin-1"))):
            device_s = clock_seconds(clock)
        else:
            ticks = self._reading(line.cells[picks.time]) if numbers is None else numbers[picks.time]
            device_s = ticks / self._selection.ticks_per_s
        self._picks, self._separator, self.has_pairs = picks, line.separator, False
        self._rows_ahead = min(self._rows_ahead + 2, MAX_ROWS_AHEAD)
        return Row(device_s, picks.channels, values)

    def _pick(self, cells: list[bytes]) -> _Picks:
        """Dates are no readings. Without `t`, a time of day with fractions of a second is the time."""
        fields = dict(self._selection.fields)
        if absent := [name for name in fields.values() if name not in self.columns]:
            raise ValueError(f'there is no column "{absent[0]}" among {", ".join(self.columns[:12])}')
        dated = [n for n, cell in enumerate(cells) if _DATE_OR_CLOCK.fullmatch(cell.strip(b' "'))]
        clocks = (n for n in dated if (clock := CLOCK.search(cells[n].decode())) and clock[5])
        time_name = fields.pop(TIME_COLUMN, TIME_COLUMN)
        time = self.columns.index(time_name) if time_name in self.columns else next(clocks, None)
        positions = {channel: self.columns.index(name) for channel, name in fields.items()} or {
            name: n
            for n, name in enumerate(self.columns)
            if n != time and n not in dated and name != TIME_COLUMN
        }
        if not positions:
            raise ValueError("it has no reading beside its time")
        return _Picks(time, tuple(positions), list(positions.values()))

    def _choose_header(self, readings: list[Cells]) -> None:
        """A log message or a damaged header must not rename columns that are working."""
        fitting = (
            names
            for separator, names in reversed(self._headers)
            if any(line.separator == separator and line.fit(len(names)) for line in readings)
        )
        header = next(fitting, None)
        fits_already = any(line.fit(len(self.columns)) for line in readings)
        if header or fits_already:
            self._headers.clear()
        fixed = self._selection.columns or (self._separator and fits_already)
        if header and header != self.columns and (set(header) == set(self.columns) or not fixed):
            self.columns, self._picks = header, None

    def _reading(self, cell: bytes) -> float:
        cell = cell.strip(b' \t"')
        try:
            return float(cell or b"nan")
        except ValueError:
            # A word such as "ovf" is one sensor's failure. Anything else means that the line is damaged.
            if not _WORD.fullmatch(cell):
                raise ValueError("a cell is not a number") from None
        reading = SWITCH_WORDS.get(cell.decode().lower(), math.nan)
        self.counters["bad_values"] += math.isnan(reading)
        return reading


class CsvEncoder:
    """The device's side: a header, then rows that begin with the time."""

    def __init__(self, channels: Sequence[str]) -> None:
        self._header = ",".join((TIME_COLUMN, *channels)) + "\n"
        self._line = "%r" + ",%.7g" * len(channels) + "\n"

    def encode(self, samples: Samples) -> bytes:
        header, self._header = self._header, ""
        cells = np.column_stack([samples.t.round(6), samples.values]).ravel().tolist()
        return (header + (self._line * len(samples) % tuple(cells)).replace("nan", "")).encode()


def cells_of(line: bytes) -> Cells:
    """Between semicolons or tabs, a comma is a decimal mark."""
    if b"," in line and b";" not in line[:-1] and (b"\t" not in line or b",\t" in line):
        return Cells(b",", line.removesuffix(b";").split(b","))
    for separator in (b";", b"\t", b"|"):
        if separator in line:
            return Cells(separator, line.replace(b",", b".").split(separator))
    return Cells(b" ", line.split())


def split_tag(line: bytes) -> tuple[bytes, bytes]:
    """`A,1,2,3` is the tag `A` and `1,2,3`."""
    return (tagged[1], line[tagged.end() :]) if (tagged := _TAGGED.match(line)) else (b"", line)


def is_row(line: Cells) -> bool:
    data = (_numbers([cell]) or _DATE_OR_CLOCK.fullmatch(cell.strip()) for cell in line.cells if cell.strip())
    return bool(line.cells) and all(data)


def _is_prose(cell: bytes) -> bool:
    return cell[:1].isalpha() and cell.lower().decode("latin-1") not in ("ovf", "nan", "inf", *SWITCH_WORDS)


def _numbers(cells: list[bytes]) -> list[float] | None:
    try:
        return list(map(float, cells))
    except ValueError:
        return None


def _header_in(line: bytes) -> tuple[bytes, tuple[str, ...]] | None:
    """Boot noise has no line end of its own, so it may be stuck to the front."""
    separator, cells = cells_of(_UP_TO_LAST_NOISE.sub(b"", line).strip(b"#,;\t "))
    names = [cell.strip(b' \t"#') for cell in cells]
    if 0 < len(set(names)) == len(names) <= MAX_CHANNELS and all(map(_NAME.fullmatch, names)):
        decoded = tuple(name.decode() for name in names)
        return None if all(name.lower() in SWITCH_WORDS for name in decoded) else (separator, decoded)
    return None

"""The `jsonl` format: a JSON message per line, which is one row or holds a list of them."""

import json
import math
from collections import Counter, deque
from collections.abc import Sequence
from itertools import chain

from firmware_bridge.codecs.named_values import NamedValues
from firmware_bridge.codecs.rows import Decoder, NotSelected, Row, Selection
from firmware_bridge.samples import Samples
from firmware_bridge.settings import TIME_COLUMN

MAX_DEPTH = 16
MAX_VALUES = 20_000
"""In one row, with all that is nested in it."""
MAX_ROWS = 20_000
MAX_CELLS = 2_000_000
"""Rows times channels, in one message."""

_TOO_MANY = f"it has over {MAX_ROWS:,} rows, or over {MAX_CELLS:,} values in all"
_CONTAINERS = frozenset((dict, list))
# Unlike msgspec, this reads the NaN and Infinity that devices do send.
_parse = json.JSONDecoder(parse_int=float).decode


class JsonDecoder(Decoder):
    max_record_bytes = 2**20

    def __init__(self, counters: Counter[str], selection: Selection) -> None:
        super().__init__(counters)
        self._selection = selection
        self._named = NamedValues(counters, selection)
        self._shared_times = _SharedTimes()

    def decode(self, record: bytes) -> list[Row]:
        parsed = parse_message(record)
        message, path = flattened(parsed), self._selection.rows
        if not (items := message.get(path)) or not isinstance(items, list):
            if path:
                raise NotSelected(f'it has no list of rows at "{path}"')
            if message is not parsed:
                self._note_lists(message)
            if self._selection.where and not self._selection.accepts(message):
                raise NotSelected("it does not match `where`")
            return self._named.row(message)
        if len(items) > MAX_ROWS or len(items) * len(message) > MAX_CELLS:
            raise ValueError(_TOO_MANY)
        return self._rows_of(message, [flattened(item) for item in items])

    def _rows_of(self, message: dict[str, object], items: list[dict[str, object]]) -> list[Row]:
        """What a row lacks is looked for in its message."""
        chosen = [named for item in items if self._selection.accepts(named := message | item)]
        if not chosen:
            raise NotSelected("none of its rows matches `where`")
        rows: list[Row] = []
        for named in chosen:
            rows += self._named.row(named)
            if rows and len(rows) * len(rows[-1].values) > MAX_CELLS:
                raise ValueError(_TOO_MANY)
        if not rows or any(row.device_s is None or math.isnan(row.device_s) for row in rows):
            return rows
        if self._named.time_key not in items[0]:
            return self._shared_times.spread(rows)
        return sorted(rows, key=lambda row: row.device_s or 0.0)

    def _note_lists(self, message: dict[str, object]) -> None:
        if not (self._selection.columns or self._selection.fields.keys() - {TIME_COLUMN}):
            for path in row_lists(message)[:1]:
                self.counters["unread_lists"] += 1
                self.note = f"the list at {path[:64]!r} is not read. If it holds the rows, name it in `rows`"


class _SharedTimes:
    """Rows that have only their message's time follow it at the spacing that earlier messages showed."""

    def __init__(self) -> None:
        self._before: list[Row] = []
        self._spacings_s: deque[float] = deque(maxlen=5)

    def spread(self, rows: list[Row]) -> list[Row]:
        before, self._before = self._before, rows
        batches = [rows] if self._spacings_s else [before, rows]
        if before and (step_s := (rows[0].device_s or 0.0) - (before[0].device_s or 0.0)) > 0:
            self._spacings_s.append(step_s / len(before))
        if not self._spacings_s:
            return []
        spacing_s = sorted(self._spacings_s)[(len(self._spacings_s) - 1) // 2]
        numbered = chain.from_iterable(map(enumerate, batches))
        return [row._replace(device_s=(row.device_s or 0.0) + n * spacing_s) for n, row in numbered]


def parse_message(record: bytes) -> object:
    """Boot noise has no line end of its own, so it may be stuck to the front."""
    try:
        start = 0 if record.lstrip(b"[ ").startswith(b"{") else record.index(b"{")
        return _parse(record[start:].decode())
    except (ValueError, RecursionError):
        raise ValueError("it is not a JSON object") from None


def flattened(value: object) -> dict[str, object]:
    """By paths such as `values.x` or `acc.0`. A list of objects or of lists stays whole."""
    if isinstance(value, dict) and _CONTAINERS.isdisjoint(map(type, value.values())):
        return value
    found: dict[str, object] = {}
    _flatten(value, "", found, 0)
    return found


def row_lists(message: dict[str, object]) -> list[str]:
    return [path for path, value in message.items() if type(value) is list]


def _flatten(value: object, path: str, found: dict[str, object], depth: int) -> None:
    if depth > MAX_DEPTH or len(found) > MAX_VALUES or len(path) > 1000:
        raise ValueError(
            f"it is nested more than {MAX_DEPTH} deep, or has over {MAX_VALUES:,} values in a row"
        )
    if isinstance(value, dict) or (
        isinstance(value, list) and not (value and type(value[0]) in (dict, list))
    ):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            _flatten(inner, f"{path}.{key}" if path else str(key), found, depth + 1)
    else:
        found[path] = value


class JsonEncoder:
    """The device's side."""

    def __init__(self, channels: Sequence[str]) -> None:
        self._keys = (TIME_COLUMN, *channels)

    def encode(self, samples: Samples) -> bytes:
        text = ""
        for device_s, values in zip(samples.t.tolist(), samples.values.tolist(), strict=True):
            cells = (round(device_s, 6), *(None if math.isnan(v) else float(f"{v:.7g}") for v in values))
            text += json.dumps(dict(zip(self._keys, cells, strict=True)), separators=(",", ":")) + "\n"
        return text.encode()

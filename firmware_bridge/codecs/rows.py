"""What the decoders share: their settings, their result, and cutting a byte stream into records."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from firmware_bridge.samples import FloatArray
from firmware_bridge.settings import Condition

MAX_RECORD_BYTES = 128 * 1024


class Row(NamedTuple):
    device_s: float | None
    """As the device sent it, so not yet to be trusted. None when it sends no time."""
    channels: tuple[str, ...]
    values: list[float]
    is_extra: bool = False
    """Without a time among rows that have one, and of other channels: a button's press, say."""


class RowBlock(NamedTuple):
    """Timed rows that were decoded together."""

    device_s: FloatArray
    channels: tuple[str, ...]
    values: FloatArray

    def part(self, rows: slice) -> "RowBlock":
        return RowBlock(self.device_s[rows], self.channels, self.values[rows])

    def rows(self) -> list[Row]:
        pairs = zip(self.device_s.tolist(), self.values.tolist(), strict=True)
        return [Row(device_s, self.channels, values) for device_s, values in pairs]


@dataclass(frozen=True)
class Selection:
    """What to read of a text format. The names are those of a config's keys."""

    columns: tuple[str, ...] = ()
    ticks_per_s: float = 1.0
    rows: str = ""
    where: Mapping[str, Condition] = field(default_factory=dict)
    fields: Mapping[str, str] = field(default_factory=dict)

    def accepts(self, values: Mapping[str, object]) -> bool:
        return all(
            values.get(key) in wanted if isinstance(wanted, tuple) else values.get(key) == wanted
            for key, wanted in self.where.items()
        )


class NotSelected(ValueError):
    """A sound record that the settings leave out."""


class Decoder:
    """By default, any of `delimiters` ends a record, and an endless record is dropped up to its end."""

    delimiters = b"\n\r"
    max_record_bytes = MAX_RECORD_BYTES

    def __init__(self, counters: Counter[str]) -> None:
        self.counters = counters
        self.note: str | None = None
        """Something in sound records that the user should know of."""
        self.request_due_s: float | None = None
        self._unify = bytes.maketrans(self.delimiters, self.delimiters[:1] * len(self.delimiters))
        self._unfinished = b""
        self._skipping = False

    def split(self, data: bytes) -> list[bytes]:
        records = data.translate(self._unify).split(self.delimiters[:1])
        if self._skipping:
            self._skipping = len(records) == 1
            records[0] = b""
        records[0] = self._unfinished + records[0]
        self._unfinished = records.pop()
        if len(self._unfinished) > self.max_record_bytes:
            self.counters["overlong"] += 1
            self.note = f"a record was dropped for passing the limit of {self.max_record_bytes >> 10} KiB"
            self._unfinished, self._skipping = b"", True
        return list(filter(None, records))

    def decode(self, record: bytes) -> list[Row]:
        """Raises ValueError, with the reason, for a record that is not of this format."""
        raise NotImplementedError

    def decode_block(self, records: Sequence[bytes]) -> RowBlock | None:
        """All at once, if they are flawless and like the record before. Otherwise nothing changes."""
        return None

    def request(self, monotonic_s: float) -> bytes:
        """What to send to the device now."""
        return b""

    def reconnect(self, mid_record: bool) -> None:
        """What follows may come from another device."""
        self._unfinished, self._skipping = b"", False

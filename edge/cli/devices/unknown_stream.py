"""A stream whose format is told from its first bytes, for looking at a new device."""

import math
from collections import Counter, deque
from collections.abc import Sequence

from firmware_bridge.samples import Samples
from firmware_bridge.settings import MAX_CHANNELS, StreamFormat, TimeUnit
from firmware_bridge.stream import Stream

MAX_KEPT_READS = 1024
MAX_EXAMINED_BYTES = 64 * 1024
ROWS_TO_RECOGNISE = 2
GUESS_INTERVAL_S = 0.2


class UnknownStream(Stream):
    def __init__(
        self, candidates: Sequence[StreamFormat], columns: tuple[str, ...], t_unit: TimeUnit
    ) -> None:
        super().__init__(candidates[0])
        self.recognised = False
        self.numbered_columns: tuple[str, ...] = ()
        """Names made up for CSV that has none."""
        self._candidates = candidates
        self._columns = columns
        self._t_unit = t_unit
        self._kept: deque[tuple[bytes, float]] = deque(maxlen=MAX_KEPT_READS)
        self._guess_s = -math.inf

    @property
    def holding(self) -> bool:
        return super().holding or bool(self._kept)

    def feed(self, data: bytes, monotonic_s: float) -> list[Samples]:
        if self.recognised:
            return super().feed(data, monotonic_s)
        if data:
            self._kept.append((data, monotonic_s))
        if not self._kept or monotonic_s < self._guess_s + GUESS_INTERVAL_S:
            return []
        self._guess_s = monotonic_s
        self._recognise(b"".join(data for data, _ in self._kept)[-MAX_EXAMINED_BYTES:])
        if not self.recognised:
            return []
        kept, self._kept = self._kept, deque()
        return [samples for read in kept for samples in Stream.feed(self, *read)]

    def _recognise(self, data: bytes) -> None:
        trials = [(candidate, self._columns) for candidate in self._candidates]
        numbered = _numbered_columns(data)
        # Naming the columns by number is for when no header was there at the start to be seen.
        if "csv" in self._candidates and not self._columns and numbered:
            trials.append(("csv", numbered))
        for wire_format, columns in trials:
            trial = Stream(wire_format, columns, self._t_unit)
            if sum(map(len, trial.feed(data, 0.0) + trial.feed(b"", 1.0))) >= ROWS_TO_RECOGNISE:
                self._decode_as(wire_format, columns, self._t_unit)
                self.recognised, self.problem = True, None
                self.numbered_columns = () if self._columns else columns
                return
        self.problem = (
            f"bytes arrive, but no {' or '.join(self._candidates)} rows: {repr(data[-60:])[1:]}. "
            f"Check the baud rate{' and the columns' if self._columns else ''}."
        )


def _numbered_columns(data: bytes) -> tuple[str, ...]:
    """For as many columns as most lines have, if most lines agree."""
    lines = [line.rstrip(b", ") for line in data.splitlines() if line]
    widths = Counter(line.count(b",") + 1 for line in lines if line.isascii() and line[-1:].isdigit())
    for width, count in widths.most_common(1):
        if count > max(2, len(lines) / 2) and width <= MAX_CHANNELS:
            return tuple(f"column{number}" for number in range(1, width + 1))
    return ()

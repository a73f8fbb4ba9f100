"""Bytes in, timed samples out: a decoder and a clock, with no I/O."""

import math
from collections import Counter
from itertools import groupby

import numpy as np

from firmware_bridge.codecs.csv_lines import CsvDecoder
from firmware_bridge.codecs.frames import FrameDecoder
from firmware_bridge.codecs.json_lines import JsonDecoder
from firmware_bridge.codecs.rows import Decoder, Row, Splitter
from firmware_bridge.samples import Samples
from firmware_bridge.settings import StreamFormat, TimeUnit
from firmware_bridge.timing.clock import Clock
from firmware_bridge.timing.pace import PaceCheck

COUNTERS = (
    *("bytes", "rows", "bad_records", "overlong", "bad_values", "missing_values"),
    *("lost_frames", "bad_times", "clock_resets", "clock_wraps"),
)
MAX_NO_ROWS_S = 1.0
"""How long bytes may come without a row before that is a problem."""

_TICKS_PER_S = {"s": 1.0, "ms": 1e3, "us": 1e6}


class Stream:
    def __init__(
        self,
        wire_format: StreamFormat,
        columns: tuple[str, ...] = (),
        t_unit: TimeUnit = "s",
        timeout_s: float = math.inf,
    ) -> None:
        self.counters = Counter(dict.fromkeys(COUNTERS, 0))
        self.problem: str | None = None
        self._clock = Clock(self.counters)
        self._pace = PaceCheck(timeout_s)
        self._no_rows_since_s: float | None = None
        self._last_error = ""
        self._decode_as(wire_format, tuple(columns), t_unit)

    @property
    def holding(self) -> bool:
        """Whether a later `feed`, even of no bytes, may give rows."""
        return self._clock.holding

    @property
    def has_device_time(self) -> bool:
        return self._clock.has_device_time

    def feed(self, data: bytes, monotonic_s: float) -> list[Samples]:
        self.counters["bytes"] += len(data)
        rows: list[Row] = []
        for record in self._splitter.split(data):
            try:
                rows += self._decoder.decode(record)
            except ValueError as error:
                self.counters["bad_records"] += 1
                self._last_error = f"{repr(record[:40])[1:]} was refused: {error}"
        placed = self._clock.place(rows, monotonic_s)
        if placed:
            self._no_rows_since_s, self._last_error = None, ""
            first_t, last_t = placed[0][0], placed[-1][0]
            self.problem = self._pace.problem(first_t, last_t, self._clock.usual_step_s, monotonic_s)
            if self.problem:
                self.counters["bad_times"] += len(placed)
                return []
        elif data:
            self._note_no_rows(bool(rows), monotonic_s)
        return [self._samples(list(run)) for _, run in groupby(placed, lambda pair: id(pair[1].channels))]

    def reconnect(self) -> None:
        """Call after a break in the link, so that the halves of two records are not read as one."""
        self._splitter.reconnect()
        self._decoder.reconnect()
        self.problem, self._no_rows_since_s, self._last_error = None, None, ""

    def _decode_as(self, wire_format: StreamFormat, columns: tuple[str, ...], t_unit: TimeUnit) -> None:
        self.format = wire_format
        self._decoder: Decoder
        if wire_format == "frames":
            self._decoder = FrameDecoder(self.counters)
        else:
            kind = CsvDecoder if wire_format == "csv" else JsonDecoder
            self._decoder = kind(self.counters, columns, _TICKS_PER_S[t_unit])
        self._splitter = Splitter(self._decoder.delimiters, self.counters)

    def _samples(self, placed: list[tuple[float, Row]]) -> Samples:
        values = np.array([row.values for _, row in placed])
        if missing := values.size - int(np.count_nonzero(np.isfinite(values))):
            infinite = np.isinf(values)
            values[infinite] = np.nan
            self.counters.update(missing_values=missing, bad_values=int(np.count_nonzero(infinite)))
        self.counters["rows"] += len(placed)
        return Samples(np.array([t for t, _ in placed]), placed[0][1].channels, values)

    def _note_no_rows(self, decoded: bool, monotonic_s: float) -> None:
        if self._no_rows_since_s is None:
            self._no_rows_since_s = monotonic_s
        if monotonic_s - self._no_rows_since_s < MAX_NO_ROWS_S:
            return
        if decoded:
            self.problem = 'rows arrive, but their time "t" is missing or does not move forward.'
        else:
            cause = f" ({self._last_error})" if self._last_error else ""
            self.problem = f'bytes arrive, but no "{self.format}" rows{cause}. Check format and baud.'

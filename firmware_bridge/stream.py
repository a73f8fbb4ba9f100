"""Bytes in, timed samples out: a decoder and a clock, with no I/O."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np

from firmware_bridge.codecs.csv_lines import CsvDecoder
from firmware_bridge.codecs.frames import FrameDecoder
from firmware_bridge.codecs.json_lines import JsonDecoder
from firmware_bridge.codecs.rows import Decoder, NotSelected, Row, RowBlock, Selection
from firmware_bridge.codecs.witmotion import WitMotionDecoder
from firmware_bridge.samples import Samples
from firmware_bridge.settings import Condition, SourceSettings
from firmware_bridge.timing.clock import Clock
from firmware_bridge.timing.pace import PaceCheck
from firmware_bridge.timing.replays import ReplayFilter
from firmware_bridge.timing.units import TICKS_PER_S, TimeUnit

COUNTERS = (
    *("bytes", "rows", "bad_records", "overlong", "bad_values", "missing_values"),
    *("lost_frames", "bad_times", "clock_resets", "clock_wraps"),
)
MAX_NO_ROWS_S = 1.0
"""How long bytes may come without a row before that is a problem."""
MIN_BLOCK_RECORDS, MAX_BLOCK_RECORDS = 24, 8192


class Stream:
    def __init__(
        self,
        wire_format: str,
        columns: tuple[str, ...] = (),
        t_unit: TimeUnit = "s",
        timeout_s: float = math.inf,
        *,
        rows: str = "",
        where: Mapping[str, Condition] = {},
        fields: Mapping[str, str] = {},
        drops_replays: bool = False,
        on_change: bool = False,
    ) -> None:
        """With `on_change`, rows are timed by arrival: a lone row has no others to confirm its time."""
        self._on_change = on_change
        self.format = wire_format
        self.counters = Counter(dict.fromkeys(COUNTERS, 0))
        self.problem: str | None = None
        selection = Selection(tuple(columns), TICKS_PER_S[t_unit], rows, where, fields)
        self.decoder = _decoder(wire_format, self.counters, selection)
        self._replays = ReplayFilter(self.counters) if drops_replays else None
        self._clock = Clock(self.counters)
        self._pace = PaceCheck(timeout_s)
        self._no_rows_since_s: float | None = None
        self._cause = ""
        """Why there have been no rows since then."""
        self._block_records = MIN_BLOCK_RECORDS

    @classmethod
    def of(cls, settings: SourceSettings, timeout_s: float = math.inf) -> Self:
        return cls(
            settings.format,
            settings.columns,
            settings.t_unit,
            timeout_s,
            rows=settings.rows,
            where=settings.where,
            fields=settings.fields,
            drops_replays=bool(settings.topic),
            on_change=bool(settings.on_change),
        )

    @property
    def holding(self) -> bool:
        """Whether a later `feed`, even of no bytes, may give rows."""
        return self._clock.holding

    @property
    def has_device_time(self) -> bool:
        return self._clock.has_device_time

    def feed(self, data: bytes, monotonic_s: float) -> list[Samples]:
        self.counters["bytes"] += len(data)
        chunks = self._clock.place(self._decode(self.decoder.split(data), monotonic_s), monotonic_s)
        if not chunks:
            if data:
                self._note_no_rows(monotonic_s)
            return []
        self._no_rows_since_s, self._cause = None, ""
        first_t, last_t = float(chunks[0].t[0]), float(chunks[-1].t[-1])
        self.problem = self._pace.problem(first_t, last_t, self._clock.usual_step_s, monotonic_s)
        self.counters["bad_times" if self.problem else "rows"] += sum(map(len, chunks))
        for values in (samples.values for samples in chunks):
            if np.count_nonzero(np.isfinite(values)) < values.size:
                self.counters.update(
                    missing_values=int(np.isnan(values).sum()), bad_values=int(np.isinf(values).sum())
                )
        return [] if self.problem else chunks

    def reconnect(self, mid_record: bool = True) -> None:
        """Call after a break in the link, so that the halves of two records are not read as one."""
        self.decoder.reconnect(mid_record and not self._on_change)
        self.problem, self._no_rows_since_s, self._cause = None, None, ""

    def _decode(self, records: list[bytes], monotonic_s: float) -> list[Row | RowBlock]:
        """In blocks that grow while the records are flawless, and otherwise one by one."""
        decoded: list[Row | RowBlock] = []
        start = 0
        while batch := records[start : start + self._block_records]:
            start += len(batch)
            if len(batch) < MIN_BLOCK_RECORDS or self._replays or self._on_change:
                decoded += self._decode_each(batch, monotonic_s)
            elif block := self.decoder.decode_block(batch):
                decoded.append(block)
                self._block_records = min(4 * self._block_records, MAX_BLOCK_RECORDS)
            else:
                decoded += self._decode_each(batch, monotonic_s)
                self._block_records = MIN_BLOCK_RECORDS
        return decoded

    def _decode_each(self, records: Sequence[bytes], monotonic_s: float) -> list[Row]:
        rows: list[Row] = []
        for record in records:
            try:
                rows += self.decoder.decode(record)
            except ValueError as error:
                refusal = f'"{record[:40].decode(errors="ignore")}"' if is_text(record) else "a record"
                refusal = " ".join(f"{refusal} was refused: {error}"[:300].split())
                refusal = "".join(filter(str.isprintable, refusal))
                if isinstance(error, NotSelected):
                    self.counters["unselected_records"] += 1
                    if self._on_change:
                        self._no_rows_since_s = None
                else:
                    self.counters["bad_records"] += 1
                    self.decoder.note = refusal
                is_readable = is_text(record) and self.format in ("csv", "jsonl")
                self._cause = f'no "{self.format}" rows ({refusal}).'
                self._cause += "" if is_readable else " Check format and baud."
        if self._on_change:
            return [row._replace(device_s=None) for row in rows]
        if rows:
            self._cause = 'their time "t" is missing or does not move forward. Check t_unit.'
            if self._replays and not (rows := self._replays.fresh(rows, monotonic_s)):
                self._cause = "their rows are old ones, sent again."
        return rows

    def _note_no_rows(self, monotonic_s: float) -> None:
        if self._no_rows_since_s is None:
            self._no_rows_since_s = monotonic_s
        if monotonic_s - self._no_rows_since_s >= MAX_NO_ROWS_S:
            self.problem = "bytes arrive, but " + (
                self._cause or f'no "{self.format}" rows. Check format and baud.'
            )


def _decoder(wire_format: str, counters: Counter[str], selection: Selection) -> Decoder:
    if wire_format in ("csv", "jsonl"):
        return (CsvDecoder if wire_format == "csv" else JsonDecoder)(counters, selection)
    return {"frames": FrameDecoder, "witmotion": WitMotionDecoder}[wire_format](counters)


def is_text(record: bytes) -> bool:
    text = record[:200].decode(errors="replace").expandtabs()
    return text.isprintable() and "\ufffd" not in text[:-1]

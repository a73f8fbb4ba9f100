"""Decides what to ask on the bus and which replies to believe. It has no I/O and no clock.

A reply does not say which address it is for, so a late one can pass for the answer to a later
request. These rules keep that from giving one register another's value:

- A reply must match the request in unit, function and length.
- After a time-out the bus is drained and the unit is backed off.
- A unit's requests always go in one order, and its readings count only if all were answered.
- While a unit with look-alike replies may still owe n of them, each request is sent n + 1 times.
  A unit answers in order, so the last reply is to that request, however far behind the unit is.
- It must then stay quiet for a time-out. One reply too many voids its readings.
"""

import math
from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

import numpy as np

from firmware_bridge.modbus.plan import RegisterBlock, blocks_by_unit, frame_gap_s, wire_s
from firmware_bridge.modbus.rtu import (
    EXCEPTION_FLAG,
    MAX_RESPONSE_BYTES,
    Response,
    first_response,
    read_request,
)
from firmware_bridge.samples import Samples
from firmware_bridge.settings import SourceSettings

COUNTERS = ("rows", "requests", "timeouts", "stray_replies", "refusals", "noise_bytes", "bad_values")
FIRST_BACKOFF_S = 0.5
MAX_BACKOFF_S = 16.0
LATEST_REPLY_S = 15.0
"""A request that is still unanswered after this long was lost."""
FAILED_PROBES_PER_CYCLE = 2
MAX_ROW_AGE_S = 1.0

_EXCEPTIONS = {1: "it lacks that table", 2: "it lacks that address", 4: "it has failed", 6: "it is busy"}

T = TypeVar("T")
Waiting: TypeAlias = Generator[float, None, T]
"""A step of the poll cycle. It yields the monotonic time until which it waits, unless bytes come sooner."""


@dataclass
class _Unit:
    number: int
    blocks: list[RegisterBlock]
    misses: int = 0
    """Polls in a row that failed."""
    unanswered_s: list[float] = field(default_factory=list)
    """When each reply that may yet come was given up on."""
    retry_s: float = -math.inf
    refusal: str = ""

    @property
    def has_look_alikes(self) -> bool:
        return len({(block.function, block.data_bytes) for block in self.blocks}) < len(self.blocks)


class Master:
    def __init__(self, settings: SourceSettings) -> None:
        self.counters = Counter(dict.fromkeys(COUNTERS, 0))
        self.due_s = 0.0
        self._settings = settings
        self._channels = settings.channels or ()
        self._units = [_Unit(number, blocks) for number, blocks in blocks_by_unit(settings).items()]
        self._unit_by_number = {unit.number: unit for unit in self._units}
        self._monotonic_s = 0.0
        self._heard_s = -math.inf
        self._received = b""
        self._echo = b""
        self._replies: list[Response] = []
        self._strays: set[int] = set()
        self._request = b""
        self._readings: dict[int, float] = {}
        self._read_s = 0.0
        self._row_s = -math.inf
        self._chunks: list[Samples] = []
        self._steps = self._cycles()
        self._origin_s = 0.0

    @property
    def problem(self) -> str | None:
        silent = [str(unit.number) for unit in self._units if unit.misses > 1]
        if len(silent) == len(self._units):
            return "no unit answers. Check the wiring, baud, parity and unit numbers."
        causes = [f"no answer from unit {', '.join(silent)}."] if silent else []
        causes += [unit.refusal for unit in self._units if unit.refusal][:3]
        return " ".join(causes) or None

    def step(self, received: bytes, monotonic_s: float) -> tuple[bytes, list[Samples]]:
        """Takes what came from the bus. Returns what to send at once, and any finished rows."""
        self._monotonic_s = monotonic_s
        if received:
            self._heard_s = monotonic_s
            self._parse(received)
        self.due_s = next(self._steps)
        result = self._request, self._chunks
        self._request, self._chunks = b"", []
        return result

    def _cycles(self) -> Waiting[None]:
        start_s = self._origin_s = self._row_s = self._monotonic_s
        while True:
            for unit in self._units:
                if unit.misses <= 1 and unit.retry_s <= self._monotonic_s:
                    yield from self._poll_unit(unit)
            self._finish_row()
            yield from self._probe_dead_units()
            self._finish_row()
            start_s = max(start_s + self._settings.interval_s, self._monotonic_s)
            yield from self._drain(start_s)

    def _probe_dead_units(self) -> Waiting[None]:
        due = [unit for unit in self._units if unit.misses > 1 and unit.retry_s <= self._monotonic_s]
        failures = 0
        for unit in sorted(due, key=lambda unit: unit.retry_s):
            yield from self._poll_unit(unit)
            failures += unit.misses > 0
            if failures == FAILED_PROBES_PER_CYCLE:
                return

    def _poll_unit(self, unit: _Unit) -> Waiting[None]:
        self._discard_replies()
        self._strays.clear()
        unit.unanswered_s = [s for s in unit.unanswered_s if self._monotonic_s - s < LATEST_REPLY_S]
        readings = yield from self._read(unit)
        if readings is None:
            unit.misses += 1
            backoff_s = min(FIRST_BACKOFF_S * 2 ** min(unit.misses - 1, 10), MAX_BACKOFF_S)
            unit.retry_s = self._monotonic_s + max(backoff_s, 2 * self._settings.reply_timeout_s)
            yield from self._drain(self._monotonic_s + self._settings.reply_timeout_s / 2)
        else:
            unit.misses = 0
            self._readings |= readings
            self._read_s = self._monotonic_s
        if self._monotonic_s - self._row_s >= MAX_ROW_AGE_S + self._settings.interval_s:
            self._finish_row()

    def _read(self, unit: _Unit) -> Waiting[dict[int, float] | None]:
        readings: dict[int, float] = {}
        refusal = ""
        owed = len(unit.unanswered_s) if unit.has_look_alikes else 0
        for block in unit.blocks:
            for _ in range(owed + 1):
                reply = yield from self._ask(unit.number, block)
                if reply is None:
                    self.counters["timeouts"] += 1
                    unit.unanswered_s.append(self._monotonic_s)
                    return None
            assert reply
            if reply.function & EXCEPTION_FLAG:
                self.counters["refusals"] += 1
                reason = _EXCEPTIONS.get(reply.data[0], f"exception {reply.data[0]}")
                refusal = f"unit {unit.number} refuses {block.first.table} {block.first.address}: {reason}."
            else:
                readings |= block.readings(reply.data)
        if owed:
            yield from self._drain(self._monotonic_s + self._settings.reply_timeout_s)
            if unit.number in self._strays:
                return None
        unit.refusal = refusal
        return readings

    def _ask(self, unit: int, block: RegisterBlock) -> Waiting[Response | None]:
        timeout_s = wire_s(block, self._settings) + self._settings.reply_timeout_s
        gap_s = frame_gap_s(self._settings)
        give_up_s = self._monotonic_s + timeout_s
        while self._monotonic_s < min(self._heard_s + gap_s, give_up_s):
            yield from self._drain(self._heard_s + gap_s)
        self._discard_replies()
        self.counters["noise_bytes"] += len(self._received)
        self._received = b""
        self._request = self._echo = read_request(unit, block.function, block.first.address, block.count)
        self.counters["requests"] += 1
        answers = {(unit, block.function, block.data_bytes), (unit, block.function | EXCEPTION_FLAG, 1)}
        deadline_s = self._monotonic_s + timeout_s
        while self._monotonic_s < deadline_s:
            yield deadline_s
            for reply in self._replies:
                if (reply.unit, reply.function, len(reply.data)) in answers:
                    self._replies.remove(reply)
                    return reply
            self._discard_replies()
        return None

    def _drain(self, until_s: float) -> Waiting[None]:
        while True:
            yield until_s
            self._discard_replies()
            if self._monotonic_s >= until_s:
                return

    def _discard_replies(self) -> None:
        for reply in self._replies:
            self.counters["stray_replies"] += 1
            self._strays.add(reply.unit)
            if unit := self._unit_by_number.get(reply.unit):
                del unit.unanswered_s[:1]
        self._replies.clear()

    def _parse(self, data: bytes) -> None:
        received = self._received + data
        # More than two replies at once is not a working bus, and searching it all would be slow.
        self._received = received[-2 * MAX_RESPONSE_BYTES :]
        self.counters["noise_bytes"] += len(received) - len(self._received)
        if self._echo and self._echo in self._received:
            self._received, self._echo = self._received.replace(self._echo, b"", 1), b""
        while found := first_response(self._received):
            reply, start, end = found
            self._replies.append(reply)
            self.counters["noise_bytes"] += start
            self._received = self._received[end:]

    def _finish_row(self) -> None:
        self._row_s = self._monotonic_s
        if not self._readings:
            return
        values = np.full((1, len(self._channels)), math.nan)
        finite = {column: value for column, value in self._readings.items() if math.isfinite(value)}
        values[0, list(finite)] = list(finite.values())
        self.counters.update(rows=1, bad_values=len(self._readings) - len(finite))
        self._chunks.append(Samples(np.array([self._read_s - self._origin_s]), self._channels, values))
        self._readings = {}

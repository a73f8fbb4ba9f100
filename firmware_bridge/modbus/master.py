"""Decides what to ask on the bus and which replies to believe. It has no I/O and no clock.

An RTU reply does not say which request it is for, so a late one can pass for the answer to a later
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
from typing import TypeAlias, TypeVar

import numpy as np

from firmware_bridge.modbus.framing import EXCEPTION_FLAG, Framing, Response, RtuFraming, TcpFraming
from firmware_bridge.modbus.plan import RegisterBlock, blocks_by_unit, pause_s, reply_timeout_s, wire_s
from firmware_bridge.modbus.units import (
    ILLEGAL_ADDRESS,
    ILLEGAL_VALUE,
    RECOVERY_PAUSE_S,
    Unit,
    is_from_gateway,
    problems,
    refusal,
    workarounds,
)
from firmware_bridge.samples import Samples
from firmware_bridge.settings import SourceSettings

COUNTERS = ("rows", "requests", "timeouts", "stray_replies", "refusals", "noise_bytes", "bad_values")
LATEST_REPLY_S = 15.0
"""A request that is still unanswered after this long was lost."""
FAILED_PROBES_PER_CYCLE = 2
MAX_ROW_AGE_S = 1.0

T = TypeVar("T")
Waiting: TypeAlias = Generator[float, None, T]
"""A step of the poll cycle. It yields the monotonic time until which it waits, unless bytes come sooner."""


class Master:
    def __init__(self, settings: SourceSettings) -> None:
        self.counters = Counter(dict.fromkeys(COUNTERS, 0))
        self.due_s = 0.0
        self._settings = settings
        self._timeout_s = reply_timeout_s(settings)
        self._framing: Framing = (TcpFraming if settings.format == "modbus-tcp" else RtuFraming)(
            self.counters
        )
        self._channels = settings.channels or ()
        self._units = [Unit(number, blocks) for number, blocks in blocks_by_unit(settings).items()]
        self._unit_by_number = {unit.number: unit for unit in self._units}
        self._monotonic_s = 0.0
        self._heard_s = -math.inf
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
        wiring = "the wiring, baud, parity and unit numbers"
        if self._settings.link == "socket":
            wiring = '`units`, and whether the server wants format "modbus-tcp" or "modbus"'
        return " ".join(problems(self._units, wiring, self._monotonic_s)) or None

    @property
    def note(self) -> str | None:
        return " ".join(workarounds(self._units)) or None

    def reconnect(self) -> None:
        self._framing.reset()
        for unit in self._units:
            unit.retry_s = -math.inf

    def step(self, received: bytes, monotonic_s: float) -> tuple[bytes, list[Samples]]:
        """Takes what came from the bus. Returns what to send at once, and any finished rows."""
        self._monotonic_s = monotonic_s
        if received:
            self._heard_s = monotonic_s
            self._replies += self._framing.responses(received)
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

    def _poll_unit(self, unit: Unit) -> Waiting[None]:
        self._discard_replies()
        self._strays.clear()
        latest_s = LATEST_REPLY_S + self._timeout_s
        unit.unanswered_s = [s for s in unit.unanswered_s if self._monotonic_s - s < latest_s]
        readings = yield from self._read(unit)
        if readings is None:
            unit.missed(self._monotonic_s, 2 * self._timeout_s)
            if not self._framing.names_requests:
                yield from self._drain(self._monotonic_s + self._timeout_s / 2)
        else:
            unit.answered()
            self._readings |= readings
            self._read_s = self._monotonic_s
        if self._monotonic_s - self._row_s >= MAX_ROW_AGE_S + self._settings.interval_s:
            self._finish_row()

    def _read(self, unit: Unit) -> Waiting[dict[int, float] | None]:
        readings: dict[int, float] = {}
        refused = ""
        owed = len(unit.unanswered_s) if unit.has_look_alikes and not self._framing.names_requests else 0
        index = 0
        while index < len(unit.blocks):
            block = unit.blocks[index]
            for _ in range(owed + 1):
                if (reply := (yield from self._ask(unit, block))) is None:
                    return None
            assert reply
            if reply.function & EXCEPTION_FLAG:
                self.counters["refusals"] += 1
                if is_from_gateway(reply):
                    unit.is_behind_gateway, unit.refusal = True, ""
                    return None
                # Units with a cap on a request's length give either of these.
                if reply.data[0] in (ILLEGAL_ADDRESS, ILLEGAL_VALUE) and (halves := block.halves()):
                    unit.blocks[index : index + 1], unit.was_split = halves, True
                    owed = 0 if self._framing.names_requests else len(unit.unanswered_s)
                    continue
                refused = refused or refusal(unit.number, block, reply.data[0])
            else:
                readings |= block.readings(reply.data)
            index += 1
        if owed:
            yield from self._drain(self._monotonic_s + self._timeout_s)
            if unit.number in self._strays:
                return None
        unit.refusal = refused
        return readings

    def _ask(self, unit: Unit, block: RegisterBlock) -> Waiting[Response | None]:
        timeout_s = wire_s(block, self._settings) + self._timeout_s
        quiet_s = max(pause_s(self._settings), RECOVERY_PAUSE_S if unit.paused_polls else 0.0)
        give_up_s = self._monotonic_s + quiet_s + timeout_s
        while self._monotonic_s < min(self._heard_s + quiet_s, give_up_s):
            yield from self._drain(self._heard_s + quiet_s)
        self._discard_replies()
        self._request = self._framing.request(unit.number, block.function, block.first.address, block.count)
        self.counters["requests"] += 1
        answers = {(block.function, block.data_bytes), (block.function | EXCEPTION_FLAG, 1)}
        sent_s, shortened = self._monotonic_s, ""
        while self._monotonic_s < sent_s + timeout_s:
            yield sent_s + timeout_s
            for reply in self._replies:
                if reply.unit != unit.number or not reply.may_be_current:
                    continue
                if (reply.function, len(reply.data)) in answers:
                    self._replies.remove(reply)
                    return reply
                if reply.function == block.function and not unit.unanswered_s and not block.first.is_bit:
                    given = len(reply.data) // 2
                    shortened = f"unit {unit.number} cuts its replies short. Set max_registers = {given}."
            self._discard_replies()
        self.counters["timeouts"] += 1
        unit.refusal = shortened
        if not shortened:
            unit.unanswered_s.append(sent_s)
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
                unit.heard_stray(reply, self._monotonic_s)
        self._replies.clear()

    def _finish_row(self) -> None:
        self._row_s = self._monotonic_s
        if not self._readings:
            return
        values = np.full((1, len(self._channels)), math.nan)
        values[0, list(self._readings)] = list(self._readings.values())
        self.counters.update(rows=1, bad_values=sum(not math.isfinite(v) for v in self._readings.values()))
        self._chunks.append(Samples(np.array([self._read_s - self._origin_s]), self._channels, values))
        self._readings = {}

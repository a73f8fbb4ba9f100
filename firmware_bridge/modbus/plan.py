"""Which requests read a source's registers, and how long they take."""

import math
import struct
from collections import defaultdict
from dataclasses import dataclass

from firmware_bridge.modbus.framing import FUNCTIONS, RTU_REQUEST_BYTES, RTU_RESPONSE_OVERHEAD_BYTES
from firmware_bridge.modbus.registers import Register
from firmware_bridge.settings import SourceSettings

MAX_BITS_PER_READ = 2000
ASSUMED_TURNAROUND_S = 0.02
"""A unit's time to answer, and a USB adapter's to pass the answer on."""

_STRUCT_FORMATS = {
    "uint16": ">H",
    "int16": ">h",
    "uint32": ">I",
    "int32": ">i",
    "float32": ">f",
    "uint64": ">Q",
    "int64": ">q",
    "float64": ">d",
}
_STEPS = {"big": 1, "little": -1}


@dataclass(frozen=True)
class Field:
    column: int
    register: Register


@dataclass(frozen=True)
class RegisterBlock:
    """Neighbouring addresses of one table, read by one request."""

    fields: tuple[Field, ...]

    @property
    def first(self) -> Register:
        return self.fields[0].register

    @property
    def function(self) -> int:
        return FUNCTIONS[self.first.table]

    @property
    def count(self) -> int:
        return (
            max(field.register.address + field.register.width for field in self.fields) - self.first.address
        )

    @property
    def data_bytes(self) -> int:
        return math.ceil(self.count / 8) if self.first.is_bit else 2 * self.count

    def halves(self) -> list["RegisterBlock"]:
        """Nothing, if all its fields are at one address."""
        addresses = sorted({field.register.address for field in self.fields})
        middle = addresses[len(addresses) // 2]
        low = tuple(field for field in self.fields if field.register.address < middle)
        return [RegisterBlock(low), RegisterBlock(self.fields[len(low) :])] if low else []

    def readings(self, data: bytes) -> dict[int, float]:
        """By column."""
        return {field.column: self._reading(field.register, data) for field in self.fields}

    def _reading(self, register: Register, data: bytes) -> float:
        index = register.address - self.first.address
        raw: float
        if register.is_bit:
            raw = data[index // 8] >> index % 8 & 1
        else:
            words = [data[2 * n : 2 * n + 2] for n in range(index, index + register.width)]
            ordered = (word[:: _STEPS[register.byte_order]] for word in words[:: _STEPS[register.word_order]])
            (raw,) = struct.unpack(_STRUCT_FORMATS[register.type], b"".join(ordered))
            if register.bit is not None:
                raw = int(raw) >> register.bit & 1
        return register.scaled(raw)


def blocks_by_unit(settings: SourceSettings) -> dict[int, list[RegisterBlock]]:
    """Gaps are never read across: many units refuse a request that touches an unused address."""
    points = [(unit, entry) for entry in settings.registers.values() for unit in settings.units_with(entry)]
    fields = [(unit, Field(column, register)) for column, (unit, register) in enumerate(points)]
    plan: dict[int, list[RegisterBlock]] = defaultdict(list)
    for unit, field in sorted(fields, key=lambda f: (f[0], f[1].register.table, f[1].register.address)):
        blocks = plan[unit]
        if blocks and _extends(blocks[-1], field.register, settings.max_registers):
            blocks[-1] = RegisterBlock((*blocks[-1].fields, field))
        else:
            blocks.append(RegisterBlock((field,)))
    return dict(plan)


def _extends(block: RegisterBlock, register: Register, max_registers: int) -> bool:
    index = register.address - block.first.address
    limit = MAX_BITS_PER_READ if register.is_bit else max_registers
    return register.table == block.first.table and index <= block.count and index + register.width <= limit


def _character_s(settings: SourceSettings) -> float:
    return (9 + (settings.parity != "none") + settings.stop_bits) / settings.baud


def _frame_gap_s(settings: SourceSettings) -> float:
    return max(3.5 * _character_s(settings), 0.00175)


def pause_s(settings: SourceSettings) -> float:
    """The silence that must come before a request."""
    return max(_frame_gap_s(settings), settings.pause_s)


def reply_timeout_s(settings: SourceSettings) -> float:
    return settings.reply_timeout_s or (0.2 if settings.link == "device" else 0.5)


def wire_s(block: RegisterBlock, settings: SourceSettings) -> float:
    """How long a request and its reply occupy the bus."""
    characters = RTU_REQUEST_BYTES + RTU_RESPONSE_OVERHEAD_BYTES + block.data_bytes
    return characters * _character_s(settings) + _frame_gap_s(settings) + pause_s(settings)


def cycle_s(settings: SourceSettings) -> float:
    """An estimate of the time to read every unit once, when all answer."""
    plan = blocks_by_unit(settings).values()
    return sum(wire_s(block, settings) + ASSUMED_TURNAROUND_S for blocks in plan for block in blocks)


def longest_silence_s(settings: SourceSettings) -> float:
    """How long a healthy unit may go unread, should all the others turn slow or die at once."""
    plan = blocks_by_unit(settings).values()
    worst_cycle_s = sum(
        sum(wire_s(block, settings) + reply_timeout_s(settings) for block in blocks)
        + reply_timeout_s(settings)
        for blocks in plan
    )
    return worst_cycle_s + 2 * max(settings.interval_s, 1.0)

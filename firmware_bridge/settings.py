"""One `[[source]]` table of a config."""

import math
from collections import Counter
from typing import Annotated, Literal, TypeAlias

import msgspec
from msgspec import Meta

from firmware_bridge.number_ranges import unit_numbers

MAX_CHANNELS = 4096
TIME_COLUMN = "t"

StreamFormat: TypeAlias = Literal["frames", "csv", "jsonl"]
TimeUnit: TypeAlias = Literal["s", "ms", "us"]
Table: TypeAlias = Literal["coil", "discrete", "holding", "input"]
Seconds: TypeAlias = Annotated[float, Meta(ge=0.01, le=86_400)]

_SERIAL_KEYS = ("port", "baud", "parity", "stop_bits")
_KEYS_OF_FORMAT = {
    "frames": _SERIAL_KEYS,
    "csv": (*_SERIAL_KEYS, "columns", "t_unit"),
    "jsonl": (*_SERIAL_KEYS, "columns", "t_unit"),
    "modbus": (*_SERIAL_KEYS, "units", "registers", "interval_s", "reply_timeout_s"),
    "drb": ("path", "interval_s"),
}


class Register(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One value of a Modbus unit. The reading is `raw * scale + offset`."""

    table: Table
    address: Annotated[int, Meta(ge=0, le=0xFFFF)]
    type: Literal["uint16", "int16", "uint32", "int32", "float32"] = "uint16"
    word_order: Literal["big", "little"] = "big"
    scale: float = 1.0
    offset: float = 0.0
    units: str | tuple[int, ...] = ()
    """The units that have it, when not all of the source's do."""

    def __post_init__(self) -> None:
        if self.is_bit and self.type != "uint16":
            raise ValueError(f'the table "{self.table}" holds single bits. Remove "type".')
        if self.address + self.width > 0x10000:
            raise ValueError(f"a {self.type} takes two registers, and 65535 is the last.")
        if not (self.scale and math.isfinite(self.scale) and math.isfinite(self.offset)):
            raise ValueError("scale and offset must be finite, and scale must not be 0.")

    @property
    def is_bit(self) -> bool:
        return self.table in ("coil", "discrete")

    @property
    def width(self) -> int:
        """How many addresses it takes."""
        return 2 if self.type.endswith("32") else 1


class SourceSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    port: str = ""
    format: Literal["frames", "csv", "jsonl", "modbus", "drb"] = "frames"
    baud: Annotated[int, Meta(ge=50, le=12_000_000)] = 115_200
    parity: Literal["none", "even", "odd"] = "none"
    stop_bits: Literal[1, 2] = 1
    timeout_s: Seconds | None = None
    """The silence after which the source counts as dead. By default it follows the format."""
    columns: tuple[str, ...] = ()
    t_unit: TimeUnit = "s"
    units: str | tuple[int, ...] = ()
    registers: dict[str, Register] = {}
    interval_s: Seconds = 1.0
    reply_timeout_s: Seconds = 0.2
    path: str = ""

    def __post_init__(self) -> None:
        location = "path" if self.format == "drb" else "port"
        if not getattr(self, location).strip() or "\0" in getattr(self, location):
            raise ValueError(f'the format "{self.format}" needs a "{location}".')
        self._refuse_keys_of_other_formats()
        if self.format == "modbus":
            self._check_registers()
        if len(self.channels or ()) > MAX_CHANNELS:
            raise ValueError(f"has more than {MAX_CHANNELS} channels. Spread them over several ports.")
        if self.columns:
            self._check_columns()

    @property
    def channels(self) -> tuple[str, ...] | None:
        """The channels that it will give, or None when only the device can tell."""
        if self.format == "modbus":
            return tuple(
                f"{name}_{unit}" for name, entry in self.registers.items() for unit in self.units_with(entry)
            )
        return tuple(name for name in self.columns if name != TIME_COLUMN) if self.columns else None

    def units_with(self, register: Register) -> tuple[int, ...]:
        return unit_numbers(register.units or self.units)

    def _refuse_keys_of_other_formats(self) -> None:
        for field in msgspec.structs.fields(self):
            formats = [name for name, keys in _KEYS_OF_FORMAT.items() if field.name in keys]
            if (
                formats
                and self.format not in formats
                and getattr(self, field.name) not in (field.default, {})
            ):
                choices = " or ".join(f'"{name}"' for name in formats)
                raise ValueError(
                    f'"{field.name}" does not apply to the format "{self.format}". '
                    f"Remove it, or set format to {choices}."
                )

    def _check_columns(self) -> None:
        for name, count in Counter(self.columns).items():
            if not name or name != name.strip() or "," in name:
                raise ValueError(f'columns: "{name}" is not a name. Write them like ["t", "left", "right"].')
            if count > 1:
                raise ValueError(f'columns: "{name}" is there twice. Give each column its own name.')
        if not self.channels:
            raise ValueError('columns: name at least one channel beside "t".')

    def _check_registers(self) -> None:
        if not self.registers:
            raise ValueError('names no registers. Add one: registers.flow = {table = "input", address = 0}')
        for name, register in self.registers.items():
            units = self.units_with(register)
            if not units:
                raise ValueError(f'no unit is named for the register "{name}". Add, say, units = "1-40".')
            if not 1 <= min(units) <= max(units) <= 247:
                raise ValueError("units: Modbus units are numbered from 1 to 247.")

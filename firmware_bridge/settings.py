"""One `[[source]]` table of a config."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, TypeAlias

import msgspec
from msgspec import Meta

from firmware_bridge.modbus.registers import Register, unit_numbers

MAX_CHANNELS = 4096
TIME_COLUMN = "t"

StreamFormat: TypeAlias = Literal["frames", "csv", "jsonl"]
TimeUnit: TypeAlias = Literal["s", "ms", "us"]
Seconds: TypeAlias = Annotated[float, Meta(ge=0.01, le=86_400)]

_SERIAL_KEYS = ("port", "baud", "parity", "stop_bits")
_KEYS_OF_FORMAT = {
    "frames": _SERIAL_KEYS,
    "csv": (*_SERIAL_KEYS, "columns", "t_unit"),
    "jsonl": (*_SERIAL_KEYS, "columns", "t_unit"),
    "modbus": (*_SERIAL_KEYS, "units", "registers", "interval_s", "reply_timeout_s"),
    "drb": ("path", "interval_s"),
}
"""The first says where the source is."""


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
        location = _KEYS_OF_FORMAT[self.format][0]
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

    @property
    def gives_slices(self) -> bool:
        """Whether each read is a slice of findings, even an empty one. Monitors then see no silence."""
        return self.format == "drb"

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


class FindingsSettings(SourceSettings, frozen=True, kw_only=True):
    """Those of a `drb` source, with the model whose states its file names."""

    states: Mapping[str, Sequence[str]]
    """By node."""
    slice_s: float = 1.0

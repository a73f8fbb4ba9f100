"""A program, the part that it runs on, and how the channels are wired to that part's pins."""

import math
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from msgspec import Meta

from edge.core.arrays import FloatArray
from edge.core.documents import convert, convert_each, read_bytes, read_toml
from edge.core.errors import InputError, suggest
from edge.recordings.capture import Layout
from hil.avr.toolchain import built_folder

REFERENCE = ("foot", "valve")
FLOATING = -1.0
ADC_COUNTS = 1023
TOLERANCE_COUNTS = 3
_AVR_MACHINE = (83).to_bytes(2, "little")

FileName = Annotated[str, Meta(pattern=r"^[^\x00]+$")]
Millivolts = Annotated[float, Meta(ge=0, le=6000)]
Number = Annotated[float, Meta(ge=-1e30, le=1e30)]


class Wire(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    adc: Annotated[int, Meta(ge=0)] | None = None
    pin: str | None = None
    """Beside `adc`, the pin whose pull-up decides what that input reads while it floats."""

    def __post_init__(self) -> None:
        if self.adc is None and self.pin is None:
            raise ValueError('give an ADC input, such as adc = 0, or a pin, such as pin = "PD2".')
        if (self.adc or 0) > 7:
            raise ValueError("simavr feeds only the ADC inputs 0 to 7.")
        pins = (f"P{port}{bit}" for port in "ABCDEFGHJKL" for bit in range(8))
        if self.pin is not None and self.pin not in pins:
            raise ValueError('name the pin as the data sheet does. An Uno\'s pin 2 is "PD2".')

    @property
    def place(self) -> str:
        return self.pin or "" if self.adc is None else f"ADC input {self.adc}"


class Input(Wire, frozen=True):
    scale: Number | None = None
    offset: Number = 0.0
    """An ADC input gets reading * scale + offset, in millivolts."""
    curve: tuple[tuple[Number, Millivolts], ...] = ()
    min: Number = -1e30
    max: Number = 1e30
    missing_mv: Millivolts | None = None
    active: Literal["low", "high"] | None = None
    tolerance: Annotated[float, Meta(ge=0)] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.adc is None:
            if not self.active or self.scale or self.offset or self.curve:
                raise ValueError('a pin needs active = "low" or "high", and takes no scale or curve.')
        elif self.active or bool(self.scale) == bool(self.curve) or (self.curve and self.offset):
            raise ValueError("an ADC input needs a scale in millivolts per unit, or else a curve.")
        if len(self.curve) == 1 or any(a[0] >= b[0] or a[1] == b[1] for a, b in pairwise(self.curve)):
            raise ValueError("curve has two or more pairs of a rising reading and changing millivolts.")
        if self.min >= self.max:
            raise ValueError("min must be below max.")

    def millivolts(self, readings: FloatArray, supply_mv: float) -> FloatArray:
        if self.active:  # A contact to ground leaves the pin to its pull-up.
            on, off = (0.0, FLOATING) if self.active == "low" else (supply_mv, 0.0)
            levels = np.where(readings >= 0.5, on, off)
        elif self.curve:
            levels = np.interp(readings.clip(self.min, self.max), *np.transpose(self.curve))
        else:
            levels = (readings.clip(self.min, self.max) * (self.scale or 1) + self.offset).clip(0, supply_mv)
        return np.where(np.isnan(readings), FLOATING if self.missing_mv is None else self.missing_mv, levels)

    def sensed(self, readings: FloatArray, supply_mv: float) -> FloatArray:
        """What a faultless program would make of the levels."""
        if self.active:
            return np.where(np.isnan(readings), math.nan, readings >= 0.5)
        if self.curve:
            ends = [self.curve[0][0], self.curve[-1][0]]
        else:
            ends = sorted((mv - self.offset) / (self.scale or 1) for mv in (0, supply_mv))
        return readings.clip(self.min, self.max).clip(ends[0], ends[1])

    def allowed_error(self, supply_mv: float) -> float:
        if self.tolerance is not None or self.active:
            return self.tolerance or 0.0
        slopes = [(b[1] - a[1]) / (b[0] - a[0]) for a, b in pairwise(self.curve)] or [self.scale or 1]
        return TOLERANCE_COUNTS * supply_mv / ADC_COUNTS / min(map(abs, slopes))


class Fixed(Wire, frozen=True, kw_only=True):
    """A steady level, such as a sensor's supply or a strap that says that it is fitted."""

    mv: Millivolts
    needs: tuple[str, ...] = ()
    """It floats unless all of these channels have a reading."""


class Firmware(Layout, frozen=True, kw_only=True):
    file: FileName
    part: Annotated[str, Meta(pattern=r"^\w{1,32}\Z")]
    clock_hz: Annotated[float, Meta(ge=32_000, le=32_000_000)]
    inputs: dict[str, Input]
    fixed: Annotated[tuple[Fixed, ...], Meta(max_length=64)] = ()
    supply_mv: Annotated[float, Meta(ge=1000, le=6000)] = 5000.0
    aref_mv: Annotated[float, Meta(ge=500, le=6000)] | None = None
    uart: Annotated[int, Meta(ge=0, le=3)] = 0
    lag_s: Annotated[float, Meta(ge=0.1, le=3600)] = 0.5
    """The longest from a level on a pin to the last row that shows it."""

    def __post_init__(self) -> None:
        if self.format is None:
            raise ValueError('say what it sends: format = "csv", "jsonl", "frames" or "witmotion".')
        places = [*(wire.place for wire in self.inputs.values()), *{wire.place for wire in self.fixed}]
        if twins := [place for place, count in Counter(places).items() if count > 1]:
            raise ValueError(f"{twins[0]} is wired twice. Give each channel its own.")
        for name in (name for wire in self.fixed for name in wire.needs if name not in self.inputs):
            raise ValueError(f'fixed: needs "{name}", which is no input. {suggest(name, self.inputs)}')

    @property
    def wires(self) -> list[Wire]:
        return list({wire.place: wire for wire in (*self.inputs.values(), *self.fixed)}.values())

    def levels(self, readings: Mapping[str, FloatArray], rows: int) -> FloatArray:
        """Millivolts, in rows by `wires`. A channel that is left out is a sensor that is absent."""
        known = {name: readings.get(name, np.full(rows, math.nan)) for name in self.inputs}
        levels = {w.place: w.millivolts(known[name], self.supply_mv) for name, w in self.inputs.items()}
        for wire in self.fixed:
            present = ~np.isnan(sum((known[name] for name in wire.needs), np.zeros(rows)))
            levels[wire.place] = np.where(present, wire.mv, levels.get(wire.place, FLOATING))
        return np.reshape(list(levels.values()), (len(levels), rows)).T


def load_firmware(reference: str | Firmware, folder: Path) -> Firmware:
    """From a shipped name, a TOML file's path or a table. The result names its program by a full path."""
    if isinstance(reference, str):
        is_shipped = reference in REFERENCE
        if not is_shipped and not reference.lower().endswith(".toml"):
            raise InputError(
                f'firmware: "{reference}" is not "foot", "valve" or a .toml file. '
                "Name a program as the file of a [firmware] table, with its part, clock_hz and inputs."
            )
        path = Path(__file__).with_name(f"{reference}.toml") if is_shipped else folder / reference
        document = read_toml(path)
        convert_each(document.get("inputs"), Input, f"{path}: inputs")
        reference = convert(document, Firmware, str(path))
        folder = built_folder() if is_shipped else path.parent
    _check_program(folder / reference.file)
    return msgspec.structs.replace(reference, file=str(folder / reference.file))


def _check_program(path: Path) -> None:
    """simavr would crash on a wrong file, or run the part of it that it can read."""
    if not path.exists():
        raise InputError(f"firmware: {path} does not exist. Build it first.")
    content = read_bytes(path)
    if content[:4] == b"\x7fELF":
        if content[18:20] != _AVR_MACHINE:
            raise InputError(f"firmware: {path} was built for another processor. The rig emulates only AVR.")
    elif content[:1] != b":":
        raise InputError(f"firmware: {path} is neither ELF nor Intel hex. Name the compiled program.")
    elif not _is_whole_hex(content):
        raise InputError(f"firmware: {path} is damaged or cut off. Build it again.")


def _is_whole_hex(content: bytes) -> bool:
    try:
        records = [bytes.fromhex(line[1:].decode()) for line in content.split()]
    except ValueError:
        return False
    return records[-1] == b"\0\0\0\x01\xff" and not any(sum(record) % 256 for record in records)

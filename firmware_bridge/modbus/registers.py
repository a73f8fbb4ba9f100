"""What a config says about Modbus units and their registers."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta

from firmware_bridge.scaling import Scaling

Table: TypeAlias = Literal["coil", "discrete", "holding", "input"]


class Register(Scaling, frozen=True):
    """One value of a Modbus unit."""

    table: Table
    address: Annotated[int, Meta(ge=0, le=0xFFFF)]
    type: Literal["uint16", "int16", "uint32", "int32", "float32", "uint64", "int64", "float64"] = "uint16"
    word_order: Literal["big", "little"] = "big"
    byte_order: Literal["big", "little"] = "big"
    """Within each word."""
    bit: Annotated[int, Meta(ge=0, le=63)] | None = None
    """0 is the least significant."""
    units: str | tuple[int, ...] = ()
    """The units that have it, when not all of the source's do."""

    def __post_init__(self) -> None:
        if self.is_bit and (self.type != "uint16" or self.bit is not None):
            raise ValueError(f'the table "{self.table}" holds single bits. Remove "type" and "bit".')
        if self.bit is not None and (self.bit >= 16 * self.width or "float" in self.type):
            raise ValueError(
                f"a {self.type} has no bit {self.bit}. Bits count from 0, in whole-number types."
            )
        if self.address + self.width > 0x10000:
            raise ValueError(f"a {self.type} takes {self.width} registers, and 65535 is the last.")
        super().__post_init__()

    @property
    def is_bit(self) -> bool:
        return self.table in ("coil", "discrete")

    @property
    def width(self) -> int:
        """How many addresses it takes."""
        return int(self.type[-2:]) // 16


def unit_numbers(written: str | Sequence[int]) -> tuple[int, ...]:
    """The numbers in a list, or in text such as "1-40, 45"."""
    if not isinstance(written, str):
        return tuple(dict.fromkeys(written))
    numbers: dict[int, None] = {}
    for part in written.split(","):
        span = re.fullmatch(r"\s*(\d{1,4})\s*(?:[-–]\s*(\d{1,4})\s*)?", part)
        if not span or int(span[2] or span[1]) < int(span[1]):
            raise ValueError(f'"{part.strip()}" is not a number or a rising range. Write it like "1-40, 45".')
        numbers |= dict.fromkeys(range(int(span[1]), int(span[2] or span[1]) + 1))
    return tuple(numbers)

"""From a raw value to a reading."""

import math
from typing import TypeVar

import msgspec

from firmware_bridge.samples import FloatArray

Raw = TypeVar("Raw", float, FloatArray)


class Scaling(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    scale: float = 1.0
    offset: float = 0.0

    def __post_init__(self) -> None:
        if not (self.scale and math.isfinite(self.scale) and math.isfinite(self.offset)):
            raise ValueError("scale and offset must be finite, and scale must not be 0.")

    @property
    def is_identity(self) -> bool:
        return self.scale == 1 and self.offset == 0

    def scaled(self, raw: Raw) -> Raw:
        return raw * self.scale + self.offset

"""The units of a device's time."""

from typing import Literal, TypeAlias

TimeUnit: TypeAlias = Literal["s", "ms", "us", "ns"]

TICKS_PER_S: dict[TimeUnit, float] = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


def unix_time_unit(ticks: float) -> TimeUnit | None:
    """The unit in which this is a date from 2001 to 2096."""
    return next((unit for unit, per_s in TICKS_PER_S.items() if 1e9 <= ticks / per_s < 4e9), None)

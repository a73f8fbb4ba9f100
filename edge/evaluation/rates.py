"""Counted rates, with 95 % confidence intervals that stay valid at zero and at small counts."""

import math

import msgspec

_Z = 1.959964


class Rate(msgspec.Struct, frozen=True):
    value: float
    low: float
    high: float
    count: int
    out_of: float


def proportion(count: int, trials: int) -> Rate | None:
    """With Wilson's score interval."""
    if not trials:
        return None
    centre = count + _Z**2 / 2
    spread = _Z * math.sqrt(count * (trials - count) / trials + _Z**2 / 4)
    low = (centre - spread) / (trials + _Z**2) if count else 0.0
    high = (centre + spread) / (trials + _Z**2) if count < trials else 1.0
    return Rate(count / trials, low, high, count, trials)


def per_hour(count: int, hours: float) -> Rate | None:
    """With Byar's approximation of the exact Poisson interval."""

    def limit(events: int, z: float) -> float:
        return events * (1 - 1 / (9 * events) + z / (3 * math.sqrt(events))) ** 3 / hours if events else 0.0

    return Rate(count / hours, limit(count, -_Z), limit(count + 1, _Z), count, hours) if hours > 0 else None

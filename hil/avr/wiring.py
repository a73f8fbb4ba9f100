"""The circuits of docs/hardware.md: from physical readings to the levels on the board's pins."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

FLOATING = -1.0
SUPPLY_MV = 5000.0
ACCELEROMETER_SUPPLY_MV = 3300.0
ACCELEROMETER_MV_PER_G = 330.0
ACCELEROMETER_RANGE_G = 3.6
LOWEST_FORCE_COUNTS = 12
SHUNT_OHMS = 220.0

AXES = ("ax", "ay", "az")
BUTTON_PINS = {"help": 2, "cancel": 3}
BUTTONS_FITTED_PIN, BATTERY_FITTED_PIN = 4, 5
CELL_MV = {0: 3400, 20: 3700, 50: 3800, 100: 4100}
"""By charge in per cent."""
LOOPS = ("command", "position", "flow")
SWITCH_PINS = {"open": (2, 4), "closed": (3, 5)}
"""The contact's pin, and the pin that says that it is fitted."""


class Levels(NamedTuple):
    millivolts: list[float]
    """On A0 to A6."""
    grounded_pins: list[int]


class Circuit(NamedTuple):
    channels: tuple[str, ...]
    levels: Callable[[Mapping[str, float]], Levels]
    """A channel that is left out is a sensor that is absent or cut off."""


def _clipped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def _foot_levels(readings: Mapping[str, float]) -> Levels:
    # Rounded up, because the ADC rounds down.
    millivolts: list[float] = [
        math.ceil(_clipped(readings[foot], LOWEST_FORCE_COUNTS, 1023) / 1023 * SUPPLY_MV)
        if foot in readings
        else 0
        for foot in ("left", "right")
    ]
    if all(axis in readings for axis in AXES):
        for axis in AXES:
            g = _clipped(readings[axis], -ACCELEROMETER_RANGE_G, ACCELEROMETER_RANGE_G)
            millivolts.append(ACCELEROMETER_SUPPLY_MV / 2 + g * ACCELEROMETER_MV_PER_G)
        millivolts.append(ACCELEROMETER_SUPPLY_MV)
    else:
        millivolts += [FLOATING] * 4
    grounded_pins = [pin for button, pin in BUTTON_PINS.items() if readings.get(button, 0) >= 0.5]
    if readings.keys() & BUTTON_PINS:
        grounded_pins.append(BUTTONS_FITTED_PIN)
    if "battery" not in readings:
        return Levels([*millivolts, FLOATING], grounded_pins)
    cell_mv = float(np.interp(readings["battery"], list(CELL_MV), list(CELL_MV.values())))
    return Levels([*millivolts, cell_mv], [*grounded_pins, BATTERY_FITTED_PIN])


def _valve_levels(readings: Mapping[str, float]) -> Levels:
    # A working transmitter saturates at 3.8 and 20.5 mA.
    milliamps = [_clipped(4 + 0.16 * readings[loop], 3.8, 20.5) if loop in readings else 0 for loop in LOOPS]
    grounded_pins = []
    for switch, (contact_pin, fitted_pin) in SWITCH_PINS.items():
        if switch in readings:
            grounded_pins += [contact_pin, fitted_pin] if readings[switch] >= 0.5 else [fitted_pin]
    return Levels([*(current * SHUNT_OHMS for current in milliamps), *[FLOATING] * 4], grounded_pins)


CIRCUITS = {
    "foot": Circuit(("left", "right", *AXES, "battery", *BUTTON_PINS), _foot_levels),
    "valve": Circuit((*LOOPS, *SWITCH_PINS), _valve_levels),
}

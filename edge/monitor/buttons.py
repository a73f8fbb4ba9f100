"""Presses of buttons, which count whatever the state of the other channels."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import msgspec

from edge.signals.run import Series

PRESSED = 0.5
NEW_PRESS_AFTER_S = 2.0
"""For a device that sends only presses, or whose release was lost."""
STUCK_AFTER_S = 60.0
LONGEST_CLICK_S = 5.0
REST_BEFORE_CLICK_S = 1.0


class ButtonState(msgspec.Struct):
    pressed_s: float | None = None
    released_s: float = -math.inf
    read_s: float = -math.inf
    polled: bool = False


class ButtonEvent(NamedTuple):
    channel: str
    kind: str
    """`press`; `click`, a brief press from rest that has ended; or `stuck`, in each slice while it is."""
    pressed_s: float


def button_events(
    channels: Collection[str], states: dict[str, ButtonState], readings: Mapping[str, Series], slices: int
) -> dict[int, list[ButtonEvent]]:
    """By slice."""
    events: dict[int, list[ButtonEvent]] = {}
    for channel in channels:
        series, state = readings.get(channel), states.get(channel)
        if series is None or not len(series.t):
            if state and state.pressed_s is not None and state.read_s - state.pressed_s >= STUCK_AFTER_S:
                for index in range(slices):
                    events.setdefault(index, []).append(ButtonEvent(channel, "stuck", state.pressed_s))
            continue
        state = state or states.setdefault(channel, ButtonState())
        if state.polled and state.pressed_s is None and series.values.max() < PRESSED:
            state.read_s = series.t.item(-1)
            continue
        rows, bounds = list(zip(series.t.tolist(), series.values.tolist(), strict=True)), series.bounds
        for index in range(slices):
            found = [_read(channel, state, *row) for row in rows[bounds[index] : bounds[index + 1]]]
            if state.pressed_s is not None and state.read_s - state.pressed_s >= STUCK_AFTER_S:
                found.append(ButtonEvent(channel, "stuck", state.pressed_s))
            if any(found):
                events.setdefault(index, []).extend(filter(None, found))
    return events


def _read(channel: str, state: ButtonState, t: float, value: float) -> ButtonEvent | None:
    pressed_s, read_s, state.read_s = state.pressed_s, state.read_s, t
    if value >= PRESSED:
        if pressed_s is None or (not state.polled and t - read_s > NEW_PRESS_AFTER_S):
            state.pressed_s = t
            return ButtonEvent(channel, "press", t)
    elif pressed_s is None:
        state.polled = state.polled or t - read_s <= NEW_PRESS_AFTER_S
    else:
        rested_s, state.pressed_s, state.released_s = pressed_s - state.released_s, None, t
        if t - pressed_s <= LONGEST_CLICK_S and rested_s >= REST_BEFORE_CLICK_S:
            return ButtonEvent(channel, "click", pressed_s)
    return None

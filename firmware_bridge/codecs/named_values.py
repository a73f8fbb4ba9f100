"""Rows from values that come with their names, as in JSON and in `name:value` pairs."""

import math
from collections import Counter
from collections.abc import Collection, Mapping

from firmware_bridge.codecs.pairs import SWITCH_WORDS
from firmware_bridge.codecs.rows import NotSelected, Row, Selection
from firmware_bridge.settings import MAX_CHANNELS, TIME_COLUMN
from firmware_bridge.timing.time_of_day import CLOCK, clock_seconds

MAX_NAME_LENGTH = 64
LINES_TO_LOSE_THE_CLOCK = 3


class NamedValues:
    """The channels are those that the settings name, or else every key that has had a number or null."""

    def __init__(self, counters: Counter[str], selection: Selection) -> None:
        self._counters = counters
        self._ticks_per_s = selection.ticks_per_s
        keys = {name: name for name in selection.columns} | dict(selection.fields)
        self._needs_time = TIME_COLUMN in keys
        self.time_key = keys.pop(TIME_COLUMN, "" if selection.columns else TIME_COLUMN)
        self._channels, self._keys = tuple(keys), tuple(keys.values())
        self._events = {key: key.partition("=")[::2] for key in self._keys if "=" in key}
        """A field such as `action=single` is a click whenever `action` is that word."""
        self._learns = not keys
        self._known = {TIME_COLUMN, self.time_key}
        self._lines_without_time = LINES_TO_LOSE_THE_CLOCK
        self._timed_keys: Collection[str] = ()

    def row(self, named: Mapping[str, object]) -> list[Row]:
        if not self._events:
            return self._row(named)
        if clicked := [field for field, (key, word) in self._events.items() if named.get(key) == word]:
            return [
                row for level in (1.0, 0.0) for row in self._row({**named, **dict.fromkeys(clicked, level)})
            ]
        if named.keys().isdisjoint(self._keys):
            raise NotSelected(f"it has none of {', '.join(self._keys[:5])}")
        return self._row(named)

    def _row(self, named: Mapping[str, object]) -> list[Row]:
        if self._learns and not self._known.issuperset(named):
            self._learn([key for key, value in named.items() if isinstance(value, float | bool | None)])
        values = list(map(named.get, self._keys))
        readings = [value if type(value) is float else self._reading(value) for value in values]
        # A time alone is a sign of life, from a device that sends its readings only when they change.
        if not self._learns and named.keys().isdisjoint(self._keys) and list(named) != [self.time_key]:
            raise ValueError(f"it has none of {', '.join(self._keys[:5])}, but {', '.join(list(named)[:8])}")
        if self.time_key not in named and float not in map(type, values) and all(map(math.isnan, readings)):
            raise ValueError("it has no number for any channel")
        if self.time_key in named:
            self._timed_keys = named
        elif self._timed_keys and not any(key in named and key in self._timed_keys for key in self._keys):
            return [Row(None, self._channels, readings, is_extra=True)]
        return [Row(self._device_s(named.get(self.time_key)), self._channels, readings)] if readings else []

    def _learn(self, keys: list[str]) -> None:
        usable = [key for key in keys if 0 < len(key) <= MAX_NAME_LENGTH and key.isprintable()]
        if new := [key for key in usable if key not in self._known]:
            self._keys += tuple(new)
            if len(self._keys) > MAX_CHANNELS:
                # Damaged keys pile up on a noisy link. They must not lock out a real one.
                self._keys = tuple(k for k in usable if k not in (TIME_COLUMN, self.time_key))[:MAX_CHANNELS]
            self._channels = self._keys
            self._known = {TIME_COLUMN, self.time_key, *self._keys}

    def _reading(self, value: object) -> float:
        if isinstance(value, bool):
            return float(value)
        if isinstance(value, str) and (number := _number_in(value)) is not None:
            return number
        self._counters["bad_values"] += value is not None
        return math.nan

    def _device_s(self, stamp: object) -> float | None:
        """NaN for a line that lacks the time when its neighbours have it."""
        if not self.time_key:
            return None
        if isinstance(stamp, str) and self._needs_time:
            if clock := CLOCK.search(stamp[:64]):
                return clock_seconds(clock)
            stamp = _number_in(stamp)
        if isinstance(stamp, float):
            self._lines_without_time = 0
            return stamp / self._ticks_per_s
        self._lines_without_time += 1
        return math.nan if self._needs_time or self._lines_without_time <= LINES_TO_LOSE_THE_CLOCK else None


def _number_in(text: str) -> float | None:
    """Gateways often send numbers in quotes."""
    try:
        return float(text)
    except ValueError:
        return SWITCH_WORDS.get(text.lower())

"""Which column of a recording holds which channel, and in what unit."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from edge.core.errors import InputError, suggest
from edge.core.gravity import STANDARD_GRAVITY
from edge.recordings.cells import fold
from edge.recordings.sheets import SheetLayout
from edge.recordings.timestamps import DateOrder
from firmware_bridge.scaling import Scaling

TIME = "t"
TIME_TITLES = (TIME, "time", "seconds", "timestamp", "datetime")
RECEIVED = "received"
"""The title given to the times that a terminal program puts before each line."""
LOGGER_TIME_TITLES = (
    *(
        "secondselapsed",
        "elapsed",
        "elapsedtime",
        "relativetime",
        "epoch",
        "epoc",
        "unixtime",
        "millis",
        "micros",
    ),
    *("date/time", "rtctime", "timeofday", "localtime", "date", RECEIVED),
)

_FACTORS = {
    "s": dict.fromkeys(("s", "sec", "secs", "seconds"), 1.0)
    | dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 1e-3)
    | dict.fromkeys(("us", "μs", "micros", "microseconds"), 1e-6)
    | {"ns": 1e-9, "min": 60.0, "minutes": 60.0, "h": 3600.0, "hours": 3600.0},
    "g": {"g": 1.0, "mg": 1e-3}
    | dict.fromkeys(("m/s²", "m/s2", "m/s^2", "m/s/s", "ms2", "mps2"), 1 / STANDARD_GRAVITY),
}
"""For each unit that a channel may need, how much of it one of a header's units is."""
_KNOWN_UNITS = "|".join(re.escape(unit) for factors in _FACTORS.values() for unit in factors)
_WITH_UNIT = re.compile(rf"(.+?)(?:\s*[(\[\uff08](.*)[)\]\uff09]|[\s_/]+({_KNOWN_UNITS}|%))", re.IGNORECASE)


@dataclass(frozen=True)
class Columns:
    """The user's word on a recording, by channel; `t` counts as one."""

    names: Mapping[str, str] = field(default_factory=dict)
    scales: Mapping[str, float] = field(default_factory=dict)
    offsets: Mapping[str, float] = field(default_factory=dict)
    rate_hz: float | None = None
    """In place of a time column."""
    date_order: DateOrder | None = None


class Column(Scaling, frozen=True):
    channel: str
    position: int
    has_known_unit: bool
    """The header or the user has said what it is."""


def split_unit(title: str) -> tuple[str, str]:
    """`ax (m/s²)` is the name `ax` and the unit `m/s²`."""
    if len(title) < 200 and (match := _WITH_UNIT.fullmatch(title)):
        return match[1], match[2] or match[3] or ""
    return title, ""


def unit_factor(unit: str, needed_unit: str) -> float | None:
    return _FACTORS.get(needed_unit, {}).get(fold(unit))


@functools.lru_cache(256)
def spellings(title: str) -> frozenset[str]:
    """The folded names that a column's title may stand for."""
    return frozenset((fold(title), fold(split_unit(title)[0])))


def locate(
    layout: SheetLayout, channel: str, columns: Columns, needed_unit: str, unit_row: Sequence[str]
) -> Column | None:
    """A scale from the user replaces the conversion that a unit in the header would cause."""
    position = _position(layout, channel, columns)
    if position is None:
        return None
    unit = split_unit(layout.header[position])[1] or (unit_row[position].strip("()[]") if unit_row else "")
    stated = unit_factor(unit or layout.header[position], needed_unit)
    scale = columns.scales.get(channel, stated)
    return Column(
        channel, position, scale is not None, scale=scale or 1.0, offset=columns.offsets.get(channel, 0.0)
    )


def _position(layout: SheetLayout, channel: str, columns: Columns) -> int | None:
    if channel in columns.names:
        return _mapped(layout, columns.names[channel])
    taken = {_mapped(layout, name) for name in columns.names.values()}
    for name in (*TIME_TITLES, *LOGGER_TIME_TITLES) if channel == TIME else (channel,):
        if free := [position for position in _alike(layout, name) if position not in taken]:
            return layout.only(name, free)
    return None


def _mapped(layout: SheetLayout, name: str) -> int:
    alike = _alike(layout, name)
    return alike[0] if len(alike) == 1 else layout.require(name)


def _alike(layout: SheetLayout, name: str) -> list[int]:
    folded = fold(name)
    return [position for position, title in enumerate(layout.header) if folded in spellings(title)]


def check_channels(columns: Columns, channels: Sequence[str]) -> None:
    """Refuse options for channels that nothing reads."""
    for channel in (*columns.names, *columns.scales, *columns.offsets):
        if channel != TIME and channel not in channels:
            raise InputError(f'the profile has no channel "{channel}". {suggest(channel, [TIME, *channels])}')

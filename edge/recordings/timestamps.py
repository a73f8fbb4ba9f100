"""Dates and times of day, as seconds since the first."""

import re
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

from firmware_bridge.timing.time_of_day import CLOCK, DAY_S, clock_seconds

DateOrder: TypeAlias = Literal["day-first", "month-first", "year-first"]

_CLOCK_WITHOUT_COLONS = re.compile(r"(?<=\d[T _])(\d\d)[.-]?(\d\d)[.-]?(\d\d)(?!\d)")
_AFTER_CLOCK = re.compile(
    r"\s*(?:([AP])\.?M\.?)?\s*(?:(?:UTC|GMT)?\s*([+-]\d\d)(?::?(\d\d))?|([A-Z]{1,5}))?(\s\d{4})?",
    re.IGNORECASE,
)
_DATE = re.compile(r"\d+[-/. ]+\w+[-/., ]+\d|\d{8}|[^\W\d_]{3}.*\d|\d.*[^\W\d_]{3}")
_SHORT_NUMBER_FIRST = re.compile(r"(\d\d?)([-/.])\d\d?\2(\d+)$")
_FIRST_FIELD: dict[DateOrder, str] = {"day-first": "day", "month-first": "month", "year-first": "year"}
_MAX_LENGTH = 80
_NOT_A_TIME = "is not a time. Write seconds, or ISO timestamps such as 2027-01-31T09:30:12.250"


class _Day(NamedTuple):
    """All that a cell says beside its time of day."""

    start_s: float | None
    """From the first row's date. None without a date."""
    half: str
    """A or P, on a 12-hour clock."""
    utc_offset_s: float


class Timestamps:
    """Whether 01/02/2027 is in January matters only once the date changes, and is decided then."""

    def __init__(self, order: DateOrder | None = None) -> None:
        self._orders = [order] if order else list(_FIRST_FIELD)
        self._first_dates: dict[DateOrder, datetime] = {}
        self._form: tuple[bool, str] | None = None
        self._around_clock: tuple[str, str] | None = None
        self._day = _Day(None, "", 0.0)
        self._first_s: float | None = None
        self._latest_s = self._wrapped_s = 0.0

    def seconds(self, cell: str) -> float:
        if len(cell) > _MAX_LENGTH:
            raise ValueError(_NOT_A_TIME)
        if ":" not in cell:
            cell = _CLOCK_WITHOUT_COLONS.sub(r"\1:\2:\3", cell)
        clock = CLOCK.search(cell)
        around = (cell[: clock.start()], cell[clock.end() :]) if clock else (cell, "")
        if around != self._around_clock:
            self._day, self._around_clock = self._read_day(*around), around
        seconds = clock_seconds(clock) if clock else 0.0
        start_s, half, utc_offset_s = self._day
        if half:
            seconds = seconds % (DAY_S / 2) + DAY_S / 2 * (half == "P")
        if start_s is None:
            if not clock:
                raise ValueError(_NOT_A_TIME)
            period_s = 3600.0 if clock[4] and not clock[3] else DAY_S
            self._wrapped_s += period_s * (period_s / 2 < self._latest_s - seconds < period_s)
            self._latest_s, start_s = seconds, self._wrapped_s
        seconds += start_s - utc_offset_s
        if self._first_s is None:
            self._first_s = seconds
        return round(seconds - self._first_s, 9)

    def _read_day(self, before: str, after: str) -> _Day:
        if not (rest := _AFTER_CLOCK.fullmatch(after)):
            raise ValueError(_NOT_A_TIME)
        half, hours, minutes, zone, year = (part or "" for part in rest.groups())
        date = before.rstrip(" T_,") + year
        form = (bool(date), "UTC" if hours or zone in ("Z", "GMT") else zone)
        if form != (self._form or form):
            raise ValueError(
                "is not written like the times before it. Give all or none a date, "
                "and a time zone such as +01:00"
            )
        self._form = form
        utc_offset_s = 3600 * int(hours or 0) + 60 * int(hours[:1] + (minutes or "0"))
        return _Day(self._date_s(date) if date else None, half.upper(), utc_offset_s)

    def _date_s(self, text: str) -> float:
        dates = {order: date for order in self._orders if (date := _date(text, order))}
        if not dates:
            raise ValueError(_NOT_A_TIME)
        self._first_dates = self._first_dates or dates
        starts_s = {order: (date - self._first_dates[order]).total_seconds() for order, date in dates.items()}
        if len(set(starts_s.values())) > 1:
            starts_s = {order: s for order, s in starts_s.items() if s - (self._day.start_s or 0) == DAY_S}
        if not starts_s:
            raise ValueError(
                "may have the day or the month first. Save ISO dates such as 2027-01-31 or, "
                "for a recording, use --dates day-first or --dates month-first"
            )
        self._orders = list(starts_s)
        return starts_s[self._orders[0]]


def is_timestamp(cell: str) -> bool:
    try:
        Timestamps().seconds(cell)
    except ValueError:
        return False
    return True


def _date(text: str, order: DateOrder) -> datetime | None:
    """None if it cannot be read in that order."""
    from dateutil import parser  # Most recordings have no dates, and it is slow to import.

    if not _DATE.search(text):
        return None
    short = _SHORT_NUMBER_FIRST.search(text) if not re.search(r"\d{4}[-/.]", text) else None
    if short and short[2] == "." and order != "day-first":
        return None
    try:
        date = parser.parse(
            text,
            default=datetime(2000, 1, 1),
            ignoretz=True,
            dayfirst=bool(short) and order == "day-first",
            yearfirst=bool(short) and order == "year-first",
        )
    except (ValueError, OverflowError):
        return None
    # dateutil swaps the fields silently when they do not fit.
    return None if short and getattr(date, _FIRST_FIELD[order]) % 100 != int(short[1]) else date

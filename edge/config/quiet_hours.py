"""A `[[quiet_hours]]` table: a daily period of local time in which only life-safety alarms are raised."""

import datetime
import re
from typing import Any, Literal, get_args

import msgspec

Day = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
DAYS = get_args(Day)


class QuietHours(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    start: Any = msgspec.field(name="from")
    end: Any = msgspec.field(name="to")
    monitors: tuple[str, ...] = ("all",)
    days: tuple[Day, ...] = DAYS
    """The days on which the period begins."""

    def __post_init__(self) -> None:
        if _minute(self.start) == _minute(self.end):
            raise ValueError('"from" and "to" are the same time. A whole day is "00:00" to "24:00".')

    def covers(self, local_time: datetime.datetime) -> bool:
        minute, start, end = 60 * local_time.hour + local_time.minute, _minute(self.start), _minute(self.end)
        began_yesterday = minute < end < start
        within = began_yesterday or (minute >= start and (minute < end or end < start))
        return within and DAYS[local_time.weekday() - began_yesterday] in self.days


def _minute(written: object) -> int:
    """From text, or from a TOML time."""
    if not (time := re.fullmatch(r"([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)(:00)?", str(written))):
        raise ValueError(f'"{written}" is not a time of day. Write it like "22:00".')
    return 60 * int(time[1]) + int(time[2])

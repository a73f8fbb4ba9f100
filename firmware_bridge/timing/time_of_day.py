"""Times such as 9:30:12.25, as loggers and devices write them."""

import re

DAY_S = 86_400.0
CLOCK = re.compile(r"(?<![\d.:+-])(\d{1,6}):([0-5]\d)(?::([0-5]\d))?(?:([.,:])(\d{1,9}))?")


def clock_seconds(clock: re.Match[str]) -> float:
    """Two parts are hours and minutes, unless a fraction shows them to be minutes and seconds."""
    first, second, third, mark, digits = clock.groups()
    whole = int(first) * 60 + int(second)
    if third or not mark:
        whole = whole * 60 + int(third or 0)
    if not mark:
        return whole
    return whole + int(digits) / 10.0 ** (max(len(digits), 3) if mark == ":" else len(digits))

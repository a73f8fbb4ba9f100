"""Sets of numbered devices, as people write them."""

import re
from collections.abc import Sequence


def unit_numbers(written: str | Sequence[int]) -> tuple[int, ...]:
    """The numbers in a list, or in text such as "1-40, 45"."""
    if not isinstance(written, str):
        return tuple(dict.fromkeys(written))
    numbers: dict[int, None] = {}
    for part in written.split(","):
        span = re.fullmatch(r"\s*(\d{1,4})\s*(?:[-–]\s*(\d{1,4})\s*)?", part)
        if not span or int(span[2] or span[1]) < int(span[1]):
            raise ValueError(f'"{part.strip()}" is not a number or a rising range. Write it like "1-40, 45".')
        numbers |= dict.fromkeys(range(int(span[1]), int(span[2] or span[1]) + 1))
    return tuple(numbers)

"""Which three columns are an accelerometer's, going by their names."""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from edge.recordings.columns import split_unit


class Naming(IntEnum):
    """The likeliest to be acceleration with gravity come first."""

    WITH_GRAVITY = 0
    ACCELERATION = 1
    UNCLEAR = 2
    WITHOUT_GRAVITY = 3
    OTHER_SENSOR = 4


class AxisGroup(NamedTuple):
    naming: Naming
    titles: tuple[str, str, str]


_PATTERNS = {
    Naming.WITH_GRAVITY: "^gf(orce)?$|totalacc|(including|with)gravity",
    Naming.WITHOUT_GRAVITY: "linear|^lin|useracc|freeacc|(without|no)gravity",
    Naming.OTHER_SENSOR: "gyr|mag|rotat|(?<!b)ang[lu]|orient|quat|euler|gravity|compass|^[gmwbhq]$",
    Naming.ACCELERATION: "acc|^a$",
}


def axis_groups(titles: Sequence[str], context: str = "") -> list[AxisGroup]:
    """Titles that differ only in x, y and z. `context` is any other name that the sensor goes by."""
    by_name = {split_unit(title)[0].casefold(): title for title in titles if len(title) < 200}
    groups = []
    for name, title in by_name.items():
        for before, after in ((name[: x.start()], name[x.end() :]) for x in re.finditer("x", name)):
            if (y := by_name.get(f"{before}y{after}")) and (z := by_name.get(f"{before}z{after}")):
                groups.append(AxisGroup(naming_of(context + before + after), (title, y, z)))
    return sorted(groups, key=lambda group: group.naming)


def naming_of(sensor: str) -> Naming:
    letters = re.sub("[^a-z]", "", sensor.casefold())
    return next((naming for naming, words in _PATTERNS.items() if re.search(words, letters)), Naming.UNCLEAR)

"""`repeat = N` in a model or profile: a key or list item with `{n}` stands for one of each number to N."""

import re
from collections.abc import Mapping
from typing import Any

from edge.core.errors import InputError

MAX_REPEAT = 1000
_MAX_LETTERS = 2**24
_NUMBER = re.compile(r"\{n([+-]\d{1,4})?\}")


def expanded(document: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Without `repeat`. A key that is also written out, such as that of the first in a chain, stays so."""
    rest = {key: value for key, value in document.items() if key != "repeat"}
    if (count := document.get("repeat")) is None:
        return rest
    most = min(MAX_REPEAT, _MAX_LETTERS // len(repr(rest)))
    if type(count) is not int or not 1 <= count <= most:
        raise InputError(f"{where}: repeat must be a whole number from 1 to {most:,}.")
    whole: dict[str, Any] = _repeated(rest, range(1, count + 1))
    return whole


def _repeated(value: Any, numbers: range) -> Any:
    if isinstance(value, dict):
        table: dict[str, Any] = {}
        for key, item in value.items():
            if _NUMBER.search(key):
                table |= {_filled(key, n): _filled(item, n) for n in numbers if _filled(key, n) not in value}
            else:
                table[key] = _repeated(item, numbers)
        return table
    if isinstance(value, list):
        items = []
        for item in value:
            is_pattern = isinstance(item, str) and _NUMBER.search(item)
            items += [_filled(item, n) for n in numbers] if is_pattern else [_repeated(item, numbers)]
        return items
    return value


def _filled(value: Any, number: int) -> Any:
    if isinstance(value, str):
        return _NUMBER.sub(lambda match: str(number + int(match[1] or 0)), value)
    if isinstance(value, dict):
        return {_filled(key, number): _filled(item, number) for key, item in value.items()}
    return [_filled(item, number) for item in value] if isinstance(value, list) else value

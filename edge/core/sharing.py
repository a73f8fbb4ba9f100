"""One copy of a value that thousands of like monitors hold.

Nobody may change what is shared. Equal values count as the same, so 1 may come back for 1.0.
"""

import functools
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, TypeVar, cast

_Value = TypeVar("_Value", bound=Hashable)


def shared(value: _Value) -> _Value:
    return cast(_Value, _first_equal(value))


def shared_mapping(pairs: Iterable[tuple[str, _Value]]) -> Mapping[str, _Value]:
    return _mapping(tuple(pairs))


@functools.lru_cache(512)
def _first_equal(value: Hashable) -> Hashable:
    return value


@functools.lru_cache(512)
def _mapping(pairs: tuple[tuple[str, Any], ...]) -> Mapping[str, Any]:
    return dict(pairs)

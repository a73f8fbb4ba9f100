"""A changed document as TOML text that keeps the comments and layout of the original."""

from collections.abc import Mapping, MutableMapping
from typing import Any

import tomlkit
from tomlkit.items import InlineTable, Table


def edited(original: str, document: Mapping[str, Any]) -> str:
    text = tomlkit.parse(original)
    _update(text, {key: value for key, value in document.items() if value != {} or key in text})
    return tomlkit.dumps(text)


def _update(table: MutableMapping[str, Any], wanted: Mapping[str, Any]) -> None:
    for key in table.keys() - wanted.keys():
        del table[key]
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(table.get(key), Mapping):
            _update(table[key], value)
        elif not isinstance(table, InlineTable) and (_needs_a_table(value) or _follows_a_table(value, table)):
            inner = tomlkit.table(is_super_table=all(map(_needs_a_table, value.values())))
            _update(inner, value)
            if isinstance(table, Table) and not inner.is_super_table():
                inner.add(tomlkit.nl())
            table[key] = inner
        elif key not in table or table[key] != value:
            _put(table, key, _inline(value, is_outermost=True))


def _needs_a_table(value: Any) -> bool:
    """A few numbers go on one line. Tables of tables, rows and long text do not."""
    if not isinstance(value, dict):
        return False
    parts = [item for part in value.values() for item in (part if isinstance(part, list) else [part])]
    return any(isinstance(part, dict | list) or "\n" in str(part) for part in parts)


def _follows_a_table(value: Any, table: Mapping[str, Any]) -> bool:
    """On one line it would go above the others, and the order of signals matters."""
    return isinstance(value, dict) and any(isinstance(other, Table) for other in table.values())


def _put(table: MutableMapping[str, Any], key: str, item: Any) -> None:
    """The comments at the end of a table introduce the next one, so a new key goes above them."""
    body = table.value.body if isinstance(table, Table) else []
    end = max((place + 1 for place, (name, _) in enumerate(body) if name), default=0)
    comments = body[end:]
    del body[end:]
    table[key] = item
    body.extend(comments)


def _inline(value: Any, is_outermost: bool = False) -> Any:
    """A list of rows gets a line for each."""
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(part) for key, part in value.items()})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array.multiline(is_outermost and any(isinstance(part, dict | list) for part in value))
    if isinstance(value, str) and "\n" in value:
        return tomlkit.string(value, multiline=True)
    return value

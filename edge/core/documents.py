"""Text and TOML files that people write, read into typed values with errors that say where."""

import codecs
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import webencodings
from msgspec import inspect

from edge.core.errors import InputError, suggest

T = TypeVar("T")

MAX_DOCUMENT_BYTES = 32 * 2**20
_WORKBOOKS = {
    b"PK\x03\x04": "an Excel workbook (.xlsx), an .ods file or another zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls)",
}
_LOOK_ALIKES = {"\xa0": "a no-break space"} | dict.fromkeys("\u2018\u2019\u201c\u201d\u201e", "a curly quote")
_TYPE_WORDS = {
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "str": "text in quotes",
    "array": "a list in brackets",
    "object": "a table",
}


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_DOCUMENT_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    if len(content) > MAX_DOCUMENT_BYTES:
        raise InputError(f"{path}: is larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB.")
    refuse_workbook(content, path)
    return content


def refuse_workbook(content: bytes, path: Path) -> None:
    """By its first bytes, since it may have been renamed to .csv."""
    for start, what in _WORKBOOKS.items():
        if content.startswith(start):
            raise InputError(f"{path}: is {what}, not text. In a spreadsheet program, save the sheet as CSV.")


def decode(chunks: Iterable[bytes], path: Path) -> Iterator[str]:
    """Any file that people save: UTF-8, the Windows-1252 of older programs, or UTF-16 with its mark."""
    try:
        yield from webencodings.iter_decode(chunks, "utf-8", errors="windows-1252")[0]
    except UnicodeDecodeError:
        raise InputError(f"{path}: is neither UTF-8 nor Windows-1252 text. Save it as UTF-8.") from None


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252"), error.end


codecs.register_error("windows-1252", _as_windows_1252)


def with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_text(path: Path) -> str:
    """Every kind of line end becomes a newline."""
    return with_newlines("".join(decode([read_bytes(path)], path)))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text := read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}.{_pasted_character(text, str(error))}") from None
    except RecursionError:
        raise InputError(f"{path}: values are nested too deeply.") from None


def _pasted_character(text: str, error: str) -> str:
    """Web pages and word processors put in characters that look like the right ones."""
    if not (place := re.search(r"line (\d+), column (\d+)\)$", error)):
        return ""
    found = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
    return f" That is {_LOOK_ALIKES[found]}: type a plain one." if found in _LOOK_ALIKES else ""


def convert(data: object, kind: type[T], where: str) -> T:
    """Check `data` against `kind`, whose structs forbid unknown fields. `where` opens any message."""
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        problem, _, location = str(error).partition(" - at `$")
        location = location.rstrip("`")
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
            problem = f'unknown key "{unknown[1]}". {suggest(unknown[1], _keys_at(kind, location))}'
        elif missing := re.fullmatch(r"Object missing required field `(.*)`", problem):
            problem = f'the key "{missing[1]}" is missing.'
        elif wrong := re.fullmatch(r"Invalid enum value '(.*)'", problem, re.DOTALL):
            literals = (t for t in _types_at(kind, location) if isinstance(t, inspect.LiteralType))
            choices = [str(value) for literal in literals for value in literal.values]
            problem = f'"{wrong[1]}" is not allowed here. {suggest(wrong[1], choices)}'
        elif problem.startswith("Expected `"):
            problem = re.sub(r"`([\w |]+)`", lambda types: _in_words(types[1]), problem)
            problem = f"expected{problem.removeprefix('Expected')}."
        # People count the tables of an array from 1.
        place = re.sub(r"\[(\d+)\]", lambda index: f" {int(index[1]) + 1}", location).lstrip(".")
        raise InputError(": ".join(part for part in (where, place, problem) if part)) from None


def convert_each(tables: object, kind: type, where: str) -> None:
    """Check a table of named tables. A message from `convert` could not say which of them is wrong."""
    for name, table in tables.items() if isinstance(tables, dict) else ():
        convert(table, kind, f"{where}.{name}")


def _in_words(types: str) -> str:
    return " or ".join(_TYPE_WORDS.get(name, name) for name in types.removesuffix(" | null").split(" | "))


def _keys_at(kind: type, location: str) -> list[str]:
    structs = (t for t in _types_at(kind, location) if isinstance(t, inspect.StructType))
    return [field.encode_name for struct in structs for field in struct.fields]


def _types_at(kind: type, location: str) -> list[inspect.Type]:
    """The types that may stand at a msgspec path such as `.source[0].format`."""
    found = _alternatives(inspect.type_info(kind))
    for key in re.findall(r"\.(\w+)|\[[^\]]*\]", location):
        inner: list[inspect.Type] = []
        for outer in found:
            if isinstance(outer, inspect.StructType):
                inner += [field.type for field in outer.fields if field.encode_name == key]
            elif isinstance(outer, inspect.DictType):
                inner.append(outer.value_type)
            elif isinstance(outer, inspect.CollectionType):
                inner.append(outer.item_type)
        found = [alternative for t in inner for alternative in _alternatives(t)]
    return found


def _alternatives(info: inspect.Type) -> list[inspect.Type]:
    if isinstance(info, inspect.Metadata):
        return _alternatives(info.type)
    if isinstance(info, inspect.UnionType):
        return [alternative for member in info.types for alternative in _alternatives(member)]
    return [info]

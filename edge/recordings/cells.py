"""Single cells as people and spreadsheets spell them: names, missing values and numbers."""

import functools
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

_MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "null", "none", "-", "--", "–", "—", "?"}
)
_SWITCH = {"true": 1.0, "false": 0.0, "on": 1.0, "off": 0.0, "yes": 1.0, "no": 0.0}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_PLAIN = re.compile(r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(?:e[+-]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"([+-]?[1-9]\d{0,2}([.,'’\s])\d{3}(?:\2\d{3})*)(?:(?!\2)([.,])(\d+))?")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")


@functools.lru_cache(256)  # Every name is compared with every title.
def fold(name: str) -> str:
    """The form in which two names are the same to a person."""
    return re.sub(r"[\s_-]+", "", name.casefold())


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


def safe_cell(text: str) -> str:
    """Keep a spreadsheet from running `text` as a formula."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) and not _PLAIN.fullmatch(text) else text


def plain_cell(cell: str) -> str:
    """Undo padding and `safe_cell`."""
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and cell.startswith(_FORMULA_STARTS, 1) else cell


@dataclass(frozen=True)
class NumberStyle:
    """How one file writes numbers. It decides only those that can be read two ways, such as 1,234."""

    decimal_marks: frozenset[str]

    @classmethod
    def shown_by(cls, cells: Iterable[str], delimiter: str) -> "NumberStyle":
        return cls(frozenset("." if delimiter == "," else "")).in_column(cells)

    def in_column(self, cells: Iterable[str]) -> "NumberStyle":
        """What a column shows of itself counts for more than the rest of the file."""
        texts = list(cells)
        marks = frozenset(
            mark for mark in ".," if mark in map(_decimal_mark, (t for t in texts if mark in t))
        )
        return NumberStyle(marks) if marks else self

    def number(self, cell: str) -> float:
        """NaN if it is missing. The ValueError goes on from the cell's text."""
        cell = cell.replace("−", "-")
        if (unclear := _EITHER_WAY.fullmatch(cell)) and self.decimal_marks != {unclear[1]}:
            if len(self.decimal_marks) == 1:
                return float(cell.replace(unclear[1], ""))
            if self.decimal_marks or unclear[1] == ",":
                raise ValueError(
                    "may have a decimal mark or a thousands separator. "
                    "Save the file with decimal points and no thousands separators"
                )
        if _PLAIN.fullmatch(cell) or _DECIMAL_COMMA.fullmatch(cell):
            return float(cell.replace(",", "."))
        if is_missing(cell):
            return math.nan
        if grouped := _GROUPED.fullmatch(cell):
            return float(f"{grouped[1].replace(grouped[2], '')}.{grouped[4] or 0}")
        if cell.casefold() in _SWITCH:
            return _SWITCH[cell.casefold()]
        raise ValueError("is not a number. Write a plain number, or leave the cell empty if there is none")

    def is_number(self, cell: str) -> bool:
        try:
            return not math.isnan(self.number(cell))
        except ValueError:
            return bool(_EITHER_WAY.fullmatch(cell))


def _decimal_mark(cell: str) -> str | None:
    """The decimal mark that `cell` shows beyond doubt."""
    if _EITHER_WAY.fullmatch(cell):
        return None
    if _DECIMAL_COMMA.fullmatch(cell):
        return ","
    if "." in cell and _PLAIN.fullmatch(cell):
        return "."
    return grouped[3] if (grouped := _GROUPED.fullmatch(cell)) else None

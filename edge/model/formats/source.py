"""The text of another tool's model file, and complaints that point into it."""

import re

import numpy as np

from edge.core.arrays import FloatArray
from edge.model.formats import LineError

MAX_NESTING = 64
MAX_MARKS = 250_000
"""Brackets, strings, statements and comments, or XML tags and attributes. Pathfinder has under 30,000."""


def line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def blanked(text: str) -> str:
    """What stands in for a comment, so that later lines keep their numbers."""
    return " " + "\n" * text.count("\n")


def quoted(word: str) -> str:
    return f'"{word if len(word) <= 40 else word[:40] + "..."}"'


def numbers(words: list[str], text: str, line: int) -> FloatArray:
    """`words` as numbers. They come from `text`, which starts on `line`."""
    try:
        return np.array(words, dtype=float)
    except ValueError:
        wrong = next(word for word in words if not is_number(word))
        found = re.search(rf"(?<![\w.]){re.escape(wrong)}(?![\w.])", text)
        line += text.count("\n", 0, found.start() if found else 0)
        raise LineError(line, f"{quoted(wrong)} is not a number.") from None


def is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True

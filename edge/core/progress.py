"""One line on a terminal that says how far a long command has come.

Code that reads rows or works through items reports here. Nothing is drawn unless a command has asked for it.
"""

import mmap
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from edge.core.text import one_line

T = TypeVar("T")

FIRST_DRAWN_S = 0.5
_REDRAWN_S = 0.2
_ROWS_AT_ONCE = 1000
_MAX_LETTERS = 79
_ROWS, _DONE, _DUE_S = range(3)


class _Line:
    def __init__(self) -> None:
        # In shared memory, so that forked workers add to one count and take turns to draw.
        self.numbers = memoryview(mmap.mmap(-1, 24)).cast("d")
        self.numbers[_DUE_S] = time.monotonic() + FIRST_DRAWN_S
        self.task: tuple[str, int] | None = None

    def draw(self, detail: str = "") -> None:
        if (now_s := time.monotonic()) >= self.numbers[_DUE_S]:
            self.numbers[_DUE_S] = now_s + _REDRAWN_S
            task = f"{self.task[0]}: {self.numbers[_DONE]:,.0f} of {self.task[1]:,}" if self.task else ""
            rows = f"{self.numbers[_ROWS]:,.0f} rows" if self.numbers[_ROWS] else ""
            _write(one_line(", ".join(filter(None, (task, rows, detail))))[:_MAX_LETTERS])


_line: _Line | None = None


@contextmanager
def shown(wanted: bool = True) -> Iterator[None]:
    global _line
    outer, _line = _line, _Line() if wanted and sys.stderr.isatty() else None
    try:
        yield
    finally:
        erase()
        _line = outer


def erase() -> None:
    """Call it before printing while work goes on."""
    if _line:
        _write("")


def add_rows(count: int, detail: str = "") -> None:
    if _line:
        _line.numbers[_ROWS] += count
        _line.draw(detail)


def end_rows() -> None:
    if _line and not _line.task:
        erase()


def rows(items: Iterable[T]) -> Iterator[T]:
    try:
        for number, item in enumerate(items, 1):
            yield item
            if number % _ROWS_AT_ONCE == 0:
                add_rows(_ROWS_AT_ONCE)
    finally:
        end_rows()


def task(doing: str, items: Iterable[T], total: int) -> Iterator[T]:
    if not (line := _line):
        yield from items
        return
    line.task, line.numbers[_ROWS], line.numbers[_DONE] = (doing, total), 0.0, 0.0
    try:
        line.draw()
        for item in items:
            yield item
            line.numbers[_DONE] += 1
            line.draw()
    finally:
        line.task = None
        erase()


def _write(text: str) -> None:
    sys.stderr.write(f"\r{text}\x1b[K\r")
    sys.stderr.flush()

"""The fleet in a terminal. Every state is a word: colour only adds to it."""

import curses
import os
from contextlib import suppress

from rich.cells import cell_len, set_cell_size

from edge.fleet.client import Acknowledgement, FleetClient, Snapshot
from edge.fleet.rows import HEADINGS, FleetRow, Rank, cell_text, headline, rows

REDRAW_MS = 250
KEYS = "Up/Down: choose   a: acknowledge   PgUp/PgDn/Home/End: scroll   q: quit"

_ABOVE, _BELOW = 2, 3
"""Lines that the list leaves free."""
_COLOURS = {
    Rank.WAITING: curses.COLOR_RED,
    Rank.ABSENT: curses.COLOR_RED,
    Rank.ACKNOWLEDGED: curses.COLOR_YELLOW,
    Rank.PROBLEM: curses.COLOR_YELLOW,
}


class Screen:
    def __init__(self, window: curses.window, client: FleetClient) -> None:
        self._window, self._client = window, client
        self._rows: list[FleetRow] = []
        self._chosen: FleetRow | None = None
        self._top = 0
        self._pressing: set[object] = set()
        self._requests: list[Acknowledgement] = []
        self._hint = ""
        self._styles: dict[Rank, int] = {}
        window.timeout(REDRAW_MS)
        with suppress(curses.error):  # Not every terminal can.
            curses.curs_set(0)
        with suppress(curses.error):
            curses.use_default_colors()
            for pair, (rank, colour) in enumerate(_COLOURS.items(), start=1):
                curses.init_pair(pair, colour, -1)
                self._styles[rank] = curses.color_pair(pair) | curses.A_BOLD

    def run(self) -> None:
        while True:
            width, height = os.get_terminal_size()
            if curses.is_term_resized(height, width):  # curses misses a resize that closely follows another.
                curses.resizeterm(height, width)
            snapshot = self._client.snapshot()
            self._update(snapshot)
            self._draw(snapshot)
            if (key := self._window.getch()) in (ord("q"), ord("Q")):
                return
            self._press(key)

    @property
    def _page(self) -> int:
        return max(1, self._window.getmaxyx()[0] - _ABOVE - _BELOW)

    def _update(self, snapshot: Snapshot) -> None:
        self._rows = rows(snapshot)
        # The choice follows its row, and ends with it. It never slips to an alarm that nobody has read.
        chosen = self._chosen
        self._chosen = next((row for row in self._rows if chosen and row.key == chosen.key), None)
        pressing: set[object] = {"no connection"} if snapshot.problem else set()
        if snapshot.connected:
            pressing |= {row.key for row in self._rows if row.rank <= Rank.ABSENT}
        if pressing - self._pressing:
            curses.beep()
            if self._top:
                self._top, self._chosen = 0, None
        self._pressing = pressing
        if self._chosen:
            index = self._rows.index(self._chosen)
            self._top = min(max(self._top, index - self._page + 1), index)
        else:
            self._top = 0

    def _press(self, key: int) -> None:
        steps = {
            **dict.fromkeys((curses.KEY_DOWN, ord("j")), 1),
            **dict.fromkeys((curses.KEY_UP, ord("k")), -1),
            curses.KEY_NPAGE: self._page,
            curses.KEY_PPAGE: -self._page,
            curses.KEY_END: len(self._rows),
            curses.KEY_HOME: -len(self._rows),
        }
        if key in steps and self._rows:
            index = (self._rows.index(self._chosen) if self._chosen else -1) + steps[key]
            self._chosen, self._hint = self._rows[min(max(index, 0), len(self._rows) - 1)], ""
        elif key in (ord("a"), ord("A")):
            if self._chosen and self._chosen.alarm and not self._chosen.alarm.acknowledged:
                self._requests = [request for request in self._requests if not request.is_settled]
                self._requests.append(self._client.acknowledge(self._chosen.alarm))
                self._chosen, self._hint = None, ""
            else:
                self._hint = "First choose a waiting alarm, with Up and Down."

    def _draw(self, snapshot: Snapshot) -> None:
        height, width = self._window.getmaxyx()
        shown = self._rows[self._top : self._top + self._page]
        widths = [
            min(width // 4, max(map(cell_len, column)))
            for column in zip(HEADINGS, *(row.cells for row in shown), strict=True)
        ]
        self._window.erase()
        urgency = self._styles.get(Rank.ABSENT, 0) if snapshot.problem else 0
        self._line(0, headline(snapshot), curses.A_REVERSE | urgency)
        self._line(1, f"  {_columns(HEADINGS, widths)}", curses.A_UNDERLINE)
        for y, row in enumerate(shown, start=_ABOVE):
            style = self._styles.get(row.rank, 0) if snapshot.connected else curses.A_DIM
            mark, highlight = (">", curses.A_REVERSE) if row is self._chosen else (" ", 0)
            self._line(y, f"{mark} {_columns(row.cells, widths)}", style | highlight)
        below = len(self._rows) - self._top - len(shown)
        more = f"  ... and {below} more rows" if below else ""
        self._line(height - 3, self._chosen.cells[-1] if self._chosen else more, 0)
        self._line(height - 2, self._notice(snapshot), curses.A_BOLD)
        self._line(height - 1, KEYS, curses.A_DIM)
        self._window.refresh()

    def _notice(self, snapshot: Snapshot) -> str:
        # A failure must not be hidden by the success of a later request.
        request = min(self._requests, key=lambda r: (not r.failure, r.confirmed), default=None)
        notices = (self._hint or str(request or ""), snapshot.test and f"TEST alarm from {snapshot.test}")
        return cell_text("   ".join(filter(None, notices)))

    def _line(self, y: int, text: str, style: int) -> None:
        with suppress(curses.error):  # The window may have shrunk, or be too small.
            self._window.addstr(y, 0, _fitted(text, self._window.getmaxyx()[1] - 1), style)


def _columns(cells: tuple[str, ...], widths: list[int]) -> str:
    return "  ".join([*map(_fitted, cells[:-1], widths), cells[-1]])


def _fitted(text: str, width: int) -> str:
    """A name that is cut short must not pass for another."""
    return set_cell_size(text, width) if cell_len(text) <= width else f"{set_cell_size(text, width - 1)}~"

"""Polling the daemon for any number of browsers, at a pace that costs its loop little."""

import threading
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge.control.client import DaemonUnreachable, fetch_status
from edge.control.status import SiteStatus
from edge.web.live.beliefs import BeliefSeries
from edge.web.live.summary import blindness

TIMEOUT_S = 2.0
RECENT_S = 300.0
_VIEWED_PAUSE_S = (0.4, 5.0)
"""Between these, five times as long as the last poll took. The daemon's loop waits for part of it."""
_IDLE_PAUSE_S = (1.0, 30.0)
"""Between these, a hundred times as long. Such polls only keep up the curves."""


@dataclass(frozen=True)
class Poll:
    monotonic_s: float
    """When it ended."""
    took_s: float
    report: SiteStatus | None
    problem: str | None = None

    def is_due(self, times: float, pause_s: tuple[float, float]) -> bool:
        wanted_s = times * self.took_s if self.report else 0.0
        return time.monotonic() - self.monotonic_s >= min(max(wanted_s, pause_s[0]), pause_s[1])


class StatusPoller:
    def __init__(self, socket_path: Path) -> None:
        self.last_report: SiteStatus | None = None
        """However old. Only what a config fixes may be taken from it."""
        self._socket_path = socket_path
        self._asking = threading.Lock()
        self._poll: Poll | None = None
        self._recent = RecentBeliefs()

    def poll(self) -> Poll:
        return self._poll_if_due(5, _VIEWED_PAUSE_S)

    def forget(self) -> None:
        """After a command, so that the next poll shows what it did."""
        with self._asking:
            self._poll = None

    def keep_polling(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._poll_if_due(100, _IDLE_PAUSE_S)
            stop.wait(0.25)

    def recent(self, monitor: str) -> BeliefSeries:
        """Its times are seconds from now."""
        return self._recent.series(monitor, time.monotonic())

    def _poll_if_due(self, times: float, pause_s: tuple[float, float]) -> Poll:
        with self._asking:
            if self._poll is None or self._poll.is_due(times, pause_s):
                began_s, report, problem = time.monotonic(), None, None
                try:
                    self.last_report = report = fetch_status(self._socket_path, TIMEOUT_S)
                except DaemonUnreachable as error:
                    problem = str(error)
                ended_s = time.monotonic()
                self._poll = Poll(ended_s, ended_s - began_s, report, problem)
                self._recent.add(ended_s, report)
            return self._poll


class RecentBeliefs:
    """The last minutes of beliefs, which reach the database only once a minute. NaN is a gap."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._rows: deque[tuple[float, NDArray[np.float32]]] = deque()
        self._columns: dict[str, dict[tuple[str, str], int]] = {}
        """By monitor, then by node and state."""
        self._width = 0

    def add(self, monotonic_s: float, report: SiteStatus | None) -> None:
        with self._lock:
            known = {
                self._column(name, node, state): probability
                for name, monitor in (report.monitors.items() if report else ())
                if report and not blindness(monitor, report)
                for node, belief in monitor.beliefs.items()
                for state, probability in belief.items()
            }
            row = np.full(self._width, np.nan, np.float32)
            row[list(known)] = list(known.values())
            self._rows.append((monotonic_s, row))
            while self._rows[0][0] < monotonic_s - RECENT_S:
                self._rows.popleft()

    def series(self, monitor: str, monotonic_s: float) -> BeliefSeries:
        with self._lock:
            rows = [(then_s, row) for then_s, row in self._rows if then_s >= monotonic_s - RECENT_S]
            series = BeliefSeries(np.array([then_s - monotonic_s for then_s, _ in rows]), {})
            for (node, state), column in self._columns.get(monitor, {}).items():
                values = [row[column] if column < len(row) else np.nan for _, row in rows]
                series.beliefs.setdefault(node, {})[state] = np.array(values, float)
        return series

    def _column(self, monitor: str, node: str, state: str) -> int:
        column = self._columns.setdefault(monitor, {}).setdefault((node, state), self._width)
        self._width = max(self._width, column + 1)
        return column

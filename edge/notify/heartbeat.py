"""The program that tells a watcher elsewhere that this device is still filtering."""

import logging
import threading
from collections import Counter
from pathlib import Path

import msgspec

from edge.notify.program import Program
from edge.notify.settings import HeartbeatSettings, program_name

log = logging.getLogger(__name__)


class Heartbeat:
    def __init__(self, settings: HeartbeatSettings, site: str, folder: Path) -> None:
        self.problem: str | None = None
        self.counters = Counter(runs=0, failures=0)
        self.program = Program(settings.command, folder, settings.timeout_s)
        self._settings, self._site = settings, site
        self._due_s = 0.0
        self._requested = threading.Event()
        threading.Thread(target=self._work, name="heartbeat", daemon=True).start()

    def is_due(self, monotonic_s: float) -> bool:
        return monotonic_s >= self._due_s and not self._requested.is_set()

    def beat(self, monotonic_s: float) -> None:
        self._due_s = monotonic_s + self._settings.every_s
        self._requested.set()

    def _work(self) -> None:
        while self._requested.wait():
            failure = self.program.run(msgspec.json.encode({"site": self._site}) + b"\n")
            problem = failure and f"{program_name(self._settings.command)} {failure}"
            if problem and problem != self.problem:
                log.error("heartbeat %s", problem)
            self.problem = problem
            self.counters.update(runs=1, failures=int(bool(problem)))
            self._requested.clear()

"""Local commands: those that are run on events, and the heartbeat. No shell, and always a time limit."""

import itertools
import logging
import os
import queue
import signal
import subprocess
import threading
from collections import Counter
from collections.abc import Set
from contextlib import suppress
from pathlib import Path
from typing import Annotated, get_args

import msgspec

from edge.core.messages import Event, EventKind, Priority

log = logging.getLogger(__name__)

MAX_WAITING = 2000
_RANK = {priority: rank for rank, priority in enumerate(get_args(Priority))}
_Words = Annotated[
    tuple[Annotated[str, msgspec.Meta(pattern=r"^[^\x00]*$")], ...], msgspec.Meta(min_length=1)
]
_Seconds = Annotated[float, msgspec.Meta(ge=0.1, le=86_400)]


class NotifySettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    command: _Words
    events: tuple[EventKind, ...] = ("raised", "reminder")
    monitors: tuple[str, ...] = ()
    alarms: tuple[str, ...] = ()
    min_priority: Priority = "low"
    timeout_s: _Seconds = 10.0

    def wants(self, event: Event, monitors: Set[str]) -> bool:
        """`monitors` is the setting with its groups spelled out. A test of no real alarm reaches everyone."""
        return event.event in self.events and (
            (event.test and event.alarm == "test")
            or (
                (not monitors or event.monitor in monitors)
                and (not self.alarms or event.alarm in self.alarms)
                and _RANK[event.priority] >= _RANK[self.min_priority]
            )
        )


class HeartbeatSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    command: _Words
    every_s: _Seconds = 60.0
    timeout_s: _Seconds = 10.0


class Runner:
    """Runs one command, once at a time, on its own thread. Urgent inputs go first."""

    def __init__(self, settings: NotifySettings | HeartbeatSettings, folder: Path) -> None:
        self.problem: str | None = None
        """Why the last run failed. It never holds the arguments, which may hold a token."""
        self.counters = Counter(runs=0, failures=0, dropped=0)
        self._settings, self._folder = settings, folder
        self._waiting: queue.PriorityQueue[tuple[int, int, bytes]] = queue.PriorityQueue()
        self._serial = itertools.count()
        self._running_group: int | None = None
        threading.Thread(target=self._work, name="command", daemon=True).start()

    @property
    def busy(self) -> bool:
        return self._waiting.unfinished_tasks > 0

    def submit(self, standard_input: bytes, priority: Priority = "low") -> None:
        if self._waiting.qsize() >= MAX_WAITING * (2 if priority == "urgent" else 1):
            self.counters["dropped"] += 1
        else:
            self._waiting.put((-_RANK[priority], next(self._serial), standard_input))

    def kill(self) -> None:
        """End the present run, with all that it has started."""
        if group := self._running_group:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)

    def _work(self) -> None:
        while True:
            failure = self._run(self._waiting.get()[2])
            problem = failure and f"{self._settings.command[0]} {failure}"
            if problem and problem != self.problem:
                log.error("command %s", problem)
            self.problem = problem
            self.counters.update(runs=1, failures=int(bool(problem)))
            self._waiting.task_done()

    def _run(self, standard_input: bytes) -> str | None:
        try:
            process = subprocess.Popen(
                self._settings.command,
                stdin=subprocess.PIPE,
                stdout=2,
                cwd=self._folder,
                start_new_session=True,
            )
        except OSError as error:
            return f"cannot be started: {error.strerror}"
        self._running_group = process.pid
        try:
            process.communicate(standard_input, self._settings.timeout_s)
        except subprocess.TimeoutExpired:
            self.kill()
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
            return f"was stopped at its time limit of {self._settings.timeout_s:g} s"
        finally:
            self._running_group = None
        return f"ended with status {process.returncode}" if process.returncode else None

"""How other threads and signals reach the loop, which alone touches the monitors."""

import os
import queue
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")

MAX_WAITING = 1000
MAX_PER_TURN = 20
ANSWER_TIMEOUT_S = 30.0


class Inbox:
    def __init__(self) -> None:
        self.stop_requested = False
        self._jobs: queue.Queue[Callable[[], object]] = queue.Queue(MAX_WAITING)
        self.wakeup_fd, self._wakeup_writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        """Readable when there is work."""

    def stop_on(self, *signals: signal.Signals) -> None:
        signal.set_wakeup_fd(self._wakeup_writer, warn_on_full_buffer=False)
        for number in signals:
            signal.signal(number, lambda *_: setattr(self, "stop_requested", True))

    def post(self, job: Callable[[], object]) -> bool:
        """False if too many are waiting already."""
        try:
            self._jobs.put_nowait(job)
        except queue.Full:
            return False
        self._wake()
        return True

    def call(self, job: Callable[[], T]) -> T:
        """Wait until the loop has done it."""
        result: queue.SimpleQueue[T] = queue.SimpleQueue()
        with suppress(queue.Empty):
            if self.post(lambda: result.put(job())):
                return result.get(timeout=ANSWER_TIMEOUT_S)
        raise TimeoutError("the loop is too busy")

    def work(self) -> None:
        """A few jobs at a time, so that a flood of them cannot starve the sources."""
        with suppress(BlockingIOError):
            os.read(self.wakeup_fd, 65_536)
        for _ in range(min(MAX_PER_TURN, self._jobs.qsize())):
            self._jobs.get_nowait()()
        if not self._jobs.empty():
            self._wake()

    def _wake(self) -> None:
        with suppress(BlockingIOError):
            os.write(self._wakeup_writer, b"\0")

"""Logging to standard error from a thread: the system journal stalls with the disk, and alarms must not."""

import logging
import os
import queue
import threading
import time
from contextlib import suppress

from edge.core.text import one_line, printable

MAX_WAITING_LINES = 2000
FLUSH_S = 0.1


class BackgroundHandler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str] = queue.Queue(MAX_WAITING_LINES)
        threading.Thread(target=self._write, name="log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(self.format(record))

    def format(self, record: logging.LogRecord) -> str:
        """Words from a profile or a stranger can neither steer a terminal nor pass for another line."""
        text = super().format(record)
        return printable(text) if record.exc_info else one_line(text)

    def flush(self) -> None:
        deadline_s = time.monotonic() + FLUSH_S
        while self._lines.unfinished_tasks and time.monotonic() < deadline_s:
            time.sleep(0.005)

    def _write(self) -> None:
        while True:
            with suppress(OSError):
                os.write(2, f"{self._lines.get()}\n".encode(errors="replace"))
            self._lines.task_done()

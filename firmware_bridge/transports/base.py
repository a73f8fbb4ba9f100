"""A link that never blocks or raises, and that is opened again whenever it is lost."""

import os
from collections import Counter

FIRST_RETRY_S = 0.25
TTY_BUFFER_BYTES = 4096
MAX_READ_BYTES = 4 * TTY_BUFFER_BYTES


class Transport:
    opens_mid_record = True

    def __init__(self, counters: Counter[str]) -> None:
        self.problem: str | None = None
        self.is_open = False
        self.due_s: float | None = 0.0
        """The monotonic time at which it wants `open_if_due` and `read`, even if nothing arrives."""
        self._counters = counters
        self._counters.update(disconnects=0)

    def fileno(self) -> int | None:
        raise NotImplementedError

    def open_if_due(self, monotonic_s: float) -> bool:
        """Whether it has just become open."""
        raise NotImplementedError

    def read(self, monotonic_s: float) -> bytes:
        """What has arrived, up to a limit. The rest waits in the kernel, which slows its writer."""
        data = b""
        try:
            while self.is_open and len(data) < MAX_READ_BYTES:
                chunk = os.read(self.fileno() or 0, MAX_READ_BYTES - len(data))
                data += chunk
                if not chunk:
                    self._lose(monotonic_s)
                if len(chunk) < TTY_BUFFER_BYTES // 2:
                    break
        except BlockingIOError:
            pass
        except OSError:
            self._lose(monotonic_s)
        return data

    def write(self, data: bytes, monotonic_s: float) -> None:
        """For short requests. What a full buffer does not take is lost, as on a broken wire."""
        try:
            if self.is_open and data:
                os.write(self.fileno() or 0, data)
        except (BlockingIOError, BrokenPipeError):  # After a broken pipe, `read` takes what is left.
            pass
        except OSError:
            self._lose(monotonic_s)

    def close(self) -> None:
        raise NotImplementedError

    def _lose(self, monotonic_s: float) -> None:
        raise NotImplementedError

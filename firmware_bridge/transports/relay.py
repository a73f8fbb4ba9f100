"""Any link whose library blocks. A thread runs one session of it, and relays its bytes through a socket pair.

The loop sees only its own end of the pair. The first byte there says that the link is up, and the end of the
bytes that it is down. The loop ends a session by closing its end.
"""

import math
import os
import select
import socket
import threading
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeAlias

from firmware_bridge.transports.base import FIRST_RETRY_S, MAX_READ_BYTES, Transport

MAX_RETRY_S = 4.0
CONNECT_LIMIT_S = 60.0
MAX_ENDING_S = 15.0
"""Many devices take one client, so the session before gets this long to leave."""
EXIT_WAIT_S = 1.5
MAX_IDLE_DOUBLINGS = 3
STEADY_S = 2.0
"""A link that may be silent works once it has been up this long."""


class RelayEnd:
    """A session's end of the pair."""

    def __init__(self, end: socket.socket, counters: Counter[str]) -> None:
        self._counters = counters
        self.failure = "was disconnected"
        self._socket = end
        self._is_up = False

    def fileno(self) -> int:
        return self._socket.fileno()

    def count(self, name: str) -> None:
        self._counters[name] += 1

    def report_up(self) -> None:
        if not self._is_up:
            self._is_up = True
            self._socket.sendall(b"\0")

    def deliver(self, data: bytes) -> None:
        self.report_up()
        self._socket.sendall(data)

    def take(self) -> bytes:
        """Waits for bytes for the device. Raises EOFError once the session is to end."""
        if data := self._socket.recv(MAX_READ_BYTES):
            return data
        raise EOFError

    def pump(self, device: int, others: Mapping[int, Callable[[], bool]] = {}) -> None:
        """Relays both ways until `device` ends. `others` are called when readable, until they say False."""
        os.set_blocking(device, False)
        self.report_up()
        poller = select.poll()
        for descriptor in (device, self.fileno(), *others):
            poller.register(descriptor, select.POLLIN)
        while True:
            for descriptor, _ in poller.poll():
                with suppress(BlockingIOError):
                    if descriptor in others:
                        if not others[descriptor]():
                            poller.unregister(descriptor)
                    elif descriptor != device:
                        os.write(device, self.take())
                    elif data := os.read(device, MAX_READ_BYTES):
                        self.deliver(data)
                    else:
                        return

    def run(self, session: "Session") -> None:
        with self._socket:
            try:
                session(self)
            except SessionError as error:
                self.failure = str(error)
            except Exception as error:  # Whatever a library raises, the loop must hear of it.
                self.failure = (
                    f"{'was disconnected' if self._is_up else 'cannot be reached'}: {cause_of(error)}"
                )
            self._socket.shutdown(socket.SHUT_RDWR)  # Closing alone would wait for a thread in `take`.


def cause_of(error: Exception) -> str:
    if isinstance(error.__context__, OSError):  # pyserial wraps it in a longer text.
        error = error.__context__
    return " ".join(word for word in error.args if isinstance(word, str)) or type(error).__name__


class SessionError(Exception):
    """Its text follows the link's name."""


Session: TypeAlias = Callable[[RelayEnd], None]


class Relay(Transport):
    """A link that is silent for `idle_s` may be half open, so it is dropped and made again."""

    def __init__(
        self, name: str, session: Session, counters: Counter[str], idle_s: float, start_up_s: float = 0.0
    ) -> None:
        super().__init__(counters)
        self._name, self._session, self._idle_s, self._start_up_s = name, session, idle_s, start_up_s
        self._socket: socket.socket | None = None
        self._end: RelayEnd | None = None
        self._thread: threading.Thread | None = None
        self._ended_s = self._heard_s = 0.0
        self._failures = self._idle_ends = 0
        """Both since the last byte came."""
        self._opened_in_vain = False

    def fileno(self) -> int | None:
        return self._socket.fileno() if self._socket else None

    def open_if_due(self, monotonic_s: float) -> bool:
        is_due = monotonic_s >= (self.due_s or 0.0)
        if self.is_open:
            return False
        if self._socket is None:
            if is_due:
                self._start(monotonic_s)
            return False
        try:
            self.is_open = bool(self._socket.recv(1))
        except BlockingIOError:
            if is_due:
                self._end_session(f"gave no answer within {CONNECT_LIMIT_S:g} s", monotonic_s)
            return False
        except OSError:
            pass
        if not self.is_open:
            self._lose(monotonic_s)
            return False
        if not self._opened_in_vain:
            self.problem = None
        patience_s = self._idle_s * 2 ** min(self._idle_ends, MAX_IDLE_DOUBLINGS)
        self._opened_in_vain, self._heard_s = True, monotonic_s
        self.due_s = monotonic_s + (STEADY_S if patience_s == math.inf else max(patience_s, self._start_up_s))
        return True

    def read(self, monotonic_s: float) -> bytes:
        data = super().read(monotonic_s)
        is_due = monotonic_s >= (self.due_s or 0.0)
        if self.is_open and (data or (is_due and self._idle_s == math.inf)):
            self.problem, self._opened_in_vain, self._failures, self._idle_ends = None, False, 0, 0
            self._heard_s, self.due_s = monotonic_s, monotonic_s + self._idle_s
        elif self.is_open and is_due:
            self._failures, self._idle_ends, self._opened_in_vain = 0, self._idle_ends + 1, True
            self._end_session(f"sent nothing for {monotonic_s - self._heard_s:.0f} s", monotonic_s)
        return data

    def close(self) -> None:
        self._close_end()
        if self._thread:
            self._thread.join(EXIT_WAIT_S)

    def _start(self, monotonic_s: float) -> None:
        if self._thread and self._thread.is_alive() and monotonic_s < self._ended_s + MAX_ENDING_S:
            self.due_s = monotonic_s + FIRST_RETRY_S
            return
        try:
            self._socket, theirs = socket.socketpair()
            self._socket.setblocking(False)
            self._end = RelayEnd(theirs, self._counters)
            thread = threading.Thread(
                target=self._end.run, args=(self._session,), name=self._name, daemon=True
            )
            thread.start()
        except (OSError, RuntimeError) as error:
            self._end_session(f"cannot be opened: {error}", monotonic_s)
        else:
            self._thread, self.due_s = thread, monotonic_s + CONNECT_LIMIT_S

    def _lose(self, monotonic_s: float) -> None:
        assert self._end
        self._end_session(self._end.failure, monotonic_s)

    def _end_session(self, failure: str, monotonic_s: float) -> None:
        self._counters["disconnects"] += self.is_open
        self._close_end()
        self.problem = f"{self._name} {failure.rstrip('.')}."
        self._ended_s = monotonic_s
        self.due_s = monotonic_s + min(FIRST_RETRY_S * 2 ** min(self._failures, 8), MAX_RETRY_S)
        self._failures += 1

    def _close_end(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket, self.is_open = None, False

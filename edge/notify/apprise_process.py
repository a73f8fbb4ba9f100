"""The daemon's end of the process that keeps Apprise loaded. All URL channels share one."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from edge.notify.program import overran

START_S = 30.0
"""For loading Apprise on a slow, busy device."""


class AppriseProcess:
    """It is started at the first request, and again after it has died or hung."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def ask(self, request: Mapping[str, str | None], timeout_s: float) -> str | None:
        """Why it failed. Any number of threads may ask at once."""
        began_s = time.monotonic()
        try:
            with self._connect() as link, link.makefile("rb") as answers:
                link.settimeout(START_S + timeout_s)
                link.sendall(msgspec.json.encode({**request, "timeout_s": timeout_s}) + b"\n")
                answer = answers.readline()
        except TimeoutError:  # A fork ends itself at its limit, so it is their parent that hangs.
            self.kill()
            answer = b""
        except OSError as error:
            return f"Apprise cannot be run: {error.strerror}"
        if answer:
            return answer.decode().strip() or None
        return overran(timeout_s) if time.monotonic() - began_s >= timeout_s else "Apprise gave no answer"

    def kill(self) -> None:
        """With all that it is sending."""
        with self._lock:
            self._end()

    def _connect(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with self._lock, theirs:
            try:
                self._hand_over(theirs)
            except ConnectionError:  # It has died.
                self._end()
                self._hand_over(theirs)
        return ours

    def _hand_over(self, link: socket.socket) -> None:
        _, control = self._running = self._running or self._start()
        socket.send_fds(control, [b"\0"], [link.fileno()])

    def _start(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        control, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                (sys.executable, "-P", Path(__file__).with_name("apprise_child.py")),
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,  # A traceback may quote a URL.
                cwd=self._folder,
                start_new_session=True,
            )
        return process, control

    def _end(self) -> None:
        if self._running:
            (process, control), self._running = self._running, None
            control.close()
            os.killpg(process.pid, signal.SIGKILL)  # Until it is waited for, the id is still its own.
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)

"""The device's end of a serial port that is a pseudo-terminal."""

import fcntl
import math
import os
import select
import sys
import termios
import time
import tty
from pathlib import Path

from edge.core.errors import InputError

POLL_S = 0.02


class PtyPort:
    """`link` is a name for it that stays the same each time, as a name in /dev/serial/by-id does."""

    def __init__(self, link: Path | None = None) -> None:
        if link and link.is_symlink() and link.readlink().parent == Path("/dev/pts"):
            link.unlink()
        if link and os.path.lexists(link):
            raise InputError(f"{link}: exists, and is not a link to a pseudo-terminal. Choose another name.")
        self._master, slave = os.openpty()
        tty.setraw(slave)
        self._terminal = Path(os.ttyname(slave))
        os.close(slave)
        os.set_blocking(self._master, False)
        self._poller = select.poll()
        self._poller.register(self._master, select.POLLOUT)
        self.path = link or self._terminal
        if link:
            os.symlink(self._terminal, link)  # noqa: PTH211

    @property
    def has_reader(self) -> bool:
        return not any(flags & select.POLLHUP for _, flags in self._poller.poll(0))

    def write(self, data: bytes, patience_s: float = math.inf) -> bool:
        """False if the reader stopped taking bytes. With no reader they are lost, as on a wire."""
        deadline_s = time.monotonic() + patience_s
        while data and self.has_reader:
            try:
                data = data[os.write(self._master, data) :]
            except BlockingIOError:
                if time.monotonic() > deadline_s:
                    return False
                self._poller.poll(1000 * POLL_S)
        return True

    def drain(self, patience_s: float = math.inf) -> None:
        """Wait until the reader has taken everything, because closing discards what is left."""
        deadline_s = time.monotonic() + patience_s
        empty_looks = 0
        # The kernel hands bytes across a moment after the write, so one look is not enough.
        while empty_looks < 3 and self.has_reader and time.monotonic() < deadline_s:
            empty_looks = 0 if self._unread_bytes() else empty_looks + 1
            time.sleep(POLL_S)

    def close(self) -> None:
        if self.path.is_symlink() and self.path.readlink() == self._terminal:
            self.path.unlink()
        os.close(self._master)

    def _unread_bytes(self) -> int:
        slave = os.open(self._terminal, os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK)
        try:
            return int.from_bytes(fcntl.ioctl(slave, termios.FIONREAD, bytes(4)), sys.byteorder)
        finally:
            os.close(slave)

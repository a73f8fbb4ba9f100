"""A serial port that never blocks or raises, and that reopens when it is lost."""

import errno
import os
import termios
from collections import Counter
from pathlib import Path

import serial

from firmware_bridge.settings import SourceSettings

REOPEN_INTERVAL_S = 0.25
TTY_BUFFER_BYTES = 4096
MAX_READ_BYTES = 4 * TTY_BUFFER_BYTES

_PARITIES = {"none": serial.PARITY_NONE, "even": serial.PARITY_EVEN, "odd": serial.PARITY_ODD}
_ADVICE = {
    errno.ENOENT: "does not exist. Plug the device in; `edgemon sniff` lists the ports.",
    errno.EACCES: 'may not be opened by this user. Add the user to the group "dialout".',
    errno.EAGAIN: "is in use. Stop the other program that has it open.",
    errno.EBUSY: "is in use. Stop the other program that has it open.",
}


class _KeepingSerial(serial.Serial):
    def _reset_input_buffer(self) -> None:
        """pyserial calls this on opening, and would discard rows that are already waiting."""


class Port:
    def __init__(self, path: Path, settings: SourceSettings, counters: Counter[str]) -> None:
        self.problem: str | None = None
        self.reopen_s = 0.0
        """The monotonic time of the next attempt to open it."""
        self._path = path
        self._settings = settings
        self._counters = counters
        self._counters.update(disconnects=0)
        self._serial: serial.Serial | None = None

    def fileno(self) -> int | None:
        return self._serial.fileno() if self._serial else None

    def open_if_due(self, monotonic_s: float) -> bool:
        """Whether this call opened it."""
        if self._serial or monotonic_s < self.reopen_s:
            return False
        # A pty, as socat makes for a serial device server, has no parity and may refuse to be given one.
        parity = "none" if os.path.realpath(self._path).startswith("/dev/pts/") else self._settings.parity
        try:
            self._serial = _KeepingSerial(
                str(self._path),
                self._settings.baud,
                parity=_PARITIES[parity],
                stopbits=self._settings.stop_bits,
                exclusive=True,
                # This sets VMIN to 1, so that a read tells "nothing yet" (EAGAIN) from a hang-up (no bytes).
                inter_byte_timeout=0,
            )
        except (OSError, termios.error, ValueError) as error:
            advice = _ADVICE.get(getattr(error, "errno", 0), f"cannot be set up as a serial port: {error}")
            self.problem = f"{self._path} {advice}"
            self.reopen_s = monotonic_s + REOPEN_INTERVAL_S
            return False
        self.problem = None
        return True

    def read(self, monotonic_s: float) -> bytes:
        """What has arrived, up to a limit. The rest waits in the kernel, which slows a pty's writer."""
        data = b""
        try:
            while self._serial and len(data) < MAX_READ_BYTES:
                chunk = os.read(self._serial.fileno(), MAX_READ_BYTES - len(data))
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
            if self._serial:
                os.write(self._serial.fileno(), data)
        except BlockingIOError:
            pass
        except OSError:
            self._lose(monotonic_s)

    def close(self) -> None:
        if self._serial:
            self._serial.close()
            self._serial = None

    def _lose(self, monotonic_s: float) -> None:
        # While it stays open, the kernel gives a returning adapter another name.
        self.close()
        self._counters["disconnects"] += 1
        self.problem = f"{self._path} was disconnected."
        self.reopen_s = monotonic_s + REOPEN_INTERVAL_S

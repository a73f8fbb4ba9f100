"""A serial port on this computer."""

import errno
import os
import termios
from collections import Counter
from pathlib import Path

import serial

from firmware_bridge.settings import SourceSettings
from firmware_bridge.transports.base import FIRST_RETRY_S, Transport

PARITIES = {"none": serial.PARITY_NONE, "even": serial.PARITY_EVEN, "odd": serial.PARITY_ODD}
_ADVICE = {
    errno.ENOENT: "does not exist. Plug the device in; `edgemon sniff` lists the ports.",
    errno.EACCES: 'may not be opened by this user. Add the user to the group "dialout".',
    errno.EAGAIN: "is in use. Stop the other program that has it open.",
    errno.EBUSY: "is in use. Stop the other program that has it open.",
}


class _KeepingSerial(serial.Serial):
    def _reset_input_buffer(self) -> None:
        """pyserial calls this on opening, and would discard rows that are already waiting."""


class SerialPort(Transport):
    def __init__(self, path: Path, settings: SourceSettings, counters: Counter[str]) -> None:
        super().__init__(counters)
        self._path = path
        self._settings = settings
        self._serial: serial.Serial | None = None

    def fileno(self) -> int | None:
        return self._serial.fileno() if self._serial else None

    def open_if_due(self, monotonic_s: float) -> bool:
        if self.due_s is None or monotonic_s < self.due_s:
            return False
        # A pty, as socat makes for a serial device server, has no parity and may refuse to be given one.
        parity = "none" if os.path.realpath(self._path).startswith("/dev/pts/") else self._settings.parity
        try:
            self._serial = _KeepingSerial(
                str(self._path),
                self._settings.baud,
                parity=PARITIES[parity],
                stopbits=self._settings.stop_bits,
                exclusive=True,
                # This sets VMIN to 1, so that a read tells "nothing yet" (EAGAIN) from a hang-up (no bytes).
                inter_byte_timeout=0,
            )
        except (OSError, termios.error, ValueError) as error:
            advice = _ADVICE.get(getattr(error, "errno", 0), f"cannot be set up as a serial port: {error}")
            self.problem = f"{self._path} {advice}"
            self.due_s = monotonic_s + FIRST_RETRY_S
            return False
        self.problem, self.is_open, self.due_s = None, True, None
        return True

    def close(self) -> None:
        if self._serial:
            self._serial.close()
            self._serial, self.is_open = None, False

    def _lose(self, monotonic_s: float) -> None:
        # While it stays open, the kernel gives a returning adapter another name.
        self.close()
        self._counters["disconnects"] += 1
        self.problem = f"{self._path} was disconnected."
        self.due_s = monotonic_s + FIRST_RETRY_S

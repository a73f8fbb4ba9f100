"""Telling systemd that the daemon is ready, alive or stopping. Outside systemd it does nothing."""

import os
import socket
from contextlib import suppress


class SystemdNotifier:
    def __init__(self) -> None:
        # Taken out of the environment, so that local commands cannot speak for the daemon.
        self._address = os.environ.pop("NOTIFY_SOCKET", "")
        self._interval_s = int(os.environ.pop("WATCHDOG_USEC", "0")) / 4e6
        self._due_s = 0.0

    def notify(self, message: str) -> None:
        if self._address:
            address = "\0" + self._address[1:] if self._address.startswith("@") else self._address
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
                link.sendto(message.encode(), socket.MSG_DONTWAIT, address)

    def feed_watchdog(self, monotonic_s: float) -> None:
        if self._interval_s and monotonic_s >= self._due_s:
            self._due_s = monotonic_s + self._interval_s
            self.notify("WATCHDOG=1")

"""What carries a link's bytes to a real daemon: a pseudo-terminal, a serial port or a topic."""

import termios
from pathlib import Path
from typing import Protocol

import serial

from edge.core.errors import InputError
from firmware_bridge.settings import SourceSettings
from hil.pty_port import PtyPort
from hil.rig.seen import RigFailure
from hil.rig.subscriber import TIMEOUT_S, Subscriber


class Wire(Protocol):
    def carry(self, data: bytes, plugged: bool) -> None: ...


class PtyWire:
    """Unplugging takes the port away, and plugging in makes a new one under the same name."""

    def __init__(self, path: Path) -> None:
        self.path, self.location = path, {"port": path.name}
        self._port: PtyPort | None = PtyPort(path)

    def carry(self, data: bytes, plugged: bool) -> None:
        if not plugged:
            self.drain()
            self.close()
            return
        self._port = self._port or PtyPort(self.path)
        if not self._port.write(data, TIMEOUT_S):
            raise RigFailure("the daemon has stopped reading its port")

    def drain(self) -> None:
        if self._port:
            self._port.drain(TIMEOUT_S)

    def close(self) -> None:
        if self._port:
            self._port.close()
            self._port = None


class TopicWire:
    """Each step's bytes are one message."""

    def __init__(self, subscriber: Subscriber, topic: str) -> None:
        self._subscriber, self._topic, self.location = subscriber, topic, {"topic": topic}

    def carry(self, data: bytes, plugged: bool) -> None:
        if data:
            self._subscriber.publish(self._topic, data)

    def close(self) -> None:
        pass


class SerialWire:
    """A real cable cannot be pulled from here, so unplugging is only silence."""

    def __init__(self, port: str, source: SourceSettings) -> None:
        try:
            self._serial = serial.Serial(
                port,
                source.baud,
                parity=source.parity[0].upper(),
                stopbits=source.stop_bits,
                write_timeout=TIMEOUT_S,
                exclusive=True,
            )
        except (OSError, termios.error) as error:
            raise InputError(f"{port}: cannot be used as a serial port: {error}.") from None

    def carry(self, data: bytes, plugged: bool) -> None:
        try:
            self._serial.write(data)
        except OSError as error:
            raise RigFailure(f"{self._serial.port} takes no more bytes: {error}") from None

    def close(self) -> None:
        self._serial.close()

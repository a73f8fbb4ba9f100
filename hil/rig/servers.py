"""Stand-ins on loopback for what carries a device's bytes: a serial server, or a maker's program."""

import socket
import sys
from contextlib import suppress
from types import SimpleNamespace

import serial
from serial import rfc2217

from hil.rig.broker import LOOPBACK
from hil.rig.subscriber import TIMEOUT_S

_PROGRAM = """\
import socket, sys
with socket.create_connection((sys.argv[1], sys.argv[2])) as rig:
    while data := rig.recv(65536):
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
"""


class SocketWire:
    """Serves the newest client. Unplugging drops it, and bytes that no client takes are lost."""

    def __init__(self) -> None:
        self._server = socket.create_server((LOOPBACK, 0))
        self._server.setblocking(False)
        self._client: socket.socket | None = None
        self._port = self._server.getsockname()[1]

    @property
    def location(self) -> dict[str, object]:
        return {"port": f"socket://{LOOPBACK}:{self._port}"}

    def carry(self, data: bytes, plugged: bool) -> None:
        try:
            with suppress(BlockingIOError):
                client, _ = self._server.accept()
                self._drop()
                self._client = client
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._greet(client)
            if not plugged:
                self._drop()
            elif self._client:
                self._client.setblocking(False)
                with suppress(BlockingIOError):
                    self._hear(self._client.recv(65_536))
                self._client.settimeout(TIMEOUT_S)
                self._client.sendall(self._framed(data))
        except OSError:
            self._drop()

    def close(self) -> None:
        self._drop()
        self._server.close()

    def _greet(self, client: socket.socket) -> None:
        pass

    def _hear(self, data: bytes) -> None:
        pass

    def _framed(self, data: bytes) -> bytes:
        return data

    def _drop(self) -> None:
        if self._client:
            self._client.close()
        self._client = None


class Rfc2217Wire(SocketWire):
    @property
    def location(self) -> dict[str, object]:
        return {"port": f"rfc2217://{LOOPBACK}:{self._port}"}

    def _greet(self, client: socket.socket) -> None:
        connection = SimpleNamespace(write=client.sendall)
        self._manager = rfc2217.PortManager(serial.serial_for_url("loop://"), connection)  # type: ignore[arg-type]

    def _hear(self, data: bytes) -> None:
        list(self._manager.filter(data))

    def _framed(self, data: bytes) -> bytes:
        return b"".join(self._manager.escape(data))


class ProgramWire(SocketWire):
    """The daemon runs a program that prints what the rig sends it, and that ends on unplugging."""

    @property
    def location(self) -> dict[str, object]:
        return {"command": [sys.executable, "-I", "-S", "-c", _PROGRAM, LOOPBACK, str(self._port)]}

"""Serial servers and bridges: plain TCP, and RFC 2217, which also sets the far port's speed."""

import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

from firmware_bridge.settings import SourceSettings
from firmware_bridge.transports.relay import RelayEnd, SessionError
from firmware_bridge.transports.serial_port import PARITIES

CONNECT_TIMEOUT_S = 5.0
MAX_WAITING_BYTES = 2**20
KEEPALIVE = {socket.TCP_KEEPIDLE: 10, socket.TCP_KEEPINTVL: 5, socket.TCP_KEEPCNT: 3}


def socket_session(settings: SourceSettings, end: RelayEnd) -> None:
    url = urlsplit(settings.port)
    with socket.create_connection((url.hostname, url.port or 0), CONNECT_TIMEOUT_S) as server:
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        _keep_alive(server)
        end.pump(server.fileno())


def rfc2217_session(settings: SourceSettings, end: RelayEnd) -> None:
    from serial import SerialException, rfc2217

    class KeepingSerial(rfc2217.Serial):
        def reset_input_buffer(self) -> None:
            """pyserial calls this on opening, and would discard a header that has already come."""

    def send_requests() -> None:
        with suppress(EOFError, OSError):
            while True:
                port.write(end.take())

    # Servers whose port has no modem lines never confirm them.
    url = settings.port + ("&" if "?" in settings.port else "?") + "ign_set_control"
    with KeepingSerial(
        url, settings.baud, parity=PARITIES[settings.parity], stopbits=settings.stop_bits, timeout=0.25
    ) as port:
        _keep_alive(port._socket)  # type: ignore[attr-defined]
        end.report_up()
        sender = threading.Thread(target=send_requests, daemon=True)
        sender.start()
        with suppress(SerialException):
            while sender.is_alive():
                if port.in_waiting > MAX_WAITING_BYTES:
                    raise SessionError("sends faster than it can be read")
                end.deliver(port.read(port.in_waiting or 1))


def _keep_alive(server: socket.socket) -> None:
    """Where silence is normal, only this shows that the link is half open."""
    server.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in KEEPALIVE.items():
        server.setsockopt(socket.IPPROTO_TCP, option, value)

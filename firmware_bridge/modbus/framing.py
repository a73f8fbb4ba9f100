"""The bytes of read requests and their responses, in the two framings: RTU and TCP."""

import struct
from collections import Counter
from typing import NamedTuple, Protocol

FUNCTIONS = {"coil": 1, "discrete": 2, "holding": 3, "input": 4}
EXCEPTION_FLAG = 0x80
RTU_REQUEST_BYTES = 8
RTU_RESPONSE_OVERHEAD_BYTES = 5
_MAX_RTU_BYTES = 255 + RTU_RESPONSE_OVERHEAD_BYTES

_REQUEST = struct.Struct(">BBHH")  # unit, function, address, count
_TCP_HEAD = struct.Struct(">HHH")  # transaction, protocol, bytes that follow


class Response(NamedTuple):
    unit: int
    function: int
    data: bytes
    """With the exception flag in `function`, the one byte of the exception's code."""
    may_be_current: bool = True
    """False if it names an earlier request."""


class Framing(Protocol):
    names_requests: bool
    """Whether a response says which request it answers."""

    def request(self, unit: int, function: int, address: int, count: int) -> bytes: ...

    def responses(self, data: bytes) -> list[Response]:
        """Those that `data` completes."""

    def reset(self) -> None: ...


class RtuFraming:
    """An adapter or a network hides the pauses that delimit frames on the wire, so length and CRC must do."""

    names_requests = False

    def __init__(self, counters: Counter[str]) -> None:
        self._counters = counters
        self._received = self._echo = b""

    def request(self, unit: int, function: int, address: int, count: int) -> bytes:
        self.reset()
        body = _REQUEST.pack(unit, function, address, count)
        self._echo = body + _crc(body)
        return self._echo

    def responses(self, data: bytes) -> list[Response]:
        received = self._received + data
        # More than two responses at once is not a working bus, and searching it all would be slow.
        self._received = received[-2 * _MAX_RTU_BYTES :]
        self._counters["noise_bytes"] += len(received) - len(self._received)
        if self._echo and self._echo in self._received:
            self._received, self._echo = self._received.replace(self._echo, b"", 1), b""
        return list(iter(self._take_response, None))

    def reset(self) -> None:
        self._counters["noise_bytes"] += len(self._received)
        self._received = b""

    def _take_response(self) -> Response | None:
        received = self._received
        for start in range(len(received) - RTU_RESPONSE_OVERHEAD_BYTES + 1):
            if (end := _response_end(received, start)) and received[end : end + 2] == _crc(
                received[start:end]
            ):
                self._counters["noise_bytes"] += start
                self._received = received[end + 2 :]
                return _response(received[start:end])
        return None


class TcpFraming:
    names_requests = True

    def __init__(self, counters: Counter[str]) -> None:
        self._counters = counters
        self._received = b""
        self._transaction = 0

    def request(self, unit: int, function: int, address: int, count: int) -> bytes:
        self._transaction = (self._transaction + 1) % 2**16
        return _TCP_HEAD.pack(self._transaction, 0, _REQUEST.size) + _REQUEST.pack(
            unit, function, address, count
        )

    def responses(self, data: bytes) -> list[Response]:
        received, found, start = self._received + data, [], 0
        while len(received) >= (body := start + _TCP_HEAD.size) + 3:
            transaction, protocol, length = _TCP_HEAD.unpack_from(received, start)
            if protocol or _response_end(received, body) != body + length:
                self._counters["noise_bytes"] += 1
                start += 1
            elif len(received) < body + length:
                break
            else:
                start = body + length
                found.append(_response(received[body:start], transaction == self._transaction))
        self._received = received[start:]
        return found

    def reset(self) -> None:
        self._received = b""


def _response_end(received: bytes, start: int) -> int | None:
    """Where the response to a read would end, if one starts there."""
    function, length = received[start + 1 : start + 3]
    if (function & ~EXCEPTION_FLAG) not in FUNCTIONS.values():
        return None
    return start + 3 + (0 if function & EXCEPTION_FLAG else length)


def _response(body: bytes, may_be_current: bool = True) -> Response:
    return Response(body[0], body[1], body[2 if body[1] & EXCEPTION_FLAG else 3 :], may_be_current)


def _crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ (0xA001 if crc & 1 else 0)
    return crc


# binascii has no CRC with this polynomial.
_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def _crc(data: bytes) -> bytes:
    crc = 0xFFFF
    for byte in data:
        crc = crc >> 8 ^ _CRC_TABLE[(crc ^ byte) & 0xFF]
    return crc.to_bytes(2, "little")

"""The bytes of Modbus RTU read requests and their replies."""

import struct
from typing import NamedTuple

FUNCTIONS = {"coil": 1, "discrete": 2, "holding": 3, "input": 4}
EXCEPTION_FLAG = 0x80
REQUEST_BYTES = 8
RESPONSE_OVERHEAD_BYTES = 5
MAX_RESPONSE_BYTES = 255 + RESPONSE_OVERHEAD_BYTES


class Response(NamedTuple):
    unit: int
    function: int
    data: bytes
    """With the exception flag in `function`, the one byte of the exception's code."""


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


def read_request(unit: int, function: int, address: int, count: int) -> bytes:
    body = struct.pack(">BBHH", unit, function, address, count)
    return body + _crc(body)


def first_response(received: bytes) -> tuple[Response, int, int] | None:
    """The first whole reply in `received`, with where it starts and ends.

    A USB adapter hides the pauses that delimit frames on the wire, so length and CRC must do.
    """
    for start in range(len(received) - RESPONSE_OVERHEAD_BYTES + 1):
        unit, function, length = received[start : start + 3]
        if (function & ~EXCEPTION_FLAG) not in FUNCTIONS.values():
            continue
        data_start, length = (start + 2, 1) if function & EXCEPTION_FLAG else (start + 3, length)
        end = data_start + length
        if len(received) >= end + 2 and received[end : end + 2] == _crc(received[start:end]):
            return Response(unit, function, received[data_start:end]), start, end + 2
    return None

"""Saved state as bytes: compressed MessagePack, which unlike JSON keeps infinities and NaN."""

import zlib
from array import array
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
import numpy as np

from edge.core.errors import InputError

T = TypeVar("T")

MAX_STATE_BYTES = 256 * 2**20
_ARRAY = 1
SMALL_STATE_BYTES = 2**13


def pack(value: object) -> msgspec.Raw:
    """For a part whose type is known only once the rest has been read."""
    return msgspec.Raw(msgspec.msgpack.encode(value, enc_hook=_encode_numpy))


def unpack(data: msgspec.Raw | bytes, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(data, type=kind, ext_hook=_decode_array, dec_hook=_as_floats)
    except (msgspec.DecodeError, ValueError, TypeError) as error:
        raise InputError(f"not a saved monitor state that this release can read ({error}).") from None


def dump(value: object, compress: bool = True) -> bytes:
    """It has a checksum either way."""
    if len(packed := pack(value)) > SMALL_STATE_BYTES or not compress:
        return zlib.compress(packed, int(compress))
    # With the default window, setting up takes longer than compressing.
    stream = zlib.compressobj(1, wbits=13, memLevel=5)
    return stream.compress(packed) + stream.flush()


def load(data: bytes, kind: type[T]) -> T:
    stream = zlib.decompressobj()
    with suppress(zlib.error, TypeError):
        content = stream.decompress(data, MAX_STATE_BYTES)
        if stream.eof:  # Only then has its checksum been read.
            return unpack(content, kind)
    raise InputError("not a saved monitor state.")


def _encode_numpy(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return msgspec.msgpack.Ext(
            _ARRAY, msgspec.msgpack.encode((value.shape, value.astype("<f8").tobytes()))
        )
    return value.tolist()


def _as_floats(kind: type, value: Any) -> Any:
    return array("f", value) if kind is array else value


def _decode_array(_code: int, data: memoryview) -> Any:
    shape, content = msgspec.msgpack.decode(data, type=tuple[tuple[int, ...], bytes])
    return np.frombuffer(content, "<f8").reshape(shape).copy()

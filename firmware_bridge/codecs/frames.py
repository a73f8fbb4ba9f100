"""The `frames` format, which the reference firmware speaks. docs/formats.md has the layout.

A frame is a SLIP packet that ends in a CRC. A hello names the channels; sample frames cite it by
its layout number, so readings are never filed under the names of another device.
"""

import math
import struct
from binascii import crc_hqx
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, repeat
from typing import Any

import numpy as np

from firmware_bridge.codecs.rows import Decoder, Row, RowBlock
from firmware_bridge.samples import Samples
from firmware_bridge.scaling import Scaling
from firmware_bridge.settings import MAX_CHANNELS, TIME_COLUMN

END, ESCAPE = b"\xc0", b"\xdb"
ESCAPED_END, ESCAPED_ESCAPE = b"\xdb\xdc", b"\xdb\xdd"
HELLO, SAMPLE = b"H", b"S"
VERSION = 1
MISSING = -32768
HELLO_INTERVAL_S = 0.5
MAX_FRAMES_AWAITING_HELLO = 512
MAX_SAMPLE_BYTES = 4 * MAX_CHANNELS + 16

_HELLO_HEAD = struct.Struct("<cBc")  # kind, version, value type
_CHANNEL_HEAD = struct.Struct("<ffB")  # scale, offset, length of the name
_SAMPLE_HEAD = struct.Struct("<cHHI")  # kind, layout, sequence number, milliseconds


class Channel(Scaling, frozen=True):
    name: str


@dataclass(frozen=True)
class _Hello:
    number: int
    names: tuple[str, ...]
    channels: tuple[Channel, ...]
    values: struct.Struct
    missing: int | None
    record: bytes
    """The hello itself, as it comes between two ENDs."""
    frame: np.dtype[np.void]


class FrameDecoder(Decoder):
    delimiters = END

    def __init__(self, counters: Counter[str]) -> None:
        super().__init__(counters)
        self._layout: _Hello | None = None
        self._awaiting_hello: deque[bytes] = deque(maxlen=MAX_FRAMES_AWAITING_HELLO)
        self._previous: tuple[int, int] | None = None

    def decode(self, record: bytes) -> list[Row]:
        frame = _unescaped(record)
        body, crc = frame[:-2], int.from_bytes(frame[-2:], "little")
        if crc != _crc(body):
            raise ValueError("its checksum is wrong")
        try:
            if body[:1] == SAMPLE and len(body) <= MAX_SAMPLE_BYTES:
                return self._sample(body)
            if body[:1] == HELLO:
                return self._hello(body, crc)
        except struct.error:
            raise ValueError("its length is wrong") from None
        raise ValueError("it is neither a hello nor a sample")

    def decode_block(self, records: Sequence[bytes]) -> RowBlock | None:
        if (layout := self._layout) is None or self._previous is None or self._awaiting_hello:
            return None
        hello = layout.record
        samples = [record for record in records if record != hello]
        data = _unescaped(b"".join(samples))
        if not samples or len(data) != len(samples) * layout.frame.itemsize:
            return None
        frames = np.frombuffer(data, layout.frame)
        sequence = (self._previous[0] + 1 + np.arange(len(frames))) % 2**16
        is_flawless = (
            (frames["kind"] == SAMPLE[0])
            & (frames["layout"] == layout.number)
            & (frames["sequence"] == sequence)
        )
        if not is_flawless.all() or frames["crc"].tolist() != _crcs(data, layout.frame.itemsize):
            return None
        self._previous = int(sequence[-1]), int(frames["ms"][-1])
        with np.errstate(all="ignore"):
            raws = frames["raws"].astype(float)
            values = np.column_stack(
                [channel.scaled(raw) for channel, raw in zip(layout.channels, raws.T, strict=True)]
            )
        if layout.missing is not None:
            values[raws == layout.missing] = math.nan
        return RowBlock(frames["ms"] / 1000, layout.names, values)

    def reconnect(self, mid_record: bool) -> None:
        super().reconnect(mid_record)
        self._awaiting_hello.clear()

    def _hello(self, body: bytes, crc: int) -> list[Row]:
        if self._layout is None or self._layout.number != crc:
            self._layout = _read_hello(body, crc)
        waiting = [
            frame
            for frame in self._awaiting_hello
            if _SAMPLE_HEAD.unpack_from(frame)[1] == crc
            and len(frame) == _SAMPLE_HEAD.size + self._layout.values.size
        ]
        self.counters["bad_records"] += len(self._awaiting_hello) - len(waiting)
        self._awaiting_hello.clear()
        return [row for frame in waiting for row in self._sample(frame)]

    def _sample(self, body: bytes) -> list[Row]:
        _, layout_number, sequence, device_ms = _SAMPLE_HEAD.unpack_from(body)
        layout = self._layout
        if layout is None or layout.number != layout_number:
            overflows = len(self._awaiting_hello) == MAX_FRAMES_AWAITING_HELLO
            self._awaiting_hello.append(body)
            if overflows:
                raise ValueError("no hello has named its channels")
            return []
        raws = layout.values.unpack(body[_SAMPLE_HEAD.size :])
        if self._previous == (sequence, device_ms):
            raise ValueError("it repeats the frame before")
        if self._previous and device_ms >= self._previous[1]:
            self.counters["lost_frames"] += (sequence - self._previous[0] - 1) % 2**16
        self._previous = sequence, device_ms
        values = [
            math.nan if raw == layout.missing else channel.scaled(raw)
            for raw, channel in zip(raws, layout.channels, strict=True)
        ]
        return [Row(device_ms / 1000, layout.names, values)]


class FrameEncoder:
    """The device's side. Values go as float32, or as the firmware's scaled int16."""

    def __init__(self, channels: Sequence[Channel], int16: bool = False) -> None:
        hello = _HELLO_HEAD.pack(HELLO, VERSION, b"h" if int16 else b"f")
        for channel in channels:
            name = channel.name.encode()
            hello += _CHANNEL_HEAD.pack(channel.scale, channel.offset, len(name)) + name
        self._hello = END + _escaped(_with_crc(hello)) + END
        self._frame = _sample_frame(len(channels), int16)
        self._layout_number = _crc(hello)
        self._scales = np.array([channel.scale for channel in channels])
        self._offsets = np.array([channel.offset for channel in channels])
        self._int16 = int16
        self._sequence = 0
        self._hello_s = -math.inf

    def encode(self, samples: Samples) -> bytes:
        raws = (samples.values - self._offsets) / self._scales
        if self._int16:
            raws = np.nan_to_num(raws.round().clip(MISSING + 1, -MISSING - 1), nan=MISSING)
        frames = np.zeros(len(samples), self._frame)
        frames["kind"], frames["layout"], frames["raws"] = SAMPLE[0], self._layout_number, raws
        frames["sequence"] = (self._sequence + np.arange(len(frames))) % 2**16
        frames["ms"] = (samples.t * 1000).round() % 2**32
        frames["crc"] = _crcs(frames.tobytes(), size := self._frame.itemsize)
        self._sequence += len(frames)
        data, bounds = _delimited(frames.tobytes(), size)
        starts = [0, *map(bounds.item, self._hello_rows(samples.t.tolist())), len(data)]
        return self._hello.join(data[start:stop] for start, stop in pairwise(starts))

    def _hello_rows(self, times_s: list[float]) -> Iterator[int]:
        row = 0
        while row < len(times_s):
            if abs(times_s[row] - self._hello_s) >= HELLO_INTERVAL_S:
                self._hello_s = times_s[row]
                yield row
            row = bisect_left(times_s, HELLO_INTERVAL_S, row + 1, key=(-self._hello_s).__add__)


def _delimited(frames: bytes, size: int) -> tuple[bytes, np.ndarray[Any, np.dtype[np.intp]]]:
    """Each frame escaped and between two ENDs, and where each then starts."""
    codes = np.frombuffer(frames, np.uint8)
    edges = np.arange(0, len(frames) + 1, size)
    edges += np.flatnonzero((codes == END[0]) | (codes == ESCAPE[0])).searchsorted(edges)
    data = np.insert(np.frombuffer(_escaped(frames), np.uint8), edges.repeat(2)[1:-1], END[0])
    return data.tobytes(), edges + 2 * np.arange(len(edges))


def _sample_frame(channels: int, int16: bool) -> np.dtype[np.void]:
    head = [("kind", "u1"), ("layout", "<u2"), ("sequence", "<u2"), ("ms", "<u4")]
    return np.dtype([*head, ("raws", "<i2" if int16 else "<f4", (channels,)), ("crc", "<u2")])


def _crc(body: bytes) -> int:
    return crc_hqx(body, 0xFFFF)


def _crcs(frames: bytes, size: int) -> list[int]:
    bodies = np.frombuffer(frames, [("body", f"V{size - 2}"), ("crc", "V2")])["body"].tolist()
    return list(map(crc_hqx, bodies, repeat(0xFFFF)))


def _with_crc(body: bytes) -> bytes:
    return body + _crc(body).to_bytes(2, "little")


def _escaped(frame: bytes) -> bytes:
    return frame.replace(ESCAPE, ESCAPED_ESCAPE).replace(END, ESCAPED_END)


def _unescaped(record: bytes) -> bytes:
    return record.replace(ESCAPED_END, END).replace(ESCAPED_ESCAPE, ESCAPE)


def _read_hello(body: bytes, crc: int) -> _Hello:
    _, version, value_type = _HELLO_HEAD.unpack_from(body)
    if version != VERSION or value_type not in b"hf":
        raise ValueError(
            f"its hello is of protocol version {version}, in a form that this release cannot read"
        )
    channels = []
    position = _HELLO_HEAD.size
    while position < len(body):
        scale, offset, length = _CHANNEL_HEAD.unpack_from(body, position)
        position += _CHANNEL_HEAD.size + length
        name = body[position - length : position].decode()
        # Seven digits are what a float32 holds: a scale of 0.1 gives 12.3, not 12.30000018.
        channels.append(Channel(name, scale=float(f"{scale:.7g}"), offset=float(f"{offset:.7g}")))
    names = tuple(channel.name for channel in channels)
    usable = {name for name in names if name and name.isprintable() and name != TIME_COLUMN}
    if position != len(body) or not 0 < len(usable) == len(names) <= MAX_CHANNELS:
        raise ValueError(f"its hello does not give 1 to {MAX_CHANNELS} distinct channel names")
    values = struct.Struct(f"<{len(names)}{value_type.decode()}")
    return _Hello(
        crc,
        names,
        tuple(channels),
        values,
        MISSING if value_type == b"h" else None,
        _escaped(_with_crc(body)),
        _sample_frame(len(names), value_type == b"h"),
    )

"""The `witmotion` format: the packets of WitMotion's motion sensors, which have no clock.

Wired models send 11 bytes with a checksum. Bluetooth models send 20 without one, so such a packet counts
only if the next begins where it ends, or if it ends a read that is in step.
"""

import math
import re
import struct
from collections import Counter, deque

import numpy as np

from firmware_bridge.codecs.rows import Decoder, Row

WIRED_BYTES, BLUETOOTH_BYTES = 11, 20
G_PER_COUNT = 16 / 32768
RATE_HZ = 50
COMMAND_INTERVAL_S = 0.2
CHECK_INTERVAL_S = 5.0
BATTERY_INTERVAL_S = 60.0
BATTERY_PERCENT = {3.40: 0, 3.70: 20, 3.79: 50, 3.96: 100}
"""By volts."""
PLAUSIBLE_VOLTS = (2.5, 4.5)
"""Models without a battery answer with something else."""

_WIRED_ACCELERATION, _WIRED_REGISTERS, _MOTION, _REGISTERS = 0x51, 0x5F, 0x61, 0x71
_BATTERY_REGISTER = 0x64
_UNLOCK, _SET_RATE, _SEND_ONLY_ACCELERATION, _READ_BATTERY = (
    struct.pack("<HBH", 0xAAFF, register, value)
    for register, value in ((0x69, 0xB588), (0x03, 0x08), (0x02, 0x02), (0x27, _BATTERY_REGISTER))
)
_START = re.compile(rb"\x55(?:([\x50-\x5f])|[\x61\x71])")
_AXES = ("ax", "ay", "az")
_WITH_BATTERY = (*_AXES, "battery")


class WitMotionDecoder(Decoder):
    """Nothing is saved in the sensor, so it is set up again whenever its rate is found too low."""

    def __init__(self, counters: Counter[str]) -> None:
        super().__init__(counters)
        self.reconnect(mid_record=True)

    def reconnect(self, mid_record: bool) -> None:
        self._pending = b""
        self._in_step = not mid_record
        self._battery: float | None = None
        self._sends_more = False
        self._rows = 0
        self._commands: deque[bytes] = deque()
        self._check_s = self._battery_s = self.request_due_s = -math.inf

    def split(self, data: bytes) -> list[bytes]:
        """Packets, and the start of each run of noise between them."""
        records: list[bytes] = []
        if data[:1] == b"\x55" and data[1:2] in b"\x61\x71" and len(data) % BLUETOOTH_BYTES == 0:
            # Whole notifications. They put the stream in step, though readings may look like a start.
            self._in_step = True
            if len(self._pending) % BLUETOOTH_BYTES:
                records, self._pending = [self._pending[: WIRED_BYTES - 1]], b""
        data = self._pending + data
        done = position = 0
        while start := _START.search(data, position):
            position = start.start()
            end = position + (WIRED_BYTES if start[1] else BLUETOOTH_BYTES)
            ends_read = end == len(data) and self._in_step and position == done
            if end + (0 if start[1] or ends_read else 2) > len(data):
                break
            if (
                sum(data[position : end - 1]) % 256 == data[end - 1]
                if start[1]
                else ends_read or _START.match(data, end)
            ):
                records += filter(None, (data[done:position][: WIRED_BYTES - 1], data[position:end]))
                done = position = end
                self._in_step = True
            else:
                position += 1
        else:
            position = max(position, len(data) - data.endswith(b"\x55"))
        if done < position:
            records.append(data[done:position][: WIRED_BYTES - 1])
            self._in_step = False
        self._pending = data[position:]
        return records

    def decode(self, record: bytes) -> list[Row]:
        if len(record) < WIRED_BYTES:
            raise ValueError("it is not a packet, or is damaged")
        kind, first, second, third = struct.unpack_from("<xB3h", record)
        if kind in (_WIRED_ACCELERATION, _MOTION):
            self._rows += 1
            values = [first * G_PER_COUNT, second * G_PER_COUNT, third * G_PER_COUNT]
            return [
                Row(None, _AXES, values)
                if self._battery is None
                else Row(None, _WITH_BATTERY, [*values, self._battery])
            ]
        if kind == _WIRED_REGISTERS or (kind, first) == (_REGISTERS, _BATTERY_REGISTER):
            volts = (first if kind == _WIRED_REGISTERS else second) / 100
            if PLAUSIBLE_VOLTS[0] < volts < PLAUSIBLE_VOLTS[1]:
                self._battery = round(np.interp(volts, list(BATTERY_PERCENT), list(BATTERY_PERCENT.values())))
        elif kind != _REGISTERS:
            self._sends_more = True
        return []

    def request(self, monotonic_s: float) -> bytes:
        if monotonic_s < (self.request_due_s or 0.0):
            return b""
        if not self._commands:
            self._plan(monotonic_s)
        command = self._commands.popleft() if self._commands else b""
        self.request_due_s = monotonic_s + COMMAND_INTERVAL_S if self._commands else self._check_s
        return command

    def _plan(self, monotonic_s: float) -> None:
        if self._rows < 0.8 * RATE_HZ * CHECK_INTERVAL_S:
            self._commands += (_UNLOCK, _SET_RATE)
            if self._sends_more:  # At 9600 baud there is room for only one packet per row.
                self._commands += (_UNLOCK, _SEND_ONLY_ACCELERATION)
        if monotonic_s >= self._battery_s:
            self._commands.append(_READ_BATTERY)
            self._battery_s = monotonic_s + BATTERY_INTERVAL_S
        self._rows, self._sends_more, self._check_s = 0, False, monotonic_s + CHECK_INTERVAL_S

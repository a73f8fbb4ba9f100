"""The host's clocks, and how far each can be trusted across a restart."""

import ctypes
import functools
import time
from datetime import UTC, datetime
from pathlib import Path

from edge.storage.records import Stamp, time_label

MIN_JUMP_S = 2.0
_TIME_ERROR = 5


def label_of(unix_s: float) -> str:
    return time_label(datetime.fromtimestamp(unix_s, UTC))


def now_label() -> str:
    return time_label(datetime.now(UTC))


def since_boot_s() -> float:
    """Unlike the monotonic clock, it counts a suspend."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def stamp() -> Stamp:
    return Stamp(_boot_id(), since_boot_s(), time.time(), _is_synchronised())


def seconds_between(before: Stamp, after: Stamp) -> float | None:
    """None when no clock can be trusted to say: a Pi boots with the time of its last shutdown."""
    if before.boot_id and before.boot_id == after.boot_id:
        seconds = after.since_boot_s - before.since_boot_s
    elif before.synchronised and after.synchronised:
        seconds = after.unix_s - before.unix_s
    else:
        return None
    return seconds if seconds >= 0 else None


class ClockJumpDetector:
    """Wall time is only a label, so a jump changes nothing else. It explains the labels, though."""

    def __init__(self) -> None:
        self.jumps = 0
        self._offset_s = time.time() - time.monotonic()

    def jump_s(self) -> float:
        """Since the last call. 0 unless it is more than scheduling and slewing explain."""
        before_s, self._offset_s = self._offset_s, time.time() - time.monotonic()
        if abs(self._offset_s - before_s) < MIN_JUMP_S:
            return 0.0
        self.jumps += 1
        return self._offset_s - before_s


@functools.cache
def _boot_id() -> str:
    path = Path("/proc/sys/kernel/random/boot_id")
    return path.read_text().strip() if path.exists() else ""


@functools.cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def _is_synchronised() -> bool:
    """Ask the kernel, whichever NTP client runs. A zeroed `struct timex` changes nothing."""
    return bool(0 <= _libc().adjtimex(ctypes.create_string_buffer(512)) < _TIME_ERROR)

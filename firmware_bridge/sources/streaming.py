"""A device that sends rows over a serial port without being asked."""

from pathlib import Path

from firmware_bridge.samples import Samples
from firmware_bridge.settings import SourceSettings
from firmware_bridge.stream import Stream
from firmware_bridge.timing.clock import FIRST_ROW_WAIT_S
from firmware_bridge.transports.serial_port import MAX_READ_BYTES, Port


class StreamSource:
    def __init__(self, settings: SourceSettings, path: Path, stream: Stream, timeout_s: float) -> None:
        self.name = settings.name
        self.timeout_s = timeout_s
        self.counters = stream.counters
        self.counters.update(backlogs=0)
        self._stream = stream
        self._port = Port(path, settings, self.counters)
        self._due_s: float | None = None

    @property
    def problem(self) -> str | None:
        return self._port.problem or self._stream.problem

    @property
    def has_device_time(self) -> bool:
        return self._stream.has_device_time

    def fileno(self) -> int | None:
        return self._port.fileno()

    def due_s(self) -> float | None:
        return self._port.reopen_s if self.fileno() is None else self._due_s

    def poll(self, monotonic_s: float) -> list[Samples]:
        if self._port.open_if_due(monotonic_s):
            self._stream.reconnect()
        data = self._port.read(monotonic_s)
        chunks = self._stream.feed(data, monotonic_s)
        if len(data) == MAX_READ_BYTES:
            self.counters["backlogs"] += 1
            self._due_s = monotonic_s
        else:
            self._due_s = monotonic_s + FIRST_ROW_WAIT_S if self._stream.holding else None
        return chunks

    def close(self) -> None:
        self._port.close()

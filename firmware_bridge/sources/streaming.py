"""A device that sends rows without being asked."""

from collections.abc import Callable

from firmware_bridge.samples import Samples
from firmware_bridge.sources.linked import LinkedSource
from firmware_bridge.stream import Stream
from firmware_bridge.timing.clock import FIRST_ROW_WAIT_S
from firmware_bridge.transports.base import MAX_READ_BYTES, Transport


class StreamSource(LinkedSource):
    def __init__(self, name: str, transport: Transport, stream: Stream, timeout_s: float) -> None:
        super().__init__(name, transport, stream.counters, timeout_s)
        self.counters.update(backlogs=0)
        self.on_read: Callable[[bytes, bool, float], None] | None = None
        """Gets the bytes of each poll, whether the link is then open, and the time."""
        self._stream = stream
        self._due_s: float | None = None

    @property
    def problem(self) -> str | None:
        return self._transport.problem or self._stream.problem

    @property
    def link_works(self) -> bool:
        return self._transport.is_open and not self._transport.problem

    @property
    def note(self) -> str | None:
        return self._stream.decoder.note

    @property
    def has_device_time(self) -> bool:
        return self._stream.has_device_time

    def due_s(self) -> float | None:
        request_s = self._stream.decoder.request_due_s if self._transport.is_open else None
        return min(
            (s for s in (self._transport.due_s, self._due_s, request_s) if s is not None), default=None
        )

    def poll(self, monotonic_s: float) -> list[Samples]:
        transport = self._transport
        if transport.open_if_due(monotonic_s):
            self._stream.reconnect(transport.opens_mid_record)
        data = transport.read(monotonic_s)
        if self.on_read:
            self.on_read(data, transport.is_open, monotonic_s)
        chunks = self._stream.feed(data, monotonic_s)
        if transport.is_open:
            transport.write(self._stream.decoder.request(monotonic_s), monotonic_s)
        if len(data) == MAX_READ_BYTES:
            self.counters["backlogs"] += 1
            self._due_s = monotonic_s
        else:
            self._due_s = monotonic_s + FIRST_ROW_WAIT_S if self._stream.holding else None
        return chunks

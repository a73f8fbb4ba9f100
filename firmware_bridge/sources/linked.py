"""What the sources on a transport share."""

from collections import Counter

from firmware_bridge.transports.base import Transport


class LinkedSource:
    def __init__(self, name: str, transport: Transport, counters: Counter[str], timeout_s: float) -> None:
        self.name, self.counters, self.timeout_s = name, counters, timeout_s
        self._transport = transport

    @property
    def is_open(self) -> bool:
        return self._transport.is_open

    def fileno(self) -> int | None:
        return self._transport.fileno()

    def close(self) -> None:
        self._transport.close()

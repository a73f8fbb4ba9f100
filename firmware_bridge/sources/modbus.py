"""The Modbus master on a link."""

from firmware_bridge.modbus.master import Master
from firmware_bridge.samples import Samples
from firmware_bridge.transports.base import Transport


class ModbusSource:
    def __init__(self, name: str, transport: Transport, master: Master, timeout_s: float) -> None:
        self.name = name
        self.timeout_s = timeout_s
        self.counters = master.counters
        self._transport, self._master = transport, master

    @property
    def problem(self) -> str | None:
        link, units = self._transport.problem, self._master.problem
        # An open link on which nothing comes is explained better by the requests that went unanswered.
        return (units or link) if self._transport.is_open else (link or units)

    @property
    def note(self) -> str | None:
        return self._master.note

    @property
    def is_open(self) -> bool:
        return self._transport.is_open

    def fileno(self) -> int | None:
        return self._transport.fileno()

    def due_s(self) -> float | None:
        return self._master.due_s if self._transport.is_open else self._transport.due_s

    def poll(self, monotonic_s: float) -> list[Samples]:
        if self._transport.open_if_due(monotonic_s):
            self._master.reconnect()
        received = self._transport.read(monotonic_s)
        if not self._transport.is_open:
            return []
        request, chunks = self._master.step(received, monotonic_s)
        self._transport.write(request, monotonic_s)
        return chunks

    def close(self) -> None:
        self._transport.close()

"""The Modbus master on a link."""

from firmware_bridge.modbus.master import Master
from firmware_bridge.samples import Samples
from firmware_bridge.sources.linked import LinkedSource
from firmware_bridge.transports.base import Transport


class ModbusSource(LinkedSource):
    def __init__(self, name: str, transport: Transport, master: Master, timeout_s: float) -> None:
        super().__init__(name, transport, master.counters, timeout_s)
        self._master = master

    @property
    def problem(self) -> str | None:
        link, units = self._transport.problem, self._master.problem
        # An open link on which nothing comes is explained better by the requests that went unanswered.
        return (units or link) if self._transport.is_open else (link or units)

    @property
    def note(self) -> str | None:
        return self._master.note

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

"""The Modbus master on a serial port."""

from pathlib import Path

from firmware_bridge.modbus.master import Master
from firmware_bridge.samples import Samples
from firmware_bridge.settings import SourceSettings
from firmware_bridge.transports.serial_port import Port


class ModbusSource:
    def __init__(self, settings: SourceSettings, path: Path, timeout_s: float) -> None:
        self.name = settings.name
        self.timeout_s = timeout_s
        self._master = Master(settings)
        self.counters = self._master.counters
        self._port = Port(path, settings, self.counters)

    @property
    def problem(self) -> str | None:
        return self._port.problem or self._master.problem

    def fileno(self) -> int | None:
        return self._port.fileno()

    def due_s(self) -> float:
        return self._port.reopen_s if self.fileno() is None else self._master.due_s

    def poll(self, monotonic_s: float) -> list[Samples]:
        self._port.open_if_due(monotonic_s)
        received = self._port.read(monotonic_s)
        if self.fileno() is None:
            return []
        request, chunks = self._master.step(received, monotonic_s)
        if request:
            self._port.write(request, monotonic_s)
        return chunks

    def close(self) -> None:
        self._port.close()

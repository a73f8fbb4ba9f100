"""The one interface through which the daemon reads any kind of source."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from firmware_bridge.modbus.plan import longest_silence_s
from firmware_bridge.samples import Samples
from firmware_bridge.settings import FindingsSettings, SourceSettings
from firmware_bridge.sources.drb import DrbSource
from firmware_bridge.sources.modbus import ModbusSource
from firmware_bridge.sources.streaming import StreamSource
from firmware_bridge.stream import Stream

DEFAULT_TIMEOUT_S = 2.0


class Source(Protocol):
    """Poll it when `fileno()` is readable or `due_s()` has come. Both may change with any poll."""

    name: str
    timeout_s: float
    """The silence after which it counts as dead."""

    @property
    def counters(self) -> Mapping[str, int]: ...

    @property
    def problem(self) -> str | None:
        """Why it gives no readings, or not all of them."""

    def fileno(self) -> int | None: ...

    def due_s(self) -> float | None:
        """The monotonic time at which it wants a poll even if nothing arrives."""

    def poll(self, monotonic_s: float) -> list[Samples]:
        """Never blocks or raises, and does a bounded amount of work."""

    def close(self) -> None: ...


def open_source(settings: SourceSettings, folder: Path = Path()) -> Source:
    """Nothing is opened before the first poll."""
    timeout_s = silence_limit_s(settings)
    if isinstance(settings, FindingsSettings):
        return DrbSource(settings, folder / settings.path, timeout_s)
    if settings.format == "modbus":
        return ModbusSource(settings, folder / settings.port, timeout_s)
    assert settings.format != "drb", "a drb source needs its model"
    stream = Stream(settings.format, settings.columns, settings.t_unit, timeout_s)
    return StreamSource(settings, folder / settings.port, stream, timeout_s)


def silence_limit_s(settings: SourceSettings) -> float:
    if settings.timeout_s is not None:
        return settings.timeout_s
    if settings.format == "modbus":
        return max(DEFAULT_TIMEOUT_S, longest_silence_s(settings))
    return max(DEFAULT_TIMEOUT_S, 3 * settings.interval_s if settings.gives_slices else 0.0)

"""The one interface through which the daemon reads any kind of source.

Polled kinds are imported only for a config that has one, to save memory.
"""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Protocol

from firmware_bridge.samples import Samples
from firmware_bridge.settings import FindingsSettings, SourceSettings
from firmware_bridge.sources.streaming import StreamSource
from firmware_bridge.stream import Stream
from firmware_bridge.transports.choice import BURSTY_TIMEOUT_S, transport_for
from firmware_bridge.transports.relay import Session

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

    @property
    def note(self) -> str | None:
        """The latest bad input, or what it has had to work around, while readings may be coming."""

    @property
    def is_open(self) -> bool: ...

    def fileno(self) -> int | None: ...

    def due_s(self) -> float | None:
        """The monotonic time at which it wants a poll even if nothing arrives."""

    def poll(self, monotonic_s: float) -> list[Samples]:
        """Never blocks or raises, and does a bounded amount of work."""

    def close(self) -> None: ...


def open_source(
    settings: SourceSettings, folder: Path = Path(), subscription: Session | None = None
) -> Source:
    """Nothing is opened before the first poll. `subscription` is the session of a source with a `topic`."""
    timeout_s = silence_limit_s(settings)
    if isinstance(settings, FindingsSettings):
        from firmware_bridge.sources.drb import DrbSource

        return DrbSource(settings, folder / settings.path, timeout_s)
    transport = partial(transport_for, settings, folder, timeout_s, subscription=subscription)
    if settings.is_modbus:
        from firmware_bridge.modbus.master import Master
        from firmware_bridge.sources.modbus import ModbusSource

        master = Master(settings)
        return ModbusSource(settings.name, transport(master.counters), master, timeout_s)
    stream = Stream.of(settings, timeout_s)
    return StreamSource(settings.name, transport(stream.counters), stream, timeout_s)


def silence_limit_s(settings: SourceSettings) -> float:
    if settings.timeout_s is not None:
        return settings.timeout_s
    if settings.is_modbus:
        from firmware_bridge.modbus.plan import longest_silence_s

        return max(DEFAULT_TIMEOUT_S, longest_silence_s(settings))
    if settings.gives_slices:
        return max(DEFAULT_TIMEOUT_S, 3 * settings.interval_s)
    return DEFAULT_TIMEOUT_S if settings.link == "device" else BURSTY_TIMEOUT_S

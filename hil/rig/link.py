"""One device and its wire: readings go in, and the bytes that reach the host come out."""

import math
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np

from firmware_bridge.codecs.encoders import encoder_for
from firmware_bridge.samples import Samples
from firmware_bridge.settings import TimeUnit
from hil.rig.plan import Plan
from hil.rig.scenario import DeviceTable, LinkFault
from hil.rig.world import joined
from hil.sensor_faults import SensorFault, faulted

DEFAULT_SHARES = {"drop": 1.0, "corrupt": 0.01}
TICKS_PER_S = {"s": 1, "ms": 1000, "us": 1_000_000}
BOOT_NOISE_BYTES = 24
RECOVERY_S = 1.5
"""After a fault, the host may have to reopen the port and wait for the next hello."""


class Firmware(Protocol):
    def run(self, samples: Samples) -> bytes: ...

    def reset(self) -> None: ...


class Encoding:
    """Stands in for firmware: stamps rows with the device's own clock and encodes them."""

    def __init__(self, device: DeviceTable, t_unit: TimeUnit = "s") -> None:
        self._device = device
        self._ticks_per_s = TICKS_PER_S[t_unit]
        self._encoder = encoder_for(device.format, device.channels)
        self._offset_s: float | None = device.clock_start_s

    def run(self, samples: Samples) -> bytes:
        if self._offset_s is None:
            self._offset_s = -float(samples.t[0])
        ticks = (samples.t + self._offset_s) * self._ticks_per_s
        return self._encoder.encode(Samples(ticks, samples.channels, samples.values))

    def reset(self) -> None:
        self._encoder = encoder_for(self._device.format, self._device.channels)
        self._offset_s = None


class Link:
    def __init__(
        self,
        device: DeviceTable,
        samples: Samples,
        firmware: Firmware,
        faults: Sequence[LinkFault],
        rng: np.random.Generator,
        capture: BinaryIO,
    ) -> None:
        self.device = device
        self.plugged = True
        self.intact_rows = 0
        """Rows that no fault came near, so the host must read them all."""
        self.intact_until_s = 0.0
        self._unsent = samples
        self._firmware = firmware
        self._faults = [fault for fault in faults if fault.device in (None, device.name)]
        self._rng = rng
        self._capture = capture
        self._in_flight: deque[tuple[float, bytes]] = deque()
        self._booting = False
        self._recovered_s = 0.0

    def scenario_s(self, t: float) -> float:
        """The scenario's time, for a time on the timeline of a monitor that follows this device's clock."""
        return max(0.0, (t - self.device.clock_start_s) / self.device.clock_rate)

    def advance(self, start_s: float, end_s: float) -> bytes:
        """What reaches the host at `end_s`."""
        count = int(self._unsent.t.searchsorted(end_s))
        rows, self._unsent = self._unsent[:count], self._unsent[count:]
        faults = [fault for fault in self._faults if fault.covers(start_s)]
        kinds = {fault.kind for fault in faults}
        self.plugged = "unplug" not in kinds
        data = b""
        if self._booting and "reset" not in kinds:
            self._firmware.reset()
            data = self._rng.bytes(BOOT_NOISE_BYTES)
        self._booting = "reset" in kinds
        if count:
            data += self._firmware.run(Samples(rows.t * self.device.clock_rate, rows.channels, rows.values))
        faulted = data
        for fault in faults:
            faulted = self._with_fault(faulted, fault)
        delay_s = sum(fault.delay_s or 0 for fault in faults)
        self._in_flight.append((end_s + delay_s, faulted))
        if faulted != data or kinds - {"drop", "corrupt"}:
            self._recovered_s = max(self._recovered_s, end_s + delay_s + RECOVERY_S)
        elif count and start_s >= self._recovered_s:
            self.intact_rows += count
            self.intact_until_s = float(rows.t[-1])
        return self._arrivals(end_s)

    def _with_fault(self, data: bytes, fault: LinkFault) -> bytes:
        if fault.kind == "delay":
            return data
        if fault.kind in ("unplug", "reset"):
            return b""
        codes = np.frombuffer(data, np.uint8).copy()
        hit = self._rng.random(len(codes)) < (fault.share or DEFAULT_SHARES[fault.kind])
        if fault.kind == "drop":
            return codes[~hit].tobytes()
        codes[hit] ^= 1 << self._rng.integers(8, size=hit.sum(), dtype=np.uint8)
        return codes.tobytes()

    def _arrivals(self, now_s: float) -> bytes:
        data = b""
        while self._in_flight and self._in_flight[0][0] <= now_s:
            data += self._in_flight.popleft()[1]
        if not self.plugged:
            return b""
        self._capture.write(data)
        return data


def open_link(plan: Plan, device: DeviceTable, firmware: Firmware, folder: Path, stack: ExitStack) -> Link:
    """The link keeps what it delivers in a file in `folder`."""
    scenario, world = plan.scenario, plan.world
    failing = [
        SensorFault(f.channel, f.kind, f.at_s, f.end_s, f.limit or math.inf) for f in scenario.sensor_faults
    ]
    columns = [world.channels.index(channel) for channel in device.channels]
    chunks = faulted(world.run(device.rate_hz or world.rate_hz), failing)
    samples = joined([Samples(chunk.t, device.channels, chunk.values[:, columns]) for chunk in chunks])
    rng = np.random.default_rng([scenario.seed, *device.name.encode()])
    capture = stack.enter_context((folder / f"{device.name}.bytes").open("wb"))
    return Link(device, samples, firmware, scenario.link_faults, rng, capture)

"""One device's wire: what the device sends goes in, and the bytes that reach the host come out."""

import math
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np

from edge.core import progress
from firmware_bridge.timing.clock import MAX_GAP_S
from firmware_bridge.timing.units import TimeUnit
from firmware_bridge.transports.relay import MAX_RETRY_S
from hil.rig.plan import Plan
from hil.rig.scenario import DeviceTable, LinkFault
from hil.rig.senders import Sender, sender_for

DEFAULT_SHARES = {"drop": 1.0, "corrupt": 0.01}
BOOT_NOISE_BYTES = 24
RECOVERY_S = 1.5
"""After a fault, the host may have to reopen the port and wait for the next hello."""
SETTLING_ROWS = 8
"""After these, the host's clock has found the device's pace again."""


class Link:
    """`whole` names the scenario and its length, for the line of progress."""

    def __init__(
        self,
        device: DeviceTable,
        sender: Sender,
        faults: Sequence[LinkFault],
        rng: np.random.Generator,
        log: BinaryIO,
        whole: str,
    ) -> None:
        self.device, self.sender = device, sender
        self.faults = [fault for fault in faults if fault.device in (None, device.name)]
        self.plugged = True
        self.intact_rows = 0
        """Rows that no fault came near, so the host must read them all."""
        self.intact_until_s = 0.0
        self.recovered_s = 0.0
        """When the host should be over the latest fault."""
        self._rng, self._log, self._whole = rng, log, whole
        self._in_flight: deque[tuple[float, bytes]] = deque()
        self._booting = False
        self._settled_rows = 0

    @property
    def next_s(self) -> float:
        """Nothing arrives before this, unless a fault begins or ends."""
        return min(self.sender.next_s, self._in_flight[0][0] - 1e-6 if self._in_flight else math.inf)

    def last_of_run_s(self, now_s: float, before_s: float) -> float:
        """Up to when its bytes can be delivered at once, if no fault begins before `before_s`."""
        is_calm = self._settled_rows >= SETTLING_ROWS and not any(f.covers(now_s) for f in self.faults)
        if not is_calm or self._in_flight or self.device.link == "topic":
            return now_s
        return self.sender.last_of_run_s(before_s, min(self.device.timeout_s or 0.0, MAX_GAP_S))

    def scenario_s(self, t: float) -> float:
        """The scenario's time, for a time on the timeline of a monitor that follows this device's clock."""
        rate = self.device.clock_rate if self.sender.has_clock else 1.0
        return max(0.0, (t - self.sender.zero_t) / rate)

    def excuse_until(self, at_s: float) -> None:
        self.recovered_s, self._settled_rows = max(self.recovered_s, at_s), 0

    def advance(self, start_s: float, end_s: float) -> bytes:
        """What reaches the host at `end_s`."""
        faults = [fault for fault in self.faults if fault.covers(start_s)]
        kinds = {fault.kind for fault in faults}
        data = b""
        if self._booting and "reset" not in kinds:
            self.sender.reset()
            data = self._rng.bytes(BOOT_NOISE_BYTES)
        self._booting = "reset" in kinds
        sent = self.sender.send(end_s)
        progress.add_rows(sent.rows, f"{end_s:,.0f} of {self._whole}")
        self.plugged = "unplug" not in kinds and self.sender.is_connected
        faulted = data = data + sent.data
        for fault in faults:
            faulted = self._with_fault(faulted, fault)
        due_s = end_s + sum(_delay_s(fault, end_s) for fault in faults)
        if faulted:
            self._in_flight.append((due_s, faulted))
        if faulted != data or kinds - {"drop", "corrupt", "burst"} or not self.plugged:
            reconnecting_s = MAX_RETRY_S if not self.plugged and self.device.link != "serial" else 0.0
            self.excuse_until(due_s + RECOVERY_S + reconnecting_s)
        elif sent.rows and start_s >= self.recovered_s and due_s == end_s:
            self.intact_rows += sent.rows
            self._settled_rows += sent.rows
            self.intact_until_s = sent.last_s
        return self._arrivals(end_s)

    def _with_fault(self, data: bytes, fault: LinkFault) -> bytes:
        if fault.delay_s or not data:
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
        while self._in_flight and self._in_flight[0][0] <= now_s + 1e-7:
            data += self._in_flight.popleft()[1]
        if not self.plugged:
            return b""
        self._log.write(data)
        return data


def _delay_s(fault: LinkFault, now_s: float) -> float:
    """A burst holds everything until the end of its present period."""
    if fault.kind == "burst" and fault.delay_s:
        periods = math.ceil((now_s - fault.at_s) / fault.delay_s - 1e-6)
        return max(0.0, round(fault.at_s + periods * fault.delay_s - now_s, 6))
    return fault.delay_s or 0.0


def open_link(
    plan: Plan, device: DeviceTable, folder: Path, stack: ExitStack, t_unit: TimeUnit = "s"
) -> Link:
    """The link keeps what it delivers in a file in `folder`."""
    scenario = plan.scenario
    faults = list(scenario.link_faults)
    if device.link == "topic":  # Its readings come through the broker too.
        faults += [LinkFault("unplug", at_s=o.at_s, for_s=o.for_s) for o in scenario.broker_outages]
    rng = np.random.default_rng([scenario.seed, *device.name.encode()])
    log = stack.enter_context((folder / f"{device.name}.bytes").open("wb"))
    return Link(
        device,
        sender_for(plan, device, stack, t_unit),
        faults,
        rng,
        log,
        f"{plan.world.duration_s:,.0f} s of {plan.name}",
    )

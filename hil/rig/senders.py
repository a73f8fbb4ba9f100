"""Where a device's bytes come from: the Python encoders, firmware under simavr, or a capture."""

import math
from collections import deque
from contextlib import ExitStack
from typing import NamedTuple

from edge.monitor.channels import ChannelMap
from edge.workbench.history.outline import Outline
from firmware_bridge.codecs.encoders import Encoder, encoder_for
from firmware_bridge.samples import Samples
from firmware_bridge.sources import silence_limit_s
from firmware_bridge.stream import Stream
from firmware_bridge.timing.units import TICKS_PER_S, TimeUnit
from hil.avr.board import Board
from hil.rig.firmware_check import FirmwareCheck
from hil.rig.plan import Plan
from hil.rig.rows import rows_of
from hil.rig.scenario import DeviceTable
from hil.witmotion import WitMotionEncoder

CLOCK_SETTLES_S = 2.0


class Sent(NamedTuple):
    data: bytes = b""
    rows: int = 0
    last_s: float = 0.0
    """When the last of the rows was measured."""


class Sender:
    outline: Outline
    is_connected = True
    has_clock = True
    """Without one, the host times the rows by their arrival."""
    zero_t = 0.0
    """The time on the host's timeline at which the scenario started."""

    @property
    def next_s(self) -> float:
        """It sends nothing before this."""
        return 0.0

    def last_of_run_s(self, before_s: float, longest_gap_s: float) -> float:
        """Up to when the host would make the same of its rows if they all came at once."""
        return self.next_s

    def send(self, before_s: float) -> Sent:
        raise NotImplementedError

    def reset(self) -> None:
        pass

    def problems(self) -> list[str]:
        return []


class Encoded(Sender):
    """Stands in for firmware: stamps rows with the device's own clock and encodes them."""

    def __init__(self, plan: Plan, device: DeviceTable, t_unit: TimeUnit = "s") -> None:
        self._device, self._ticks_per_s = device, TICKS_PER_S[t_unit]
        self._rows = rows_of(plan, device)
        self._encoder = self._new_encoder()
        self._offset_s: float | None = device.clock_start_s
        self.outline, self.has_clock = self._rows.outline, device.format != "witmotion"
        self.zero_t = device.clock_start_s if self.has_clock else 0.0

    @property
    def next_s(self) -> float:
        return self._rows.next_s

    def last_of_run_s(self, before_s: float, longest_gap_s: float) -> float:
        is_timed = self.has_clock and not self._device.clock_step_s
        return self._rows.last_of_run_s(before_s, longest_gap_s) if is_timed else self.next_s

    def send(self, before_s: float) -> Sent:
        if not len(rows := self._rows.take(before_s)):
            return Sent()
        device_s = rows.t * self._device.clock_rate
        if self._offset_s is None:
            self._offset_s = -float(device_s[0])
        device_s += self._offset_s
        if step_s := self._device.clock_step_s:
            device_s = (device_s + 1e-9) // step_s * step_s
        ticks = device_s * self._ticks_per_s
        data = self._encoder.encode(Samples(ticks, rows.channels, rows.values))
        return Sent(data, len(rows), float(rows.t[-1])) if data else Sent()

    def reset(self) -> None:
        self._encoder, self._offset_s = self._new_encoder(), None

    def _new_encoder(self) -> Encoder:
        wire_format = self._device.format or "frames"
        return (
            WitMotionEncoder()
            if wire_format == "witmotion"
            else encoder_for(wire_format, self._device.channels)
        )


class _Opaque(Sender):
    """The rig does not know what these bytes hold, so it reads them as a host on a faultless link would."""

    def __init__(self, plan: Plan, device: DeviceTable) -> None:
        number = [each.name for each in plan.devices].index(device.name)
        source = plan.config.sources[number]
        self.outline, self.stream = Outline(), Stream.of(source, silence_limit_s(source))
        self._rules = plan.config.monitors[0].feeds[number].rules or {}
        self._channels = ChannelMap(self._rules)
        self._first_s = math.inf

    def _read(self, data: bytes, now_s: float) -> list[Samples]:
        chunks = [self._channels.apply(samples) for samples in self.stream.feed(data, now_s)]
        for samples in chunks:
            self.outline.add(
                Samples(samples.t - self._zero_after(samples, now_s), samples.channels, samples.values)
            )
            self.has_clock = self.stream.has_device_time
        return chunks

    def _zero_after(self, samples: Samples, now_s: float) -> float:
        """No row arrives before it is measured, so the promptest of the first shows where the clock stood."""
        if self._first_s == math.inf:
            self._first_s, self.zero_t = now_s, -math.inf
        if now_s - self._first_s < CLOCK_SETTLES_S:
            self.zero_t = max(self.zero_t, float(samples.t[-1]) - now_s)
        return self.zero_t


class Emulated(_Opaque):
    def __init__(self, plan: Plan, device: DeviceTable, stack: ExitStack) -> None:
        super().__init__(plan, device)
        assert plan.firmware
        self._clock_rate, self._rows = device.clock_rate, rows_of(plan, device)
        self._board = stack.enter_context(Board(plan.firmware, device.channels))
        self._check = FirmwareCheck(plan.firmware, device, self.stream, self._rules)

    def send(self, before_s: float) -> Sent:
        rows, rate = self._rows.take(before_s), self._clock_rate
        data = self._board.run(Samples(rows.t * rate, rows.channels, rows.values), before_s * rate)
        chunks = self._read(data, before_s)
        self._check.add(rows, chunks, before_s)
        return Sent(data, sum(map(len, chunks)), before_s)

    def reset(self) -> None:
        self._board.reset()
        self.stream.reconnect(mid_record=False)
        self._check.note_reset()

    def problems(self) -> list[str]:
        return list(self._check.problems())


class Replayed(_Opaque):
    def __init__(self, plan: Plan, device: DeviceTable) -> None:
        super().__init__(plan, device)
        assert plan.capture
        self._entries = deque(plan.capture.entries)
        self.has_clock = False  # Until its rows show one.

    @property
    def next_s(self) -> float:
        return self._entries[0].t or 0.0 if self._entries else math.inf

    def send(self, before_s: float) -> Sent:
        data = b""
        # A step in which the link is lost carries nothing, so the bytes before that get one of their own.
        while self.next_s < before_s and not (data and self._entries[0].open is False):
            entry = self._entries.popleft()
            data += entry.data
            if entry.open is not None:
                self.is_connected = entry.open
                self.stream.reconnect()
                break
        return Sent(data, sum(map(len, self._read(data, before_s))), before_s)

    def problems(self) -> list[str]:
        problem = self.stream.problem or "it holds no rows."
        return [] if self.stream.counters["rows"] else [f"the capture: {problem}"]


def sender_for(plan: Plan, device: DeviceTable, stack: ExitStack, t_unit: TimeUnit = "s") -> Sender:
    if plan.firmware:
        return Emulated(plan, device, stack)
    return Replayed(plan, device) if plan.capture else Encoded(plan, device, t_unit)

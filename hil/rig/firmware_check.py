"""Whether firmware tells the truth: what it sends, against what was on its pins and the time that passed.

Alarms alone would hide most bugs. The fall profile works in any orientation, and the host bridges a clock
that jumps back.
"""

import math
from collections import Counter, deque
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from edge.core.arrays import FloatArray
from firmware_bridge.samples import Samples
from firmware_bridge.stream import Stream
from hil.avr.firmware import Firmware
from hil.rig.scenario import DeviceTable

FEW_ROWS, SMALL_SHARE = 3, 0.01
PACE_ERROR = 0.02
MISSED_ROWS = 3
"""A silence at the end is a hang if it is this many times as long as any before."""


class _Silences:
    """The monitor may take minutes to call a slow channel stale, so a hang need not raise an alarm."""

    def __init__(self, timeout_s: float, lag_s: float) -> None:
        self.is_booting = True
        self._timeout_s, self._lag_s = timeout_s, lag_s
        self._since_s = self._now_s = self._longest_s = 0.0
        self._overlong: str | None = None

    def add(self, now_s: float, has_rows: bool, is_excused: bool) -> None:
        self._now_s = now_s
        if has_rows:
            gap_s = now_s - self._since_s
            self._longest_s = max(self._longest_s, gap_s)
            if gap_s > self._timeout_s + self._lag_s and not (self.is_booting or self._overlong):
                self._overlong = (
                    f"sent no row from {self._since_s:.1f} to {now_s:.1f} s, "
                    f"which is longer than the device's timeout_s of {self._timeout_s:g}"
                )
            self.is_booting = False
        if has_rows or is_excused:
            self._since_s = now_s

    def problem(self) -> str | None:
        if self._now_s - self._since_s > MISSED_ROWS * self._longest_s + self._lag_s:
            return f"stopped sending at {self._since_s:.1f} s. If it sends only now and then, raise lag_s"
        return self._overlong


class FirmwareCheck:
    def __init__(
        self, firmware: Firmware, device: DeviceTable, stream: Stream, monitored: Collection[str]
    ) -> None:
        self._resets = 0
        self._firmware, self._device, self._stream = firmware, device, stream
        self._inputs = [firmware.inputs[channel] for channel in device.channels]
        self._allowed = [wire.allowed_error(firmware.supply_mv) for wire in self._inputs]
        self._held = np.empty((0, len(self._inputs)))
        self._recent: deque[tuple[float, FloatArray, FloatArray]] = deque()
        """For each step, when it ended, and each channel's lowest and highest level."""
        self._wrong: Counter[str] = Counter()
        self._examples: dict[str, str] = {}
        self._first: tuple[float, float] | None = None
        self._last = (0.0, 0.0)
        """A row's time, and that of its arrival."""
        self._banner_records = 0
        self._jumped_at_s: float | None = None
        self._unsent = [
            channel
            for channel, allowed in zip(device.channels, self._allowed, strict=True)
            if channel in monitored and allowed < math.inf
        ]
        self._driven = np.zeros(len(self._inputs), bool)
        self._silences = _Silences(device.timeout_s or math.inf, firmware.lag_s)

    def note_reset(self) -> None:
        """One that the scenario has caused."""
        self._resets += 1
        self._silences.is_booting = True

    def add(self, applied: Samples, sent: Sequence[Samples], now_s: float) -> None:
        pairs = zip(self._inputs, applied.values.T, strict=True)
        levels = np.column_stack([wire.sensed(column, self._firmware.supply_mv) for wire, column in pairs])
        levels = np.vstack([self._held, levels])
        self._held = levels[-1:]
        self._driven |= ~np.isnan(levels).all(axis=0)
        # A program may rightly hold its rows back while a sensor is dead.
        self._silences.add(now_s, any(map(len, sent)), is_excused=bool(np.isnan(self._held).any()))
        self._recent.append((now_s, levels.min(axis=0), levels.max(axis=0)))
        while self._recent[0][0] < now_s - self._firmware.lag_s:
            self._recent.popleft()
        for samples in sent:
            self._compare(samples, now_s)
            self._last = (float(samples.t[-1]), now_s)
            if self._first is None:
                self._first, self._banner_records = self._last, self._stream.counters["bad_records"]
        if self._jumped_at_s is None and self._stream.counters["clock_resets"] > self._resets:
            self._jumped_at_s = now_s

    def problems(self) -> Iterator[str]:
        counters, name = self._stream.counters, f'the firmware of "{self._device.name}"'
        if self._first is None:
            advice = f"nothing came from UART {self._firmware.uart}. Check part, clock_hz and uart."
            yield f"{name} sent no rows: {self._stream.problem or advice}"
            return
        if silence := self._silences.problem():
            yield f"{name} {silence}"
        for channel, is_driven in zip(self._device.channels, self._driven, strict=True):
            if is_driven and channel in self._unsent:
                yield f"{name} never sent a reading of {channel}, though its pin was driven"
        few = max(FEW_ROWS, SMALL_SHARE * counters["rows"])
        for channel, count in self._wrong.items():
            if count > few:
                yield f"{name} sent a wrong {channel} in {count:,} rows, first {self._examples[channel]}"
        if (count := counters["bad_records"] - self._banner_records) > few:
            yield f"{name} sent {count:,} bad records: {self._stream.decoder.note}"
        if counters["bad_times"] > few:
            cause = self._stream.problem or "they are out of order, or stand still"
            yield f"{name} sent {counters['bad_times']:,} rows with an unusable time: {cause}"
        if self._jumped_at_s is not None:
            yield f"{name} restarted, or its clock overflowed: its time jumped at {self._jumped_at_s:.1f} s"
        device_s, passed_s = (last - first for last, first in zip(self._last, self._first, strict=True))
        if abs(device_s / self._device.clock_rate - passed_s) > PACE_ERROR * passed_s + self._firmware.lag_s:
            yield f"{name} counted {device_s:.1f} s in {passed_s:.1f} s. Check its timer, clock_hz and t_unit"

    def _compare(self, samples: Samples, now_s: float) -> None:
        """A sensor that gave no level lately has NaN for its range, which excuses any reading."""
        _, lows, highs = zip(*self._recent, strict=True)
        ranges = zip(
            self._device.channels, np.min(lows, axis=0), np.max(highs, axis=0), self._allowed, strict=True
        )
        for channel, low, high, allowed in ranges:
            if channel in samples.channels:
                values = samples.values[:, samples.channels.index(channel)]
                if channel in self._unsent and not np.isnan(values).all():
                    self._unsent.remove(channel)
                if len(wrong := values[(values < low - allowed) | (values > high + allowed)]):
                    self._wrong[channel] += len(wrong)
                    example = f"at {now_s:.1f} s: {wrong[0]:.3g}, where its pin had {low:.3g} to {high:.3g}"
                    self._examples.setdefault(channel, example)

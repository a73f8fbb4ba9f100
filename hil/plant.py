"""Simulated plant: actuators, pipes, a pump and their sensors. It knows nothing of the monitors.

Physics advances from one sample to the next and noise is drawn sample by sample, so a run
is the same however it is cut into calls of `run`.
"""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from firmware_bridge.samples import Samples

ValveFault: TypeAlias = Literal[
    "stuck_open", "stuck_closed", "stuck_partway", "seized", "slow", "leaking", "feedback_failed"
]
PumpFault: TypeAlias = Literal["blockage", "imbalance", "cavitation"]
VALVE_SENSORS = ("position", "open", "closed", "flow")

MAX_STEP_S = 0.1
SWITCH_MARGIN = 3.0
"""A limit switch is made within this many percent of its end."""


@dataclass(frozen=True)
class Constant:
    percent: float

    def __call__(self, t: float) -> float:
        return self.percent


@dataclass(frozen=True)
class Cycle:
    """Low for the first half of each period, then high."""

    period_s: float
    offset_s: float = 0.0
    low: float = 0.0
    high: float = 100.0

    def __call__(self, t: float) -> float:
        return self.high if (t + self.offset_s) / self.period_s % 1 >= 0.5 else self.low


@dataclass(frozen=True)
class Wander:
    """A controller's output: slow swings that never repeat, and jitter that changes every second."""

    mean: float = 55.0
    spread: float = 15.0
    period_s: float = 120.0
    jitter: float = 3.0

    def __call__(self, t: float) -> float:
        angle = math.tau * t / self.period_s
        swing = 0.7 * math.sin(angle) + 0.3 * math.sin(math.e * angle + 1)
        jitter = random.Random(math.floor(t)).gauss(0, self.jitter)
        return min(100.0, max(0.0, self.mean + self.spread * swing + jitter))


@dataclass
class Valve:
    """An actuator of limited speed that eases into its target, and the plug that it moves."""

    travel_s: float = 3.0
    demand: Callable[[float], float] = field(default=Constant(0.0))
    """The command in percent, at each time."""
    stem: float = 0.0
    jam_percent: float = 45.0
    slowdown: float = 5.0
    leak_share: float = 0.15
    stick_percent: float = 0.0
    """It stays put until the command is this far away, and then slips all the way to it."""
    fault: ValveFault | None = None
    _slipped_to: float = 0.0
    _stem_at_fault: float = 0.0

    def inject(self, fault: ValveFault) -> None:
        """A stuck valve travels to where it is named for and stays. A seized one stops where it is."""
        self.fault, self._stem_at_fault = fault, self.stem

    def replace(self) -> None:
        self.fault = None

    def move(self, t: float, step_s: float) -> None:
        jams: dict[ValveFault | None, float] = {
            "stuck_open": 100.0,
            "stuck_closed": 0.0,
            "stuck_partway": self.jam_percent,
            "seized": self._stem_at_fault,
        }
        if abs((demand := self.demand(t)) - self._slipped_to) >= self.stick_percent:
            self._slipped_to = demand
        target = jams.get(self.fault, self._slipped_to)
        travel_s = self.travel_s * (self.slowdown if self.fault == "slow" else 1)
        easing = (target - self.stem) * -math.expm1(-step_s / (0.05 * travel_s))
        reach = 100 * step_s / travel_s
        self.stem += min(reach, max(-reach, easing))

    @property
    def indicated(self) -> float:
        """Failed feedback is a linkage that has come off: transmitter and switches stay as they were."""
        return self._stem_at_fault if self.fault == "feedback_failed" else self.stem

    @property
    def opening(self) -> float:
        return max(self.stem / 100, self.leak_share if self.fault == "leaking" else 0.0)


class Plant:
    """The sampling clock that a valve line and a pump share."""

    channels: tuple[str, ...]

    def __init__(self, rate_hz: float, seed: int, noise: float) -> None:
        self.t = 0.0
        self._rate_hz, self._noise, self._random = rate_hz, noise, random.Random(seed)
        self._rows = 0

    def run(self, seconds: float) -> Samples:
        self.t += seconds
        first, self._rows = self._rows, math.ceil(self.t * self._rate_hz - 1e-6)
        times = np.arange(first, self._rows) / self._rate_hz
        rows = [self._sample(t) for t in times.tolist()]
        return Samples(times, self.channels, np.array(rows).reshape(len(rows), len(self.channels)))

    def truth(self) -> dict[str, str]:
        raise NotImplementedError

    def _sample(self, t: float) -> list[float]:
        raise NotImplementedError

    def _error(self, spread: float) -> float:
        return self._random.gauss(0, spread * self._noise)


class ValveLine(Plant):
    """One valve, or three: the first in series with the other two in parallel, under a steady head."""

    def __init__(
        self,
        valves: Sequence[Valve],
        rate_hz: float = 10.0,
        seed: int = 0,
        noise: float = 1.0,
        full_flow: float = 100.0,
        sensors: Sequence[str] = VALVE_SENSORS,
        flow_lag_s: float = 0.5,
    ) -> None:
        if len(valves) not in (1, 3):
            raise ValueError(f"a line has one valve or three, not {len(valves)}")
        super().__init__(rate_hz, seed, noise)
        self.valves = tuple(valves)
        self._suffixes = ("",) if len(valves) == 1 else ("1", "2", "3")
        self._full_flow, self._flow_lag_s = full_flow, flow_lag_s
        self._flow = self._steady_flow()
        self.channels = tuple(
            name + suffix
            for suffix in self._suffixes
            for name in ("command", "position", "open", "closed")
            if name == "command" or name in sensors
        ) + (("flow",) if "flow" in sensors else ())

    def truth(self) -> dict[str, str]:
        faults: list[str] = [valve.fault or "ok" for valve in self.valves]
        truth = {f"valve{suffix}": fault for suffix, fault in zip(self._suffixes, faults, strict=True)}
        if len(faults) == 3:
            first, *branches = faults
            if first == "stuck_closed" or branches == ["stuck_closed"] * 2:
                truth["system"] = "stuck_closed"
            elif first == "stuck_open" and "stuck_open" in branches:
                truth["system"] = "stuck_open"
            else:
                truth["system"] = "controllable"
        return truth

    def _steady_flow(self) -> float:
        """As a share of full flow. Flow coefficients add in parallel, their inverse squares in series."""
        first, *branches = (valve.opening for valve in self.valves)
        if not branches:
            return first
        both = sum(branches)
        return first * both / math.hypot(first, both, 1e-9) * math.hypot(1, 2) / 2

    def _sample(self, t: float) -> list[float]:
        steps = math.ceil(1 / self._rate_hz / MAX_STEP_S)
        step_s = 1 / self._rate_hz / steps
        for steps_left in range(steps, 0, -1):
            for valve in self.valves:
                valve.move(max(0.0, t - steps_left * step_s), step_s)
            self._flow += (self._steady_flow() - self._flow) * -math.expm1(-step_s / self._flow_lag_s)
        readings = {"flow": self._full_flow * (self._flow * (1 + self._error(0.01)) + self._error(0.005))}
        for suffix, valve in zip(self._suffixes, self.valves, strict=True):
            readings["command" + suffix] = valve.demand(t)
            readings["position" + suffix] = valve.indicated + self._error(0.4)
            readings["open" + suffix] = float(valve.indicated >= 100 - SWITCH_MARGIN)
            readings["closed" + suffix] = float(valve.indicated <= SWITCH_MARGIN)
        return [readings[channel] for channel in self.channels]


class Pump(Plant):
    """A centrifugal pump, working where its curve meets the pipe's. Each `mode` step adds 20 % speed."""

    channels = ("flow", "pressure", "current", "vibration1", "vibration2", "mode")

    def __init__(self, rate_hz: float = 1.0, seed: int = 0, noise: float = 1.0) -> None:
        super().__init__(rate_hz, seed, noise)
        self.mode = 0
        self.fault: PumpFault | None = None

    def inject(self, fault: PumpFault) -> None:
        self.fault = fault

    def repair(self) -> None:
        self.fault = None

    def truth(self) -> dict[str, str]:
        return {"process": self.fault or "ok"}

    def _sample(self, t: float) -> list[float]:
        speed = 1 + 0.2 * self.mode
        cavitating = self.fault == "cavitation"
        shutoff_bar = 4.0 * speed**2 * (0.85 if cavitating else 1)
        pipe_loss, pump_loss = 3.0 * (1.5 if self.fault == "blockage" else 1), 1.0
        flow = math.sqrt(shutoff_bar / (pipe_loss + pump_loss))
        shaking = speed**2 * (1.6 if self.fault == "imbalance" else 1) + (0.3 if cavitating else 0)
        return [
            60 * flow * (1 + self._error(0.04 if cavitating else 0.01)),
            pipe_loss * flow**2 + self._error(0.05),
            speed**2 * (2 + 3 * flow) + self._error(0.1),
            0.03 * shaking * (1 + self._error(0.03)),
            0.04 * shaking * (1 + self._error(0.03)),
            float(self.mode),
        ]

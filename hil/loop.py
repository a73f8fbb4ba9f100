"""A simulated control loop: a PI controller, a valve that may stick, a process and a logger.

Output, valve position and process value are in percent. It knows nothing of the monitors.
"""

import math
import random
from collections import deque
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from hil.plant import Plant

Process: TypeAlias = Literal["flow", "pressure", "level"]
LoopFault: TypeAlias = Literal["stiction", "tight_tuning", "disturbance", "saturation", "manual"]


@dataclass
class StickyValve:
    """The two-parameter model of Kano and others (2004)."""

    band: float = 0.0
    """S: how far the output must turn back before the valve moves."""
    jump: float = 0.0
    """J: how far the valve then slips, and how far the output must go on after a stop."""
    position: float = 50.0
    _output: float = 50.0
    _change: float = 0.0
    _direction: int = 1
    _stopped_at: float | None = 50.0

    def move(self, output: float) -> float:
        change = output - self._output
        if self._stopped_at is None and change * self._change <= 0:
            self._stopped_at = self._output
        self._output, self._change = output, change
        if self._stopped_at is not None:
            onwards = self._direction * (output - self._stopped_at)
            if -self.band <= onwards <= self.jump:
                return self.position
            self._direction *= 1 if onwards > 0 else -1
            self._stopped_at = None
        self.position = output - self._direction * (self.band - self.jump) / 2
        return self.position


@dataclass(frozen=True)
class Design:
    """A loop, and how large each fault is when it is injected."""

    gain: float = 1.0
    """Percent per percent of valve travel; for a level, that much per second."""
    integrates: bool = False
    lag_s: float = 5.0
    delay_s: float = 2.0
    response_s: float = 30.0
    """The closed-loop time constant that the controller is tuned for."""
    slower_reset: float = 1.0
    """Many loops run with a longer integral time than the rule gives."""
    log_s: float = 1.0
    noise: float = 0.1
    load_spread: float = 0.3
    load_s: float = 600.0
    """The load wanders, in percent of valve travel, with this spread and time constant."""
    load_lag_s: float = 1.0
    """Smooths the wandering."""
    set_point_spread: float = 0.0
    """A master controller moves the set point, at the load's pace."""
    set_point_step: float = 0.0
    step_every_s: float = 2400.0
    """On average. The set point steps around 50 %."""
    load_step: float = 0.0
    log_deadband: float = 0.0
    """The logger repeats the process value until it has changed by this much."""
    band: float = 3.0
    jump: float = 2.0
    tight_share: float = 1.0
    """Of the gain at which the loop becomes unstable."""
    tight_reset: float = 3.0
    """The integral time under tight tuning, in delays."""
    wave: float = 4.0
    wave_s: float = 200.0
    """The amplitude and period of the disturbance."""

    @property
    def step_s(self) -> float:
        return self.log_s / min(5, math.ceil(self.log_s))

    def tuning(self) -> tuple[float, float]:
        """Gain and integral time, by Skogestad's rules."""
        settling_s = self.response_s + self.delay_s
        if self.integrates:
            return 1 / (self.gain * (settling_s + self.lag_s)), 4 * (
                settling_s + self.lag_s
            ) * self.slower_reset
        return self.lag_s / (self.gain * settling_s), min(self.lag_s, 4 * settling_s)

    def tight_tuning(self) -> tuple[float, float]:
        reset_s = self.tight_reset * (self.delay_s + self.step_s + self.lag_s * self.integrates)
        back = np.exp(-1j * np.geomspace(1e-4, 3, 4000))
        kept, integral = math.exp(-self.step_s / self.lag_s), self.step_s / (1 - back)
        response = (1 + integral / reset_s) * self.gain * (1 - kept) / (1 - kept * back)
        response *= back ** (1 + round(self.delay_s / self.step_s)) * (integral if self.integrates else 1)
        crossover = np.flatnonzero((response.imag[:-1] < 0) & (response.imag[1:] >= 0))[0]
        return self.tight_share / float(abs(response[crossover])), reset_s


def random_design(process: Process, log_s: float, seed: int, fault: LoopFault | None = None) -> Design:
    """Slow enough for the logger to see `fault` cycle, and with faults that stand out of its load changes."""
    generator = random.Random(f"{process} {log_s} {seed} {fault}")

    def between(low: float, high: float) -> float:
        return low * math.pow(high / low, generator.random())

    def sometimes(share: float, value: float) -> float:
        return value * (generator.random() < share)

    is_level, is_cycling = process == "level", fault in ("stiction", "disturbance")
    delay_s = max(between(1, 5) if process == "flow" else between(2, 12), log_s / 5)
    delay_s = max(delay_s, between(2, 4) * log_s) if fault == "tight_tuning" else delay_s
    lag_s = between(15, 120) if process == "pressure" else between(2, 15)
    fastest_s = max(2 * delay_s, lag_s / 3, 20 * is_level, 2 * log_s * is_cycling)
    response_s = between(fastest_s, max(1.5 * fastest_s, 100 if is_level else 200))
    band, load_spread = between(1, 8), between(0.1, 3)
    wave = between(3, 10)
    return Design(
        gain=between(0.4, 2) / response_s if is_level else between(0.5, 2),
        integrates=is_level,
        lag_s=lag_s,
        delay_s=delay_s,
        response_s=response_s,
        slower_reset=1 + sometimes(0.5 * (fault != "stiction"), between(1, 10)),
        log_s=log_s,
        noise=min(between(0.02, 0.6), band / 12 if fault == "stiction" else 1),
        load_spread=min(load_spread, band / 8 if fault == "stiction" else wave / 4),
        load_s=between(200, 5000) if fault else between(20, 5000),
        load_lag_s=1 + sometimes(0.4, between(10, 200)),
        set_point_spread=sometimes(0.2, between(0.1, 0.5 if fault else 2)),
        set_point_step=sometimes(0.4, between(0.5, 4)),
        load_step=sometimes(0.2, between(0.5, 4)),
        log_deadband=sometimes(0.15, band * between(0.02, 0.1) if fault else between(0.05, 0.5)),
        band=band,
        jump=band * generator.uniform(0.2, 1),
        tight_share=generator.uniform(0.97, 1.08),
        tight_reset=between(2, 8),
        wave=wave,
        wave_s=max(8 * log_s, response_s * between(3, 15)),
    )


class Loop(Plant):
    channels = ("command", "pv", "sp", "auto")

    def __init__(self, design: Design | None = None, seed: int = 0) -> None:
        self.design = design = design or Design()
        super().__init__(1 / design.log_s, seed, design.noise)
        self.valve = StickyValve()
        self._in_transit = deque([50.0] * round(design.delay_s / design.step_s))
        self._output = self._integral = self._pv = self._reading = self._logged = 50.0
        self._lagged = self._wander = self._smooth = self._load = self._master = self._step = 0.0
        self.repair()

    def inject(self, fault: LoopFault) -> None:
        self.fault: LoopFault | None = fault
        if fault == "stiction":
            self.valve.band, self.valve.jump = self.design.band, self.design.jump
        elif fault == "tight_tuning":
            self._gain, self._reset_s = self.design.tight_tuning()

    def repair(self) -> None:
        self.fault, self.valve.band, self.valve.jump = None, 0.0, 0.0
        self._gain, self._reset_s = self.design.tuning()

    def truth(self) -> dict[str, str]:
        oscillates = self.fault in ("tight_tuning", "disturbance")
        return {"loop": "oscillation" if oscillates else self.fault or "healthy"}

    def _sample(self, t: float) -> list[float]:
        design, step_s = self.design, self.design.step_s
        if self._random.random() < design.log_s / design.step_every_s:
            self._step = self._random.uniform(-1, 1) * design.set_point_step
        if self._random.random() < design.log_s / design.step_every_s:
            self._load = self._random.uniform(-1, 1) * design.load_step
        self._master = self._wandered(self._master, design.set_point_spread, design.log_s)
        set_point = 50 + self._step + self._master
        for step in range(round(design.log_s / step_s)):
            self._advance_process(t + step * step_s, step_s)
            self._reading = self._pv + self._error(1.0)
            if self.fault != "manual":
                error = set_point - self._reading
                self._integral = _limited(self._integral + self._gain * error * step_s / self._reset_s)
                self._output = _limited(self._integral + self._gain * error)
        if abs(self._reading - self._logged) >= design.log_deadband:
            self._logged = self._reading
        return [self._output, self._logged, set_point, float(self.fault != "manual")]

    def _advance_process(self, t: float, step_s: float) -> None:
        design = self.design
        self._wander = self._wandered(self._wander, design.load_spread, step_s)
        self._smooth += (self._wander - self._smooth) * min(1, step_s / design.load_lag_s)
        load = 50 + self._smooth + self._load + 60 * (self.fault == "saturation")
        if self.fault == "disturbance":
            load += design.wave * math.sin(math.tau * t / design.wave_s)
        self._in_transit.append(self.valve.move(self._output))
        surplus = self._in_transit.popleft() - load
        self._lagged += (surplus - self._lagged) * (1 - math.exp(-step_s / design.lag_s))
        if design.integrates:
            self._pv = _limited(self._pv + design.gain * self._lagged * step_s)
        else:
            self._pv = 50 + design.gain * self._lagged

    def _wandered(self, value: float, spread: float, seconds: float) -> float:
        kept = math.exp(-seconds / self.design.load_s)
        return kept * value + self._random.gauss(0, spread * math.sqrt(1 - kept**2))


def _limited(percent: float) -> float:
    return 0.0 if percent < 0 else 100.0 if percent > 100 else percent

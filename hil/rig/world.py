"""What happens in a scenario, on any rig: readings at any rate, and the truth."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.core.errors import InputError
from edge.recordings.reader import read_recording
from firmware_bridge.samples import Samples
from hil.plant import Constant, Cycle, Plant, Pump, Valve, ValveLine, Wander
from hil.rig.scenario import (
    MAX_DURATION_S,
    PumpStep,
    PumpTable,
    Scenario,
    ValvesTable,
    ValveStep,
    WearerTable,
)
from hil.wearer import CHANNELS, Act, Wearer

MAX_ROWS = 3_000_000


class Truth(NamedTuple):
    subject: str
    start_s: float
    end_s: float
    state: str


@dataclass(frozen=True)
class World:
    duration_s: float
    channels: tuple[str, ...]
    rate_hz: float
    """The rate of a device that states none."""
    truth: Sequence[Truth]
    run: Callable[[float], Iterator[Samples]]
    """From the start, at a given rate."""


def world_of(scenario: Scenario) -> World:
    if scenario.wearer:
        return _wearer(scenario.wearer, scenario.seed, scenario.noise)
    if scenario.valves:
        return _valves(scenario.valves, scenario.seed, scenario.noise)
    if scenario.pump:
        return _pump(scenario.pump, scenario.seed, scenario.noise)
    assert scenario.recording is not None
    return _recording(Path(scenario.recording))


def _wearer(table: WearerTable, seed: int, noise: float) -> World:
    if sum(step.for_s for step in table.timeline) > MAX_DURATION_S:
        raise InputError(f"wearer: the timeline is longer than the limit of {MAX_DURATION_S:,} s.")
    acts = [Act(step.do, step.for_s, step.direction) for step in table.timeline]
    battery = table.battery_percent
    wearer = Wearer(acts, seed, noise=noise, battery_percent=100 if battery is None else battery)
    channels = tuple(name for name in CHANNELS if name != "battery" or battery is not None)
    truth = [Truth("wearer", span.start_s, span.end_s, span.activity) for span in wearer.spans]
    return World(wearer.duration_s, channels, 100, truth, lambda rate_hz: wearer.chunks(rate_hz, channels))


def _valves(table: ValvesTable, seed: int, noise: float) -> World:
    def stages(rate_hz: float) -> Iterator[tuple[Plant, float]]:
        line = ValveLine([Valve(table.travel_s) for _ in range(table.count)], rate_hz, seed, noise)
        for step, start_s in zip(table.timeline, _starts_s(table.timeline), strict=False):
            for number, valve in enumerate(line.valves, 1):
                if step.valve in (None, number):
                    _operate(valve, number, step, start_s)
            yield line, step.for_s

    return _plant(stages, 10)


def _operate(valve: Valve, number: int, step: ValveStep, start_s: float) -> None:
    if step.command is not None:
        valve.demand = Constant(step.command[number - 1] if isinstance(step.command, tuple) else step.command)
    elif step.cycle_s:
        valve.demand = Cycle(step.cycle_s, offset_s=-start_s)
    elif step.wander:
        valve.demand = Wander()
    if step.fault:
        valve.inject(step.fault)
    if step.replace:
        valve.replace()


def _pump(table: PumpTable, seed: int, noise: float) -> World:
    def stages(rate_hz: float) -> Iterator[tuple[Plant, float]]:
        pump = Pump(rate_hz, seed, noise)
        for step in table.timeline:
            if step.mode is not None:
                pump.mode = step.mode
            if step.repair:
                pump.repair()
            if step.fault:
                pump.inject(step.fault)
            yield pump, step.for_s

    return _plant(stages, 1)


def _starts_s(timeline: Sequence[ValveStep | PumpStep]) -> Iterator[float]:
    return itertools.accumulate((step.for_s for step in timeline), initial=0.0)


def _plant(stages: Callable[[float], Iterator[tuple[Plant, float]]], rate_hz: float) -> World:
    """`stages` sets up a fresh plant for each step in turn, and says how long that step lasts."""
    truth, now_s = [], 0.0
    for plant, seconds in stages(rate_hz):
        truth += [Truth(subject, now_s, now_s + seconds, state) for subject, state in plant.truth().items()]
        now_s += seconds
    return World(
        now_s, plant.channels, rate_hz, truth, lambda hz: (each.run(seconds) for each, seconds in stages(hz))
    )


def _recording(path: Path) -> World:
    chunks: list[Samples] = []
    rows = 0
    for chunk in read_recording(path):
        chunks.append(chunk)
        if (rows := rows + len(chunk)) > MAX_ROWS:
            raise InputError(f"{path}: has more than {MAX_ROWS:,} rows. Use `edgemon replay` for it.")
    if rows < 2:
        raise InputError(f"{path}: has too few rows to play.")
    whole = joined(chunks)
    t = whole.t - whole.t[0]
    duration_s = math.nextafter(float(t[-1]), math.inf)
    samples = Samples(t, whole.channels, whole.values)
    return World(duration_s, whole.channels, rows / max(duration_s, 1), [], lambda _: iter([samples]))


def joined(chunks: Sequence[Samples]) -> Samples:
    t, values = np.concatenate([c.t for c in chunks]), np.concatenate([c.values for c in chunks])
    return Samples(t, chunks[0].channels, values)

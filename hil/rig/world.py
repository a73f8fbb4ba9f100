"""What happens in a scenario, on any rig: readings at any rate, and the truth."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edge.core.errors import InputError
from edge.recordings.capture import Capture
from firmware_bridge.samples import Samples
from hil.loop import Loop, random_design
from hil.plant import Constant, Cycle, Plant, Pump, Valve, ValveLine, Wander
from hil.readings import DrawnChannel
from hil.rig.scenario import Scenario
from hil.rig.timelines import LoopTable, PumpStep, PumpTable, ValvesTable, ValveStep, WearerTable
from hil.wearer import CHANNELS, Act, Wearer

MAX_ROWS = 20_000_000
MAX_WEARER_S = 7 * 86_400
CHUNK_ROWS = 16_384
DRAWN_HZ = 1.0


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
    has_fixed_rate: bool = False
    rates_hz: Mapping[str, float] = field(default_factory=dict)
    """Of the channels that are read at a rate of their own."""

    def rate_of(self, channels: Sequence[str]) -> float:
        """That of a device which sends these channels: the fastest one's."""
        if self.has_fixed_rate:
            return self.rate_hz
        return max(self.rates_hz.get(channel, self.rate_hz) for channel in channels)


def world_of(scenario: Scenario, recorded: World | None) -> World:
    """`recorded` is that of the scenario's recording or capture, which no seed changes."""
    seed, noise = scenario.seed, scenario.noise
    if scenario.wearer:
        world = _wearer(scenario.wearer, seed, noise)
    elif scenario.valves:
        world = _valves(scenario.valves, seed, noise)
    elif scenario.pump:
        world = _pump(scenario.pump, seed, noise)
    elif scenario.loop:
        world = _loop(scenario.loop, seed, noise)
    elif recorded:
        world = recorded
    else:
        drawings = scenario.readings.values()
        world = _blank(max(d.duration_s for d in drawings), max(d.hz or 0 for d in drawings) or DRAWN_HZ)
    return _drawn_over(world, scenario) if scenario.readings or scenario.presses else world


def _wearer(table: WearerTable, seed: int, noise: float) -> World:
    if sum(step.for_s for step in table.timeline) > MAX_WEARER_S:
        raise InputError(f"wearer: the timeline is longer than the limit of {MAX_WEARER_S:,} s.")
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


def _loop(table: LoopTable, seed: int, noise: float) -> World:
    first_fault = next((step.fault for step in table.timeline if step.fault), None)
    design = random_design(table.process, table.log_s, seed, first_fault)
    band = table.band_percent or design.band
    design = replace(design, noise=noise * design.noise, band=band, jump=design.jump * band / design.band)

    def stages(_rate_hz: float) -> Iterator[tuple[Plant, float]]:
        loop = Loop(design, seed)
        for step in table.timeline:
            if step.repair:
                loop.repair()
            if step.fault:
                loop.inject(step.fault)
            yield loop, step.for_s

    return replace(_plant(stages, 1 / table.log_s), has_fixed_rate=True)


def _starts_s(timeline: Sequence[ValveStep | PumpStep]) -> Iterator[float]:
    return itertools.accumulate((step.for_s for step in timeline), initial=0.0)


def _plant(stages: Callable[[float], Iterator[tuple[Plant, float]]], rate_hz: float) -> World:
    """`stages` sets up a fresh plant for each step in turn, and says how long that step lasts."""

    def run(hz: float) -> Iterator[Samples]:
        for plant, seconds in stages(hz):
            pieces = math.ceil(seconds * hz / CHUNK_ROWS)
            yield from (plant.run(seconds / pieces) for _ in range(pieces))

    truth, now_s = [], 0.0
    for plant, seconds in stages(rate_hz):
        truth += [Truth(subject, now_s, now_s + seconds, state) for subject, state in plant.truth().items()]
        now_s += seconds
    return World(now_s, plant.channels, rate_hz, truth, run)


def recorded_world(chunks: Iterable[Samples], path: Path) -> World:
    kept: list[Samples] = []
    rows, start_s = 0, 0.0
    for chunk in chunks:
        start_s = start_s if kept else float(chunk.t[0])
        kept.append(Samples(chunk.t - start_s, chunk.channels, chunk.values))
        if (rows := rows + len(chunk)) > MAX_ROWS:
            raise InputError(f"{path}: has more than {MAX_ROWS:,} rows. Use `edgemon replay` for it.")
    if rows < 2:
        raise InputError(f"{path}: has too few rows to play.")
    duration_s = math.nextafter(float(kept[-1].t[-1]), math.inf)
    steps_s = np.diff(np.concatenate([chunk.t for chunk in kept[:2]]))
    rate_hz = 1 / float(np.median(steps_s[steps_s > 0])) if steps_s.any() else 1.0
    return World(duration_s, kept[0].channels, rate_hz, [], lambda _: iter(kept), has_fixed_rate=True)


def captured_world(capture: Capture) -> World:
    """Only the host can tell what its bytes hold."""
    duration_s = math.nextafter(capture.entries[-1].t or 0.0, math.inf)
    return World(duration_s, (), 0.0, [], lambda _: iter(()), has_fixed_rate=True)


def _blank(duration_s: float, rate_hz: float) -> World:
    def run(hz: float) -> Iterator[Samples]:
        rows = math.ceil(duration_s * hz - 1e-6)
        for first in range(0, rows, CHUNK_ROWS):
            t = np.arange(first, min(rows, first + CHUNK_ROWS)) / hz
            yield Samples(t, (), np.empty((len(t), 0)))

    return World(duration_s, (), rate_hz, [], run)


def _drawn_over(world: World, scenario: Scenario) -> World:
    """Drawn channels and buttons join the world's own, or replace those of the same name."""
    for name, drawing in scenario.readings.items():
        if drawing.duration_s > world.duration_s + 1:
            raise InputError(
                f"readings.{name}: lasts {drawing.duration_s:.10g} s, "
                f"but the rest of the scenario ends at {world.duration_s:.10g} s."
            )
    channels = tuple(
        dict.fromkeys((*world.channels, *scenario.readings, *(p.button for p in scenario.presses)))
    )

    def run(rate_hz: float) -> Iterator[Samples]:
        drawn = {
            name: DrawnChannel(
                drawing, np.random.default_rng([scenario.seed, 0, *name.encode()]), scenario.noise
            )
            for name, drawing in scenario.readings.items()
        }
        for chunk in world.run(rate_hz):
            values = np.zeros((len(chunk), len(channels)))
            values[:, : len(world.channels)] = chunk.values
            for name, channel in drawn.items():
                values[:, channels.index(name)] = channel.at(chunk.t)
            for press in scenario.presses:
                rows = slice(*chunk.t.searchsorted((press.at_s, press.at_s + press.for_s)))
                values[rows, channels.index(press.button)] = 1
            yield Samples(chunk.t, channels, values)

    presses = [Truth(f"button {p.button}", p.at_s, p.at_s + p.for_s, "pressed") for p in scenario.presses]
    rates_hz = {name: drawing.hz for name, drawing in scenario.readings.items() if drawing.hz}
    return replace(world, channels=channels, truth=[*world.truth, *presses], run=run, rates_hz=rates_hz)

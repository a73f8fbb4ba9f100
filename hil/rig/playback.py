"""Playing scenarios down real wires, at the pace of a real clock."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from edge.alarms.system import SYSTEM
from hil.rig.link import Link
from hil.rig.plan import STEP_S, Plan
from hil.rig.subscriber import Subscriber
from hil.rig.verdict import Capture, TimedEvent
from hil.rig.wires import Wire

REAL_TIME_BEFORE_S = 1.0
REAL_TIME_AFTER_S = 2.0
MAX_CATCH_UP_S = 0.2
"""Catching up after a stall would shorten whatever silence comes next."""


@dataclass(frozen=True)
class Playback:
    """One monitor's scenario."""

    monitor: str
    plan: Plan
    links: Sequence[Link]


def play(
    playbacks: Sequence[Playback], wires: Mapping[str, Wire], subscriber: Subscriber, speed: float
) -> Iterator[float]:
    """Yields the time after each step. `wires` are by device."""
    longest = max((playback.plan for playback in playbacks), key=lambda plan: plan.world.duration_s)
    due_monotonic_s = time.monotonic()
    for start_s, end_s in longest.steps():
        pace = (
            min(speed, 1)
            if any(_needs_real_time(playback.plan, start_s) for playback in playbacks)
            else speed
        )
        due_monotonic_s = max(due_monotonic_s + STEP_S / pace, time.monotonic() - MAX_CATCH_UP_S)
        subscriber.listen(due_monotonic_s)
        subscriber.now_s = end_s
        for playback in playbacks:
            for link in playback.links:
                wires[link.device.name].carry(link.advance(start_s, end_s), link.plugged)
            for command in playback.plan.scenario.commands:
                if start_s <= command.at_s < end_s:
                    subscriber.command(playback.monitor, command.message)
        yield end_s


def _needs_real_time(plan: Plan, at_s: float) -> bool:
    """The daemon times silences and commands by its own clock, which cannot be sped up."""
    scenario = plan.scenario
    spans = [(period.at_s, period.end_s) for period in (*scenario.link_faults, *scenario.broker_outages)]
    spans += [(command.at_s, command.at_s) for command in scenario.commands]
    return any(start_s - REAL_TIME_BEFORE_S <= at_s < end_s + REAL_TIME_AFTER_S for start_s, end_s in spans)


def received(playback: Playback, subscriber: Subscriber, scenario_s: Callable[[float], float]) -> Capture:
    """`scenario_s` converts the monitor's time. The silence after the end is no part of the scenario."""
    end_s = playback.plan.world.duration_s
    seen = Capture(playback.links)
    for arrival_s, event in subscriber.events.values():
        if event.monitor == SYSTEM:
            seen.events.append(TimedEvent(arrival_s, event))
        elif event.monitor == playback.monitor and not event.test and scenario_s(event.t) <= end_s:
            seen.events.append(TimedEvent(scenario_s(event.t), event))
    messages = (timed.message for timed in subscriber.beliefs if timed.monitor == playback.monitor)
    seen.beliefs = [(scenario_s(m.t), m.beliefs) for m in messages if scenario_s(m.t) <= end_s]
    return seen

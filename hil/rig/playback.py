"""Playing scenarios down real wires, at the pace of a real clock."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from edge.alarms.system import SYSTEM
from firmware_bridge.transports.choice import BURSTY_TIMEOUT_S
from hil.rig.link import Link
from hil.rig.plan import Plan
from hil.rig.seen import Seen, TimedEvent
from hil.rig.steps import STEP_S
from hil.rig.subscriber import Subscriber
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
            if any(_needs_real_time(playback, subscriber, start_s) for playback in playbacks)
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


def _needs_real_time(playback: Playback, subscriber: Subscriber, at_s: float) -> bool:
    """The daemon times silences, commands, escalation and rows without a time by its own clock."""
    scenario = playback.plan.scenario
    if scenario.notify and subscriber.events:
        return True
    if not all(link.sender.has_clock and at_s >= link.recovered_s for link in playback.links):
        return True
    if playback.plan.capture and playback.links[0].next_s > at_s + REAL_TIME_BEFORE_S:
        return (
            playback.links[0].device.timeout_s or 0.0
        ) <= BURSTY_TIMEOUT_S  # A silence, unless it is slow.
    spans = [(period.at_s, period.end_s) for period in (*scenario.link_faults, *scenario.broker_outages)]
    spans += [(command.at_s, command.at_s) for command in scenario.commands]
    spans += [(crash.at_s, crash.at_s) for crash in scenario.crashes]
    return any(start_s - REAL_TIME_BEFORE_S <= at_s < end_s + REAL_TIME_AFTER_S for start_s, end_s in spans)


def received(playback: Playback, subscriber: Subscriber, scenario_s: Callable[[float], float]) -> Seen:
    """`scenario_s` converts the monitor's time. The silence after the end is no part of the scenario."""
    end_s = playback.plan.world.duration_s
    seen = Seen(playback.plan, playback.links)
    for arrival_s, event in subscriber.events.values():
        if event.monitor == SYSTEM:
            seen.events.append(TimedEvent(arrival_s, event))
        elif event.monitor == playback.monitor and not event.test and scenario_s(event.t) <= end_s:
            seen.events.append(TimedEvent(scenario_s(event.t), event))
    messages = (timed.message for timed in subscriber.beliefs if timed.monitor == playback.monitor)
    for message in (m for m in messages if scenario_s(m.t) <= end_s):
        seen.add_slice(scenario_s(message.t), message.beliefs, message.status)
    return seen

"""The rig in virtual time: real bytes, codecs, monitors, outbox and escalation, with no port or waiting.

Time moves on by as many steps at once as cannot change the result: over a silence, or over a run of rows
from the only device while its link is sound.
"""

import bisect
import math
from contextlib import ExitStack
from pathlib import Path

from edge.core.errors import InputError
from edge.core.messages import Event
from edge.daemon.notifying import escalation_policy
from edge.daemon.site import Outputs, Site
from edge.monitor.monitor import Output
from edge.notify.escalation import Notice
from edge.storage.outbox import Outbox
from firmware_bridge.sources import silence_limit_s
from firmware_bridge.stream import Stream
from firmware_bridge.timing.clock import MAX_STANDSTILL_S
from hil.rig.link import open_link
from hil.rig.plan import MONITOR, Plan
from hil.rig.seen import Seen, TimedEvent, TimedMessage
from hil.rig.steps import STEP_S, step_end_s, step_start_s

MAX_SLICES_AT_ONCE = 512
"""A monitor skips most of a silence that it learns of all at once. Only a recording's gaps are so
skipped, as they are by `replay`."""
_OUTAGE = {"broker_unreachable": ["the scenario has a broker outage"]}


class VirtualRig:
    name = "virtual"

    def skip_reason(self, plan: Plan) -> str | None:
        if plan.scenario.crashes or any(step.down for step in plan.scenario.notify):
            return "a crash or a failing channel needs a real daemon, as on the pty rig"
        return None

    def run(self, plan: Plan, folder: Path) -> Seen:
        with ExitStack() as stack:
            seen = Seen(plan, [open_link(plan, device, folder, stack) for device in plan.devices])
            _Run(plan, seen).play()
        return seen


class _Run:
    def __init__(self, plan: Plan, seen: Seen) -> None:
        self._plan, self._seen = plan, seen
        self._site, self._outbox = Site(plan.config), Outbox()
        self._streams = [Stream.of(source, silence_limit_s(source)) for source in plan.config.sources]
        self._policy = escalation_policy(plan.config, self._site)
        self._heard_s = 0.0
        self._most_slices = math.inf if plan.scenario.recording else MAX_SLICES_AT_ONCE
        scenario = plan.scenario
        spans = (*scenario.link_faults, *scenario.broker_outages)
        times_s = [
            *(c.at_s for c in scenario.commands),
            *(s for span in spans for s in (span.at_s, span.end_s)),
        ]
        around_s = {step_start_s(at_s + STEP_S * steps) for at_s in times_s for steps in (-1, 0, 1, 2)}
        self._stops_s = sorted({plan.end_s, *around_s})

    def play(self) -> None:
        seen, start_s, last_s = self._seen, 0.0, self._plan.end_s
        try:
            while start_s < last_s:
                self._advance(start_s, start_s := self._next_end_s(start_s))
        except ChildProcessError as failure:
            seen.errors.append(f"{failure}, at {start_s:.1f} s")
        self._deliver(self._plan.world.duration_s)
        monitor = self._site.monitors[MONITOR]
        for link, stream in zip(seen.links, self._streams, strict=True):
            seen.rows_read[link.device.name] = stream.counters["rows"]
        seen.rows_filtered = monitor.counters["samples"]
        seen.filtered_until_s = seen.links[0].scenario_s(monitor.t)

    def _next_end_s(self, now_s: float) -> float:
        links, one_step_s = self._seen.links, step_end_s(now_s)
        if now_s - self._heard_s <= MAX_STANDSTILL_S and any(stream.holding for stream in self._streams):
            return one_step_s
        # Messages and the daemon's own alarms are timed by the host's clock.
        slices = 1 if self._plan.scenario.notify or self._is_cut_off(now_s) else self._most_slices
        limit_s = min(
            self._stops_s[bisect.bisect_right(self._stops_s, now_s)],
            max(one_step_s, step_start_s(now_s + slices * self._plan.profile.slice_s)),
        )
        if (silent_until_s := step_start_s(min(link.next_s for link in links))) > now_s:
            return min(limit_s, silent_until_s)
        if len(links) > 1:  # Their clocks are lined up by when their rows arrive.
            return one_step_s
        return max(one_step_s, min(limit_s, step_end_s(links[0].last_of_run_s(now_s, limit_s))))

    def _is_cut_off(self, now_s: float) -> bool:
        return any(outage.covers(now_s) for outage in self._plan.scenario.broker_outages)

    def _advance(self, start_s: float, now_s: float) -> None:
        outputs: Outputs = []
        for link, stream in zip(self._seen.links, self._streams, strict=True):
            if data := link.advance(start_s, now_s):
                self._heard_s = now_s
            if not link.plugged:
                stream.reconnect(mid_record=link.device.link not in ("topic", "command"))
            for samples in stream.feed(data, now_s):
                outputs += self._site.feed(link.device.name, samples, now_s)
        cut_off = self._is_cut_off(now_s)
        outputs += self._site.tick(now_s, _OUTAGE if cut_off else None)
        for command in self._plan.scenario.commands:
            try:
                if start_s <= command.at_s < now_s:
                    outputs.append(
                        (MONITOR, Output([], self._site.command(MONITOR, command.message)[MONITOR]))
                    )
            except InputError as error:
                self._seen.errors.append(f"the command at {command.at_s:g} s was refused: {error}")
        scenario_s = self._seen.links[0].scenario_s
        for _, output in outputs:
            for piece in output.slices:
                self._seen.add_slice(scenario_s(piece.t), piece.beliefs, piece.status)
            for event in output.events:
                self._outbox.add(event, now_s)
                if not cut_off:
                    self._deliver(now_s)
                self._escalate(event, start_s, min(now_s, max(start_s, self._at_s(event, now_s))))
        self._escalate(None, start_s, now_s)
        if not cut_off:
            self._deliver(now_s)

    def _at_s(self, event: Event, now_s: float) -> float:
        return self._seen.links[0].scenario_s(event.t) if event.monitor == MONITOR else now_s

    def _deliver(self, now_s: float) -> None:
        while offers := self._outbox.offers():
            for event, _ in offers:
                self._outbox.mark_delivered(event)
                self._seen.events.append(TimedEvent(self._at_s(event, now_s), event))

    def _escalate(self, event: Event | None, start_s: float, now_s: float) -> None:
        if not self._plan.scenario.notify:
            return
        due = self._policy.due(now_s, lambda key: self._site.members[key[0]].alarms.held_back(key[1]))
        notices: list[Notice] = [notice for each in due.values() for notice in each]
        notices += self._policy.handle(event, now_s) if event else ()
        self._seen.messages += (TimedMessage(max(start_s, n.due_s), n.event, n.channel) for n in notices)

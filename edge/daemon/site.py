"""All the monitors of a config: which samples and commands go to which. It does no I/O and reads no clock."""

import datetime
import functools
import logging
import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import msgspec

from edge.alarms.board import random_id
from edge.alarms.system import SYSTEM, TEST_ALARM, source_alarm
from edge.config.site import Config
from edge.core.errors import InputError, suggest
from edge.core.messages import Command, Event
from edge.daemon.health_alarms import Reasons, SystemMonitor
from edge.monitor.monitor import Monitor, Output
from edge.monitor.shared_timeline import SharedTimeline, share_timelines
from firmware_bridge.samples import Samples
from firmware_bridge.sources import silence_limit_s

log = logging.getLogger(__name__)

MIN_SOURCE_TIMEOUT_S = 5.0
"""Opening its port resets an Arduino, which then takes seconds to send."""
FAILURE_REPORTED_S = 60.0

Outputs: TypeAlias = list[tuple[str, Output]]
"""By monitor, leaving out those with nothing to say."""
Member: TypeAlias = Monitor | SystemMonitor


class Site:
    def __init__(self, config: Config, new_id: Callable[[], str] = random_id) -> None:
        self.monitors = {p.name: Monitor(p.name, p.profile, p.feeds, new_id) for p in config.monitors}
        self.system = SystemMonitor(config.shared_sources, new_id)
        self.members: dict[str, Member] = {**self.monitors, SYSTEM: self.system}
        self.heard_monotonic_s: dict[str, float] = {}
        """When each source last gave a reading."""
        self.filtered_monotonic_s: dict[str, float] = {}
        """When each monitor last closed a slice."""
        self._config, self._new_id = config, new_id
        self._listeners: dict[str, list[Monitor]] = {source.name: [] for source in config.sources}
        for monitor in self.monitors.values():
            for feed in monitor.feeds:
                self._listeners[feed.source].append(monitor)
        shared = [source for source in config.sources if source.name in config.shared_sources]
        self._timeouts_s = {s.name: max(MIN_SOURCE_TIMEOUT_S, silence_limit_s(s)) for s in shared}
        self._silent_when_empty = {source.name for source in shared if not source.gives_slices}
        self._started_monotonic_s = math.inf
        self._quiet: list[str] = []
        self._failures: dict[str, tuple[str, float]] = {}

    def feed(self, source: str, samples: Samples, monotonic_s: float) -> Outputs:
        if any(value == value for value in samples.values.flat):  # Not NaN. Usually the first will do.
            self.heard_monotonic_s[source] = monotonic_s
        elif source in self._silent_when_empty:
            return []  # Empty rows from a dead bus would have each of its monitors raise its own alarm.
        shared, alone = self._timelines[source]
        outputs = self._each(alone, lambda m: m.feed(samples, source, monotonic_s), monotonic_s)
        for timeline in shared:
            if timeline.feed(samples, monotonic_s):
                outputs += self._each(timeline.monitors, timeline.filter, monotonic_s)
        return outputs

    def tick(self, monotonic_s: float, problems: Reasons | None = None) -> Outputs:
        """`problems` are the reasons for system alarms that only the running daemon can know."""
        self._started_monotonic_s = min(self._started_monotonic_s, monotonic_s)
        shared, alone = self._all_timelines
        waiting = [monitor for timeline in shared if not timeline.started for monitor in timeline.monitors]
        outputs = self._each([*alone, *waiting], lambda m: m.tick(monotonic_s), monotonic_s)
        for timeline in shared:
            if timeline.tick(monotonic_s):
                outputs += self._each(timeline.monitors, timeline.filter, monotonic_s)
        reasons = {**(problems or {}), "monitor_failure": self.failures(monotonic_s)}
        quiet = set()
        for source, timeout_s in self._timeouts_s.items():
            if monotonic_s - self.heard_monotonic_s.get(source, self._started_monotonic_s) > timeout_s:
                listeners = self._listeners[source]
                names = ", ".join(m.name for m in listeners[:3]) + (", ..." if len(listeners) > 3 else "")
                reasons[source_alarm(source)] = [f'no data from source "{source}", which feeds {names}']
                if all(m.alarms.quiet or m.alarms.status()["sensor_fault"].shelved for m in listeners):
                    quiet.add(source_alarm(source))
            elif source not in self.heard_monotonic_s:
                reasons[source_alarm(source)] = None
        events = self.system.update(reasons, quiet, monotonic_s)
        return [*outputs, (SYSTEM, Output([], events))] if events else outputs

    def held_back(self, monitor: str, alarm: str) -> bool:
        """By shelving or quiet hours."""
        return (
            self.system.held_back(alarm)
            if monitor == SYSTEM
            else self.monitors[monitor].alarms.held_back(alarm)
        )

    def failures(self, monotonic_s: float) -> list[str]:
        return [reason for reason, until_s in self._failures.values() if monotonic_s < until_s][:5]

    def apply_quiet_hours(self, local_time: datetime.datetime) -> None:
        periods = (period for period in self._config.quiet_hours if period.covers(local_time))
        if (quiet := [name for period in periods for name in period.monitors]) != self._quiet:
            self._quiet, members = quiet, self._config.members(quiet)
            for name, monitor in self.monitors.items():
                monitor.quiet = name in members

    def command(self, target: str, command: Command) -> dict[str, list[Event]]:
        """The events of each monitor that obeyed. A group refuses only if all its members do."""
        if target not in self._config.groups:
            return {target: self._member(target).command(command)}
        obeyed, refusal = {}, InputError()
        for monitor in map(self.monitors.__getitem__, self._config.groups[target]):
            spec = monitor.profile.alarms.get(command.alarm or "")
            try:
                if command.command == "shelve" and spec and spec.life_safety:
                    raise InputError(
                        f'"{command.alarm}" is a life-safety alarm. Shelve it for one monitor at a time.'
                    )
                obeyed[monitor.name] = monitor.command(command)
            except InputError as error:
                refusal = error
        if not obeyed:
            raise refusal
        return obeyed

    def mark(self, monitor: str, command: Command, onset: Event | None) -> list[Event]:
        """`onset` is the stored start of the occurrence that is meant, which may be a past one."""
        if monitor in self._config.groups:
            raise InputError(f'"{monitor}" is a group. A verdict is about one alarm of one monitor.')
        member = self._member(monitor, None if onset else command.alarm)
        if onset is not None:
            command = msgspec.structs.replace(command, alarm=onset.alarm, occurrence=onset.occurrence)
        if command.occurrence in {s.occurrence for s in member.alarms.state.alarms.values() if s.occurrence}:
            return member.command(command)
        if onset is None:
            raise InputError(f'monitor "{monitor}" has no such occurrence. `edgemon export` lists them.')
        marked = msgspec.structs.replace(
            onset,
            id=self._new_id(),
            event="marked",
            t=round(member.t, 6),
            by=command.by,
            verdict=command.verdict,
            note=command.note,
            age_s=None,
        )
        return [marked]

    def test_events(self, monitor: str, alarm: str | None) -> list[Event]:
        """A marked alarm that is raised and cleared. No real alarm's state is touched."""
        member = self._member(monitor, alarm)
        raised = Event(
            id=self._new_id(),
            occurrence=self._new_id(),
            monitor=monitor,
            alarm=alarm or TEST_ALARM,
            event="raised",
            priority=member.alarms.specs[alarm].priority if alarm else "low",
            probability=None,
            t=round(member.t, 6),
            time=None,
            because=("this is a test, and nothing is wrong",),
            test=True,
        )
        return [raised, msgspec.structs.replace(raised, id=self._new_id(), event="cleared")]

    @functools.cached_property
    def _all_timelines(self) -> tuple[list[SharedTimeline], list[Monitor]]:
        """Made at first use, when the monitors have been restored."""
        return share_timelines(self.monitors.values())

    @functools.cached_property
    def _timelines(self) -> dict[str, tuple[list[SharedTimeline], list[Monitor]]]:
        """The same by source."""
        found: dict[str, tuple[list[SharedTimeline], list[Monitor]]] = {
            name: ([], []) for name in self._listeners
        }
        shared, alone = self._all_timelines
        for timeline in shared:
            found[timeline.monitors[0].feeds[0].source][0].append(timeline)
        for monitor in alone:
            for feed in monitor.feeds:
                found[feed.source][1].append(monitor)
        return found

    def _member(self, name: str, alarm: str | None = None) -> Member:
        """It must have that alarm."""
        if name not in self.members:
            raise InputError(
                f'there is no monitor "{name}". {suggest(name, [*self.members, *self._config.groups])}'
            )
        if alarm is not None and alarm not in (specs := self.members[name].alarms.specs):
            raise InputError(f'monitor "{name}" has no alarm "{alarm}". {suggest(alarm, specs)}')
        return self.members[name]

    def _each(
        self, monitors: Sequence[Monitor], step: Callable[[Monitor], Output], monotonic_s: float
    ) -> Outputs:
        outputs = []
        for monitor in monitors:
            try:
                output = step(monitor)
            except Exception as error:  # One monitor's fault must not stop the others, nor go unseen.
                if not monitor.counters["failures"]:
                    log.exception("%s: failed", monitor.name)
                monitor.counters["failures"] += 1
                reason = f'monitor "{monitor.name}" failed with {type(error).__name__}; see the log'
                self._failures[monitor.name] = (reason, monotonic_s + FAILURE_REPORTED_S)
                output = monitor.output_before_failure()
            if output.slices:
                self.filtered_monotonic_s[monitor.name] = monotonic_s
            if output.slices or output.events:
                outputs.append((monitor.name, output))
        return outputs

"""Gathering the daemon's report from its parts."""

import math
import time
from collections import Counter

import msgspec

from edge.alarms.board import AlarmBoard
from edge.alarms.spec import LOST_TRACK, SENSOR_FAULT
from edge.alarms.system import SYSTEM
from edge.config.monitors import MonitorPlan
from edge.config.site import Config
from edge.control.status import AlarmReport, BrokerReport, Health, MonitorReport, SiteStatus, SourceReport
from edge.daemon import clocks
from edge.daemon.inputs import Inputs
from edge.daemon.outputs import DaemonOutputs
from edge.daemon.site import Site

HEALTH_S = 10.0
HEALTH_CHECK_S = 2.0
MAX_PROBLEMS = 20


class StatusCollector:
    def __init__(
        self, config: Config, site: Site, inputs: Inputs, outputs: DaemonOutputs, commands: Counter[str]
    ) -> None:
        self._config, self._site, self._inputs, self._outputs = config, site, inputs, outputs
        self._commands = commands
        self._started_s = self._check_due_s = self._publish_due_s = time.monotonic()
        self._published: object = None
        profiles = dict.fromkeys(plan.profile for plan in config.monitors)
        self._profile_numbers = {profile: number for number, profile in enumerate(profiles)}

    def publish_health(self, monotonic_s: float) -> None:
        """On a heartbeat, and soon after a change in the problems or the commands."""
        if self._outputs.state_publisher and monotonic_s >= self._check_due_s:
            self._check_due_s = monotonic_s + HEALTH_CHECK_S
            health = self._health(monotonic_s)
            summary = (health.problems, health.counters["commands"])
            if summary != self._published or monotonic_s >= self._publish_due_s:
                self._published, self._publish_due_s = summary, monotonic_s + HEALTH_S
                self._outputs.state_publisher.health(health)

    def report(self) -> SiteStatus:
        now_s, system = time.monotonic(), self._site.system
        monitors = {plan.name: self._monitor(plan, now_s) for plan in self._config.monitors}
        monitors[SYSTEM] = MonitorReport(about="The daemon itself", alarms=_alarms(system.alarms), t=system.t)
        tables = tuple(profile.status for profile in self._profile_numbers)
        return SiteStatus(
            **msgspec.structs.asdict(self._health(now_s)), monitors=monitors, status_tables=tables
        )

    def _health(self, now_s: float) -> Health:
        outputs, mqtt, publisher = self._outputs, self._config.mqtt, self._outputs.publisher
        sources = self._sources(now_s)
        problems = outputs.problems(now_s)
        problems += self._site.failures(now_s)
        problems += [
            f'source "{name}": {source.problem or "no readings"}'
            for name, source in sources.items()
            if source.problem or not source.live
        ]
        monitor_counters: Counter[str] = Counter()
        for name, monitor in self._site.monitors.items():
            monitor_counters.update(monitor.counters)
            for fault in map(monitor.alarms.state.alarms.get, (SENSOR_FAULT, LOST_TRACK)):
                if fault and fault.holds:
                    problems.append(f'monitor "{name}": {"; ".join(fault.because) or "a sensor has failed"}')
        runs = outputs.notifier.counters
        runs.update(outputs.heartbeat.counters if outputs.heartbeat else {})
        broker = None
        if mqtt and publisher:
            problem = publisher.problems.refusal or publisher.problems.outage
            broker = BrokerReport(
                address=mqtt.address,
                tls=mqtt.uses_tls,
                connected=publisher.problems.connected,
                problem=problem,
            )
        return Health(
            site=self._config.site,
            time=clocks.now_label(),
            uptime_s=round(now_s - self._started_s, 1),
            healthy=not problems,
            problems=problems[:MAX_PROBLEMS],
            outbox=len(outputs.writer.outbox),
            broker=broker,
            notify=outputs.notifier.report(),
            sources=sources,
            t={name: round(monitor.t, 6) for name, monitor in self._site.monitors.items()},
            counters={
                "monitors": dict(monitor_counters),
                "storage": outputs.writer.counters,
                "mqtt": dict(publisher.counters) if publisher else {},
                "commands": dict(self._commands),
                "clock": {"jumps": outputs.outages.wall_clock.jumps},
                "local_commands": dict(runs),
            },
        )

    def _sources(self, now_s: float) -> dict[str, SourceReport]:
        reports = {}
        for settings in self._config.sources:
            source, heard_s = (
                self._inputs.sources[settings.name],
                self._site.heard_monotonic_s.get(settings.name),
            )
            reports[settings.name] = SourceReport(
                format=settings.format,
                location=settings.location,
                live=heard_s is not None and now_s - heard_s <= source.timeout_s,
                silent_s=_age_s(heard_s, now_s),
                problem=source.problem,
                note=source.note,
                samples=self._inputs.rows[settings.name],
                counters=dict(source.counters),
            )
        return reports

    def _monitor(self, plan: MonitorPlan, now_s: float) -> MonitorReport:
        monitor = self._site.monitors[plan.name]
        latest, channels = monitor.latest, monitor.channels()
        if not any(feed.source in self._site.heard_monotonic_s for feed in plan.feeds):
            # A restored state holds what was working before the restart.
            channels = {
                name: msgspec.structs.replace(one, state="silent") if one.state == "working" else one
                for name, one in channels.items()
            }
        return MonitorReport(
            about=plan.profile.about,
            alarms=_alarms(monitor.alarms),
            t=monitor.t,
            profile=plan.profile.name,
            sources=tuple(feed.source for feed in plan.feeds),
            groups=plan.groups,
            quiet=monitor.quiet,
            slice_s=plan.profile.slice_s,
            slice_age_s=_age_s(self._site.filtered_monotonic_s.get(plan.name), now_s),
            has_evidence=bool(latest and latest.evidence),
            status=dict(latest.status) if latest else {},
            status_table=self._profile_numbers[plan.profile],
            channels=channels,
            beliefs=latest.beliefs if latest else {},
            forecasts=self._outputs.recorder.forecasts(plan.name) if latest else {},
            counters=dict(monitor.counters),
        )


def _age_s(then_s: float | None, now_s: float) -> float | None:
    return None if then_s is None else round(now_s - then_s, 3)


def _alarms(board: AlarmBoard) -> dict[str, AlarmReport]:
    reports = {}
    for name, status in board.status().items():
        spec, state, clock_s = board.specs[name], board.state.alarms[name], board.state.clock_s
        reports[name] = AlarmReport(
            **msgspec.structs.asdict(status),
            about=spec.about,
            life_safety=spec.life_safety,
            node=spec.node,
            states=spec.states,
            button=spec.button,
            raise_above=spec.raise_above if spec.node else None,
            clear_below=spec.clear_below if spec.node else None,
            shelved_for_s=round(state.unshelve_s - clock_s, 1) if state.unshelve_s < math.inf else None,
            holds=state.holds,
            chattering=state.chattering and state.holds,
            clears_in_s=board.clears_in_s(name),
            suppressed=state.suppressed,
            marked_false=state.marked_false,
            raised_ago_s=round(clock_s - state.raised_s[-1], 1) if state.raised_s else None,
            action=state.action,
        )
    return reports

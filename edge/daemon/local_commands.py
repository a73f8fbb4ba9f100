"""Which local command runs when."""

import time

import msgspec
import numpy as np

from edge.config.site import Config
from edge.core.messages import Event
from edge.monitor.monitor import Slice
from edge.notify.program import Runner


class LocalCommands:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._notifiers = [(n, config.members(n.monitors), Runner(n, config.folder)) for n in config.notify]
        self._heartbeat = Runner(config.heartbeat, config.folder) if config.heartbeat else None
        self._runners = [runner for _, _, runner in self._notifiers] + (
            [self._heartbeat] if self._heartbeat else []
        )
        self._heartbeat_due_s = 0.0

    @property
    def notifying(self) -> bool:
        return any(runner.busy for _, _, runner in self._notifiers)

    @property
    def problems(self) -> list[str]:
        return [problem for runner in self._runners if (problem := runner.problem)]

    @property
    def counters(self) -> dict[str, int]:
        return {key: sum(r.counters[key] for r in self._runners) for key in ("runs", "failures", "dropped")}

    def notify(self, event: Event) -> None:
        for settings, monitors, runner in self._notifiers:
            if settings.wants(event, monitors):
                runner.submit(msgspec.json.encode(event) + b"\n", event.priority)

    def beat(self, filtered: Slice, monotonic_s: float) -> None:
        """The heartbeat runs only after a slice with readings in it."""
        if not (self._heartbeat and self._config.heartbeat) or monotonic_s < self._heartbeat_due_s:
            return
        if not self._heartbeat.busy and np.isfinite(filtered.samples.values).any():
            self._heartbeat_due_s = monotonic_s + self._config.heartbeat.every_s
            self._heartbeat.submit(msgspec.json.encode({"site": self._config.site}) + b"\n")

    def stop(self, deadline_s: float) -> None:
        while self.notifying and time.monotonic() < deadline_s:
            time.sleep(0.01)
        for runner in self._runners:
            runner.kill()

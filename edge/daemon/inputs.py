"""Waiting for the sources, and reading those that have something."""

import logging
import math
import select
import time
from collections import Counter
from collections.abc import Iterator

from edge.config.site import Config
from edge.config.sources import open_configured
from edge.daemon.read_batching import ReadBatching
from firmware_bridge.samples import Samples
from firmware_bridge.sources.streaming import StreamSource

log = logging.getLogger(__name__)

WARNING_INTERVAL_S = 60.0


class Inputs:
    def __init__(self, config: Config) -> None:
        self.sources = {
            settings.name: open_configured(settings, config.mqtt, config.folder)
            for settings in config.sources
        }
        self._may_be_silent = [settings.name for settings in config.sources if settings.may_be_silent]
        self.rows: Counter[str] = Counter()
        self._batching = {
            name: ReadBatching(min(p.slice_s for p in config.profiles_on(name))) for name in self.sources
        }
        self._paused_until_s = dict.fromkeys(self.sources, 0.0)
        self._warnings: dict[str, tuple[str | None, float]] = dict.fromkeys(self.sources, (None, 0.0))
        self._readable: set[int] = set()

    def wait(self, until_s: float, wakeup_fd: int) -> bool:
        """Sleep until a source needs reading, `wakeup_fd` does or the time comes. True for `wakeup_fd`."""
        now_s = time.monotonic()
        poller = select.poll()
        poller.register(wakeup_fd, select.POLLIN)
        for name, source in self.sources.items():
            if self._paused_until_s[name] > now_s:
                until_s = min(until_s, self._paused_until_s[name])
                continue
            if (descriptor := source.fileno()) is not None:
                poller.register(descriptor, select.POLLIN)
            if (due_s := source.due_s()) is not None:
                until_s = min(until_s, due_s)
        self._readable = {descriptor for descriptor, _ in poller.poll(max(0.0, until_s - now_s) * 1000)}
        return wakeup_fd in self._readable

    def read(self, everything: bool) -> Iterator[tuple[str, Samples, float]]:
        """Each chunk with its source and the monotonic time at which it was read."""
        for name, source in self.sources.items():
            now_s, due_s = time.monotonic(), source.due_s()
            due_s = self._paused_until_s[name] or (math.inf if due_s is None else due_s)
            if not everything and now_s < due_s and source.fileno() not in self._readable:
                continue
            bytes_before = source.counters.get("bytes", 0)
            for samples in source.poll(now_s):
                self.rows[name] += len(samples)
                yield name, samples, now_s
            if isinstance(source, StreamSource):
                size, batching = source.counters["bytes"] - bytes_before, self._batching[name]
                self._paused_until_s[name] = batching.after_reading(size, source.has_device_time, now_s)

    def alive_in_silence(self) -> Iterator[str]:
        for name in self._may_be_silent:
            if isinstance(source := self.sources[name], StreamSource) and source.link_works:
                yield name

    def slice_closed(self, source: str, monotonic_s: float) -> None:
        self._batching[source].slice_closed(monotonic_s)

    def log_changes(self, monotonic_s: float) -> None:
        for name, source in self.sources.items():
            logged, next_s = self._warnings[name]
            if (problem := source.problem) != logged and (monotonic_s >= next_s or (logged and not problem)):
                log.warning('source "%s": %s', name, problem or "works again")
                self._warnings[name] = (problem, monotonic_s + WARNING_INTERVAL_S)

    def close(self) -> None:
        for source in self.sources.values():
            source.close()

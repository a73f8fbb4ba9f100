"""Listening to one source outside the daemon, after finding out how to read it if need be."""

import math
import select
import time
from collections import Counter
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from edge.cli.devices.addresses import FORMATS, Address, parse_address
from edge.cli.devices.recognition import recognise
from edge.config.sources import open_configured, subscription_for
from edge.core.errors import InputError, suggest
from edge.recordings.capture import CaptureWriter
from firmware_bridge.samples import Samples
from firmware_bridge.settings import SourceSettings
from firmware_bridge.sources import Source, silence_limit_s
from firmware_bridge.sources.streaming import StreamSource
from firmware_bridge.stream import Stream, is_text
from firmware_bridge.transports.base import Transport
from firmware_bridge.transports.choice import transport_for

LONGEST_WAIT_S = 0.25
SAMPLE_S = 1.5
"""Of bytes, before they are judged: enough to see the pace of a device's clock."""
MAX_SAMPLE_BYTES = 2**21
USUAL_BAUDS = (115_200, 9600, 57_600, 38_400, 19_200, 230_400)
MAX_IDLE_S = 60.0
RESET_S = 3.0
"""Opening its port resets an Arduino."""

config_option = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Take the settings from this config, as for Modbus. PORT is then a source's name.",
)


class Listener:
    def __init__(self, address: Address, longest_step_s: float = 0.0) -> None:
        self.settings = address.settings
        self.source: Source | None = None
        """None until the format is known."""
        self.capture: CaptureWriter | None = None
        self._address, self._longest_step_s = address, longest_step_s
        self._link_counters: Counter[str] = Counter()
        self._link: Transport | None = None
        self._unreadable = b""
        self._end_s = math.inf

    @property
    def counters(self) -> Counter[str]:
        return self._link_counters + Counter(self.source.counters if self.source else {})

    @property
    def problem(self) -> str | None:
        return self.source.problem if self.source else self._link.problem if self._link else None

    def listen(self, seconds: float) -> Generator[list[Samples], None, None]:
        """The rows of each poll, which may be none. The time counts from when the link is up."""
        address = self._address
        try:
            if address.given is None:
                self.source = open_configured(self.settings, address.broker, address.folder)
                self._capture_from(self.source)
                while not self.source.is_open:
                    yield self._poll(self.source)
                    self._refuse_dead_link(self.source)
                self._end_s = time.monotonic() + seconds
            else:
                yield from self._find_format(seconds, address.given)
            while self.source and time.monotonic() < self._end_s:
                yield self._poll(self.source)
        finally:
            if opened := self.source or self._link:
                opened.close()

    def why_no_rows(self) -> str:
        if self._unreadable and not self.source:
            given = self._address.given or ()
            formats = self.settings.format if "format" in given else ", ".join(FORMATS)
            if not _is_text(self._unreadable):
                advice = (
                    "the baud rate"
                    if self.settings.link in ("device", "rfc2217")
                    else "what the device sends"
                )
            else:
                advice = "the columns" if "columns" in given else "that the device prints a row per line"
            return (
                f"bytes arrive, but no rows of {formats}: {repr(self._unreadable[-80:])[1:]}. Check {advice}."
            )
        if self.counters["retained_messages"]:
            return "the topic has only a retained message, which is not fresh. Is the device sending?"
        return (
            self.problem
            or f"no rows came from {self.settings.location}. Check the device's power and settings."
        )

    def _capture_from(self, source: Source) -> None:
        if self.capture and isinstance(source, StreamSource):
            self.capture.describe(self.settings)
            source.on_read = self.capture.add

    def _poll(self, source: Source) -> list[Samples]:
        self._wait(source.fileno(), source.due_s())
        return source.poll(time.monotonic())

    def _wait(self, descriptor: int | None, due_s: float | None) -> None:
        wait_s = min(self._end_s, math.inf if due_s is None else due_s) - time.monotonic()
        select.select([] if descriptor is None else [descriptor], [], [], min(max(0, wait_s), LONGEST_WAIT_S))

    def _refuse_dead_link(self, link: Source | Transport) -> None:
        if link.problem and not link.is_open:
            raise InputError(link.problem)

    def _find_format(self, seconds: float, given: frozenset[str]) -> Iterator[list[Samples]]:
        has_baud = self.settings.link in ("device", "rfc2217") and "baud" not in given
        bauds = [*USUAL_BAUDS[1:], USUAL_BAUDS[0]] if has_baud else []
        subscription = subscription_for(self.settings, self._address.broker, self._address.folder)
        while True:
            timeout_s = max(silence_limit_s(self.settings), min(seconds, MAX_IDLE_S))
            link = self._link = transport_for(
                self.settings, Path(), timeout_s, self._link_counters, subscription
            )
            while not link.open_if_due(time.monotonic()):
                self._refuse_dead_link(link)
                self._wait(link.fileno(), link.due_s)
                yield []
            self._end_s = time.monotonic() + max(seconds, RESET_S + SAMPLE_S if self._unreadable else 0.0)
            if not (yield from self._sample(link, given, bool(bauds))):
                return
            link.close()
            if self.capture:
                self.capture.restart()
            self.settings = replace(self.settings, baud=bauds.pop(0))

    def _sample(
        self, link: Transport, given: frozenset[str], may_change_baud: bool
    ) -> Generator[list[Samples], None, bool]:
        """Reads until the format is known or the time is up. True to try another baud rate."""
        reads: list[tuple[bytes, float]] = []
        judge_s = time.monotonic() + RESET_S if self._unreadable else math.inf
        while True:
            link.open_if_due(now_s := time.monotonic())
            if data := link.read(now_s):
                judge_s = judge_s if reads else now_s + SAMPLE_S
                reads.append((data, now_s))
            if self.capture:
                self.capture.add(data, link.is_open, now_s)
            is_last = now_s >= self._end_s
            is_full = bool(data) and sum(len(data) for data, _ in reads) > MAX_SAMPLE_BYTES
            if is_last or is_full or now_s >= judge_s:
                if found := recognise(reads, self.settings, given, 1 if is_last else 2, self._longest_step_s):
                    yield self._start(found, link, reads)
                    return False
                sample = b"".join(data for data, _ in reads)
                self._unreadable = sample[-200:] or self._unreadable
                if is_last or (may_change_baud and not _is_text(sample)):
                    return not is_last
                judge_s, reads = now_s + SAMPLE_S, reads[len(reads) // 2 + 1 :] if is_full else reads
            yield []
            self._wait(link.fileno(), link.due_s)

    def _start(
        self, settings: SourceSettings, link: Transport, reads: list[tuple[bytes, float]]
    ) -> list[Samples]:
        self.settings = settings
        timeout_s = silence_limit_s(settings)
        stream = Stream.of(settings, timeout_s)
        stream.reconnect(link.opens_mid_record)
        self.source = StreamSource(settings.name, link, stream, timeout_s)
        self._capture_from(self.source)
        return [samples for read in (*reads, (b"", time.monotonic())) for samples in stream.feed(*read)]


def listener_for(port: str, config: Path | None, **options: Any) -> Listener:
    if config is None:
        return Listener(parse_address(port, **options))
    if given := [key for key, value in options.items() if value is not None]:
        raise InputError(f"--config gives all the settings. Remove --{given[0].replace('_', '-')}.")
    from edge.config.site import load_config

    site = load_config(config)
    sources = {source.name: source for source in site.sources}
    if port not in sources:
        raise InputError(f'{config}: there is no source named "{port}". {suggest(port, sources)}')
    return Listener(Address(sources[port], None, site.mqtt, site.folder))


def _is_text(data: bytes) -> bool:
    """Past any boot noise."""
    return bool(data) and is_text(data[-200:].replace(b"\r", b"").replace(b"\n", b""))

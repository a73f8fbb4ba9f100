"""What `sniff` and `record` share: naming a device, and listening to it."""

import select
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from edge.cli.devices.unknown_stream import UnknownStream
from edge.core.documents import convert
from edge.core.errors import InputError, suggest
from firmware_bridge.samples import Samples
from firmware_bridge.settings import SourceSettings, StreamFormat, TimeUnit
from firmware_bridge.sources import Source, open_source, silence_limit_s
from firmware_bridge.sources.streaming import StreamSource

Command = TypeVar("Command", bound=Callable[..., None])

LONGEST_WAIT_S = 0.25

_OPTIONS = (
    click.option("--baud", type=int, help="[default: 115200]"),
    click.option(
        "--format", type=click.Choice(get_args(StreamFormat)), help="[default: told from the bytes]"
    ),
    click.option("--columns", metavar="t,A,B", help="Names for CSV columns. t is the device's time."),
    click.option("--t-unit", type=click.Choice(get_args(TimeUnit)), help="The unit of t.  [default: s]"),
    click.option(
        "--config",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Take the settings from this config, as for Modbus. PORT is then a source's name.",
    ),
)


def device_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


@dataclass(frozen=True)
class Listener:
    settings: SourceSettings
    source: Source
    stream: UnknownStream | None
    """None when a config gave the format."""

    @property
    def format(self) -> str | None:
        if self.stream is None:
            return self.settings.format
        return self.stream.format if self.stream.recognised else None

    def listen(self, seconds: float) -> Iterator[list[Samples]]:
        """The rows of each poll, which may be none. Closes the port at the end."""
        try:
            chunks = self.source.poll(time.monotonic())
            if (
                self.source.problem
                and self.source.fileno() is None
                and not self.source.counters["disconnects"]
            ):
                raise InputError(self.source.problem)
            end_s = time.monotonic() + seconds
            yield chunks
            while (monotonic_s := time.monotonic()) < end_s:
                due_s, descriptor = self.source.due_s(), self.source.fileno()
                wake_s = min(end_s, monotonic_s + LONGEST_WAIT_S, end_s if due_s is None else due_s)
                select.select(
                    [] if descriptor is None else [descriptor], [], [], max(0, wake_s - monotonic_s)
                )
                yield self.source.poll(time.monotonic())
        finally:
            self.source.close()

    def why_no_rows(self) -> str:
        return self.source.problem or "no rows arrived. Check the port, the baud rate and the device's power."


def listener_for(port: str, config: Path | None, **options: Any) -> Listener:
    given = {key: value for key, value in options.items() if value is not None}
    if config:
        if given:
            raise InputError(
                f"--config gives all the settings. Remove --{next(iter(given)).replace('_', '-')}."
            )
        settings = _configured_source(config, port)
        return Listener(settings, open_source(settings, config.parent), None)
    if "columns" in given:
        given["columns"] = [name.strip() for name in given["columns"].split(",")]
    settings = convert({"name": port, "port": port, "format": "csv", **given}, SourceSettings, port)
    candidates = [given["format"]] if "format" in given else get_args(StreamFormat)
    stream = UnknownStream(candidates, settings.columns, settings.t_unit)
    return Listener(settings, StreamSource(settings, Path(port), stream, silence_limit_s(settings)), stream)


def _configured_source(config: Path, name: str) -> SourceSettings:
    from edge.config.site import load_config

    sources = {source.name: source for source in load_config(config).sources}
    if name not in sources:
        raise InputError(f'{config}: there is no source named "{name}". {suggest(name, sources)}')
    return sources[name]

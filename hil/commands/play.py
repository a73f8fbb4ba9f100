"""`edgemon-hil play`: a recording or a capture, sent as a device would send it."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from edge.cli.data.replay_options import overrides_and_columns
from edge.core import progress
from edge.core.errors import InputError
from edge.core.text import printable
from edge.profiles.loading import SHIPPED, load_profile
from edge.recordings.capture import is_capture, read_capture
from edge.recordings.columns import Columns
from edge.recordings.reader import read_recording
from edge.recordings.replay import LackingChannels, read_for
from firmware_bridge.codecs.encoders import encoder_for
from firmware_bridge.samples import Samples
from firmware_bridge.settings import StreamFormat
from hil.commands.options import checked_speed
from hil.pty_port import POLL_S, PtyPort

T = TypeVar("T")

BURST_S = 0.02
READER_SETTLES_S = 0.3
"""Most programs discard what is waiting in a port just after they open it."""


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--speed", default=1.0, callback=checked_speed, help="Times real time; inf is flat out.")
@click.option("--format", "wire_format", type=click.Choice(get_args(StreamFormat)), help="[default: csv]")
@click.option("--link", type=click.Path(path_type=Path), help="Also give the port this name, for a config.")
@click.option("--profile", help="Read the recording for this one.  [default: the shipped one that it suits]")
@click.option("--as-is", is_flag=True, help="Send the columns as they are, for a config that scales them.")
@overrides_and_columns
def play(
    file: Path,
    speed: float,
    wire_format: StreamFormat | None,
    link: Path | None,
    profile: str | None,
    as_is: bool,
    overrides: dict[str, Any],
    packages: Sequence[str],
    columns: Columns,
) -> None:
    """Stream a recording or a capture to a pseudo-terminal, and print its path.

    It plays only while a program has the port open, and ends when all has been read.
    """
    if is_capture(file):
        if wire_format or profile or as_is or overrides or columns != Columns():
            raise InputError(f"{file}: a capture is sent as it came. Give only --speed and --link.")
        reads = [(entry.t or 0.0, entry.data) for entry in read_capture(file).entries]
        _send(reads, lambda: bytes, speed, link, "its bytes")
        return
    if (as_is and profile) or (overrides and not profile):
        raise InputError("--set needs --profile, and --as-is takes none.")
    if profile:
        chunks = read_for(load_profile(profile, overrides, packages=packages), file, columns)
    else:
        chunks = read_recording(file, None, columns) if as_is else _for_a_shipped_profile(file, columns)
    first, chosen = next(chunks), wire_format or "csv"
    bursts = _bursts(itertools.chain([first], chunks), BURST_S * speed)
    what = f't, {", ".join(first.channels)} as "{chosen}"'
    rows = _send(bursts, lambda: encoder_for(chosen, first.channels).encode, speed, link, what)
    click.echo(f"Sent {rows:,} rows.", err=True)


def _for_a_shipped_profile(file: Path, columns: Columns) -> Iterator[Samples]:
    """Its other columns go too. A pipe can be read only once, so it needs --profile."""
    for profile in map(load_profile, SHIPPED if file.is_file() else ()):
        if {*columns.names, *columns.scales, *columns.offsets} <= {"t", *profile.channels}:
            with suppress(LackingChannels):
                return read_for(profile, file, columns, others=True)
    return read_recording(file, None, columns)


def _send(
    parts: Iterable[tuple[float, T]],
    new_encoder: Callable[[], Callable[[T], bytes]],
    speed: float,
    link: Path | None,
    what: str,
) -> int:
    """Each reader meets a device that has just started. Returns the rows sent."""
    progress.erase()
    with closing(PtyPort(link)) as port, progress.shown(False):
        click.echo(port.path)
        click.echo(printable(f"Sending {what}."), err=True)
        encode, zero_monotonic_s, rows = None, 0.0, 0
        for at_s, part in parts:
            if encode is None or not port.has_reader:
                _wait_for_reader(port)
                encode, zero_monotonic_s = new_encoder(), time.monotonic() - at_s / speed
            time.sleep(max(0.0, zero_monotonic_s + at_s / speed - time.monotonic()))
            port.write(encode(part))
            rows += len(part) if isinstance(part, Samples) else 0
        port.drain()
    return rows


def _wait_for_reader(port: PtyPort) -> None:
    click.echo("Waiting for a program to open the port.", err=True)
    while not port.has_reader:
        time.sleep(POLL_S)
    time.sleep(READER_SETTLES_S)


def _bursts(chunks: Iterable[Samples], span_s: float) -> Iterator[tuple[float, Samples]]:
    for chunk in chunks:
        while len(chunk):
            rows = int(chunk.t.searchsorted(chunk.t[0] + span_s, side="right"))
            yield float(chunk.t[rows - 1]), chunk[:rows]
            chunk = chunk[rows:]

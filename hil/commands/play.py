"""`edgemon-hil play`: a recording, sent as a device would send it."""

import itertools
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import get_args

import click

from edge.core.errors import InputError
from edge.recordings.reader import read_recording
from firmware_bridge.codecs.encoders import encoder_for
from firmware_bridge.samples import Samples
from firmware_bridge.settings import StreamFormat
from hil.commands.options import checked_speed
from hil.pty_port import POLL_S, PtyPort

BURST_S = 0.02
READER_SETTLES_S = 0.3
"""Most programs discard what is waiting in a port just after they open it."""


@click.command()
@click.argument("recording", type=click.Path(path_type=Path))
@click.option("--speed", default=1.0, callback=checked_speed, help="Times real time; inf is flat out.")
@click.option(
    "--format", "wire_format", type=click.Choice(get_args(StreamFormat)), default="csv", show_default=True
)
@click.option("--link", type=click.Path(path_type=Path), help="Also give the port this name, for a config.")
def play(recording: Path, speed: float, wire_format: StreamFormat, link: Path | None) -> None:
    """Stream a recording to a pseudo-terminal, and print its path.

    It plays only while a program has the port open, and ends when all has been read.
    """
    chunks = read_recording(recording)
    if (first := next(chunks, None)) is None:
        raise InputError(f"{recording}: has no rows to play.")
    with closing(PtyPort(link)) as port:
        click.echo(port.path)
        click.echo(f'Sending t, {", ".join(first.channels)} as "{wire_format}".', err=True)
        encoder, zero_monotonic_s, rows = None, 0.0, 0
        for burst in _bursts(itertools.chain([first], chunks), BURST_S * speed):
            if encoder is None or not port.has_reader:
                _wait_for_reader(port)
                encoder = encoder_for(wire_format, first.channels)
                zero_monotonic_s = time.monotonic() - burst.t[0] / speed
            time.sleep(max(0.0, zero_monotonic_s + burst.t[-1] / speed - time.monotonic()))
            port.write(encoder.encode(burst))
            rows += len(burst)
        port.drain()
    click.echo(f"Sent {rows:,} rows.", err=True)


def _wait_for_reader(port: PtyPort) -> None:
    click.echo("Waiting for a program to open the port.", err=True)
    while not port.has_reader:
        time.sleep(POLL_S)
    time.sleep(READER_SETTLES_S)


def _bursts(chunks: Iterable[Samples], span_s: float) -> Iterator[Samples]:
    for chunk in chunks:
        while len(chunk):
            rows = int(chunk.t.searchsorted(chunk.t[0] + span_s, side="right"))
            yield chunk[:rows]
            chunk = chunk[rows:]

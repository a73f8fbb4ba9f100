"""`edgemon record`: save what a device sends as a recording."""

import math
import signal
import time
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from threading import Event
from typing import Any

import click

from edge.cli.devices.addresses import PORT_HELP, address_options
from edge.cli.devices.listener import config_option, listener_for
from edge.cli.tables import print_notes
from edge.core.errors import InputError
from edge.core.text import printable
from edge.recordings.capture import CaptureWriter
from edge.recordings.writer import RecordingWriter
from firmware_bridge.samples import Samples

FLUSH_INTERVAL_S = 1.0


@click.command(epilog=PORT_HELP)
@click.argument("port")
@click.argument("output", type=click.Path(dir_okay=False, path_type=Path))
@address_options
@config_option
@click.option("--seconds", type=click.FloatRange(0, min_open=True), help="[default: until Ctrl-C]")
@click.option(
    "--raw",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also save the bytes with their timing, as a capture that the test rig can play.",
)
def record(port: str, output: Path, seconds: float | None, raw: Path | None, **options: Any) -> None:
    """Save what a device sends as a recording.

    OUTPUT is a new .csv, .csv.gz or .csv.xz file. Recording goes on across unplugging and resets.
    Exits with 1 if no rows came.
    """
    for path in filter(None, (output, raw)):
        if path.exists():
            raise InputError(f"{path}: exists already. Choose another name, or remove it first.")
        if not path.parent.is_dir():
            raise InputError(f"{path.parent}: there is no such folder. Create it first.")
    if raw and raw.resolve() == output.resolve():
        raise InputError(f"{raw}: is the recording's name too. Give --raw another.")
    listener = listener_for(port, **options)
    if raw and (listener.settings.is_modbus or listener.settings.gives_slices):
        raise InputError(
            f'--raw: a "{listener.settings.format}" source is polled, so it has no stream to play back.'
        )
    capture = listener.capture = CaptureWriter(raw) if raw else None
    stop = Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # nohup asks for that.
            signal.signal(number, lambda *_: stop.set())
    files = _Files(output)
    waiting: list[Samples] = []
    flush_s, reported = -math.inf, None
    try:
        for chunks in listener.listen(seconds or math.inf):
            if chunks and not waiting:
                flush_s = time.monotonic() + FLUSH_INTERVAL_S
            waiting += chunks
            if waiting and time.monotonic() >= flush_s:
                files.write(waiting)
                waiting = []
            if files.rows and listener.problem != reported:
                reported = listener.problem
                print_notes([reported or "the device is back."])
            if stop.is_set():
                break
        files.write(waiting)
    finally:
        files.close()
        if capture:
            capture.close()
    if capture and capture.size:
        click.echo(printable(f"Saved {capture.size} bytes to {raw}."), err=True)
    if not files.rows:
        raise click.ClickException(printable(listener.why_no_rows()))
    click.echo(f"Saved {files.rows} rows.", err=True)


class _Files:
    """A file's columns are fixed, so a channel that turns up late starts another file."""

    def __init__(self, path: Path) -> None:
        self.rows = 0
        self._path = path
        self._channels: dict[str, None] = {}
        self._writer: RecordingWriter | None = None

    def write(self, chunks: Sequence[Samples]) -> None:
        channels = self._channels | {name: None for samples in chunks for name in samples.channels}
        if channels != self._channels:
            self.close()
            path = self._free_path()
            self._channels, self._writer = channels, RecordingWriter(path, list(channels))
            click.echo(printable(f"Recording {len(channels)} channels to {path}"), err=True)
        if self._writer:
            for samples in chunks:
                self._writer.write(samples)
                self.rows += len(samples)
            self._writer.flush()

    def close(self) -> None:
        if self._writer:
            self._writer.close()

    def _free_path(self) -> Path:
        stem, dot, suffixes = self._path.name.partition(".")
        paths = (
            self._path.with_name(f"{stem}-{n}{dot}{suffixes}") if n > 1 else self._path for n in count(1)
        )
        return next(path for path in paths if not path.exists())

"""The commands that act on a running daemon, through its control socket."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

import click

from edge.config.paths import locate
from edge.control.client import DaemonUnreachable, ask, fetch_status, send_command
from edge.control.protocol import AskProgress, SendTest
from edge.core.documents import convert
from edge.core.errors import InputError
from edge.core.messages import MAX_SHELVE_S, Command, Verdict
from edge.core.text import one_line, printable

_UNIT_S = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}

config_argument = click.argument("config", type=click.Path(path_type=Path))
note_option = click.option("--note", metavar="TEXT", help="What happened, in a few words.")
by_option = click.option("--by", metavar="NAME", help="Who says so.  [default: your user name]")


@click.command()
@config_argument
@click.argument("monitor")
@click.argument("alarm", required=False)
@click.option("--occurrence", metavar="ID", help="Only if this is still the present occurrence.")
@click.option("--verdict", type=click.Choice(get_args(Verdict)), help="Whether it was a real alarm.")
@note_option
@by_option
def ack(config: Path, monitor: str, **fields: str | None) -> None:
    """Acknowledge an alarm.

    MONITOR may be a group, or "all". Without ALARM, all its alarms are acknowledged.
    """
    hint = " The verdict was not stored: use `edgemon mark`." if fields["verdict"] else ""
    _give(config, monitor, _command("acknowledge", fields), f"Nothing was waiting to be acknowledged.{hint}")


@click.command()
@config_argument
@click.argument("monitor")
@click.argument("alarm")
@click.argument("verdict", type=click.Choice(get_args(Verdict)))
@click.option("--occurrence", metavar="ID", help="[default: the alarm's latest]")
@note_option
@by_option
def mark(config: Path, monitor: str, **fields: str | None) -> None:
    """Say whether an alarm was real or false.

    A later verdict replaces an earlier one. `edgemon export --marked` writes out the marked black boxes.
    """
    _give(config, monitor, _command("mark", fields), "Nothing was marked.")


@click.command()
@config_argument
@click.argument("monitor")
@click.argument("alarm", required=False)
@click.option(
    "--for", "--seconds", "duration", required=True, metavar="TIME", help="Such as 90, 20m, 8h or 2d."
)
def shelve(config: Path, monitor: str, alarm: str | None, duration: str) -> None:
    """Silence an alarm for a time.

    MONITOR may be a group, or "all". Without ALARM, all but its life-safety alarms are shelved.
    """
    written = re.fullmatch(r"(\d+(?:\.\d+)?) ?(s|m|min|h|d|)", duration.strip())
    seconds = float(written[1]) * _UNIT_S[written[2]] if written else 0
    if not 0 < seconds <= MAX_SHELVE_S:
        raise InputError(
            f'--for "{duration}": give a time up to {MAX_SHELVE_S // 86_400}d, such as 90, 20m or 8h.'
        )
    _give(config, monitor, Command(command="shelve", alarm=alarm, seconds=seconds), "Nothing was shelved.")


@click.command()
@config_argument
@click.argument("monitor")
@click.argument("alarm", required=False)
def unshelve(config: Path, monitor: str, alarm: str | None) -> None:
    """End a shelving early."""
    _give(config, monitor, Command(command="unshelve", alarm=alarm), "Nothing is shelved.")


@click.command()
@config_argument
@click.argument("monitor")
@click.argument("part", required=False)
def replaced(config: Path, monitor: str, part: str | None) -> None:
    """Say that a part, such as a valve, is new again.

    PART is its number, where the monitor watches several.
    """
    command = Command(command="replaced", part=int(part) if part and part.isdecimal() else part)
    _give(config, monitor, command, "It counts as new from the next slice.")


@click.command()
@config_argument
@click.argument("monitor")
def relearn(config: Path, monitor: str) -> None:
    """Have a monitor learn afresh what is healthy."""
    _give(config, monitor, Command(command="relearn"), "It is learning afresh.")


@click.command("test-alarm")
@config_argument
@click.argument("monitor", default="system")
@click.argument("alarm", required=False)
@click.option(
    "--wait", "wait_s", type=click.FloatRange(0, 3600), default=15, show_default=True, metavar="SECONDS"
)
def test_alarm(config: Path, monitor: str, alarm: str | None, wait_s: float) -> None:
    """Send a marked test event down the whole path.

    It is stored, published and sent on each channel at once; exit status 1 says that one of these failed.
    With MONITOR and ALARM it looks like that alarm, but for "test": true.
    """
    with _reaching(config) as socket_path:
        events = ask(socket_path, SendTest(monitor, alarm)).events
        deadline_s = time.monotonic() + wait_s
        while (
            progress := ask(socket_path, AskProgress(events[-1]))
        ).waiting_for and time.monotonic() < deadline_s:
            time.sleep(0.05)
        report = fetch_status(socket_path)
    for name in report.notify:
        if f'channel "{name}"' in progress.waiting_for:
            result = "no answer yet"
        elif name not in progress.channels:
            result = "not tried: its filters leave this alarm out"
        else:
            result = f"FAILED: {problem}" if (problem := progress.channels[name]) else "delivered"
        click.echo(one_line(f"{name}: {result}"))
    failures = [f"still waiting for {part}" for part in progress.waiting_for]
    failures += [f'channel "{name}": {problem}' for name, problem in progress.channels.items() if problem]
    if failures := list(dict.fromkeys(failures + progress.problems)):
        raise click.ClickException(printable(f"the test event did not get through: {'; '.join(failures)}."))
    published = f" and accepted by the broker at {report.broker.address}" if report.broker else ""
    click.echo(printable(f"Test event {events[0].id} was stored{published}."))


def _command(name: str, fields: dict[str, str | None]) -> Command:
    texts = {key: one_line(text) for key, text in fields.items() if text is not None}
    return convert({"command": name, **texts}, Command, name)


def _give(config: Path, target: str, command: Command, without_events: str) -> None:
    with _reaching(config) as socket_path:
        events = send_command(socket_path, target, command, "the command line")
    lines = [
        f"{event.monitor}: {event.alarm} {event.event}{f' {event.verdict}' if event.verdict else ''}"
        for event in events
    ]
    click.echo(printable("\n".join(lines) or without_events))


@contextmanager
def _reaching(config: Path) -> Iterator[Path]:
    try:
        yield locate(config).socket
    except DaemonUnreachable as error:
        raise click.ClickException(str(error)) from None

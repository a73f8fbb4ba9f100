"""What `export` and `plot` share: the arguments that name a period of a database or of a recording."""

import functools
import math
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import click

from edge.cli.data.replay_options import overrides_and_columns, read_state, state_option
from edge.config.paths import locate
from edge.core.errors import InputError, suggest
from edge.profiles.loading import SHIPPED, load_profile
from edge.recordings.columns import Columns
from edge.storage.reader import Reader
from edge.workbench.history.periods import Logged, Period, Replayed

_SQLITE_MARK = b"SQLite format 3\0"
_UNITS = {"s": "seconds", "m": "minutes", "min": "minutes", "h": "hours", "d": "days"}


def period_arguments(command: Callable[..., None]) -> Callable[..., None]:
    """Hands the command `period`."""

    @click.argument("source")
    @click.argument("recording", required=False, type=click.Path(path_type=Path))
    @click.option("--monitor", metavar="NAME", help="Only this monitor of the database.")
    @click.option(
        "--since",
        metavar="TIME",
        help="Such as 2027-01-05, '2027-01-05 09:30' (local time) or 2h (ago). In a recording, a value of t.",
    )
    @click.option("--until", metavar="TIME", help="The first moment that is left out.")
    @state_option
    @overrides_and_columns
    @functools.wraps(command)
    def wrapper(
        source: str,
        recording: Path | None,
        monitor: str | None,
        since: str | None,
        until: str | None,
        state_path: Path | None,
        overrides: dict[str, Any],
        packages: tuple[str, ...],
        columns: Columns,
        **others: Any,
    ) -> None:
        period: Period
        if recording:
            if monitor:
                raise click.UsageError("--monitor is for a database. A recording has only one.")
            profile = load_profile(source, overrides, packages=packages)
            since_s, until_s = _seconds("--since", since, -math.inf), _seconds("--until", until, math.inf)
            period = Replayed(profile, recording, columns, read_state(state_path, profile), since_s, until_s)
            is_empty = since_s >= until_s
        else:
            if state_path or overrides or columns != Columns():
                raise click.UsageError("--state, --set and the options for columns are for a RECORDING.")
            period = _logged(
                source, monitor, parse_moment("--since", since), parse_moment("--until", until), packages
            )
            is_empty = bool(period.since and period.until and period.since >= period.until)
        if is_empty:
            raise InputError(f'--since "{since}" must be earlier than --until "{until}".')
        command(period=period, **others)

    return wrapper


def _logged(
    source: str,
    monitor: str | None,
    since: datetime | None,
    until: datetime | None,
    packages: tuple[str, ...],
) -> Logged:
    path = Path(source)
    if ".csv" in path.name.lower() or (source in SHIPPED and not path.is_file()):
        raise click.UsageError("a recording goes with its profile, as in: fall walk.csv")
    with path.open("rb") as file:
        is_database = file.read(len(_SQLITE_MARK)) == _SQLITE_MARK
    paths = None if is_database else locate(path)
    reader = Reader(paths.database if paths else path)
    monitors = reader.monitors()
    if monitor is not None and monitor not in monitors:
        raise InputError(f'{reader.path}: has no monitor "{monitor}". {suggest(monitor, monitors)}')
    allowed = (*packages, *(paths.signal_packages if paths else ()))
    return Logged(reader, monitor, since, until, path if paths else None, allowed)


def parse_moment(option: str, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        if ago := re.fullmatch(rf"(\d+(?:\.\d+)?) ?({'|'.join(_UNITS)})(?: ago)?", text.strip()):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: float(ago[1])})
        return datetime.fromisoformat(text.strip()).astimezone(UTC)
    except (ValueError, OverflowError):
        raise InputError(
            f'{option} "{text}": write a time as 2027-01-05, "2027-01-05 09:30" or 2027-01-05T09:30Z, '
            "or how long ago it was as 20m, 8h or 2d."
        ) from None


def _seconds(option: str, text: str | None, default: float) -> float:
    try:
        if not math.isnan(seconds := default if text is None else float(text)):
            return seconds
    except ValueError:
        pass
    raise InputError(f'{option} "{text}": in a recording, give a value of its time t in seconds.')

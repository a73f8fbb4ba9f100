"""What the commands that read recordings share: a profile with overrides, column options, and progress."""

import functools
import logging
import math
import os
import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, get_args

import click

from edge.core import progress
from edge.core.errors import InputError
from edge.evaluation.parallel import Item, Mapper, Result, in_parallel
from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile
from edge.profiles.profile import Profile
from edge.recordings.columns import Columns
from edge.recordings.timestamps import DateOrder

packages_option = click.option(
    "--signal-package",
    "packages",
    multiple=True,
    metavar="PACKAGE",
    help="Let the profile import signals from this Python package, which runs its code.",
)


def profile_and_columns(command: Callable[..., None]) -> Callable[..., None]:
    """Adds PROFILE and the options on it, and hands the command `profile` and `columns`."""

    @click.argument("profile")
    @overrides_and_columns
    @functools.wraps(command)
    def wrapper(profile: str, overrides: dict[str, Any], packages: Sequence[str], **others: Any) -> None:
        command(profile=load_profile(profile, overrides, packages=packages), **others)

    return wrapper


def overrides_and_columns(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options alone, and hands the command `overrides`, `packages` and `columns`."""

    @packages_option
    @click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="KEY=VALUE",
        help="Override the profile, as in alarms.fall.raise_above=0.8.",
    )
    @click.option(
        "--map", "names", multiple=True, metavar="CHANNEL=COLUMN", help="Read a channel, or t, from a column."
    )
    @click.option(
        "--scale",
        "scales",
        multiple=True,
        metavar="CHANNELS=FACTOR",
        help="Multiply readings, as in t=0.001 or ax,ay,az=1/9.81.",
    )
    @click.option(
        "--offset",
        "offsets",
        multiple=True,
        metavar="CHANNELS=NUMBER",
        help="Add to readings, after --scale.",
    )
    @click.option(
        "--rate",
        type=click.FloatRange(1e-6, 1e6),
        metavar="HZ",
        help="Rows per second, in place of a time column.",
    )
    @click.option(
        "--dates", type=click.Choice(get_args(DateOrder)), help="How to read a date such as 01/02/2027."
    )
    @functools.wraps(command)
    def wrapper(
        settings: Sequence[str],
        names: Sequence[str],
        scales: Sequence[str],
        offsets: Sequence[str],
        rate: float | None,
        dates: DateOrder | None,
        **others: Any,
    ) -> None:
        logging.basicConfig(format="Note: %(message)s")
        mapped = dict(_pair("--map", text) for text in names)
        columns = Columns(mapped, _numbers("--scale", scales), _numbers("--offset", offsets), rate, dates)
        if 0 in columns.scales.values() or columns.scales.get("t", 1) < 0:
            raise InputError("--scale: a factor cannot be 0, and that of t must be positive.")
        with progress.shown():
            command(overrides=_overrides(settings), columns=columns, **others)

    return wrapper


state_option = click.option(
    "--state",
    "state_path",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Start each recording from this saved monitor state.",
)


def read_state(path: Path | None, profile: Profile) -> bytes | None:
    if path is None:
        return None
    state = path.read_bytes()
    try:
        Monitor(profile.name, profile).restore(state)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return state


def _mapper(_context: click.Context, _option: click.Parameter, jobs: int | None) -> Mapper:
    def with_progress(work: Callable[[Item], Result], items: Sequence[Item], doing: str) -> list[Result]:
        results = in_parallel(work, items, jobs or os.cpu_count() or 1)
        return list(progress.task(doing, results, len(items)))

    return with_progress


jobs_option = click.option(
    "--jobs",
    "mapper",
    type=click.IntRange(min=1, max=256),
    callback=_mapper,
    metavar="N",
    help="How many cores to use.  [default: all]",
)


def _pair(option: str, text: str) -> tuple[str, str]:
    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value:
        raise InputError(f'{option} "{text}": write it as NAME=VALUE.')
    return name, value


def _numbers(option: str, texts: Sequence[str]) -> dict[str, float]:
    numbers: dict[str, float] = {}
    for text in texts:
        channels, value = _pair(option, text)
        numerator, _, denominator = value.partition("/")
        try:
            number = float(numerator) / float(denominator or 1)
        except (ValueError, ZeroDivisionError):
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f'{option} "{text}": "{value}" is not a number such as 0.001 or 1/256.')
        numbers |= {channel.strip(): number for channel in channels.split(",")}
    return numbers


def _overrides(settings: Sequence[str]) -> dict[str, Any]:
    overrides: dict[str, Any] = {}
    for text in settings:
        key, value = _pair("--set", text)
        *tables, last = key.split(".")
        table = overrides
        for name in tables:
            table = table.setdefault(name, {})
            if not isinstance(table, dict):
                raise InputError(f'--set "{text}": "{name}" has been set to a value, so it has no keys.')
        try:
            table[last] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            table[last] = value  # The shell has taken the quotes off a word.
    return overrides

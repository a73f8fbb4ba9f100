"""A command group that imports only the command that runs, and reports bad input without a traceback."""

import gc
import pkgutil
from collections.abc import Mapping
from typing import Any

import click

from edge.core.errors import InputError
from edge.core.text import printable


class BadInput(click.ClickException):
    exit_code = 2


def collect_rarely(context: click.Context) -> None:
    """For a command that makes many small objects and few cycles, where the collector only costs time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(50_000)
    context.call_on_close(lambda: gc.set_threshold(*thresholds))


class LazyGroup(click.Group):
    """The daemon's start-up time and memory must not pay for the workbench's imports."""

    def __init__(self, *args: Any, locations: Mapping[str, str], **kwargs: Any) -> None:
        kwargs.setdefault("context_settings", {"help_option_names": ["-h", "--help"]})
        super().__init__(*args, **kwargs)
        self._locations = locations

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._locations)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._locations:
            return None
        command: click.Command = pkgutil.resolve_name(self._locations[cmd_name])
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise BadInput(printable(str(error))) from None
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has gone.
        except OSError as error:
            raise BadInput(f"{error.filename}: {error.strerror}." if error.filename else str(error)) from None

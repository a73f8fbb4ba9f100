"""`edgemon web`, and the options that it shares with `edgemon model explore`."""

import functools
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import click

from edge.core.errors import require_extra
from edge.web.access import checked_access

if TYPE_CHECKING:
    from starlette.applications import Starlette


def serves_page(default_port: int) -> Callable[[Callable[..., "Starlette"]], Callable[..., None]]:
    """Adds the options on who may use a page, and serves the page that the command returns."""

    def decorate(command: Callable[..., "Starlette"]) -> Callable[..., None]:
        @click.option(
            "--port",
            type=click.IntRange(0, 65_535),
            default=default_port,
            help=f"The default is {default_port}, and 0 takes any free port.",
        )
        @click.option("--host", default="127.0.0.1", help="The address to listen on. Default: loopback.")
        @click.option(
            "--token-file",
            type=click.Path(path_type=Path, dir_okay=False),
            help="Ask for the token in this file, as any address but loopback must. Made if missing.",
        )
        @click.option(
            "--allow-host", "names", multiple=True, metavar="NAME", help="Also answer to this host name."
        )
        @functools.wraps(command)
        def wrapper(
            port: int, host: str, token_file: Path | None, names: Sequence[str], **others: Any
        ) -> None:
            require_extra("web", "starlette", "uvicorn")
            access = checked_access(host, port, token_file, names)
            os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Threads that spin would slow the daemon.
            from edge.web.server import serve

            def announce(address: str) -> None:
                # Anything but a terminal may be a log that others read.
                shown = access.token and sys.stdout.isatty()
                click.echo(f"{address}?{urlencode({'token': access.token})}" if shown else address)
                if access.token:
                    click.echo(f"The page's token is in {token_file}.", err=True)

            serve(command(**others), access, announce)

        return wrapper

    return decorate


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
@serves_page(8321)
def web(config: Path) -> "Starlette":
    """Serve the page of the daemon of CONFIG, for a carer or an operator.

    It prints the page's address, and runs until SIGTERM or Ctrl-C.
    """
    from edge.web.live.app import live_page

    return live_page(config)

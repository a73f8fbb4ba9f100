"""`edgemon model explore`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge.cli.model.options import link_option, open_model, parse_links
from edge.cli.operate.web import serves_page
from edge.core.errors import InputError

if TYPE_CHECKING:
    from starlette.applications import Starlette


@click.command()
@click.argument("model")
@link_option
@click.option("--slice-s", type=float, help="Seconds per slice, for a TOML model's rates and durations.")
@click.option(
    "--drb",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Run by itself: each read of this file of findings is one slice.",
)
@click.option("--period", "period_s", type=float, metavar="SECONDS", help="Between reads. The default is 1.")
@serves_page(8322)
def explore(
    model: str, link_texts: Sequence[str], slice_s: float | None, drb: Path | None, period_s: float | None
) -> "Starlette":
    """Set findings and step through slices of MODEL in the browser.

    It prints the page's address, and runs until SIGTERM or Ctrl-C.
    """
    from edge.web.explorer.app import explorer_page
    from edge.web.explorer.driver import Driver

    if period_s is not None and drb is None:
        raise InputError("--period is the time between reads of a file of findings. Add --drb FILE.")
    drawn = open_model(model, slice_s=slice_s)
    return explorer_page(Driver(drawn, parse_links(link_texts), drb, 1.0 if period_s is None else period_s))

"""`edgemon report`."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import click

from edge.cli.data.period_options import parse_moment
from edge.config.site import load_config
from edge.core import progress
from edge.core.errors import InputError, require
from edge.core.text import printable
from edge.recordings.writer import create_text
from edge.storage.alarm_reader import AlarmReader
from edge.web.report.document import document, title
from edge.web.report.elements import as_html
from edge.workbench.history.monitors import configured_site
from edge.workbench.history.report import site_period

_DEFAULT_PERIOD = timedelta(days=30)


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--monitor", metavar="NAME", help="Only this monitor.")
@click.option(
    "--since",
    metavar="TIME",
    help="Such as 2027-01-05 (local time) or 7d (ago).  [default: 30 days before the end]",
)
@click.option("--until", metavar="TIME", help="The first moment that is left out.  [default: now]")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A new HTML file.  [default: report-DATE-TIME.html]",
)
def report(
    config: Path, monitor: str | None, since: str | None, until: str | None, output: Path | None
) -> None:
    """Write one self-contained HTML page on a period: hours watched, measures and alarms.

    It reads the database of CONFIG, and needs no running daemon.
    """
    end = parse_moment("--until", until) or datetime.now(UTC)
    start = parse_moment("--since", since) or end - _DEFAULT_PERIOD
    if start >= end:
        raise InputError(f'--since "{since}" must be earlier than --until "{until or "now"}".')
    loaded = load_config(config)
    site = configured_site(loaded)
    if monitor is not None:
        require(monitor, site.monitors, f"{config}: monitor")
    with progress.shown():
        period = site_period(AlarmReader(loaded.paths.database), site, start, end, monitor)
    page = as_html(title(period), document(period))
    output = output or Path(f"report-{datetime.now():%Y-%m-%d-%H%M%S}.html")
    with create_text(output) as file:
        file.write(page)
    click.echo(printable(f"Wrote {output}."), err=True)

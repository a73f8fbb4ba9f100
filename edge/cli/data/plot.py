"""`edgemon plot`."""

from pathlib import Path

import click

from edge.cli.data.period_options import period_arguments
from edge.cli.tables import print_notes
from edge.core.text import printable
from edge.workbench.drawing.plots import check_plot_path
from edge.workbench.history.chart import plot_period
from edge.workbench.history.periods import Logged, Period


@click.command()
@period_arguments
@click.option("--node", "nodes", multiple=True, metavar="NAME", help="Only this node and its alarms.")
@click.option("--readings/--no-readings", default=True, help="Draw the readings too, where there are any.")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="A .png or .svg file, or .plt for Gnuplot.",
)
def plot(period: Period, nodes: tuple[str, ...], readings: bool, output: Path) -> None:
    """Draw beliefs and readings over time, with thresholds and events.

    SOURCE is a config or its database. With a RECORDING, it is the profile to replay that with.
    """
    check_plot_path(output)
    for path in plot_period(period, output, nodes, readings):
        click.echo(printable(f"Wrote {path}."), err=True)
    if isinstance(period, Logged) and period.config is None:
        print_notes(["a database holds no thresholds. To see them, name the config instead."])

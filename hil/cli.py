"""The `edgemon-hil` command."""

import signal
import sys

import click

from edge.cli.group import LazyGroup, collect_rarely

COMMANDS = {
    "demo": "hil.commands.demo:demo",
    "run": "hil.commands.run:run",
    "list": "hil.commands.run:list_scenarios",
    "play": "hil.commands.play:play",
}


@click.group(cls=LazyGroup, locations=COMMANDS)
@click.version_option(package_name="edgemon")
@click.pass_context
def main(context: click.Context) -> None:
    """Test edgemon with simulated people and plant."""
    if context.invoked_subcommand == "run":
        collect_rarely(context)
    # Leaving by an exception stops the daemons and removes the ports that a command has made.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda received, _frame: sys.exit(128 + received))

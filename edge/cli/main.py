"""The `edgemon` command."""

import os

import click

from edge.cli.group import LazyGroup, collect_rarely

COMMANDS = {
    "init": "edge.cli.operate.init:init",
    "check": "edge.cli.operate.check:check",
    "run": "edge.cli.operate.run:run",
    "status": "edge.cli.operate.status:status",
    "ack": "edge.cli.operate.control:ack",
    "mark": "edge.cli.operate.control:mark",
    "shelve": "edge.cli.operate.control:shelve",
    "unshelve": "edge.cli.operate.control:unshelve",
    "replaced": "edge.cli.operate.control:replaced",
    "relearn": "edge.cli.operate.control:relearn",
    "test-alarm": "edge.cli.operate.control:test_alarm",
    "web": "edge.cli.operate.web:web",
    "watch": "edge.cli.operate.watch:watch",
    "sniff": "edge.cli.devices.sniff:sniff",
    "record": "edge.cli.devices.record:record",
    "replay": "edge.cli.data.replay:replay",
    "evaluate": "edge.cli.data.evaluate:evaluate",
    "fit": "edge.cli.data.fit:fit",
    "export": "edge.cli.data.export:export",
    "plot": "edge.cli.data.plot:plot",
    "report": "edge.cli.data.report:report",
    "model": "edge.cli.main:model",
}

WRITE_HEALTH_DATA = ("record", "replay", "evaluate", "export", "plot", "report")
"""Their files are for their user alone. Not so configs and profiles, which the daemon must read."""

WORK_IN_BULK = ("replay", "evaluate", "fit", "export", "model")

MODEL_COMMANDS = {
    "show": "edge.cli.model.show:show",
    "draw": "edge.cli.model.draw:draw",
    "convert": "edge.cli.model.convert:convert",
    "filter": "edge.cli.model.filter:filter_command",
    "query": "edge.cli.model.query:query",
    "decide": "edge.cli.model.decide:decide",
    "learn": "edge.cli.model.learn:learn",
    "sensitivity": "edge.cli.model.sensitivity:sensitivity",
    "explore": "edge.cli.model.explore:explore",
}


@click.group(cls=LazyGroup, locations=COMMANDS)
@click.version_option(package_name="edgemon")
@click.pass_context
def main(context: click.Context) -> None:
    """Fall and valve-failure alarms from serial sensors."""
    if context.invoked_subcommand in WORK_IN_BULK:
        collect_rarely(context)
    if context.invoked_subcommand in WRITE_HEALTH_DATA:
        before = os.umask(0o077)
        context.call_on_close(lambda: os.umask(before))


@click.group(cls=LazyGroup, locations=MODEL_COMMANDS)
def model() -> None:
    """Question, convert and learn Bayesian networks."""

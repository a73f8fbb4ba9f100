"""`edgemon watch`."""

import curses
import json
import sys
import time
from pathlib import Path
from typing import Any

import click
import msgspec

from edge.cli.tables import print_table
from edge.core.documents import convert, read_toml
from edge.core.errors import InputError, suggest
from edge.fleet.client import TURN_S, FleetClient, Snapshot
from edge.fleet.rows import HEADINGS, cell_text, headline, rows
from edge.fleet.screen import Screen
from edge.mqtt.settings import MqttSettings, load_credentials
from edge.mqtt.topics import check_name

SIGN_OF_LIFE_S = 12.0
"""Longer than the time between two health messages."""

_FILE = click.Path(dir_okay=False, resolve_path=True)


@click.command()
@click.argument("config", type=click.Path(path_type=Path), required=False)
@click.option("--once", is_flag=True, help="Print one table and end, as when the output is not a terminal.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document and end.")
@click.option("--site", "sites", multiple=True, metavar="SITE", help="Watch only this site. Repeat for more.")
@click.option("--ack", metavar="SITE[/MONITOR[/ALARM]]", help="Acknowledge what is waiting there, and end.")
@click.option("--occurrence", metavar="ID", help="With --ack: only this occurrence.")
@click.option("--host", help="The broker.  [default: 127.0.0.1]")
@click.option("--port", type=int, help="[default: 1883, or 8883 with TLS]")
@click.option("--tls/--no-tls", default=None, help="[default: TLS, unless the host is loopback]")
@click.option("--ca-file", type=_FILE, help="The authority that signed the broker's certificate.")
@click.option("--protocol", type=click.Choice(["5", "3.1.1"]), help="[default: 5]")
@click.option("--username")
@click.option("--password-file", type=_FILE)
def watch(
    config: Path | None,
    once: bool,
    as_json: bool,
    sites: tuple[str, ...],
    ack: str | None,
    occurrence: str | None,
    **options: Any,
) -> None:
    """Show every site on a broker, and acknowledge alarms.

    CONFIG is any file with an [mqtt] table, such as a device's config. The options override it.
    With --once or --json, the exit status is 0 only if every site is online, with no alarm and no problem.
    """
    if ack is not None and (once or as_json or sites):
        raise InputError("--ack cannot be combined with --once, --json or --site.")
    if occurrence and ack is None:
        raise InputError("--occurrence needs --ack.")
    target = ack.split("/", 2) if ack is not None else []
    for name in (*sites, *target):
        check_name(name, "--ack" if target else "--site")
    settings = _settings(config, options)
    credentials = load_credentials(settings, config.parent if config else Path())
    with FleetClient(settings, credentials, target[:1] or sites) as client:
        if target:
            succeeded = _acknowledge(client, target, occurrence)
        elif once or as_json or not (sys.stdin.isatty() and sys.stdout.isatty()):
            succeeded = _report(_settled(client), as_json)
        else:
            _show(client)
            succeeded = True
    raise SystemExit(0 if succeeded else 1)


def _settings(config: Path | None, options: dict[str, Any]) -> MqttSettings:
    table = read_toml(config).get("mqtt") if config else {}
    if not isinstance(table, dict):
        raise InputError(f"{config}: has no [mqtt] table, so it names no broker.")
    given = {key: value for key, value in options.items() if value is not None}
    if "password_file" in given:
        table.pop("password_credential", None)
    where = "the options" if not config else f"{config}: mqtt{', with the options' if given else ''}"
    return convert(table | given, MqttSettings, where)


def _show(client: FleetClient) -> None:
    try:
        curses.setupterm()
    except curses.error as error:
        raise InputError(f"this terminal cannot be used: {error}. Check $TERM, or use --once.") from None
    try:
        curses.wrapper(lambda window: Screen(window, client).run())
    except KeyboardInterrupt:
        return


def _settled(client: FleetClient) -> Snapshot:
    """A site that seems silent may only have a wrong clock, so its next health message is waited for."""
    while not client.has_tried:
        time.sleep(TURN_S)
    deadline_s = time.monotonic() + SIGN_OF_LIFE_S
    while True:
        snapshot = client.snapshot()
        if time.monotonic() > deadline_s or not any(site.state == "silent" for site in snapshot.sites):
            return snapshot
        time.sleep(0.25)


def _report(snapshot: Snapshot, as_json: bool) -> bool:
    if as_json:
        sites = sorted(snapshot.sites, key=lambda site: site.is_well)
        document = {"well": snapshot.is_well, **msgspec.structs.asdict(snapshot), "sites": sites}
        del document["test"]
        click.echo(json.dumps(msgspec.to_builtins(document), indent=2))  # In ASCII, so with no controls.
    elif snapshot.connected and snapshot.sites:
        print_table(HEADINGS, [row.cells for row in rows(snapshot)], title=headline(snapshot))
    if snapshot.problem:
        raise _broker_error(snapshot)
    return snapshot.is_well


def _acknowledge(client: FleetClient, target: list[str], occurrence: str | None) -> bool:
    if (snapshot := _settled(client)).problem:
        raise _broker_error(snapshot)
    [site] = snapshot.sites
    if site.state != "online":
        raise click.ClickException(f'site "{site.site}" is {site.state}, so nothing was acknowledged.')
    known = client.alarm_names(site.site)
    for depth, (kind, name) in enumerate(zip(("monitor", "alarm"), target[1:], strict=False)):
        choices = sorted({names[depth] for names in known})
        if name not in choices:
            raise InputError(cell_text(f'--ack: there is no {kind} "{name}". {suggest(name, choices)}'))
        known = [names for names in known if names[depth] == name]
    waiting = [a for a in site.alarms if (a.monitor, a.alarm) in known and not a.acknowledged]
    if occurrence and not (waiting := [alarm for alarm in waiting if alarm.occurrence == occurrence]):
        raise click.ClickException(cell_text(f'occurrence "{occurrence}" is not waiting. Look again.'))
    requests = [client.acknowledge(alarm) for alarm in waiting]
    for request in requests:
        while not request.is_settled:
            time.sleep(TURN_S)
        click.echo(cell_text(str(request)), err=not request.confirmed)
    if not requests:
        click.echo("Nothing was waiting to be acknowledged.")
    return all(request.confirmed for request in requests)


def _broker_error(snapshot: Snapshot) -> click.ClickException:
    return click.ClickException(cell_text(f"broker {snapshot.broker}: {snapshot.problem}."))

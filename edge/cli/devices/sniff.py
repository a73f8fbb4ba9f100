"""`edgemon sniff`: what a device is sending, or which ports there are."""

import math
import time
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any

import click
import numpy as np
from serial.tools.list_ports import comports

from edge.cli.devices.addresses import PORT_HELP, address_options
from edge.cli.devices.listener import Listener, config_option, listener_for
from edge.cli.tables import print_json, print_notes, print_table
from edge.config.template import table_lines
from edge.core.errors import require_extra
from edge.core.text import printable
from firmware_bridge.samples import Samples
from firmware_bridge.transports.relay import cause_of

STABLE_NAME_FOLDERS = (Path("/dev/serial/by-id"), Path("/dev/serial/by-path"))
TRAFFIC_COUNTERS = ("bytes", "rows", "requests", "missing_values", "unselected_records", "retained_messages")
SCAN_S = 4.0


@dataclass(frozen=True)
class PortEntry:
    port: str
    device: str
    description: str


@dataclass
class Range:
    readings: int = 0
    min: float = math.nan
    max: float = math.nan
    last: float = math.nan


@dataclass
class StreamSummary:
    format: str | None = None
    rows: int = 0
    rate_hz: float | None = None
    channels: dict[str, Range] = field(default_factory=dict)
    errors: dict[str, int] = field(default_factory=dict)
    problem: str | None = None


@click.command(epilog=PORT_HELP)
@click.argument("port", required=False)
@address_options
@config_option
@click.option("--seconds", type=click.FloatRange(0, min_open=True), default=5.0, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def sniff(port: str | None, seconds: float, as_json: bool, **options: Any) -> None:
    """Show what a device sends, or list the ports and Bluetooth devices.

    Listens to PORT and prints its channels, rate, ranges and errors. Exits with 1 if no rows came.
    """
    if port is None:
        _show_ports(list_ports() + _nearby(min(seconds, SCAN_S)), as_json)
        return
    device = listener_for(port, **options)
    summary, notes = _summarise(device, seconds)
    if as_json:
        print_json(summary)
    elif summary.rows:
        _show_summary(summary)
        if not options["config"]:
            click.echo(printable(f"\n[[source]]\n{table_lines(device.settings)}"), nl=False)
    if not summary.rows:
        raise click.ClickException(printable(device.why_no_rows()))
    print_notes(notes)


def list_ports() -> list[PortEntry]:
    """Each port under a name that survives replugging, where it has one."""
    links = [link for folder in reversed(STABLE_NAME_FOLDERS) for link in sorted(folder.glob("*"))]
    stable_names = {str(link.resolve()): str(link) for link in links}
    descriptions = {port.device: port.product or "" for port in comports()}
    return [
        PortEntry(stable_names.get(device, device), device, descriptions.get(device, ""))
        for device in sorted({*stable_names, *descriptions})
    ]


def _nearby(seconds: float) -> list[PortEntry]:
    try:
        require_extra("ble", "bleak")
        from firmware_bridge.transports.ble import scan

        found = scan(seconds)
    except Exception as error:  # bleak passes on whatever D-Bus raises.
        print_notes([f"Bluetooth devices are not listed: {cause_of(error)}"])
        return []
    return [
        PortEntry(
            f"ble://{one.address}", f"{one.rssi_dbm} dBm", ", ".join(filter(None, (one.name, one.service)))
        )
        for one in found
    ]


def _show_ports(ports: list[PortEntry], as_json: bool) -> None:
    if as_json:
        print_json(ports)
    elif ports:
        print_table(("Port", "Now at", "Description"), map(astuple, ports))
    else:
        click.echo("No ports were found. Plug the device in, with a cable that carries data.", err=True)


def _summarise(device: Listener, seconds: float) -> tuple[StreamSummary, list[str]]:
    summary = StreamSummary()
    first_t = last_t = first_arrival_s = last_arrival_s = math.nan
    with suppress(KeyboardInterrupt):
        for chunks in device.listen(seconds):
            for samples in chunks:
                last_t, last_arrival_s = float(samples.t[-1]), time.monotonic()
                if not summary.rows:
                    first_t, first_arrival_s = float(samples.t[0]), last_arrival_s
                _add(summary, samples)
    summary.format, summary.problem = device.settings.format if device.source else None, device.problem
    summary.rate_hz = (summary.rows - 1) / (last_t - first_t) if last_t > first_t else None
    summary.errors = {name: n for name, n in device.counters.items() if n and name not in TRAFFIC_COUNTERS}
    notes = [summary.problem] if summary.problem else []
    if device.source and device.source.note:
        notes.append(device.source.note)
    if "column2" in summary.channels or "column1" in summary.channels:
        notes.append("no header line named the columns. Name them with --columns, and `columns` in a config.")
    if (host_s := last_arrival_s - first_arrival_s) > 0.5 and last_t - first_t > 300 * host_s:
        notes.append("t runs far faster than real time. If it is not in seconds, give --t-unit.")
    return summary, notes


def _add(summary: StreamSummary, samples: Samples) -> None:
    summary.rows += len(samples)
    for name, column in zip(samples.channels, samples.values.T, strict=True):
        seen = summary.channels.setdefault(name, Range())
        if len(readings := column[~np.isnan(column)]):
            seen.readings += len(readings)
            seen.min = float(np.fmin(seen.min, readings.min()))
            seen.max = float(np.fmax(seen.max, readings.max()))
            seen.last = float(readings[-1])


def _show_summary(summary: StreamSummary) -> None:
    rate = f" at {summary.rate_hz:.4g} Hz" if summary.rate_hz else ""
    rows = [
        (
            name,
            *((seen.min, seen.max, seen.last) if seen.readings else [None] * 3),
            summary.rows - seen.readings,
        )
        for name, seen in summary.channels.items()
    ]
    print_table(
        ("Channel", "Min", "Max", "Last", "Missing"), rows, f"{summary.format}: {summary.rows} rows{rate}"
    )
    click.echo(f"Errors: {', '.join(f'{name} {count}' for name, count in summary.errors.items()) or 'none'}")

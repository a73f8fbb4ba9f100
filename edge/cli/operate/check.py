"""`edgemon check`."""

from collections import Counter
from pathlib import Path

import click

from edge.cli.tables import print_notes, print_table
from edge.config.cost import measure
from edge.config.monitors import MonitorPlan
from edge.config.preflight import cautions
from edge.config.site import Config, load_config
from edge.core.text import printable
from firmware_bridge.modbus.plan import cycle_s
from firmware_bridge.settings import TIME_COLUMN, SourceSettings
from firmware_bridge.sources import silence_limit_s


@click.command()
@click.argument("config_path", metavar="CONFIG", type=click.Path(path_type=Path))
@click.option("--timing", is_flag=True, help="Also measure what each profile costs on this computer.")
def check(config_path: Path, timing: bool) -> None:
    """Check a config and its profiles, and say what it will do.

    No port is opened and no broker is called, so it is safe beside a running daemon.
    """
    config = load_config(config_path)
    notes = list(cautions(config))
    lines = [f"{config_path} is valid.", f"Site: {config.site}", f"Database: {config.paths.database}"]
    if mqtt := config.mqtt:
        lines.append(f"Broker: {mqtt.address}, MQTT {mqtt.protocol}, {'TLS' if mqtt.uses_tls else 'no TLS'}")
    lines += map(_describe_source, config.sources)
    for plans in _alike(config):
        lines += _describe_monitors(plans)
    click.echo(printable("\n".join(lines)))
    print_notes(notes)
    if timing:
        _print_timing(config)


def _describe_source(source: SourceSettings) -> str:
    text = f"Source {source.name}: {source.format} from {source.location}"
    if source.is_modbus:
        text += f", poll cycle about {cycle_s(source):.2f} s"
    elif TIME_COLUMN in source.fields:
        text += f", t in {source.t_unit}"
    elif source.columns:
        text += f", t in {source.t_unit}" if TIME_COLUMN in source.columns else ', timed on arrival (no "t")'
    return f"{text}, dead after {silence_limit_s(source):.3g} s of silence"


def _alike(config: Config) -> list[list[MonitorPlan]]:
    by_profile: dict[int, list[MonitorPlan]] = {}
    for plan in config.monitors:
        by_profile.setdefault(id(plan.profile), []).append(plan)
    return list(by_profile.values())


def _describe_monitors(plans: list[MonitorPlan]) -> list[str]:
    first, profile = plans[0], plans[0].profile
    names = (
        f"Monitor {first.name}"
        if len(plans) == 1
        else f"{len(plans)} monitors, {first.name} to {plans[-1].name}"
    )
    lines = [f"{names}: profile {profile.name}, slices of {profile.slice_s:g} s"]
    for feed in first.feeds:
        taken = [
            channel if rule.columns == (channel,) else f"{channel} ({', '.join(rule.columns)})"
            for channel, rule in (feed.rules or {}).items()
        ]
        lines.append(
            f"  {first.name} takes from {feed.source}{', if sent' * bool(feed.optional)}: {', '.join(taken)}"
        )
    for name, alarm in profile.alarms.items():
        levels = (
            f", raised at {alarm.raise_above:g} and cleared at {alarm.clear_below:g}" if alarm.node else ""
        )
        lines.append(f"  alarm {name}: {alarm.priority}{levels}")
    return lines


def _print_timing(config: Config) -> None:
    rows = []
    for profile, count in Counter(plan.profile for plan in config.monitors).items():
        timing = measure(profile)
        microseconds = (round(1e6 * timing.filter_s), round(1e6 * timing.monitor_s))
        load = 100 * count * timing.monitor_s / profile.slice_s
        rows.append((profile.name, count, profile.prior.cost.joint_states, *microseconds, load))
    click.echo()
    print_table(
        ["Profile", "Monitors", "Joint states", "Filter step, µs", "Whole slice, µs", "% of a core"],
        rows,
        title="Processor time on made-up input, without ports, storage and MQTT",
        digits=2,
    )

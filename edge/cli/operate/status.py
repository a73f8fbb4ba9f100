"""`edgemon status`."""

from collections.abc import Mapping
from pathlib import Path

import click

from edge.cli.tables import print_json, print_table
from edge.config.paths import locate
from edge.control.client import DaemonUnreachable, fetch_status
from edge.control.status import AlarmReport, MonitorReport, SiteStatus
from edge.core.text import printable


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print all of it as JSON.")
def status(config: Path, as_json: bool) -> None:
    """Show how the running daemon is doing.

    The exit status is 0 when every part works, and 1 when one does not or the daemon does not answer.
    """
    try:
        report = fetch_status(locate(config).socket)
    except DaemonUnreachable as error:
        if as_json:
            print_json({"healthy": False, "problems": [str(error)]})
        raise click.ClickException(str(error)) from None
    (print_json if as_json else _print)(report)
    raise SystemExit(0 if report.healthy else 1)


def _print(report: SiteStatus) -> None:
    broker = report.broker
    connection = (
        f"{broker.address} {'connected' if broker.connected else 'NOT connected'}" if broker else "none"
    )
    lines = [f"{report.site}: {'healthy' if report.healthy else 'NOT HEALTHY'}, up {report.uptime_s:.0f} s"]
    lines += [f"  ! {problem}" for problem in report.problems]
    click.echo(
        printable("\n".join([*lines, f"Broker: {connection}. Events in the outbox: {report.outbox}.", ""]))
    )
    alarms = [
        (name, alarm_name, alarm.priority, _condition(alarm), "; ".join(alarm.because))
        for name, monitor in report.monitors.items()
        for alarm_name, alarm in monitor.alarms.items()
        if _condition(alarm)
    ]
    if alarms:
        print_table(["Monitor", "Alarm", "Priority", "State", "Because"], alarms)
    else:
        click.echo("No alarms.")
    click.echo()
    watching = {name: monitor for name, monitor in report.monitors.items() if monitor.profile}
    print_table(
        ["Monitor", "Profile", "t", "Most likely", "Status"],
        [(name, m.profile, f"{m.t:.1f}", _likeliest(m), _status(m)) for name, m in watching.items()],
    )
    click.echo()
    not_working = [
        (name, channel_name, channel.state.replace("_", " "), channel.about)
        for name, monitor in watching.items()
        for channel_name, channel in monitor.channels.items()
        if channel.state != "working" and (channel.expected or channel.state != "never_heard")
    ]
    if not_working:
        print_table(["Monitor", "Channel", "State", "About"], not_working)
        click.echo()
    print_table(
        ["Source", "Format", "State", "Counters"],
        [
            (name, s.format, "live" if s.live else "silent", _counts(s.counters))
            for name, s in report.sources.items()
        ],
    )
    for name, source in report.sources.items():
        if source.note:
            click.echo(printable(f"  {name}: {source.note}"))
    click.echo()
    if report.notify:
        print_table(
            ["Notify", "After, s", "State", "Waiting", "Problem"],
            [(name, n.after_s, n.state, n.waiting, n.problem) for name, n in report.notify.items()],
        )
        click.echo()
    print_table(
        ["Part", "Counters"], [(part, _counts(c)) for part, c in report.counters.items() if any(c.values())]
    )


def _condition(alarm: AlarmReport) -> str:
    phrases = ["active"] if alarm.active else [] if alarm.acknowledged else ["ended"]
    if phrases:
        phrases.append("acknowledged" if alarm.acknowledged else "unacknowledged")
    if alarm.shelved:
        phrases.append(f"shelved for {alarm.shelved_for_s or 0:.0f} s")
    return ", ".join(phrases)


def _likeliest(monitor: MonitorReport) -> str:
    best = {node: max(belief.items(), key=lambda entry: entry[1]) for node, belief in monitor.beliefs.items()}
    return ", ".join(f"{node} {state} {p:.2f}" for node, (state, p) in best.items()) or "no data yet"


def _status(monitor: MonitorReport) -> str:
    values = monitor.status | monitor.forecasts
    shown = [
        f"{key} {value:.3g}" if isinstance(value, float) else f"{key} {value}"
        for key, value in values.items()
    ]
    return ", ".join(shown + ["quiet hours"] * monitor.quiet)


def _counts(counters: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counters.items() if count)

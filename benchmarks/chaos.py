"""Alarms through the real daemon and mosquitto, while both are killed, links and channels fail, and the
database is damaged.

Run it as `python -m benchmarks.chaos`. It prints Markdown, and exits with 1 if a promise is broken.
The seed fixes the schedule of leaks and faults, but not how the processes interleave.
"""

import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import click

from benchmarks.chaos_audit import (
    Record,
    alarm_for,
    audit_alarms,
    audit_events,
    events_around,
    false_alarms,
    outages_at,
)
from benchmarks.chaos_run import run_chaos


def figures(record: Record) -> dict[str, int]:
    outcomes = Counter(
        f"falls with the daemon {'down' if outages_at(fall, record) else 'up'} at the impact: "
        f"{alarm_for(fall, record) or 'missed'}"
        for fall in record.falls
    )
    outages_ms = [round(1000 * (up - down)) for down, up in record.outages]
    return {
        "faults in all": record.faults.total(),
        **dict(sorted(record.faults.items())),
        "from a kill until ready, ms: median": statistics.median_high(outages_ms),
        "from a kill until ready, ms: longest": max(outages_ms),
        "leaks": record.leaks.total(),
        "events committed": len(record.seen),
        "alarms active at a kill": record.active_at_kills,
        "events in the outbox at a kill": record.waiting_at_kills,
        "repeats with the same id": len(record.arrivals) - len(record.first_arrivals()),
        "published, but not in the database at the end": len(record.uncommitted()),
        "events cut short by a kill, then destroyed": record.torn,
        "falls": len(record.falls),
        **dict(sorted(outcomes.items())),
        "urgent alarms of wearers who were not down": len(false_alarms(record)),
    }


@click.command(help=__doc__)
@click.option("--faults", type=click.IntRange(1), default=1000, show_default=True, help="At least.")
@click.option("--wearers", type=click.IntRange(0, 20), default=4, show_default=True)
@click.option("--seed", default=1, show_default=True)
def main(faults: int, wearers: int, seed: int) -> None:
    columns, broken = [], {}
    for damage in (False, True):
        started_s = time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            record = run_chaos(Path(folder), (faults + 1) // 2, seed + damage, wearers, damage)
        for fall in (fall for fall in record.falls if not alarm_for(fall, record)):
            down = [f"{down:+.1f} to {up:+.1f} s" for down, up in outages_at(fall, record)]
            click.echo(f"missed: {fall}. The daemon was down: {', '.join(down) or 'no'}", err=True)
            click.echo(f"  its wearer's events: {', '.join(events_around(fall, record))}", err=True)
        for event in false_alarms(record):
            click.echo(f"false: {event.monitor}, {event.alarm} at {event.time}: {event.because}", err=True)
        breaches = audit_alarms(record) | ({} if damage else audit_events(record))
        promises = {f"**{promise}**": len(found) for promise, found in breaches.items()}
        columns.append({"seconds": round(time.monotonic() - started_s), **figures(record), **promises})
        broken |= {(promise, damage): found[:5] for promise, found in breaches.items() if found}
    print(f"| seed {seed} | sound database | damaged database |\n|---|--:|--:|")
    for name in sorted(columns[0] | columns[1], key=lambda name: name.startswith("**")):
        print(f"| {name} | {' | '.join(f'{c[name]:,}' if name in c else '' for c in columns)} |")
    if broken:
        raise click.ClickException(str(broken))


if __name__ == "__main__":
    main()

"""False alarms of the fall profile in simulated days, each of another person and without a fall.

python -m benchmarks.living [--days 30] [--rate 25] [--sensors both|feet|waist]
"""

import os
from collections import Counter
from functools import partial

import click

from edge.core.messages import Event
from edge.evaluation.parallel import in_parallel
from edge.monitor.monitor import Monitor
from edge.profiles.loading import load_profile
from edge.profiles.profile import Profile
from hil.days import day_of_living
from hil.wearer import Wearer

FEET, WAIST = ("left", "right"), ("ax", "ay", "az")
SENSORS = {"both": FEET + WAIST, "feet": FEET, "waist": WAIST}


def raised_on(day: int, profile: Profile, rate_hz: float, sensors: str) -> list[tuple[Event, str]]:
    """Each with what the wearer was doing."""
    wearer, monitor = Wearer(day_of_living(day), seed=day), Monitor("wearer", profile)
    events = (e for samples in wearer.chunks(rate_hz, SENSORS[sensors]) for e in monitor.feed(samples).events)
    return [(event, wearer.activity_at(event.t)) for event in events if event.event == "raised"]


@click.command()
@click.option("--days", default=30, show_default=True)
@click.option("--rate", "rate_hz", default=25.0, show_default=True, help="Samples a second.")
@click.option("--sensors", type=click.Choice(list(SENSORS)), default="both", show_default=True)
def main(days: int, rate_hz: float, sensors: str) -> None:
    profile = load_profile("fall")
    raised = Counter(dict.fromkeys(profile.alarms, 0))
    live = partial(raised_on, profile=profile, rate_hz=rate_hz, sensors=sensors)
    for day, alarms in enumerate(in_parallel(live, range(1, days + 1), os.cpu_count() or 1), 1):
        for event, doing in alarms:
            raised[event.alarm] += 1
            click.echo(f"day {day}, {event.t} s, {doing}: {event.alarm}: {'; '.join(event.because)}")
        click.echo(f"Day {day} is done.", err=True)
    counts = ", ".join(f"{count} {alarm}" for alarm, count in raised.items())
    click.echo(f"{days} simulated days with sensors={sensors} at {rate_hz:g} Hz raised: {counts}")


if __name__ == "__main__":
    main()

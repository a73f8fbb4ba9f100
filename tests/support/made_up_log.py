"""A database of made-up rows, as a daemon would have logged them over days. No sensor or filter is run."""

import math
import uuid
from contextlib import closing
from datetime import timedelta

from edge.core.messages import Event
from edge.storage.database import Database
from edge.storage.records import BeliefRow, Checkpoint, Note, Stamp, time_label
from edge.storage.settings import StorageSettings

WEARER = """
site = "Flat 12, Orchard House"
source = [{ name = "shoes", port = "shoes", format = "csv" }]
monitor = [{ name = "wearer", source = "shoes", profile = "fall" }]
"""


def valves_config(count):
    return f"""
site = "works"
source = [{{ name = "line", port = "line", format = "csv" }}]
[[monitor]]
name = "valve{{unit}}"
units = "1-{count}"
source = "line"
profile = "valve"
"""


def store(path, records, monitors):
    checkpoints = [Checkpoint(name, Stamp("", 0, 0, False), b"", {}) for name in monitors]
    with closing(Database(path, StorageSettings())) as database:
        database.commit(records, "no broker")
        database.commit(checkpoints, "no broker")


def occurrence(monitor, alarm, raised, *later, priority="urgent", because=("a hard impact",)):
    """`later` holds (seconds after the raise, kind of event, its other fields)."""
    shared = {"occurrence": uuid.uuid4().hex, "monitor": monitor, "alarm": alarm, "priority": priority}
    shared |= {"probability": None if alarm == "sensor_fault" else 0.9, "because": because}
    return [
        Event(
            id=uuid.uuid4().hex,
            event=kind,
            t=after_s,
            time=time_label(raised + timedelta(seconds=after_s)),
            **shared,
            **fields,
        )
        for after_s, kind, fields in [(0, "raised", {}), *later]
    ]


def outage(since, seconds):
    until = time_label(since + timedelta(seconds=seconds))
    return Note(until, "gap", "system", f"a gap of {seconds} s", time_label(since))


def wearer_rows(start, days):
    """Each day from `start`: not worn for 8 h, then 4,000 steps and 2 stumbles in 16 h.

    The stride takes 1.00 s on the first day, and 0.01 s longer on each that follows.
    """
    steps = 0
    for minute in range(days * 1440 + 1):
        day, of_day = divmod(minute, 1440)
        is_worn, is_walking = of_day >= 480, of_day >= 480 and of_day % 24 == 1
        steps += 100 * is_walking
        state = "stumbling" if of_day in (600, 900) else "walking" if is_walking else "sitting"
        belief = {
            name: 0.97 if name == state else 0.01 for name in ("walking", "stumbling", "sitting", "fallen")
        }
        status = {
            "protection": "protected" if is_worn else "not_worn",
            "steps": steps,
            "stride_s": 1 + day / 100,
        }
        yield BeliefRow(
            "wearer", time_label(start + timedelta(minutes=minute)), 60.0 * minute, {"Status": belief}, status
        )


def valve_rows(start, minutes, count):
    """Valve 2's dead band grows until it needs maintenance. Valve 3 reverses ten times as often."""
    for minute in range(minutes + 1):
        label = time_label(start + timedelta(minutes=minute))
        for number in range(1, count + 1):
            dead_band = 0.5 + 6 * minute / minutes * (number == 2)
            status = {
                "ne107": "maintenance_required" if dead_band > 5 else "good",
                "travel_percent": 20.0 * minute,
                "reversals": minute * (10 if number == 3 else 1),
                "cycles": minute // 10,
                "deviation_percent": 0.4 + 0.1 * math.sin(minute / 500),
                "dead_band_percent": dead_band,
                "stroke_s": 8.0,
            }
            yield BeliefRow(
                f"valve{number}", label, 60.0 * minute, {"Health": {"ok": 0.99, "slow": 0.01}}, status
            )

"""Small profiles around one signal or observation, fed a value or a few per slice."""

from pathlib import Path

import numpy as np

from edge.monitor.monitor import Monitor
from edge.profiles.loading import profile_from_document
from firmware_bridge.samples import Samples

STATES = ("a", "b", "c")


def small_profile(packages=(), **tables):
    document = {
        "slice_s": 1.0,
        "channels": {"x": {"stale_s": np.inf}, "y": {"stale_s": np.inf}},
        "nodes": {"N": {"states": list(STATES), "table": [0.25, 0.25, 0.5]}},
        "publish": ["N"],
    }
    return profile_from_document(document | tables, Path("small.toml"), packages)


def samples_of(**channels):
    """Each channel is a list with a number, or a list of numbers, for each slice."""
    rows = sorted(
        (index + order / 100, column, value)
        for column, slices in enumerate(channels.values())
        for index, values in enumerate(slices)
        for order, value in enumerate(np.atleast_1d(values))
    )
    table = np.full((len(rows), len(channels)), np.nan)
    table[np.arange(len(rows)), [row[1] for row in rows]] = [row[2] for row in rows]
    return Samples(np.array([row[0] for row in rows], float), tuple(channels), table)


def slices_of(profile, chunk=10**6, **channels):
    monitor, samples = Monitor("m", profile), samples_of(**channels)
    outputs = [monitor.feed(samples[at : at + chunk]) for at in range(0, len(samples), chunk)]
    return [one for output in (*outputs, monitor.finish()) for one in output.slices]


def measured(signal, chunk=10**6, **channels):
    profile = small_profile(signals={"s": signal}, observations={})
    return [one.features["s"][one.position] for one in slices_of(profile, chunk, **channels)]

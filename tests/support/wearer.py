"""Drive the fall profile with rows that are recorded, simulated or drawn with straight lines."""

from functools import cache

import numpy as np

from edge.monitor.monitor import Monitor, Output
from edge.profiles.loading import load_profile
from edge.recordings.reader import read_recording
from firmware_bridge.samples import Samples
from hil.wearer import Act, Wearer
from tests.support.shared import shared

FEET, WAIST = ("left", "right"), ("ax", "ay", "az")
BOTH = FEET + WAIST


@cache
def fall_profile():
    return load_profile("fall")


def new_monitor():
    return Monitor("wearer", fall_profile())


def watch(*parts, monitor=None):
    """Each part follows on from the one before. A number is that many seconds of silence."""
    monitor = monitor or new_monitor()
    seen, end_s = Output([], []), monitor.t
    for part in parts:
        if not isinstance(part, Samples):
            part = Samples(np.array([0.0, part]), FEET, np.full((2, 2), np.nan))
        t = part.t - part.t[0] + end_s
        end_s = t[-1] + 0.005
        output = monitor.feed(Samples(t, part.channels, part.values))
        seen.slices.extend(output.slices)
        seen.events.extend(output.events)
    output = monitor.finish()
    return Output(seen.slices + output.slices, seen.events + output.events)


def story(output):
    return [f"{event.alarm} {event.event}" for event in output.events if event.event != "reminder"]


def raised(output, alarm):
    return [event for event in output.events if (event.alarm, event.event) == (alarm, "raised")]


def simulated(channels, seed=1, rate_hz=50, **acts_s):
    """`walk=20, sit=5, walk_=10`: an underscore lets an activity come again."""
    wearer = Wearer([Act(name.rstrip("_"), seconds) for name, seconds in acts_s.items()], seed)
    return wearer.sample(np.arange(0, wearer.duration_s, 1 / rate_hz), channels)


def drawn(channels, keys, noise=0.0, rate_hz=50):
    """Straight lines through `{seconds: readings}`."""
    t = np.arange(0, max(keys), 1 / rate_hz)
    values = np.column_stack([np.interp(t, list(keys), column) for column in np.array(list(keys.values())).T])
    return Samples(t, channels, values + np.random.default_rng(0).normal(0, noise, values.shape))


@cache
def recorded(name):
    chunks = list(read_recording(shared(f"data/{name}.csv.xz")))
    t, values = np.concatenate([c.t for c in chunks]), np.concatenate([c.values for c in chunks])
    return Samples(t, chunks[0].channels, values)


def between(samples, start_s, end_s):
    return samples[slice(*samples.t.searchsorted((start_s, end_s)))]


def with_values(samples, values):
    return Samples(samples.t, samples.channels, values)


def impact_s(samples):
    return samples.t[np.linalg.norm(samples.values, axis=1).argmax()]

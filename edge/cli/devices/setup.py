"""From a few seconds of a device's rows to the config that feeds a profile with them."""

import math
import time
from typing import Any

import numpy as np
from msgspec.structs import replace

from edge.cli.devices.accelerometer import candidate_axes, find_accelerometer, usual_size
from edge.cli.devices.addresses import Address
from edge.cli.devices.listener import Listener
from edge.cli.devices.recognition import sensor_name
from edge.config.template import Setup
from edge.core.errors import InputError
from edge.monitor.channels import merged
from edge.profiles.profile import Profile
from edge.recordings.axes import Naming
from edge.recordings.cells import fold
from edge.recordings.columns import spellings
from edge.recordings.unit_checks import gravity_channels
from firmware_bridge.samples import Samples
from firmware_bridge.settings import SourceSettings
from firmware_bridge.sources import silence_limit_s

LISTEN_S = 4.0
MIN_PATIENCE_S = 15.0
LEAST_ROWS = 3
PAUSES_TO_HEAR = 3
STEPS_PER_TIMEOUT, PAUSES_PER_TIMEOUT = 3, 1.4
"""A longer time-out would delay the alarm for a dead sensor."""
RATE_TOLERANCE = 0.95


def find_setup(address: Address, profile: Profile, seconds: float | None) -> tuple[Setup, list[str]]:
    """With notes on what was found. Raises InputError, saying what is missing."""
    listener = Listener(address, longest_step_s=profile.slice_s if profile.slice_s < 1 else 0.0)
    samples, pause_s = _listen(
        listener, seconds or max(MIN_PATIENCE_S, LEAST_ROWS * profile.slice_s), seconds
    )
    if not len(samples):
        raise InputError(listener.why_no_rows())
    settings = listener.settings
    heard = tuple(
        name
        for name, column in zip(samples.channels, samples.values.T, strict=True)
        if np.isfinite(column).any()
    )
    channels: dict[str, dict[str, Any]] = {}
    for channel in profile.channels:
        if columns := [
            name for name in heard if {fold(channel)} & {*spellings(name), fold(name.rpartition(".")[2])}
        ]:
            channels[channel] = {"column": min(columns, key=len)}
    notes, no_gravity = [], ""
    if axes := gravity_channels(profile):
        channels = {name: rule for name, rule in channels.items() if name not in axes}
        if found := find_accelerometer(samples, sensor_name(settings)):
            scale = {} if found.one_g == 1 else {"scale": float(f"{1 / found.one_g:.6g}")}
            channels |= {
                axis: {"column": name, **scale} for axis, name in zip(axes, found.channels, strict=True)
            }
            notes.append(f"acceleration is {', '.join(found.channels)}, in {found.unit}.")
        else:
            no_gravity = _why_no_gravity(samples, heard, settings)
            notes += [f"{no_gravity} It is left out."] * bool(no_gravity)
    if lacking := profile.missing_channels(channels):
        advice = (
            "Name the columns with --columns."
            if "column2" in heard or heard == ("column1",)
            else (
                "Rename them in the device, or run `edgemon init` without --from and map them with "
                "`channels`."
            )
        )
        raise InputError(
            f"{lacking}, but {settings.location} sends {', '.join(heard[:20])}. {no_gravity or advice}"
        )
    if others := [name for name in channels if name not in axes]:
        notes.append(f"the profile reads {', '.join(others)}{' too' * (len(others) < len(channels))}.")
    notes += _frozen(samples, {name: channels[name]["column"] for name in axes if name in channels}, profile)
    if rate_hz := _checked_rate(samples, channels, profile, settings):
        notes.insert(0, f"{settings.location} sends {settings.format} at {rate_hz:.3g} Hz.")
    step_s = 1 / rate_hz if rate_hz else pause_s
    timeout_s = math.ceil(max(PAUSES_PER_TIMEOUT * pause_s, STEPS_PER_TIMEOUT * step_s))
    if timeout_s > silence_limit_s(settings):
        settings = replace(settings, timeout_s=timeout_s)
    rules = {name: rule for name, rule in channels.items() if rule != {"column": name}}
    return Setup(settings, address.broker, rules), notes


def _listen(listener: Listener, patience_s: float, seconds: float | None) -> tuple[Samples, float]:
    """The rows, and the longest pause between them."""
    chunks: list[Samples] = []
    first_s = latest_s = math.inf
    pause_s = 0.0
    for arrived in (polls := listener.listen(patience_s)):
        now_s = time.monotonic()
        if arrived:
            chunks += arrived
            first_s, pause_s, latest_s = min(first_s, now_s), max(pause_s, now_s - latest_s), now_s
        # The rate of a device without a clock shows only from one burst to the next.
        is_enough = now_s - first_s >= max(LISTEN_S, PAUSES_TO_HEAR * pause_s)
        if seconds is None and is_enough and sum(map(len, chunks)) >= LEAST_ROWS:
            polls.close()
    return merged(chunks), pause_s


def _why_no_gravity(samples: Samples, heard: tuple[str, ...], settings: SourceSettings) -> str:
    groups = [
        group for group in candidate_axes(heard, sensor_name(settings)) if group.naming < Naming.OTHER_SENSOR
    ]
    if not groups:
        return ""
    size = usual_size(samples, groups[0].titles)
    return (
        f"The size of {', '.join(groups[0].titles)} averages {size:.3g}, which is not gravity in g, "
        f"mg or m/s². "
        "Have the device send acceleration that includes gravity, and keep it still."
    )


def _frozen(samples: Samples, columns: dict[str, str], profile: Profile) -> list[str]:
    """Only a note, since a coarse sensor that lies on a table looks the same."""
    values = samples.values[:, [samples.channels.index(column) for column in columns.values()]]
    if not columns or (np.nanmin(values, axis=0) < np.nanmax(values, axis=0)).any():
        return []
    frozen_s = min(profile.channels[channel].frozen_s for channel in columns)
    return [
        "the acceleration never changed, so the sensor may have hung. Move it while `edgemon sniff` listens."
        + f" The same reading for {frozen_s:g} s raises sensor_fault." * (frozen_s < math.inf)
    ]


def _checked_rate(
    samples: Samples, channels: dict[str, dict[str, Any]], profile: Profile, settings: SourceSettings
) -> float:
    """Of the fastest channel in the later rows, since a sensor may have been set up meanwhile."""
    later = samples[len(samples) // 2 :]
    if (span_s := later.t[-1] - later.t[0]) <= 0:
        return 0.0
    rates_hz = np.isfinite(later.values[1:]).sum(axis=0) / span_s
    fastest_hz = 0.0
    for channel, rule in channels.items():
        rate_hz = float(rates_hz[later.channels.index(rule["column"])])
        if rate_hz < RATE_TOLERANCE * (min_hz := profile.channels[channel].min_hz):
            raise InputError(
                f'{settings.location} sends "{rule["column"]}" {rate_hz:.3g} times a second, but profile '
                f'"{profile.name}" needs at least {min_hz:g}. Raise the rate in the device or its app.'
            )
        fastest_hz = max(fastest_hz, rate_hz)
    return fastest_hz

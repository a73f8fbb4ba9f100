"""Readings whose unit is plainly not the profile's are converted or refused, unless the user scales them."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from edge.core.arrays import FloatArray, median
from edge.core.errors import InputError
from edge.core.gravity import ONE_G, STANDARD_GRAVITY, gravity_size, looks_like_m_s2, unit_of
from edge.profiles.profile import Profile
from edge.recordings.times import scale_advice
from firmware_bridge.samples import Samples

log = logging.getLogger(__name__)

_LEAST_ROWS = 10
_SPREADSHEET_DAYS = (36_526, 73_051)
"""The years 2000 to 2100."""
_MAX_RESTING_G = 3.0
_MOST_GRAVITY_LEFT = 0.3
"""Of the size of the movement. Real recordings of sport leave 0.44 or more."""
_MOVING = 0.5
_SLOWEST_FAST_STEP_S = 1.5
"""A profile with several slices a second needs rows this often. At 500 Hz, milliseconds step by 2."""
_SLOWEST_STEP_S = 90.0
"""Any other needs them this often, or once a slice. At 10 Hz, milliseconds step by 100."""


def gravity_channels(profile: Profile) -> list[str]:
    """The three axes of an accelerometer. Other channels in g, such as vibration, need not show gravity."""
    axes = [name for name, spec in profile.channels.items() if spec.unit == "g"]
    return axes if len(axes) == 3 else []


def magnitudes(samples: Samples, axes: Sequence[str]) -> FloatArray:
    """The length of each row's vector, NaN where an axis is missing."""
    if not axes or not set(axes) <= set(samples.channels):
        return np.full(len(samples), np.nan)
    x, y, z = (samples.values[:, samples.channels.index(axis)] for axis in axes)
    with np.errstate(over="ignore"):
        lengths: FloatArray = np.sqrt(x * x + y * y + z * z)
    return lengths


def check_time(first: Samples, profile: Profile, path: Path, assumed_scale: float | None) -> None:
    """Judged on the first chunk, so that no event comes before the refusal."""
    steps = np.diff(first.t)
    if len(steps) < _LEAST_ROWS or not steps.any():
        return
    step = median(steps[steps > 0])
    needed = {name for group in profile.needs for name in group}
    stale_s = max(profile.channels[name].stale_s for name in first.channels if name in needed)
    slowest_s = _SLOWEST_FAST_STEP_S if profile.slice_s < 1 else _SLOWEST_STEP_S
    if assumed_scale and step > (longest_s := max(2 * profile.slice_s, min(stale_s, slowest_s))):
        raise InputError(
            f'{path}: rows are {step:g} apart, which in seconds is too slow for profile "{profile.name}". '
            f"{scale_advice(step, longest_s, assumed_scale)} If they are that far apart, "
            f"use --scale t={assumed_scale:g}."
        )
    if assumed_scale and step < 9e-4 and _SPREADSHEET_DAYS[0] < first.t[0] < _SPREADSHEET_DAYS[1]:
        raise InputError(
            f"{path}: a time of {first.t[0]:g} looks like a spreadsheet's count of days. "
            "If it is, use --scale t=86400. If it is in seconds, use --scale t=1."
        )
    if step > profile.slice_s and median(steps) == 0:
        raise InputError(
            f"{path}: rows share times that are {step:g} s apart, but a slice lasts {profile.slice_s:g} s. "
            "The times have been rounded: save them with their fractions of a second, or give --rate HZ."
        )


def in_g(chunks: Iterable[Samples], axes: Sequence[str], path: Path, guessed: bool) -> Iterator[Samples]:
    """Judged on the first chunk with acceleration. If it changes later, the sensor is at fault."""
    one_g: float | None = None
    for samples in chunks:
        positions = [samples.channels.index(axis) for axis in axes]
        if one_g is None:
            lengths = magnitudes(samples, axes)
            if (usable := np.isfinite(lengths) & (lengths > 0)).any():
                gravity = gravity_size(samples.t[usable], samples.values[:, positions].compress(usable, 0))
                one_g = _one_g(gravity, lengths[usable], axes, path, guessed)
        if one_g not in (None, 1):
            samples.values[:, positions] /= one_g
        yield samples


def _one_g(gravity: float, lengths: FloatArray, axes: Sequence[str], path: Path, guessed: bool) -> float:
    usual, moving = np.sort(lengths)[[len(lengths) // 2, 3 * (len(lengths) - 1) // 4]].tolist()
    option = f"--scale {','.join(axes)}"
    if gravity < _MOST_GRAVITY_LEFT * moving and moving > _MOVING:
        raise InputError(
            f"{path}: the acceleration averages out to {gravity:.2g}, so gravity has been removed from it. "
            f"Export the acceleration that includes gravity. If the sensor has failed, "
            f"confirm with {option}=1."
        )
    if unit := unit_of(gravity):
        if unit != "g":
            log.warning("%s: acceleration is read as %s, since gravity shows as %.4g.", path, unit, gravity)
        return ONE_G[unit]
    if guessed:
        raise InputError(
            f"{path}: no columns are named as acceleration, and the likeliest do not show gravity in g, "
            f"mg or "
            f"m/s², but {gravity:.4g}. Use --map CHANNEL=COLUMN for each channel, "
            f"and {option}=1/N for counts."
        )
    if usual > _MAX_RESTING_G:
        advice = (
            f"That looks like m/s²: use {option}=1/{STANDARD_GRAVITY}."
            if looks_like_m_s2(usual)
            else f"For raw counts, use {option}=1/N, where N is the counts per g (perhaps {usual:.0f}), "
            "and --offset if no acceleration does not read 0."
        )
        raise InputError(f"{path}: acceleration must be in g, but is usually {usual:.4g}, not 1. {advice}")
    return 1.0

"""Refusals of readings whose unit is plainly not the profile's. A scale from the user settles the matter."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from edge.core.arrays import FloatArray
from edge.core.errors import InputError
from edge.core.gravity import STANDARD_GRAVITY, looks_like_m_s2
from edge.profiles.profile import Profile
from firmware_bridge.samples import Samples

_LEAST_ROWS = 10
_SPREADSHEET_DAYS = (36_526, 73_051)
"""The years 2000 to 2100."""
_MAX_RESTING_G = 3.0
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
    lengths: FloatArray = np.hypot.reduce(
        samples.values[:, [samples.channels.index(a) for a in axes]], axis=1
    )
    return lengths


def check_time(first: Samples, profile: Profile, path: Path, knows_unit: bool) -> None:
    """Judged on the first chunk, so that no event comes before the refusal."""
    steps = np.diff(first.t)
    if len(steps) < _LEAST_ROWS or not steps.any():
        return
    step = float(np.median(steps[steps > 0]))
    needed = {name for group in profile.needs for name in group}
    stale_s = max(profile.channels[name].stale_s for name in first.channels if name in needed)
    slowest_s = _SLOWEST_FAST_STEP_S if profile.slice_s < 1 else _SLOWEST_STEP_S
    if not knows_unit and step > max(2 * profile.slice_s, min(stale_s, slowest_s)):
        raise InputError(
            f'{path}: rows are {step:g} apart, which in seconds is too slow for profile "{profile.name}". '
            "If time is in milliseconds, use --scale t=0.001. If it is in seconds, use --scale t=1."
        )
    if not knows_unit and step < 9e-4 and _SPREADSHEET_DAYS[0] < first.t[0] < _SPREADSHEET_DAYS[1]:
        raise InputError(
            f"{path}: a time of {first.t[0]:g} looks like a spreadsheet's count of days. "
            "If it is, use --scale t=86400. If it is in seconds, use --scale t=1."
        )
    if step > profile.slice_s and np.median(steps) == 0:
        raise InputError(
            f"{path}: rows share times that are {step:g} s apart, but a slice lasts {profile.slice_s:g} s. "
            "The times have been rounded: save them with their fractions of a second."
        )


def in_g(chunks: Iterable[Samples], axes: Sequence[str], path: Path) -> Iterator[Samples]:
    """Judged on the first chunk with acceleration. If it changes later, the sensor is at fault."""
    rest = iter(chunks)
    for samples in rest:
        lengths = magnitudes(samples, axes)
        lengths = lengths[np.isfinite(lengths) & (lengths > 0)]
        if len(lengths) and (usual := float(np.median(lengths))) > _MAX_RESTING_G:
            option = f"--scale {','.join(axes)}"
            advice = (
                f"That looks like m/s²: use {option}=1/{STANDARD_GRAVITY}."
                if looks_like_m_s2(usual)
                else f"For raw counts, use {option}=1/N, where N is the counts per g (perhaps {usual:.0f}), "
                "and --offset if no acceleration does not read 0."
            )
            raise InputError(
                f"{path}: acceleration must be in g, but is usually {usual:.4g}, not 1. {advice}"
            )
        yield samples
        if len(lengths):
            break
    yield from rest

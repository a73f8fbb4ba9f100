"""A recording through a fresh monitor, as fast as it goes."""

import itertools
import logging
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from edge.core.errors import InputError
from edge.monitor.monitor import Monitor, Output
from edge.profiles.profile import Profile
from edge.recordings.columns import Columns, check_channels
from edge.recordings.reader import Recording
from edge.recordings.unit_checks import check_time, gravity_channels, in_g
from firmware_bridge.samples import Samples

log = logging.getLogger(__name__)

_LOSSES = {
    "impossible_readings": "readings were outside their channel's range, and count as missing",
    "excess_samples": "rows were left out, as their slice already had too many",
}


class LackingChannels(InputError):
    """The recording is not one for this profile."""


def numbered_ids(prefix: str = "replay") -> Callable[[], str]:
    """The same ids in every run, so that two runs can be compared."""
    return (f"{prefix}-{number}" for number in itertools.count(1)).__next__


def replay(
    profile: Profile,
    path: Path,
    columns: Columns | None = None,
    state: bytes | None = None,
    new_id: Callable[[], str] | None = None,
    counters: Counter[str] | None = None,
    wants_status: bool = True,
    wants_reasons: bool = True,
) -> Iterator[Output]:
    """The monitor's counters are added to `counters` at the end."""
    new_id = new_id or numbered_ids()
    monitor = Monitor(
        profile.name, profile, new_id=new_id, wants_status=wants_status, wants_reasons=wants_reasons
    )
    if state is not None and not monitor.restore(state):
        log.warning("The state is from another model. Its alarms stand, but beliefs start afresh.")
    samples = next(chunks := read_for(profile, path, columns or Columns()))
    while True:
        try:
            following = next(chunks, None)
        except InputError:
            yield monitor.feed(samples)  # The rows before a bad one may hold an alarm.
            raise
        if following is None:
            break
        yield monitor.feed(samples)
        samples = following
    yield monitor.finish(samples)
    if counters is not None:
        counters.update(monitor.counters)
    for counter, meaning in _LOSSES.items():
        if monitor.counters[counter]:
            log.warning("%s: %d %s.", path, monitor.counters[counter], meaning)


def read_for(profile: Profile, path: Path, columns: Columns, others: bool = False) -> Iterator[Samples]:
    """The profile's channels in the profile's units, or a refusal. `others` adds the remaining columns."""
    check_channels(columns, list(profile.channels))
    units = {name: spec.unit for name, spec in profile.channels.items()}
    axes = gravity_channels(profile)
    recording = Recording(path, list(profile.channels), columns, units, axes=axes, others=others)
    lacking = profile.missing_channels(recording.channels)
    if not lacking and 0 < len(absent := set(axes) - set(recording.channels)) < len(axes):
        lacking = f"acceleration also needs {', '.join(sorted(absent))}"
    if lacking:
        raise LackingChannels(
            f"{path}: line {recording.layout.header_line or 1}: {lacking}, "
            f"but the columns are {recording.layout.titles}. Rename them, or use --map CHANNEL=COLUMN."
        )
    first = next(rest := iter(recording))
    check_time(first, profile, path, recording.times.assumed_scale)
    chunks: Iterator[Samples] = itertools.chain([first], rest)
    if set(axes) & (set(recording.channels) - set(columns.scales)):
        chunks = in_g(chunks, axes, path, recording.has_guessed_axes)
    return chunks

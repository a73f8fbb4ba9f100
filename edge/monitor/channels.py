"""From a source's columns to a profile's channels."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from edge.core.arrays import FloatArray
from firmware_bridge.samples import Samples
from firmware_bridge.scaling import Scaling

# A sum with a part missing would pass for a light load, so any missing column means no reading.
_COMBINE: Mapping[str, Callable[..., FloatArray]] = {
    "sum": np.sum,
    "mean": np.mean,
    "max": np.max,
    "min": np.min,
}


class ChannelRule(Scaling, frozen=True):
    """The columns are combined, and then scaled."""

    columns: tuple[str, ...]
    combine: Literal["sum", "mean", "max", "min"] = "sum"


class ChannelRules(Mapping[str, ChannelRule]):
    """Those of a pattern are made when asked for, or thousands of monitors would each hold a set."""

    __slots__ = ("_channels", "_mapped", "_pattern")

    def __init__(self, channels: tuple[str, ...], pattern: str, mapped: Mapping[str, ChannelRule]) -> None:
        """Of `channels`, any that is not `mapped` takes the column `pattern`, with its name for {channel}."""
        self._channels, self._pattern, self._mapped = channels, pattern, mapped

    def __getitem__(self, channel: str) -> ChannelRule:
        if channel not in self._channels:
            raise KeyError(channel)
        return self._mapped.get(channel) or ChannelRule((self._pattern.replace("{channel}", channel),))

    def __iter__(self) -> Iterator[str]:
        return iter(self._channels)

    def __len__(self) -> int:
        return len(self._channels)


class ChannelMap:
    def __init__(self, rules: Mapping[str, ChannelRule]) -> None:
        self._rules = rules
        self._columns: tuple[str, ...] | None = None
        self.channels: tuple[str, ...] = ()
        """The channels that the source's latest columns provide."""

    def apply(self, samples: Samples) -> Samples:
        if samples.channels != self._columns:
            self._locate(samples.channels)
        values = samples.values.take(self._first, axis=1)
        for index, rule, positions in self._computed:
            with np.errstate(all="ignore"):
                combined = _COMBINE[rule.combine](samples.values[:, positions], axis=1)
                values[:, index] = rule.scaled(combined)
        return Samples(samples.t, self.channels, values)

    def _locate(self, columns: tuple[str, ...]) -> None:
        position = {_folded(column): index for index, column in enumerate(columns)}
        found = [
            (channel, rule, [position[_folded(column)] for column in rule.columns])
            for channel, rule in self._rules.items()
            if all(_folded(column) in position for column in rule.columns)
        ]
        self._columns = columns
        self.channels = tuple(channel for channel, _, _ in found)
        self._first = np.array([positions[0] for _, _, positions in found], dtype=np.intp)
        self._computed = [
            (index, rule, positions)
            for index, (_, rule, positions) in enumerate(found)
            if len(positions) > 1 or not rule.is_identity
        ]


def _folded(column: str) -> str:
    return column.strip().casefold()


def merged(parts: Sequence[Samples]) -> Samples:
    """All the rows in order of time, with NaN where a part lacks a channel."""
    if len(parts) == 1:
        return parts[0]
    if not parts:
        return Samples(np.empty(0), (), np.empty((0, 0)))
    channels = tuple(dict.fromkeys(channel for part in parts for channel in part.channels))
    t = np.concatenate([part.t for part in parts])
    if all(part.channels == channels for part in parts):
        values = np.concatenate([part.values for part in parts])
    else:
        values, row = np.full((len(t), len(channels)), np.nan), 0
        for part in parts:
            values[row : row + len(part), [channels.index(name) for name in part.channels]] = part.values
            row += len(part)
    if not np.count_nonzero(t[1:] < t[:-1]):
        return Samples(t, channels, values)
    order = t.argsort(kind="stable")
    return Samples(t[order], channels, values[order])

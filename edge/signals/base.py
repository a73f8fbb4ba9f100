"""What a discretizer is given and what it gives back.

A discretizer sees one whole slice at a time, so how samples were cut into chunks cannot matter.
Its settings are frozen and shared between monitors; all that it remembers is in its state.
"""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import Generic, TypeAlias, TypeVar

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.core.messages import Beliefs, Command
from edge.model.network import Finding

State = TypeVar("State", bound=msgspec.Struct)
Readings: TypeAlias = Mapping[str, tuple[FloatArray, FloatArray]]

NO_READINGS: FloatArray = np.empty(0)


@dataclass(slots=True)
class Window:
    """One slice, `start_s <= t < end_s`. It may be empty, and after a long silence slices are skipped."""

    start_s: float
    end_s: float
    readings: Readings
    """Times and values of each channel that has any. Missing and impossible readings are left out."""
    live: Set[str]
    """Channels heard recently enough for their last reading to stand."""
    fitted: Set[str]
    """Channels that this monitor has ever had a reading from."""
    beliefs: Beliefs
    """The profile's published nodes, after the slice before."""
    active: Set[str]
    """Alarms whose condition holds, after the slice before."""

    def series(self, channel: str) -> tuple[FloatArray, FloatArray]:
        return self.readings.get(channel, (NO_READINGS, NO_READINGS))

    def values(self, channel: str) -> FloatArray:
        return self.series(channel)[1]


@dataclass(slots=True)
class Findings:
    """What one slice showed. Discretizers run in the profile's order, and see what earlier ones found."""

    evidence: dict[str, Finding] = field(default_factory=dict)
    conditions: dict[str, list[str]] = field(default_factory=dict)
    """Health alarms whose condition holds in this slice, each with its reasons in plain words."""
    status: dict[str, str | float] = field(default_factory=dict)
    """Published beside the beliefs: words such as `protection`, measures such as `stride_s`."""

    def report(self, alarm: str, reason: str) -> None:
        self.conditions.setdefault(alarm, []).append(reason)


class Signal(msgspec.Struct, Generic[State], frozen=True, forbid_unknown_fields=True, tag_field="kind"):
    """The settings of one `[signals.NAME]` table. A subclass names its `kind` with `tag=`.

    A state is a mutable struct of numbers, text, lists, structs and `FloatArray`s, of bounded size.
    """

    def channels(self) -> tuple[str, ...]:
        raise NotImplementedError

    def nodes(self) -> Mapping[str, tuple[str, ...]]:
        """Each node that it gives evidence on, with the states that the node must have, in order."""
        raise NotImplementedError

    def health_alarms(self) -> tuple[str, ...]:
        """Those that it may report, besides `sensor_fault`."""
        return ()

    def new_state(self) -> State:
        raise NotImplementedError

    def read(self, state: State, window: Window, findings: Findings) -> None:
        raise NotImplementedError

    def obey(self, state: State, command: Command) -> bool:
        """Act on `replaced` or `relearn`, and say whether the command was meant for this signal."""
        return False

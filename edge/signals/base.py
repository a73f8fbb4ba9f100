"""A signal measures: from a run of slices it gives named features, a number per slice.

How the slices are grouped into runs never changes a feature. A signal's settings are frozen and shared
between monitors; all that it remembers is in its state.
"""

import functools
import math
from collections.abc import Mapping
from typing import ClassVar, Generic, TypeAlias, TypeVar

import msgspec
import numpy as np

from edge.core.arrays import FloatArray
from edge.core.messages import Command
from edge.signals.run import Feature, Run, Window

State = TypeVar("State", bound=msgspec.Struct)
Measured: TypeAlias = dict[str, float | str]
"""One slice's features: a number, or the name of a state. Those without a value are left out."""

SOLE = ""
"""The key of a signal's only feature, which then goes by the signal's own name."""
_NO_NAMES: frozenset[str] = frozenset()


def feature_name(signal: str, feature: str) -> str:
    return f"{signal}.{feature}" if feature else signal


class Stateless(msgspec.Struct):
    pass


class Signal(msgspec.Struct, Generic[State], frozen=True, forbid_unknown_fields=True, tag_field="kind"):
    """The settings of one `[signals.NAME]` table. A subclass names its `kind` with `tag=`.

    A state is a mutable struct of numbers, text, lists, structs and `FloatArray`s, of bounded size.
    """

    reads_alarms: ClassVar[bool] = False
    """Whether it looks at `Run.active`. The rest of a run is then measured again when an alarm changes."""
    reads_beliefs: ClassVar[bool] = False
    """Whether it looks at `Run.beliefs`, which limits every run to one slice."""

    def channels(self) -> tuple[str, ...]:
        """Those whose readings it takes."""
        return ()

    def own_channels(self) -> tuple[str, ...]:
        """Those that naming in its settings is enough to declare. Any one of them will do for `needs`."""
        return ()

    def channel_settings(self) -> Mapping[str, Mapping[str, object]]:
        """What it needs of its channels, as keys of `[channels.NAME]`. The profile's own take priority."""
        return {}

    def inputs(self) -> tuple[str, ...]:
        """What it takes a number per slice of: features of earlier signals, or channels."""
        return ()

    def features(self) -> Mapping[str, Feature]:
        raise NotImplementedError

    def alarms(self) -> tuple[str, ...]:
        """The alarms on a node that its settings name."""
        return ()

    def health_alarms(self) -> tuple[str, ...]:
        """Those that it may report, besides `sensor_fault`."""
        return ()

    def check_slice(self, slice_s: float) -> None:
        """Raises `ValueError` if it cannot work on slices of this length."""

    def state_settings(self) -> object:
        """The settings that give a saved state its meaning. When they change, the state starts afresh."""
        return self

    def new_state(self) -> State:
        raise NotImplementedError

    def measure(self, state: State, run: Run) -> Mapping[str, FloatArray]:
        """A number for each slice of the run, NaN for none. A feature that is left out has none at all."""
        raise NotImplementedError

    def obey(self, state: State, command: Command) -> bool:
        """Act on `replaced` or `relearn`, and say whether the command was meant for this signal."""
        return False


class SliceSignal(Signal[State], frozen=True):
    """A signal whose slices depend on each other too much to be measured as arrays."""

    def measure_slice(self, state: State, window: Window) -> Measured:
        raise NotImplementedError

    def measure(self, state: State, run: Run) -> Mapping[str, FloatArray]:
        declared, count = self.features(), len(run)
        if count == 1:  # As it is live, where making arrays would take a fifth as long as measuring.
            return {
                name: _case(declared[name].states, value)
                if isinstance(value, str)
                else np.array([value], float)
                for name, value in self.measure_slice(state, Window(run, 0)).items()
            }
        measured = [self.measure_slice(state, Window(run, index)) for index in range(count)]
        columns = {}
        for name in _NO_NAMES.union(*measured):
            values = [one.get(name, math.nan) for one in measured]
            columns[name] = np.array(list(map(_numbers(declared[name].states).get, values, values)), float)
        return columns


@functools.cache
def _numbers(states: tuple[str, ...]) -> Mapping[str | float, str | float]:
    return {state: float(number) for number, state in enumerate(states)}


@functools.cache
def _case(states: tuple[str, ...], state: str) -> FloatArray:
    """It is shared, and cannot be written to."""
    values = np.array([states.index(state)], float)
    values.flags.writeable = False
    return values

"""One monitor's signals, each with its state."""

import contextlib
from collections.abc import Mapping

import msgspec

from edge.core import state as saved
from edge.core.errors import InputError
from edge.core.messages import Command
from edge.profiles.profile import Profile
from edge.signals.run import Run, no_values


class SavedSignal(msgspec.Struct):
    fingerprint: str
    state: msgspec.Raw


class Signals:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._states = {name: signal.new_state() for name, signal in profile.signals.items()}
        self.read_alarms = any(signal.reads_alarms for signal in profile.signals.values())
        self.read_beliefs = any(signal.reads_beliefs for signal in profile.signals.values())

    def measure(self, run: Run) -> Run:
        nothing = no_values(len(run))
        for name, signal in self._profile.signals.items():
            measured = signal.measure(self._states[name], run)
            for key, feature in self._profile.feature_names[name]:
                run.features[feature] = measured.get(key, nothing)
        return run

    def obey(self, command: Command) -> bool:
        signals = self._profile.signals.items()
        return any([signal.obey(self._states[name], command) for name, signal in signals])  # noqa: C419

    def save(self) -> dict[str, SavedSignal]:
        fingerprints = self._profile.signal_fingerprints
        return {name: SavedSignal(fingerprints[name], saved.pack(s)) for name, s in self._states.items()}

    def restore(self, states: Mapping[str, SavedSignal]) -> bool:
        """False if any signal has changed. Only such a one starts afresh."""
        restored = 0
        for name, fingerprint in self._profile.signal_fingerprints.items():
            if name in states and states[name].fingerprint == fingerprint:
                with contextlib.suppress(InputError):  # Its class has changed.
                    self._states[name] = saved.unpack(states[name].state, type(self._states[name]))
                    restored += 1
        return restored == len(self._states)

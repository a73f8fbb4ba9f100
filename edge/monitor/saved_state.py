"""A monitor's whole state as one value, and the migration of that of release 0.1.0."""

import msgspec

from edge.alarms.state import BoardState
from edge.core import state as saved
from edge.inference.filter import FilterState
from edge.monitor.belief import BeliefState
from edge.monitor.presence import PresenceState
from edge.monitor.sensors import SensorsState
from edge.monitor.signals import SavedSignal
from edge.monitor.timeline import TimelineState
from edge.profiles.profile import Profile


class MonitorState(msgspec.Struct):
    timeline: TimelineState
    presence: PresenceState
    alarms: BoardState
    network_fingerprint: str
    belief: msgspec.Raw
    """Has a meaning only under the same fingerprint."""
    signals: dict[str, SavedSignal]
    sensors: SensorsState = msgspec.field(default_factory=SensorsState)
    version: int = 2


class _Versioned(msgspec.Struct):
    version: int = 1


class _Version1(msgspec.Struct):
    class Learned(msgspec.Struct):
        class Tracker(msgspec.Struct):
            belief: FilterState

        tracker: Tracker
        signals: dict[str, msgspec.Raw]

    timeline: TimelineState
    presence: PresenceState
    alarms: BoardState
    learned: Learned


def load_state(data: bytes, profile: Profile) -> MonitorState:
    if saved.load(data, _Versioned).version > 1:
        return saved.load(data, MonitorState)
    # Its one fingerprint cannot be checked any more. Calibration is kept, since learning it again would take
    # a present fault for healthy. The belief is kept under a profile of the same release.
    old = saved.load(data, _Version1)
    fingerprints = profile.signal_fingerprints
    return MonitorState(
        old.timeline,
        old.presence,
        old.alarms,
        profile.network_fingerprint if profile.migrated else "",
        saved.pack(BeliefState(old.learned.tracker.belief, [])),
        {name: SavedSignal(fingerprints.get(name, ""), s) for name, s in old.learned.signals.items()},
    )

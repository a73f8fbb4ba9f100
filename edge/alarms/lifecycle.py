"""The life cycle of an alarm, modelled on ISA-18.2. A pair that is not in the table changes nothing."""

from collections.abc import Mapping
from enum import StrEnum

from edge.core.messages import EventKind


class Phase(StrEnum):
    NORMAL = "normal"
    UNACKNOWLEDGED = "unacknowledged"
    ACKNOWLEDGED = "acknowledged"
    RETURNED = "returned"
    """The condition has ended, but nobody has acknowledged it."""
    SHELVED = "shelved"
    SHELVED_UNACKNOWLEDGED = "shelved, unacknowledged"
    SHELVED_ACKNOWLEDGED = "shelved, acknowledged"
    SHELVED_RETURNED = "shelved, returned"


class Trigger(StrEnum):
    ONSET = "onset"
    END = "end"
    WORSEN = "worsen"
    REMIND = "remind"
    ACKNOWLEDGE = "acknowledge"
    SHELVE = "shelve"
    UNSHELVE = "unshelve"


TRANSITIONS: Mapping[tuple[Phase, Trigger], tuple[Phase, EventKind]] = {
    (Phase.NORMAL, Trigger.ONSET): (Phase.UNACKNOWLEDGED, "raised"),
    (Phase.NORMAL, Trigger.SHELVE): (Phase.SHELVED, "shelved"),
    (Phase.UNACKNOWLEDGED, Trigger.ONSET): (Phase.UNACKNOWLEDGED, "raised"),
    (Phase.UNACKNOWLEDGED, Trigger.END): (Phase.RETURNED, "cleared"),
    (Phase.UNACKNOWLEDGED, Trigger.WORSEN): (Phase.UNACKNOWLEDGED, "reminder"),
    (Phase.UNACKNOWLEDGED, Trigger.REMIND): (Phase.UNACKNOWLEDGED, "reminder"),
    (Phase.UNACKNOWLEDGED, Trigger.ACKNOWLEDGE): (Phase.ACKNOWLEDGED, "acknowledged"),
    (Phase.UNACKNOWLEDGED, Trigger.SHELVE): (Phase.SHELVED_UNACKNOWLEDGED, "shelved"),
    (Phase.ACKNOWLEDGED, Trigger.ONSET): (Phase.UNACKNOWLEDGED, "raised"),
    (Phase.ACKNOWLEDGED, Trigger.REMIND): (Phase.UNACKNOWLEDGED, "reminder"),
    (Phase.ACKNOWLEDGED, Trigger.END): (Phase.NORMAL, "cleared"),
    (Phase.ACKNOWLEDGED, Trigger.WORSEN): (Phase.UNACKNOWLEDGED, "reminder"),
    (Phase.ACKNOWLEDGED, Trigger.SHELVE): (Phase.SHELVED_ACKNOWLEDGED, "shelved"),
    (Phase.RETURNED, Trigger.ONSET): (Phase.UNACKNOWLEDGED, "raised"),
    (Phase.RETURNED, Trigger.REMIND): (Phase.RETURNED, "reminder"),
    (Phase.RETURNED, Trigger.ACKNOWLEDGE): (Phase.NORMAL, "acknowledged"),
    (Phase.RETURNED, Trigger.SHELVE): (Phase.SHELVED_RETURNED, "shelved"),
    (Phase.SHELVED, Trigger.ONSET): (Phase.SHELVED_UNACKNOWLEDGED, "suppressed"),
    (Phase.SHELVED, Trigger.SHELVE): (Phase.SHELVED, "shelved"),
    (Phase.SHELVED, Trigger.UNSHELVE): (Phase.NORMAL, "unshelved"),
    (Phase.SHELVED_UNACKNOWLEDGED, Trigger.ONSET): (Phase.SHELVED_UNACKNOWLEDGED, "suppressed"),
    (Phase.SHELVED_UNACKNOWLEDGED, Trigger.END): (Phase.SHELVED_RETURNED, "cleared"),
    (Phase.SHELVED_UNACKNOWLEDGED, Trigger.ACKNOWLEDGE): (Phase.SHELVED_ACKNOWLEDGED, "acknowledged"),
    (Phase.SHELVED_UNACKNOWLEDGED, Trigger.SHELVE): (Phase.SHELVED_UNACKNOWLEDGED, "shelved"),
    (Phase.SHELVED_UNACKNOWLEDGED, Trigger.UNSHELVE): (Phase.UNACKNOWLEDGED, "unshelved"),
    (Phase.SHELVED_ACKNOWLEDGED, Trigger.ONSET): (Phase.SHELVED_UNACKNOWLEDGED, "suppressed"),
    (Phase.SHELVED_ACKNOWLEDGED, Trigger.END): (Phase.SHELVED, "cleared"),
    (Phase.SHELVED_ACKNOWLEDGED, Trigger.SHELVE): (Phase.SHELVED_ACKNOWLEDGED, "shelved"),
    (Phase.SHELVED_ACKNOWLEDGED, Trigger.UNSHELVE): (Phase.ACKNOWLEDGED, "unshelved"),
    (Phase.SHELVED_RETURNED, Trigger.ONSET): (Phase.SHELVED_UNACKNOWLEDGED, "suppressed"),
    (Phase.SHELVED_RETURNED, Trigger.ACKNOWLEDGE): (Phase.SHELVED, "acknowledged"),
    (Phase.SHELVED_RETURNED, Trigger.SHELVE): (Phase.SHELVED_RETURNED, "shelved"),
    (Phase.SHELVED_RETURNED, Trigger.UNSHELVE): (Phase.RETURNED, "unshelved"),
}


def _phases_that_take(trigger: Trigger) -> frozenset[Phase]:
    return frozenset(phase for phase, taken in TRANSITIONS if taken is trigger)


ACTIVE = _phases_that_take(Trigger.END)
AWAITING = _phases_that_take(Trigger.ACKNOWLEDGE)
SHELVED = _phases_that_take(Trigger.UNSHELVE)

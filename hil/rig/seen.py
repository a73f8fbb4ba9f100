"""What a rig saw. Times are the scenario's."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from edge.core.messages import Beliefs, Event
from edge.workbench.history.curves import Track
from hil.rig.link import Link
from hil.rig.plan import Plan

Status: TypeAlias = Mapping[str, str | float | None]


class RigFailure(Exception):
    """The run could not go on, as when the daemon has died. That fails the scenario."""


class TimedEvent(NamedTuple):
    at_s: float
    event: Event

    def __str__(self) -> str:
        what = f"{self.event.alarm} {self.event.event} at {self.at_s:.1f} s"
        return f"{what}: {'; '.join(self.event.because)}" if self.event.event == "raised" else what


class TimedMessage(NamedTuple):
    at_s: float
    event: Event
    notify: str
    """The name of the step that got it."""

    def __str__(self) -> str:
        return f"{self.notify} told of {self.event.alarm} {self.event.event} at {self.at_s:.1f} s"


class TimedStatus(NamedTuple):
    at_s: float
    status: Status


class Seen:
    def __init__(self, plan: Plan, links: Sequence[Link] = ()) -> None:
        self.links = links
        self.events: list[TimedEvent] = []
        self.messages: list[TimedMessage] = []
        self.statuses: list[TimedStatus] = []
        """Each change of the words, or of a measure that the scenario expects."""
        self.beliefs = Track()
        self.rows_read: dict[str, int] = {}
        """By device, as counted on the monitor's side."""
        self.rows_filtered = 0
        """Of all devices. A row that comes after its slice has closed is read, but not filtered."""
        self.filtered_until_s = 0.0
        self.errors: list[str] = []
        self._is_plotted = plan.is_plotted
        self._expected = {key for expected in plan.scenario.expectations for key in expected.status}

    def add_slice(self, at_s: float, beliefs: Beliefs, status: Status) -> None:
        if self._is_plotted:
            self.beliefs.add(at_s, beliefs)
        kept = {
            key: value for key, value in status.items() if isinstance(value, str) or key in self._expected
        }
        if not self.statuses or kept != self.statuses[-1].status:
            self.statuses.append(TimedStatus(at_s, kept))

"""What a rig saw, and whether that meets the scenario."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from edge.core.messages import Beliefs, Event
from hil.rig.link import Link
from hil.rig.plan import Plan
from hil.rig.scenario import Expectation

ROWS_IN_TRANSIT = 3
"""The host holds back the newest rows until later ones confirm their time."""
LATE_SHARE = 0.02
"""A few rows come too late while one clock is being lined up with another."""
FILTER_LAG_S = 3.0
"""A slice waits this long for a source that has gone silent, at most."""


class RigFailure(Exception):
    """The run could not go on, as when the daemon has died. That fails the scenario."""


class TimedEvent(NamedTuple):
    at_s: float
    event: Event

    def __str__(self) -> str:
        what = f"{self.event.alarm} {self.event.event} at {self.at_s:.1f} s"
        return f"{what}: {'; '.join(self.event.because)}" if self.event.event == "raised" else what


@dataclass
class Capture:
    """Times are the scenario's."""

    links: Sequence[Link] = ()
    events: list[TimedEvent] = field(default_factory=list)
    beliefs: list[tuple[float, Beliefs]] = field(default_factory=list)
    rows_read: dict[str, int] = field(default_factory=dict)
    """By device, as counted on the monitor's side."""
    rows_filtered: int = 0
    """Of all devices. A row that comes after its slice has closed is read, but not filtered."""
    filtered_until_s: float = 0.0
    errors: list[str] = field(default_factory=list)


def failures(plan: Plan, seen: Capture) -> list[str]:
    """Empty if the scenario passed."""
    return [*seen.errors, *_unconsumed(plan, seen), *_unmet(plan.scenario.expectations, seen.events)]


def _unconsumed(plan: Plan, seen: Capture) -> Iterator[str]:
    """Without this, a monitor that heard nothing would pass every scenario that expects no alarm."""
    if not any(seen.rows_read.values()):
        yield "there is no proof that the monitor read any samples"
        return
    for link in seen.links:
        name = link.device.name
        if (read := seen.rows_read.get(name, 0)) < link.intact_rows - ROWS_IN_TRANSIT:
            yield f'only {read:,} of the {link.intact_rows:,} intact rows from "{name}" were read'
    intact = sum(link.intact_rows - ROWS_IN_TRANSIT for link in seen.links)
    if seen.rows_filtered < (1 - LATE_SHARE) * intact:
        yield f"only {seen.rows_filtered:,} rows reached the filter"
    sent_until_s = max(link.intact_until_s for link in seen.links)
    if seen.filtered_until_s < sent_until_s - plan.profile.slice_s - FILTER_LAG_S:
        yield f"only {seen.filtered_until_s:.1f} of the {sent_until_s:.1f} s sent were filtered"


def _unmet(expectations: Sequence[Expectation], events: Sequence[TimedEvent]) -> Iterator[str]:
    unclaimed = list(events)
    # Each event meets one expectation, so the most demanding choose first.
    for expected in sorted(expectations, key=lambda e: (e.optional, not e.because, e.between_s[1])):
        match = next((timed for timed in unclaimed if _meets(timed, expected)), None)
        if match is None:
            if not expected.optional:
                yield f"missed: {expected}"
            continue
        unclaimed.remove(match)
        for timed in events if expected.stays else ():
            if timed.event.occurrence == match.event.occurrence and timed.event.event == "cleared":
                yield f"did not stay: {timed}"
    yield from (f"unexpected: {timed}" for timed in unclaimed if timed.event.event == "raised")


def _meets(timed: TimedEvent, expected: Expectation) -> bool:
    return (
        (timed.event.alarm, timed.event.event) == (expected.alarm, expected.event)
        and expected.between_s[0] <= timed.at_s <= expected.between_s[1]
        and expected.because.casefold() in "; ".join(timed.event.because).casefold()
    )

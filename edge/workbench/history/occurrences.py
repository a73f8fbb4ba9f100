"""An alarm's events, folded into one record per occurrence."""

from collections.abc import Iterable

import msgspec

from edge.core.messages import Event, Priority, Verdict
from edge.workbench.history.held_rows import unix_s


class Occurrence(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    monitor: str
    alarm: str
    priority: Priority
    is_grave: bool
    time: str
    """Of its onset, or else of its first event."""
    has_onset: bool
    """False if the alarm was only shelved, or its onset has been pruned."""
    test: bool
    because: tuple[str, ...]
    cleared: str | None
    acknowledged: Event | None
    """The first."""
    acknowledged_after_s: float | None
    verdict: Verdict | None
    note: str | None
    marked_by: str | None
    reminders: int
    events: list[Event]
    """Of its reminders, only the last."""


def is_grave(priority: Priority, is_belief: bool) -> bool:
    """A belief alarm is about what is monitored. One about the equipment is grave only by its priority."""
    return is_belief or priority in ("high", "urgent")


def fold(events: Iterable[tuple[Event, int]]) -> list[Occurrence]:
    """From `AlarmReader.occurrence_events`. The newest comes first."""
    grouped: dict[str, list[tuple[Event, int]]] = {}
    for event, count in events:
        grouped.setdefault(event.occurrence, []).append((event, count))
    return sorted(map(_occurrence, reversed(grouped.values())), key=lambda one: one.time, reverse=True)


def _occurrence(counted: list[tuple[Event, int]]) -> Occurrence:
    events = [event for event, _ in counted]

    def first(*kinds: str) -> Event | None:
        return next((event for event in events if event.event in kinds), None)

    onset, cleared, answer = first("raised", "suppressed"), first("cleared"), first("acknowledged")
    lead, marked = onset or events[0], next((event for event in reversed(events) if event.verdict), None)
    after_s = answer.age_s if answer else None  # Unlike the times, this is proof against a jump of the clock.
    if after_s is None and onset and answer and onset.time and answer.time:
        after_s = max(0.0, unix_s(answer.time) - unix_s(onset.time))
    return Occurrence(
        id=lead.occurrence,
        monitor=lead.monitor,
        alarm=lead.alarm,
        priority=events[-1].priority,
        is_grave=is_grave(events[-1].priority, lead.probability is not None),
        time=lead.time or "",
        has_onset=onset is not None,
        test=lead.test,
        because=lead.because,
        cleared=cleared.time if cleared else None,
        acknowledged=answer,
        acknowledged_after_s=after_s,
        verdict=marked.verdict if marked else None,
        note=marked.note if marked else None,
        marked_by=marked.by if marked else None,
        reminders=sum(count for event, count in counted if event.event == "reminder"),
        events=events,
    )

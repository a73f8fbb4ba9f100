"""Carrying on where the last daemon stopped. Alarms are restored apart from beliefs if they must be."""

import logging
from collections.abc import Iterable

from edge.alarms.state import BoardState
from edge.core.errors import InputError
from edge.daemon import clocks
from edge.daemon.alive import Alive
from edge.daemon.site import Member, Site
from edge.storage.records import Checkpoint, Note
from edge.storage.saved import Saved
from edge.storage.writer import Writer

log = logging.getLogger(__name__)

FRESH_S = 30.0
MIN_DOWNTIME_S = 1.0


def restore(site: Site, saved: Saved, writer: Writer, alive: Alive | None = None) -> None:
    unrestored = _take_recent(saved, alive.checkpoints if alive else ())
    unrestored |= site.members.keys() - saved.checkpoints.keys()
    for name in site.members.keys() & saved.checkpoints.keys():
        try:
            if not _restore_member(site.members[name], saved.checkpoints[name]):
                _note_fresh(
                    writer, name, "the model has changed, so what depends on the change starts afresh"
                )
        except InputError as error:
            _note_fresh(writer, name, f"its beliefs and calibration start afresh: {error}")
            writer.report_loss(f'holds a damaged state of monitor "{name}"')
            unrestored.add(name)
            saved.damaged = True
    if saved.rolled_back:  # An old occurrence that looks active and acknowledged would hide the next.
        unrestored = set(site.members)
    for name in unrestored & site.members.keys():
        site.members[name].alarms.restore(BoardState())
    for (name, alarm), (raised, cleared, acknowledged) in saved.open_alarms.alarms.items():
        member = site.members.get(name)
        if member and alarm in member.alarms.specs and name in unrestored:
            member.alarms.recover(raised, active=not cleared, acknowledged=bool(acknowledged))
            if name in site.monitors:
                site.monitors[name].assume_alarms()
    if saved.damaged:  # Their events or deliveries may be among what was lost.
        for member in site.members.values():
            member.alarms.remind_now()


def _take_recent(saved: Saved, recent: Iterable[Checkpoint]) -> set[str]:
    """Use the states of a second ago. Returns the monitors whose alarms must yet come from their events."""
    out_of_step = set()
    for checkpoint in recent if saved.checkpoints or saved.damaged else ():
        if saved.damaged and not _is_fresh(checkpoint):
            continue
        if not _outdates(checkpoint, saved.checkpoints.get(checkpoint.monitor)):
            if not saved.damaged:
                continue
            out_of_step.add(checkpoint.monitor)
        saved.checkpoints[checkpoint.monitor] = checkpoint
    return out_of_step


def _is_fresh(recent: Checkpoint) -> bool:
    """An older one must not outdo a backup that has been restored since."""
    age_s = clocks.seconds_between(recent.stamp, clocks.stamp())
    return age_s is not None and age_s < FRESH_S


def _outdates(recent: Checkpoint, committed: Checkpoint | None) -> bool:
    """A state that is ahead of an event which was never committed would keep that alarm from being sent."""

    def occurrences(checkpoint: Checkpoint | None) -> list[object]:
        alarms = checkpoint.alarms.values() if checkpoint else ()
        return [(a.occurrence, a.active, a.acknowledged, a.shelved) for a in alarms if a.occurrence]

    is_newer = committed is None or clocks.seconds_between(committed.stamp, recent.stamp) is not None
    return is_newer and occurrences(recent) == occurrences(committed)


def _restore_member(member: Member, checkpoint: Checkpoint) -> bool:
    downtime_s = clocks.seconds_between(checkpoint.stamp, clocks.stamp()) or 0.0
    # Signals notice a restart by the gap, and the clocks may not show one.
    return member.restore(checkpoint.state, max(downtime_s, MIN_DOWNTIME_S))


def _note_fresh(writer: Writer, monitor: str, message: str) -> None:
    writer.log(Note(clocks.now_label(), "fresh", monitor, message))
    log.warning("%s: %s", monitor, message)

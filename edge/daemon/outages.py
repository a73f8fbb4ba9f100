"""Journalling the periods in which nothing was monitored, and the jumps of the wall clock."""

import logging
from collections.abc import Collection, Iterable

from edge.alarms.system import SYSTEM
from edge.daemon import clocks
from edge.daemon.alive import Alive
from edge.storage.records import Checkpoint, Note, Stamp
from edge.storage.writer import Writer

log = logging.getLogger(__name__)

MIN_STANDSTILL_S = 3.0


class OutageJournal:
    def __init__(self, writer: Writer, checkpoints: Collection[Checkpoint], alive: Alive | None) -> None:
        self.wall_clock = clocks.ClockJumpDetector()
        self._writer = writer
        self._ticked_s: float | None = None
        self._is_gap_unknown = False
        self._note("start", SYSTEM, "started")
        if checkpoints:
            stamps = [saved.stamp for saved in (*checkpoints, alive) if saved]
            self._note_restart(stamps, [c.monitor for c in checkpoints])

    def tick(self) -> None:
        now = clocks.stamp()
        if self._ticked_s is not None and (gap_s := now.since_boot_s - self._ticked_s) > MIN_STANDSTILL_S:
            log.warning("the daemon stood still for %.1f s", gap_s)
            self._note("gap", SYSTEM, f"stood still, for a gap of {gap_s:.1f} s", now.unix_s - gap_s)
        self._ticked_s = now.since_boot_s
        if jump_s := self.wall_clock.jump_s():
            self._note("clock", SYSTEM, f"the wall clock jumped by {jump_s:+.0f} s")
            if self._is_gap_unknown and jump_s > 0:  # A Pi boots with the time at which it went down.
                self._note("gap", SYSTEM, f"the clock shows a gap of {jump_s:.1f} s", now.unix_s - jump_s)
            self._is_gap_unknown = False

    def _note_restart(self, stamps: list[Stamp], monitors: Iterable[str]) -> None:
        now, last = clocks.stamp(), max(stamps, key=lambda stamp: stamp.unix_s)
        known = [gap_s for stamp in stamps if (gap_s := clocks.seconds_between(stamp, now)) is not None]
        self._is_gap_unknown = not known
        gap = f"{min(known):.1f} s" if known else "unknown length, as no clock can be trusted"
        since_unix_s = now.unix_s - min(known) if known else max(0.0, min(last.unix_s, now.unix_s))
        log.info("restored after a gap of %s", gap)
        for monitor in dict.fromkeys([*monitors, SYSTEM]):
            self._note("gap", monitor, f"a gap of {gap}", since_unix_s)

    def _note(self, kind: str, monitor: str, message: str, since_unix_s: float | None = None) -> None:
        since = None if since_unix_s is None else clocks.label_of(since_unix_s)
        self._writer.log(Note(clocks.now_label(), kind, monitor, message, since), soon=kind == "gap")

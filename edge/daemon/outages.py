"""Journalling the periods in which nothing was monitored, and the jumps of the wall clock.

A checkpoint may be 90 s old at a crash. So the loop also leaves its time in a small file every second.
"""

import logging
import os
import queue
import threading
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from edge.alarms.system import SYSTEM
from edge.daemon import clocks
from edge.storage.records import Checkpoint, Note, Stamp
from edge.storage.settings import FILE_MODE
from edge.storage.writer import Writer

log = logging.getLogger(__name__)

ALIVE_S = 1.0
MIN_STANDSTILL_S = 3.0
_ALIVE_BYTES = 256


class OutageJournal:
    def __init__(self, writer: Writer, alive: Path, checkpoints: Collection[Checkpoint]) -> None:
        self.wall_clock = clocks.ClockJumpDetector()
        self._writer, self._alive = writer, alive
        self._ticked_s: float | None = None
        self._alive_due_s = 0.0
        self._is_gap_unknown = False
        self._stamps: queue.Queue[Stamp] = queue.Queue(1)
        self._note("start", SYSTEM, "started")
        if checkpoints:
            self._note_restart([c.stamp for c in checkpoints], [c.monitor for c in checkpoints])
        threading.Thread(target=self._write_alive, name="alive", daemon=True).start()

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
        if now.since_boot_s >= self._alive_due_s:
            self._alive_due_s = now.since_boot_s + ALIVE_S
            with suppress(queue.Full):
                self._stamps.put_nowait(now)

    def _note_restart(self, stamps: list[Stamp], monitors: Iterable[str]) -> None:
        with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
            stamps.append(msgspec.json.decode(self._alive.read_bytes(), type=Stamp))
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

    def _write_alive(self) -> None:
        """Never synced: the kernel keeps it through a crash of the daemon."""
        while stamp := self._stamps.get():
            with suppress(OSError):
                descriptor = os.open(self._alive, os.O_WRONLY | os.O_CREAT, FILE_MODE)
                try:
                    os.write(descriptor, msgspec.json.encode(stamp).ljust(_ALIVE_BYTES))
                finally:
                    os.close(descriptor)

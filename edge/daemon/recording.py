"""What the daemon stores and when: events, beliefs, checkpoints, black boxes and the journal."""

import itertools
import operator
from array import array
from collections import OrderedDict
from collections.abc import Mapping, Sequence

import msgspec

from edge.alarms.system import SYSTEM
from edge.core.sharing import shared_mapping
from edge.daemon import clocks
from edge.daemon.alive import Alive, AliveFile
from edge.daemon.black_box import BlackBoxRecorder
from edge.daemon.compact_states import Compactor
from edge.daemon.site import Member, Site
from edge.monitor.monitor import Filtered, Output, Slice
from edge.storage.records import BELIEF_HEARTBEAT_S, BeliefRow, Checkpoint, Note, Record
from edge.storage.writer import Writer

BELIEF_CHANGE = 0.05
CHECKPOINT_S = 35.0
"""The longest interval. Usually the state that a black box saves, every 30 s, serves as one."""
ALIVE_S = 1.0
MAX_ALIVE_MONITORS = 100
BLACK_BOXES_PER_TICK = 25


class _Logged(msgspec.Struct, gc=False):
    """Of a monitor's last belief row."""

    t: float
    probabilities: Sequence[float]
    words: Mapping[str, str]


class SiteRecorder:
    def __init__(self, site: Site, writer: Writer, alive: AliveFile, monotonic_s: float) -> None:
        self._site, self._writer, self._alive = site, writer, alive
        self._alive_due_s = 0.0
        self._life_safety = [
            m for m in site.monitors.values() if any(spec.life_safety for spec in m.alarms.specs.values())
        ][:MAX_ALIVE_MONITORS]
        compactors = {monitor.profile: Compactor() for monitor in site.monitors.values()}
        # A site's monitors take turns at saving and at the heartbeat, or all would wait for the disk at once.
        self._black_boxes = {
            name: BlackBoxRecorder(monitor, compactors[monitor.profile], phase=number / len(site.monitors))
            for number, (name, monitor) in enumerate(site.monitors.items())
        }
        self._open_black_boxes: dict[str, BlackBoxRecorder] = {}
        self._logged: dict[str, _Logged] = {}
        self._forecasts: dict[str, dict[str, float]] = {}
        # Spread out, so that a plant's checkpoints never hold up the loop all at once.
        step_s = CHECKPOINT_S / len(site.members)
        self._checkpoints_due = OrderedDict(
            (name, monotonic_s + number * step_s) for number, name in enumerate(site.members)
        )
        self._monotonic_s = monotonic_s

    def note(self, kind: str, monitor: str, message: str, soon: bool = False) -> None:
        self._writer.log(Note(clocks.now_label(), kind, monitor, message), soon)

    def commit(self, monitor: str, records: Sequence[Record]) -> None:
        self._writer.commit([*records, self._checkpoint(self._site.members[monitor])])

    def restart_black_box(self, monitor: str) -> None:
        if monitor in self._black_boxes:
            self._black_boxes[monitor].restart()

    def record(self, monitor: str, output: Output) -> None:
        if (recorder := self._black_boxes.get(monitor)) is None:
            return
        if state := recorder.record(output):
            self._log_checkpoint(monitor, state)
        if recorder.has_open_boxes:
            self._open_black_boxes[monitor] = recorder
        for piece in output.slices:
            if _has_changed(piece, self._logged.get(monitor)):
                first = not self._logged  # Whoever has just set it up looks for beliefs at once.
                phase = 0.0 if monitor in self._logged else recorder.phase
                self._logged[monitor] = _Logged(
                    piece.t - phase * BELIEF_HEARTBEAT_S,
                    array("d", _probabilities(piece)),
                    status_words(piece),
                )
                self._forecasts.pop(monitor, None)
                row = BeliefRow(monitor, clocks.now_label(), piece.t, piece.beliefs, piece.status)
                self._writer.log(row, soon=first)

    def forecasts(self, monitor: str) -> dict[str, float]:
        """They cost many slices' work, so they are worked out again only after beliefs have been logged."""
        if monitor not in self._forecasts:
            self._forecasts[monitor] = self._site.monitors[monitor].forecasts()
        return self._forecasts[monitor]

    def tick(self, monotonic_s: float) -> None:
        if monotonic_s >= self._alive_due_s:
            self._alive_due_s = monotonic_s + ALIVE_S
            self._alive.write(Alive(clocks.stamp(), list(map(self._checkpoint, self._life_safety))))
        self._monotonic_s = monotonic_s
        while (due := next(iter(self._checkpoints_due.items())))[1] <= monotonic_s:
            self._log_checkpoint(due[0])
        for name in list(itertools.islice(self._open_black_boxes, BLACK_BOXES_PER_TICK)):
            recorder = self._open_black_boxes.pop(name)
            for box in recorder.boxes():
                self._writer.log(box, soon=True)
            if recorder.has_open_boxes:
                self._open_black_boxes[name] = recorder

    def close(self) -> None:
        self._alive.write(Alive(clocks.stamp()))  # The states in it must not outdo a backup that is restored.
        for member in self._site.members.values():
            self._writer.log(self._checkpoint(member))
        for recorder in self._open_black_boxes.values():
            for box in recorder.boxes(closing=True):
                self._writer.log(box)
        self.note("stop", SYSTEM, "stopped")

    def _log_checkpoint(self, name: str, state: bytes | None = None) -> None:
        self._writer.log(self._checkpoint(self._site.members[name], state))
        self._checkpoints_due[name] = self._monotonic_s + CHECKPOINT_S
        self._checkpoints_due.move_to_end(name)

    def _checkpoint(self, member: Member, state: bytes | None = None) -> Checkpoint:
        state = state or member.save(open_slice=False)
        return Checkpoint(member.name, clocks.stamp(), state, member.alarms.status())


def _has_changed(piece: Slice, logged: _Logged | None) -> bool:
    if logged is None or piece.t - logged.t >= BELIEF_HEARTBEAT_S:
        return True
    changes = map(abs, map(operator.sub, _probabilities(piece), logged.probabilities))
    return max(changes, default=0.0) >= BELIEF_CHANGE or status_words(piece) != logged.words


def _probabilities(piece: Slice) -> list[float]:
    return [probability for belief in piece.beliefs.values() for probability in belief.values()]


def status_words(piece: Filtered) -> Mapping[str, str]:
    """Its status without the measures, which change all the time. Like monitors share the result."""
    return shared_mapping([(key, word) for key, word in piece.status.items() if isinstance(word, str)])

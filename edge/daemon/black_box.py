"""The samples around each alarm of one monitor, and the monitor's state before them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from edge.alarms.alarm import ROUNDING_S
from edge.core.messages import Event
from edge.daemon.compact_states import Compactor, CompactState
from edge.monitor.channels import merged
from edge.monitor.monitor import Monitor, Output
from edge.storage.records import BlackBox
from firmware_bridge.samples import Samples

BEFORE_S = 30.0
"""A box reaches back between one and two times this far."""
AFTER_S = 10.0
MIN_SLICES = 10
MAX_VALUES = 500_000
"""Per segment, so that a flood shortens a box and does not fill the memory."""


@dataclass(slots=True)
class _Segment:
    state: CompactState
    start_t: float
    blocks: list[tuple[tuple[str, ...], bytearray, bytearray]] = field(default_factory=list)
    """Channels, times and values. As bytes, since thousands of monitors each keep a minute of tiny arrays."""
    values: int = 0

    def extend(self, parts: Iterable[Samples]) -> None:
        for part in parts:
            if not self.blocks or self.blocks[-1][0] != part.channels:
                self.blocks.append((part.channels, bytearray(), bytearray()))
            self.blocks[-1][1].extend(part.t.tobytes())
            self.blocks[-1][2].extend(part.values.tobytes())
            self.values += part.values.size

    def parts(self) -> Iterator[Samples]:
        """They are views, and the segment cannot grow while one exists."""
        for channels, times, values in self.blocks:
            t = np.frombuffer(times)
            yield Samples(t, channels, np.frombuffer(values).reshape(len(t), len(channels)))


@dataclass(slots=True)
class _OpenBox:
    event: Event
    segment: _Segment
    stored: bool = False


class BlackBoxRecorder:
    def __init__(self, monitor: Monitor, compactor: Compactor, phase: float = 0.0) -> None:
        """`phase` shortens the first segment by that share, so that a site's monitors take turns to save."""
        self._monitor, self._compactor, self.phase = monitor, compactor, phase
        self._segment_s = max(BEFORE_S, MIN_SLICES * monitor.profile.slice_s)
        self._open: list[_OpenBox] = []
        self._suppressed = {n: a.occurrence for n, a in monitor.alarms.state.alarms.items() if a.suppressed}
        self._lead_s = phase * self._segment_s
        self.restart()

    @property
    def has_open_boxes(self) -> bool:
        return bool(self._open)

    def restart(self) -> None:
        """Call when something other than samples has changed the monitor: no replay could repeat that."""
        self._segments = [self._new_segment(self._monitor.save(open_slice=False))]

    def record(self, output: Output) -> bytes | None:
        """Gives the monitor's state if it has just been saved."""
        parts = [samples for piece in output.slices if len((samples := piece.samples).t)]
        newest = self._segments[-1]
        if not newest.start_t and not newest.blocks and output.slices:
            # A replay begins its first slice at the first row, which on a bus may have been another unit's.
            origin_s = output.slices[0].t - self._monitor.profile.slice_s
            if not parts or parts[0].t[0] > origin_s + ROUNDING_S:
                parts.insert(0, _empty_row(origin_s))
        newest.extend(parts)
        for box in self._open:
            box.segment.extend(parts)
        for event in output.events:
            if event.event == "suppressed":
                self._suppressed[event.alarm] = event.occurrence
            # An occurrence that began while shelved has its box from then, not from its announcement.
            is_new = event.event == "raised" and self._suppressed.pop(event.alarm, None) != event.occurrence
            if is_new or event.event == "suppressed":
                lead_in = _Segment(self._segments[0].state, self._segments[0].start_t)
                lead_in.extend(part for segment in self._segments for part in segment.parts())
                lead_in.values = 0  # The limit is for what follows the alarm.
                self._open.append(_OpenBox(event, lead_in))
        length_s = self._monitor.t - newest.start_t
        if length_s + self._lead_s < self._segment_s and newest.values <= MAX_VALUES:
            return None
        if length_s < 2 * self._segment_s:  # Else the timeline has only leapt to its source's clock.
            self._lead_s = 0.0
        self._segments = [newest, self._new_segment(state := self._monitor.save(open_slice=False))]
        return state

    def boxes(self, closing: bool = False) -> Iterator[BlackBox]:
        """Each is given twice: at once, in case the power fails, and again AFTER_S later."""
        for box in list(self._open):
            no_timeline = self._monitor.latest is None
            complete = self._monitor.t >= box.event.t + AFTER_S or box.segment.values > MAX_VALUES
            if complete := complete or closing or no_timeline:
                self._open.remove(box)
            if complete or not box.stored:
                box.stored = True
                yield self._packed(box)

    def _new_segment(self, state: bytes) -> _Segment:
        return _Segment(self._compactor.compact(state), self._monitor.t)

    def _packed(self, box: _OpenBox) -> BlackBox:
        event, profile = box.event, self._monitor.profile
        # An empty last row lets a replay include a silence at the end.
        end = _empty_row(self._monitor.t)
        return BlackBox(
            event.occurrence,
            event.monitor,
            event.alarm,
            event.time or "",
            event.t,
            str(profile.path.absolute()),
            _as_it_ran(self._monitor),
            box.segment.state.saved(),
            merged([*box.segment.parts(), end]),
        )


def _empty_row(t: float) -> Samples:
    return Samples(np.array([t]), (), np.empty((1, 0)))


def _as_it_ran(monitor: Monitor) -> dict[str, Any]:
    """A slow source gives its channels longer to go stale, and a replay has no such source."""
    profile = monitor.profile
    channels = dict(profile.document.get("channels", {}))
    for feed in monitor.feeds:
        for name in feed.rules or profile.channels:
            if feed.timeout_s > profile.channels[name].stale_s:
                channels[name] = channels.get(name, {}) | {"stale_s": feed.timeout_s}
    return profile.document | {"channels": channels}

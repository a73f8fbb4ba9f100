"""A stretch of the past, as the daemon logged it or as a recording replays it. Its end is left out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TypeAlias

from edge.core import progress
from edge.core.messages import Event
from edge.monitor.monitor import Output
from edge.profiles.profile import Profile
from edge.recordings.columns import Columns
from edge.recordings.replay import replay
from edge.storage.reader import Reader
from edge.storage.records import BeliefRow, Note
from firmware_bridge.samples import Samples


@dataclass(frozen=True)
class Logged:
    reader: Reader
    monitor: str | None
    since: datetime | None
    until: datetime | None
    config: Path | None
    """Where the thresholds are, which the database does not hold."""
    packages: tuple[str, ...] = ()
    """Those from which a black box's profile may import signals."""

    def events(self) -> Iterator[Event]:
        return self.reader.events(self.monitor, self.since, self.until)

    def beliefs(self) -> Iterator[BeliefRow]:
        return progress.rows(self.reader.beliefs(self.monitor, self.since, self.until))

    def journal(self) -> Iterator[Note]:
        return self.reader.journal(self.monitor, self.since, self.until)


@dataclass(frozen=True)
class Replayed:
    """The filter always starts at the first row, so the period never changes a belief."""

    profile: Profile
    path: Path
    columns: Columns
    state: bytes | None
    since_s: float
    until_s: float

    def records(self, on_readings: Callable[[Samples], None] | None = None) -> Iterator[Event | BeliefRow]:
        for output in replay(self.profile, self.path, self.columns, self.state):
            if on_readings:
                for piece in (piece for piece in output.slices if self.since_s <= piece.t < self.until_s):
                    on_readings(piece.samples)
            yield from (record for record in self._records(output) if self.since_s <= record.t < self.until_s)
            if output.slices and output.slices[-1].t >= self.until_s:
                return

    def events(self) -> Iterator[Event]:
        return (record for record in self.records() if isinstance(record, Event))

    def beliefs(self) -> Iterator[BeliefRow]:
        return (record for record in self.records() if isinstance(record, BeliefRow))

    def _records(self, output: Output) -> Iterator[Event | BeliefRow]:
        for piece in output.slices:
            yield BeliefRow(self.profile.name, "", round(piece.t, 6), piece.beliefs, piece.status)
        yield from output.events


Period: TypeAlias = Logged | Replayed

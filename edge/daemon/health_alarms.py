"""The `system` monitor: the daemon's own health alarms, with the same life cycle as any other."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeAlias

from edge.alarms.board import AlarmBoard
from edge.alarms.state import BoardState
from edge.alarms.system import SYSTEM, system_alarms
from edge.core import state as saved
from edge.core.messages import Command, Event

Reasons: TypeAlias = Mapping[str, Sequence[str] | None]
"""By alarm. None is not known yet: just after a start, that must not clear an alarm that was restored."""


class SystemMonitor:
    """Its `t` is the time for which the daemon has run, over all its starts."""

    name = SYSTEM

    def __init__(self, shared_sources: Iterable[str], new_id: Callable[[], str]) -> None:
        self.alarms = AlarmBoard(SYSTEM, system_alarms(shared_sources), new_id)
        self.t = 0.0
        self._quiet: Collection[str] = ()
        self._origin_monotonic_s: float | None = None

    def update(self, reasons: Reasons, quiet: Collection[str], monotonic_s: float) -> list[Event]:
        if self._origin_monotonic_s is None:
            self._origin_monotonic_s = monotonic_s - self.t
        self.t = monotonic_s - self._origin_monotonic_s
        self._quiet = quiet
        self.alarms.quiet = all(name in quiet for name in self.alarms.holding())
        events = self.alarms.pass_time(self.t)
        for name in self.alarms.specs:
            if (present := reasons.get(name, ())) is not None:
                self.alarms.quiet = name in quiet
                events += self.alarms.judge_condition(name, present, self.t)
        return events

    def held_back(self, name: str) -> bool:
        self.alarms.quiet = name in self._quiet
        return self.alarms.held_back(name)

    def command(self, command: Command) -> list[Event]:
        return self.alarms.command(command, self.t)

    def save(self, open_slice: bool = False) -> bytes:
        return saved.dump(self.alarms.state)

    def restore(self, data: bytes, downtime_s: float) -> bool:
        state = saved.load(data, BoardState)
        self.t = (state.t or 0.0) + downtime_s
        self.alarms.restore(state, downtime_s)
        return True

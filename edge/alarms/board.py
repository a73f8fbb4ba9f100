"""The alarms of one monitor: thresholds and holds decide a condition, the life cycle decides the events."""

import math
import re
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from edge.alarms.lifecycle import ACTIVE, AWAITING, SHELVED, TRANSITIONS, Phase, Trigger
from edge.alarms.spec import AlarmSpec
from edge.core.errors import InputError, suggest
from edge.core.messages import AlarmStatus, Command, Event

CHATTER_WINDOW_S = 600.0
CHATTER_CLEAR_HOLD_S = 300.0
MAX_REASONS = 20
SAME_FAULT_S = 60.0
"""The channels of one dead device go stale one after another. That is not news."""
_ROUNDING_S = 1e-6


def random_id() -> str:
    return str(uuid.uuid4())


class Grounds(NamedTuple):
    because: tuple[str, ...]
    action: str | None = None


class AlarmState(msgspec.Struct):
    """Its times are on the board's own clock."""

    phase: Phase = Phase.NORMAL
    holds: bool = False
    """The condition, after thresholds and holds. Shelving and quiet hours keep it from being announced."""
    crossed_s: float | None = None
    probability: float | None = None
    occurrence: str | None = None
    because: tuple[str, ...] = ()
    action: str | None = None
    told: list[str] = []
    """The kinds of reason that this occurrence has announced."""
    remind_s: float = math.inf
    unshelve_s: float = math.inf
    raised_s: list[float] = []
    chattering: bool = False


class BoardState(msgspec.Struct):
    t: float | None = None
    clock_s: float = 0.0
    """Runs with `t`, and also while there is no timeline: before the first sample and between restarts."""
    alarms: dict[str, AlarmState] = {}


class AlarmBoard:
    def __init__(
        self, monitor: str, specs: Mapping[str, AlarmSpec], new_id: Callable[[], str] = random_id
    ) -> None:
        self.monitor = monitor
        self.specs = specs
        self.quiet = False
        """Hold back all but life-safety alarms. One whose condition outlasts the quiet is raised then."""
        self.state = BoardState(alarms={name: AlarmState() for name in specs})
        self._new_id = new_id

    def restore(self, state: BoardState, downtime_s: float = 0.0) -> None:
        """The next time given need not follow on from the saved one."""
        alarms = {name: state.alarms.get(name) or AlarmState() for name in self.specs}
        self.state = BoardState(None, state.clock_s + downtime_s, alarms)

    def holding(self) -> set[str]:
        return {name for name, alarm in self.state.alarms.items() if alarm.holds}

    def status(self) -> dict[str, AlarmStatus]:
        return {
            name: AlarmStatus(
                active=alarm.phase in ACTIVE,
                acknowledged=alarm.phase not in AWAITING,
                shelved=alarm.phase in SHELVED,
                probability=alarm.probability,
                occurrence=None if alarm.phase is Phase.NORMAL else alarm.occurrence,
                priority=self.specs[name].priority,
                because=alarm.because if alarm.phase in ACTIVE or alarm.phase in AWAITING else (),
            )
            for name, alarm in self.state.alarms.items()
        }

    def judge_probability(
        self, name: str, probability: float | None, t: float, explain: Callable[[str], Grounds]
    ) -> list[Event]:
        """None is a slice without evidence: it starts and clears nothing, but a raise hold runs on."""
        spec, alarm = self.specs[name], self.state.alarms[name]
        self._reach(t)
        if probability is not None:
            alarm.probability = probability
            self._hold(
                name, probability <= spec.clear_below if alarm.holds else probability >= spec.raise_above
            )
        elif not alarm.holds:
            self._hold(name, alarm.crossed_s is not None)
        if self._onset_is_due(name):
            alarm.because, alarm.action = explain(name)
            return self._fire(name, Trigger.ONSET)
        return self._fire(name, Trigger.END) if not alarm.holds and alarm.phase in ACTIVE else []

    def judge_condition(self, name: str, reasons: Sequence[str], t: float) -> list[Event]:
        """A health alarm's condition holds while there are reasons."""
        alarm = self.state.alarms[name]
        self._reach(t)
        self._hold(name, bool(reasons) != alarm.holds)
        if not alarm.holds:
            return self._fire(name, Trigger.END) if alarm.phase in ACTIVE else []
        # Without this, an acknowledged dead sensor would hide the death of the next.
        kinds = [re.sub(r"\b[\d.]+(?= ?(s|min|h|%|g|V)(?!\w))", "", reason) for reason in reasons]
        news = [kind for kind in kinds if kind not in alarm.told]
        if reasons and self._onset_is_due(name):
            alarm.because, alarm.told = tuple(reasons), kinds
            return self._fire(name, Trigger.ONSET)
        if news and len(alarm.told) < MAX_REASONS and alarm.phase in ACTIVE and not self._held_back(name):
            alarm.because, alarm.told = tuple(reasons), alarm.told + news
            if alarm.phase not in AWAITING or self.state.clock_s - alarm.raised_s[-1] > SAME_FAULT_S:
                return self._fire(name, Trigger.WORSEN)
        return []

    def pass_time(self, t: float) -> list[Event]:
        """End the shelving and give the reminders that are due."""
        self._reach(t)
        now_s = self.state.clock_s + _ROUNDING_S
        events = []
        for name, alarm in self.state.alarms.items():
            if now_s >= alarm.unshelve_s:
                events += self._fire(name, Trigger.UNSHELVE)
            if now_s >= alarm.remind_s and not self._held_back(name):
                events += self._fire(name, Trigger.REMIND)
        return events

    def wait(self, seconds: float) -> None:
        """Time passes while the timeline stands still."""
        self.state.clock_s += seconds

    def command(self, command: Command, t: float) -> list[Event]:
        if command.command not in ("acknowledge", "shelve", "unshelve"):
            raise InputError(f'monitor "{self.monitor}" has no use for "{command.command}".')
        trigger = Trigger(command.command)
        if trigger is Trigger.SHELVE and command.seconds is None:
            raise InputError('"shelve" needs "seconds": shelving always expires.')
        if command.alarm is None:
            names = [n for n, s in self.specs.items() if not (s.life_safety and trigger is Trigger.SHELVE)]
        elif command.alarm in self.specs:
            names = [command.alarm]
        else:
            hint = suggest(command.alarm, self.specs)
            raise InputError(f'monitor "{self.monitor}" has no alarm "{command.alarm}". {hint}')
        if command.occurrence is not None:
            names = [name for name in names if self.state.alarms[name].occurrence == command.occurrence]
            if not names:
                raise InputError(f'occurrence "{command.occurrence}" is not the present one. Look again.')
        self._reach(t)
        events = []
        for name in names:
            if trigger is Trigger.SHELVE and command.seconds is not None:
                self.state.alarms[name].unshelve_s = self.state.clock_s + command.seconds
            events += self._fire(name, trigger)
        return events

    def _reach(self, t: float) -> None:
        state = self.state
        if state.t is not None and t > state.t:
            state.clock_s += t - state.t
        state.t = t

    def _hold(self, name: str, crossing: bool) -> None:
        """Flip the condition once it has been on the other side for the hold time."""
        spec, alarm, now_s = self.specs[name], self.state.alarms[name], self.state.clock_s
        if not crossing:
            alarm.crossed_s = None
            return
        if alarm.crossed_s is None:
            alarm.crossed_s = now_s
        hold_s = spec.clear_hold_s if alarm.holds else spec.raise_hold_s
        if alarm.holds and alarm.chattering:
            # A chattering alarm stays on rather than off, so that the limit never hides a fault.
            hold_s = max(hold_s, CHATTER_CLEAR_HOLD_S)
        if now_s - alarm.crossed_s + _ROUNDING_S >= hold_s:
            alarm.holds, alarm.crossed_s, alarm.chattering = not alarm.holds, None, False

    def _held_back(self, name: str) -> bool:
        return self.state.alarms[name].phase in SHELVED or (self.quiet and not self.specs[name].life_safety)

    def _onset_is_due(self, name: str) -> bool:
        alarm = self.state.alarms[name]
        return alarm.holds and alarm.phase not in ACTIVE and not self._held_back(name)

    def _fire(self, name: str, trigger: Trigger) -> list[Event]:
        spec, alarm, now_s = self.specs[name], self.state.alarms[name], self.state.clock_s
        if (alarm.phase, trigger) not in TRANSITIONS:
            return []
        if trigger is Trigger.ONSET:
            alarm.raised_s = [*(s for s in alarm.raised_s if now_s - s < CHATTER_WINDOW_S), now_s]
            alarm.chattering = len(alarm.raised_s) >= spec.chatter_limit and not spec.life_safety
        elif alarm.phase is Phase.NORMAL:
            alarm.because, alarm.action = (), None
        if trigger is Trigger.ONSET or alarm.phase is Phase.NORMAL or alarm.occurrence is None:
            alarm.occurrence = self._new_id()
        alarm.phase, kind = TRANSITIONS[alarm.phase, trigger]
        reminded = alarm.phase is Phase.UNACKNOWLEDGED or (alarm.phase is Phase.RETURNED and spec.life_safety)
        alarm.remind_s = now_s + spec.remind_s if reminded else math.inf
        if alarm.phase not in SHELVED:
            alarm.unshelve_s = math.inf
        event = Event(
            id=self._new_id(),
            occurrence=alarm.occurrence,
            monitor=self.monitor,
            alarm=name,
            event=kind,
            priority=spec.priority,
            probability=alarm.probability,
            t=round(self.state.t or 0.0, 6),
            time=None,
            because=alarm.because,
            action=alarm.action,
        )
        return [event]

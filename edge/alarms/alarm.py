"""One alarm: thresholds and holds decide its condition, and the life cycle decides its events."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, get_args

from edge.alarms.lifecycle import ACTIVE, AWAITING, SHELVED, TRANSITIONS, Phase, Trigger
from edge.alarms.spec import AlarmSpec
from edge.alarms.state import AlarmState, BoardState
from edge.core.messages import AlarmStatus, Command, Event, EventKind, Priority

CHATTER_WINDOW_S = 600.0
CHATTER_CLEAR_HOLD_S = 300.0
MAX_REASONS = 20
SAME_FAULT_S = 60.0
"""The channels of one dead device go stale one after another. That is not news."""
SAME_PRESS_S = 10.0
ROUNDING_S = 1e-6

_PRIORITIES: tuple[Priority, ...] = get_args(Priority)


class Grounds(NamedTuple):
    because: tuple[str, ...]
    action: str | None = None


class Board(Protocol):
    monitor: str
    quiet: bool
    state: BoardState
    new_id: Callable[[], str]


class Alarm:
    __slots__ = ("_board", "name", "spec", "state")

    def __init__(self, board: Board, name: str, spec: AlarmSpec, state: AlarmState) -> None:
        self._board, self.name, self.spec, self.state = board, name, spec, state

    @property
    def age_s(self) -> float:
        """Of the latest occurrence."""
        return self._board.state.clock_s - self.state.raised_s[-1] if self.state.raised_s else math.inf

    def resume(self) -> None:
        """After a restore: the settings may have changed since."""
        if self.state.phase is Phase.ACKNOWLEDGED and self.state.remind_s == math.inf:
            self._schedule()

    def recover(self, onset: Event, active: bool, acknowledged: bool) -> None:
        """Take up an open occurrence from its events, when the saved state is lost."""
        state = self.state
        state.phase = (
            Phase.ACKNOWLEDGED if acknowledged else Phase.UNACKNOWLEDGED if active else Phase.RETURNED
        )
        state.holds, state.crossed_s, state.raised_s = active, None, (self._board.state.clock_s,)
        state.occurrence, state.priority, state.probability = (
            onset.occurrence,
            onset.priority,
            onset.probability,
        )
        state.because, state.action = onset.because, onset.action
        self._schedule()

    def status(self) -> AlarmStatus:
        state, phase = self.state, self.state.phase
        return AlarmStatus(
            active=phase in ACTIVE and not state.suppressed,
            acknowledged=phase not in AWAITING or state.suppressed,
            shelved=phase in SHELVED,
            probability=state.probability,
            occurrence=None if phase is Phase.NORMAL else state.occurrence,
            priority=state.priority or self.spec.priority,
            because=state.because if phase in ACTIVE or phase in AWAITING else (),
        )

    def clears_in_s(self) -> float | None:
        if not self.state.holds or self.state.crossed_s is None:
            return None
        return round(self.state.crossed_s + self._clear_hold_s() - self._board.state.clock_s, 1)

    def judge_probability(self, probability: float | None, explain: Callable[[str], Grounds]) -> list[Event]:
        """None is a slice without evidence: it starts and clears nothing, but a raise hold runs on."""
        spec, state = self.spec, self.state
        if probability is not None:
            state.probability = probability
            self._hold(probability <= spec.clear_below if state.holds else probability >= spec.raise_above)
        elif not state.holds:
            self._hold(state.crossed_s is not None)
        if self._onset_is_due():
            return self._begin(explain(self.name))
        return self._fire(Trigger.END) if not state.holds else []

    def judge_cause(self, cause: str, explain: Callable[[str], Grounds]) -> list[Event]:
        """An active alarm whose cause has become a graver one is announced again."""
        state, before = self.state, self.state.priority or self.spec.priority
        state.cause, priority = cause, self.spec.priorities.get(cause, self.spec.priority)
        if state.phase not in ACTIVE or _PRIORITIES.index(priority) <= _PRIORITIES.index(before):
            return []
        if self.held_back():
            return []
        state.priority, (state.because, state.action) = priority, explain(self.name)
        return self._fire(Trigger.WORSEN, restarted=True)

    def judge_again(self, probability: float, explain: Callable[[], Grounds]) -> list[Event]:
        """While the condition holds, the sign that it has happened once more starts a new occurrence."""
        state, again = self.state, self.spec.again
        assert again is not None
        if probability < again.above / 2:
            state.armed = True
        elif probability >= again.above and state.armed:
            state.armed = False
            if self.age_s >= again.after_s and state.phase in ACTIVE and self._may_begin():
                return self._begin(explain())
        return []

    def judge_condition(self, reasons: Sequence[str]) -> list[Event]:
        """A health alarm's condition holds while there are reasons."""
        state = self.state
        self._hold(bool(reasons) != state.holds)
        if not state.holds:
            return self._fire(Trigger.END)
        if not reasons:
            return []
        # Without this, an acknowledged dead sensor would hide the death of the next.
        kinds = [re.sub(r"\b[\d.]+(?= ?(s|min|h|%|g|V)(?!\w))", "", reason) for reason in reasons]
        news = [kind for kind in kinds if kind not in state.told]
        state.because = tuple(reasons)
        if self._onset_is_due():
            state.told = tuple(kinds)
            return self._begin(Grounds(state.because))
        self._forget_mended(kinds)
        if news and len(state.told) < MAX_REASONS and state.phase in ACTIVE and not self.held_back():
            state.told += tuple(news)
            if state.phase not in AWAITING or self.age_s > SAME_FAULT_S:
                return self._fire(Trigger.WORSEN)
        return []

    def _forget_mended(self, kinds: Sequence[str]) -> None:
        """A sensor that has worked for a while is news when it fails again."""
        state, now_s = self.state, self._board.state.clock_s
        state.mended_s = {k: state.mended_s.get(k, now_s) for k in state.told if k not in kinds}
        state.told = tuple(k for k in state.told if now_s - state.mended_s.get(k, now_s) < SAME_FAULT_S)

    def press(self, reason: str) -> list[Event]:
        """A button's condition holds from a press until someone acknowledges it."""
        if self.state.holds and self.age_s < SAME_PRESS_S:
            return []
        self.state.holds = True
        return self._begin(Grounds((reason,)))

    def pass_time(self) -> list[Event]:
        """End the shelving and give the reminder, if they are due."""
        state, now_s = self.state, self._board.state.clock_s + ROUNDING_S
        events = self._unshelve() if now_s >= state.unshelve_s else []
        if now_s >= state.remind_s and not self.held_back():
            events += self._fire(Trigger.REMIND)
        return events

    def command(self, command: Command) -> list[Event]:
        state = self.state
        if command.command == "unshelve":
            return self._unshelve()
        if command.command == "shelve":
            state.unshelve_s = self._board.state.clock_s + (command.seconds or 0.0)
            return self._fire(Trigger.SHELVE)
        is_answered = command.command == "acknowledge" and state.phase not in AWAITING
        is_meant = command.occurrence is not None or (command.alarm is not None and state.phase in ACTIVE)
        if is_answered and not (command.verdict and is_meant):
            return []
        if command.verdict:
            state.marked_false = command.verdict == "false"
        said: dict[str, Any] = {"by": command.by, "verdict": command.verdict, "note": command.note}
        if command.command == "mark" or is_answered:  # The second to acknowledge may know better.
            if state.phase is Phase.ACKNOWLEDGED:
                self._schedule()
            return [self._event("marked", **said)]
        if state.suppressed and command.occurrence is None:
            return []  # Whoever acknowledges everything has not been told of this.
        state.suppressed = False
        events = self._fire(Trigger.ACKNOWLEDGE, **said)
        if self.spec.button:
            state.holds = False
            events += self._fire(Trigger.END)
        return events

    def _hold(self, crossing: bool) -> None:
        """Flip the condition once it has been on the other side for the hold time."""
        spec, state, now_s = self.spec, self.state, self._board.state.clock_s
        if not crossing:
            state.crossed_s = None
            return
        if state.crossed_s is None:
            state.crossed_s = now_s
        hold_s = self._clear_hold_s() if state.holds else spec.raise_hold_s
        if now_s - state.crossed_s + ROUNDING_S >= hold_s:
            state.holds, state.crossed_s, state.chattering = not state.holds, None, False

    def _clear_hold_s(self) -> float:
        # A chattering alarm stays on rather than off, so that the limit never hides a fault.
        return max(self.spec.clear_hold_s, CHATTER_CLEAR_HOLD_S if self.state.chattering else 0.0)

    def held_back(self) -> bool:
        return self.state.phase in SHELVED or (self._board.quiet and not self.spec.life_safety)

    def _may_begin(self) -> bool:
        """Shelving hides a life-safety occurrence for a time, but it is never lost."""
        return self.spec.life_safety or not self.held_back()

    def _onset_is_due(self) -> bool:
        return self.state.holds and self.state.phase not in ACTIVE and self._may_begin()

    def _begin(self, grounds: Grounds) -> list[Event]:
        spec, state, now_s = self.spec, self.state, self._board.state.clock_s
        state.because, state.action = grounds
        state.raised_s = (*(s for s in state.raised_s if now_s - s < CHATTER_WINDOW_S), now_s)
        state.chattering = len(state.raised_s) >= spec.chatter_limit and not spec.life_safety
        state.occurrence, state.priority = self._board.new_id(), spec.priorities.get(state.cause)
        state.reminders, state.marked_false, state.armed = 0, False, False
        state.suppressed = state.phase in SHELVED
        return self._fire(Trigger.ONSET)

    def _unshelve(self) -> list[Event]:
        state = self.state
        events = self._fire(Trigger.UNSHELVE)
        if state.suppressed:
            state.suppressed = False
            state.because = (*state.because, f"it began {self.age_s / 60:.0f} min ago, while shelved")
            events.append(self._event("raised"))
            if state.phase is Phase.RETURNED:
                events.append(self._event("cleared"))
        return events

    def _fire(self, trigger: Trigger, **details: Any) -> list[Event]:
        state, before = self.state, self.state.phase
        if (before, trigger) not in TRANSITIONS:
            return []
        if before is Phase.NORMAL and trigger is not Trigger.ONSET:
            state.because, state.action, state.occurrence = (), None, self._board.new_id()
        state.phase, kind = TRANSITIONS[before, trigger]
        self._schedule()
        if state.phase not in SHELVED:
            state.unshelve_s = math.inf
        if kind == "reminder":
            state.reminders += 1
            details = {"reminders": state.reminders, "restarted": before is Phase.ACKNOWLEDGED} | details
        of_occurrence = trigger is not Trigger.ONSET and before not in (Phase.NORMAL, Phase.SHELVED)
        return [self._event(kind, of_occurrence, **details)]

    def _schedule(self) -> None:
        spec, state = self.spec, self.state
        wait_s = math.inf
        if state.phase is Phase.UNACKNOWLEDGED or (state.phase is Phase.RETURNED and spec.life_safety):
            wait_s = spec.remind_s
        elif state.phase is Phase.ACKNOWLEDGED and spec.life_safety and not state.marked_false:
            wait_s = spec.restart_s
        state.remind_s = self._board.state.clock_s + wait_s

    def _event(self, kind: EventKind, of_occurrence: bool = True, **details: Any) -> Event:
        board, state = self._board, self.state
        return Event(
            id=board.new_id(),
            occurrence=state.occurrence or board.new_id(),
            monitor=board.monitor,
            alarm=self.name,
            event=kind,
            priority=state.priority or self.spec.priority,
            probability=state.probability,
            t=round(board.state.t or 0.0, 6),
            time=None,
            because=state.because,
            action=state.action,
            age_s=round(self.age_s, 1) if of_occurrence and state.raised_s else None,
            **details,
        )

"""The alarms of one monitor, on one clock."""

import math
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from edge.alarms.alarm import ROUNDING_S, Alarm, Grounds
from edge.alarms.lifecycle import AWAITING, Phase
from edge.alarms.spec import AlarmSpec
from edge.alarms.state import AlarmState, BoardState
from edge.core.errors import InputError, suggest
from edge.core.messages import AlarmStatus, Command, Event

WEARER = "the wearer"
CAUSE_ODDS = 2.0
"""A state must be this much likelier than the present cause to replace it, so that two do not take turns."""
_NORMAL = Phase.NORMAL  # Looking a member up is slow, and every slice does it for every alarm.


def random_id() -> str:
    return str(uuid.uuid4())


class Posterior(Protocol):
    def of(self, node: str) -> Mapping[str, float]: ...

    def grounds(self, alarm: str, again: bool = False) -> Grounds: ...


class AlarmBoard:
    def __init__(
        self, monitor: str, specs: Mapping[str, AlarmSpec], new_id: Callable[[], str] = random_id
    ) -> None:
        self.monitor, self.specs, self.new_id = monitor, specs, new_id
        self.quiet = False
        """Hold back all but life-safety alarms. One whose condition outlasts the quiet is raised then."""
        self.restore(BoardState())

    def restore(self, state: BoardState, downtime_s: float = 0.0) -> None:
        """The next time given need not follow on from the saved one."""
        states = {name: state.alarms.get(name) or AlarmState() for name in self.specs}
        self.state = BoardState(None, state.clock_s + downtime_s, states)
        self._alarms = {name: Alarm(self, name, spec, states[name]) for name, spec in self.specs.items()}
        for alarm in self._alarms.values():
            alarm.resume()
        self.causes = self._causes()
        """Each alarm on a node whose condition holds, with its likeliest state. Replaced when it changes."""

    def recover(self, onset: Event, active: bool, acknowledged: bool) -> None:
        self._alarms[onset.alarm].recover(onset, active, acknowledged)
        self.causes = self._causes()

    def remind_now(self) -> None:
        for state in self.state.alarms.values():
            if state.phase in AWAITING:
                state.remind_s = self.state.clock_s

    def held_back(self, name: str) -> bool:
        """By shelving or quiet hours."""
        return self._alarms[name].held_back()

    def holding(self) -> set[str]:
        return {name for name, alarm in self.state.alarms.items() if alarm.holds}

    def status(self) -> dict[str, AlarmStatus]:
        return {name: alarm.status() for name, alarm in self._alarms.items()}

    def clears_in_s(self, name: str) -> float | None:
        return self._alarms[name].clears_in_s()

    def judge(
        self,
        t: float,
        probabilities: Mapping[str, float] | None,
        conditions: Mapping[str, Sequence[str]],
        posterior: Posterior,
    ) -> list[Event]:
        """One slice. `probabilities` is None if it had no evidence."""
        self._reach(t)
        events: list[Event] = []
        for name, alarm in self._alarms.items():
            spec, state = alarm.spec, alarm.state
            probability = probabilities[name] if probabilities and name in probabilities else None
            if state.phase is _NORMAL and not state.holds and state.crossed_s is None:
                if probability is None:
                    if name not in conditions:
                        continue
                elif probability < spec.raise_above:
                    state.probability = probability
                    continue
            events += alarm.pass_time()
            if spec.node:
                events += self._judge_belief(alarm, probability, posterior)
            elif not spec.button:
                events += alarm.judge_condition(conditions.get(name, ()))
        return events

    def judge_probability(
        self, name: str, probability: float | None, t: float, explain: Callable[[str], Grounds]
    ) -> list[Event]:
        self._reach(t)
        return self._alarms[name].judge_probability(probability, explain)

    def judge_condition(self, name: str, reasons: Sequence[str], t: float) -> list[Event]:
        self._reach(t)
        return self._alarms[name].judge_condition(reasons)

    def press(self, button: str, reason: str, t: float) -> list[Event]:
        self._reach(t)
        return [
            e for alarm in self._alarms.values() if alarm.spec.button == button for e in alarm.press(reason)
        ]

    def click(self, button: str, pressed_s: float, t: float) -> list[Event]:
        """A press that began before the alarm may have been made by the fall itself, and cancels nothing."""
        self._reach(t)
        events = []
        for name, alarm in self._alarms.items():
            cancel, state = alarm.spec.cancel, alarm.state
            if cancel and cancel.button == button and state.phase in AWAITING:  # noqa: SIM102
                if 0 < alarm.age_s - (t - pressed_s) <= cancel.within_s + ROUNDING_S:
                    events += alarm.command(
                        Command(
                            command="acknowledge",
                            alarm=name,
                            occurrence=state.occurrence,
                            by=WEARER,
                            verdict="false",
                        )
                    )
        return events

    def pass_time(self, t: float) -> list[Event]:
        """End the shelving and give the reminders that are due."""
        self._reach(t)
        return [event for alarm in self._alarms.values() for event in alarm.pass_time()]

    def wait(self, seconds: float) -> None:
        """Time passes while the timeline stands still."""
        self.state.clock_s += seconds

    def command(self, command: Command, t: float) -> list[Event]:
        if command.command not in ("acknowledge", "mark", "shelve", "unshelve"):
            raise InputError(f'monitor "{self.monitor}" has no use for "{command.command}".')
        shelving = command.command == "shelve"
        if shelving and command.seconds is None:
            raise InputError('"shelve" needs "seconds": shelving always expires.')
        if command.alarm is None:
            names = [n for n, s in self.specs.items() if not (shelving and (s.life_safety or s.button))]
        elif command.alarm not in self.specs:
            hint = suggest(command.alarm, self.specs)
            raise InputError(f'monitor "{self.monitor}" has no alarm "{command.alarm}". {hint}')
        elif shelving and self.specs[command.alarm].button:
            raise InputError(f'"{command.alarm}" is a call for help, and cannot be shelved.')
        else:
            names = [command.alarm]
        if command.occurrence is not None:
            names = [name for name in names if self.state.alarms[name].occurrence == command.occurrence]
            if not names:
                raise InputError(f'occurrence "{command.occurrence}" is not the present one. Look again.')
        elif command.command == "mark":
            raise InputError('"mark" needs "occurrence".')
        self._reach(t)
        return [event for name in names for event in self._alarms[name].command(command)]

    def _judge_belief(self, alarm: Alarm, probability: float | None, posterior: Posterior) -> list[Event]:
        spec, state, events = alarm.spec, alarm.state, []
        assert spec.node is not None
        if probability is not None and probability > spec.clear_below:
            belief = posterior.of(spec.node)
            cause = max(spec.states, key=belief.__getitem__)
            if state.holds and belief[cause] < CAUSE_ODDS * belief.get(state.cause, -math.inf):
                cause = state.cause
            events += alarm.judge_cause(cause, posterior.grounds)
        events += alarm.judge_probability(probability, posterior.grounds)
        if spec.again and state.holds and probability is not None:
            belief = posterior.of(spec.again.node)
            chance = sum(belief[name] for name in spec.again.states)
            events += alarm.judge_again(chance, lambda: posterior.grounds(alarm.name, again=True))
        if self.causes.get(alarm.name) != (state.cause if state.holds else None):
            self.causes = self._causes()
        return events

    def _causes(self) -> Mapping[str, str]:
        return {name: a.state.cause for name, a in self._alarms.items() if a.spec.node and a.state.holds}

    def _reach(self, t: float) -> None:
        state = self.state
        if state.t is not None and t > state.t:
            state.clock_s += t - state.t
        state.t = t

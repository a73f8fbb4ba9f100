"""Who is told of which event, and when. It does no I/O and reads no clock.

Each `[[notify]]` table is a step. A step is called once an alarm has gone unacknowledged for its `after_s`,
and from then on hears what becomes of that alarm.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import msgspec

from edge.alarms.system import CHANNEL_ALARMS, SYSTEM, TEST_ALARM
from edge.core.messages import PRIORITY_RANK, Event
from edge.notify.settings import NotifySettings

AlarmKey: TypeAlias = tuple[str, str]
"""A monitor and one of its alarms."""


@dataclass(frozen=True)
class Step:
    name: str
    settings: NotifySettings
    monitors: Set[str]
    """The setting, with its groups spelt out."""

    @property
    def after_s(self) -> float:
        return self.settings.after_s or 0.0

    def covers(self, event: Event) -> bool:
        """A test of no real alarm is for everyone."""
        settings = self.settings
        return (event.test and event.alarm == TEST_ALARM) or (
            (not self.monitors or event.monitor in self.monitors)
            and (not settings.alarms or event.alarm in settings.alarms)
            and PRIORITY_RANK[event.priority] >= PRIORITY_RANK[settings.min_priority]
        )

    def takes(self, event: Event) -> bool:
        if event.test and event.event == "cleared" and not self.settings.command:
            return False  # A program may have a siren to stop. A person needs one test message.
        return event.event in self.settings.kinds or (event.restarted and "raised" in self.settings.kinds)


class Notice(NamedTuple):
    channel: str
    event: Event
    due_s: float
    unanswered_s: float = 0.0
    """How long the alarm had gone unacknowledged when this step was called."""


class Escalation(msgspec.Struct):
    """Of one alarm, until it has been both cleared and acknowledged."""

    call: Event
    """What a step is sent when its turn comes."""
    call_s: float
    unanswered_since_s: float | None
    """None while no further step is to be called."""
    called: list[str] = []
    """The steps that have had `call`."""
    told: list[str] = []
    """Those that take the alarm for active: `called`, and the steps of earlier calls."""
    cleared: Event | None = None
    acknowledged: bool = False

    def shift(self, seconds: float) -> None:
        self.call_s += seconds
        if self.unanswered_since_s is not None:
            self.unanswered_since_s += seconds


class Policy:
    def __init__(self, steps: Sequence[Step], life_safety: Collection[AlarmKey]) -> None:
        self.escalations: dict[AlarmKey, Escalation] = {}
        self._failing: Collection[str] = ()
        self._steps, self._life_safety = steps, life_safety
        self._next_call_s: dict[AlarmKey, float] = {}

    def restore(self, escalations: Mapping[AlarmKey, Escalation]) -> None:
        self.escalations = dict(escalations)
        self._next_call_s = dict.fromkeys(escalations, -math.inf)

    def set_failing(self, names: Collection[str]) -> None:
        """The steps whose channels do not work. One that works again is told of those that still do not."""
        if names and names != self._failing:
            keys = self.escalations.keys() & {(SYSTEM, alarm) for alarm in CHANNEL_ALARMS}
            self._next_call_s |= dict.fromkeys(keys, -math.inf)
        self._failing = names

    def audience(self, event: Event) -> list[Step]:
        if not (self._failing and event.monitor == SYSTEM and event.alarm in CHANNEL_ALARMS) or event.test:
            return [step for step in self._steps if step.covers(event)]
        # No filter may hide that a channel is dead, but a siren is the last resort.
        working = [step for step in self._steps if step.name not in self._failing]
        return [step for step in working if step.covers(event) or not step.settings.command] or working

    def handle(self, event: Event, now_s: float) -> list[Notice]:
        if event.test:
            return self._notices([step.name for step in self.audience(event)], event, now_s)
        key = (event.monitor, event.alarm)
        old = self.escalations.get(key)
        is_running = old is not None and old.unanswered_since_s is not None
        if event.event == "raised" or (event.event == "reminder" and (event.restarted or not is_running)):
            self.escalations[key] = _opened(event, old, now_s)
            return self._call(key, now_s)
        if event.event == "suppressed":
            self.escalations.setdefault(key, Escalation(event, now_s, None))
            return []
        immediate = [step.name for step in self.audience(event) if not step.after_s]
        if old is None:  # Raised before this release, or its record was lost.
            return self._notices(immediate, event, now_s)
        names = old.called
        if event.event == "acknowledged":
            old.acknowledged, old.unanswered_since_s = True, None
        elif event.event == "cleared":
            names, old.told, old.cleared = old.told, [], event
            if key not in self._life_safety:  # Someone who has got up again may still be hurt.
                old.unanswered_since_s = None
        elif event.event != "reminder":
            names = names + immediate
        if old.acknowledged and old.cleared:
            del self.escalations[key]
        return self._notices(names, event, now_s)

    def due(self, now_s: float, is_held: Callable[[AlarmKey], bool]) -> dict[AlarmKey, list[Notice]]:
        """Call the steps whose turn has come, unless shelving or quiet hours hold the alarm back."""
        keys = [key for key, due_s in self._next_call_s.items() if due_s <= now_s and not is_held(key)]
        return {key: self._call(key, now_s) for key in keys}

    def _call(self, key: AlarmKey, now_s: float) -> list[Notice]:
        self._next_call_s.pop(key, None)
        escalation = self.escalations.get(key)
        if escalation is None or (since_s := escalation.unanswered_since_s) is None:
            return []
        notices = []
        for step in self.audience(escalation.call):
            if step.name in escalation.called:
                continue
            if (due_s := max(since_s + step.after_s, escalation.call_s)) > now_s:
                self._next_call_s[key] = min(due_s, self._next_call_s.get(key, math.inf))
                continue
            escalation.called.append(step.name)
            if not escalation.cleared:
                escalation.told.append(step.name)
            unanswered_s = now_s - since_s if step.after_s else 0.0
            if step.takes(escalation.call):
                notices.append(Notice(step.name, escalation.call, due_s, unanswered_s))
            if escalation.cleared and step.takes(escalation.cleared):
                notices.append(Notice(step.name, escalation.cleared, due_s))
        return notices

    def _notices(self, names: Collection[str], event: Event, now_s: float) -> list[Notice]:
        return [Notice(s.name, event, now_s) for s in self._steps if s.name in names and s.takes(event)]


def _opened(event: Event, old: Escalation | None, now_s: float) -> Escalation:
    since_s = now_s if event.restarted or event.event == "raised" else now_s - (event.age_s or 0.0)
    if old is None:
        return Escalation(event, now_s, since_s)
    if old.unanswered_since_s is not None:  # A second fall must not postpone the help for the first.
        since_s = old.unanswered_since_s
    cleared = old.cleared if old.cleared and old.cleared.occurrence == event.occurrence else None
    return Escalation(event, now_s, since_s, told=list(dict.fromkeys(old.told)), cleared=cleared)

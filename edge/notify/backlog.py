"""One channel's waiting messages, and which to try next. It does no I/O and reads no clock.

The most urgent goes first, and the messages of one occurrence keep their order. After it has failed, another
is tried in between, so that a message which always fails holds up no other alarm.
"""

import math

import msgspec

from edge.core.messages import PRIORITY_RANK, Event

MAX_WAITING = 20_000
FIRST_RETRY_S = 1.0
LONGEST_RETRY_S = 60.0
LONGEST_URGENT_RETRY_S = 10.0
FAILURES_TO_ALARM = 3


class Message(msgspec.Struct, eq=False):
    channel: str
    event: Event
    about: str
    """What the alarm means, in the profile's words."""
    due_s: float
    """Minus infinity if it was before a reboot, and no clock can say when."""
    unanswered_s: float = 0.0
    attempts: int = 0

    def shift(self, seconds: float) -> None:
        self.due_s += seconds


class Backlog:
    def __init__(self) -> None:
        self.failures = 0
        """In a row."""
        self._by_occurrence: dict[str, list[Message]] = {}
        self._length = 0
        self._last_failed: Message | None = None
        self._retry_s = -math.inf

    def __len__(self) -> int:
        return self._length

    @property
    def keeps_failing(self) -> bool:
        return (
            any(m.attempts >= FAILURES_TO_ALARM for m in self._heads()) or self.failures >= FAILURES_TO_ALARM
        )

    def waiting(self, occurrence: str) -> list[Message]:
        return self._by_occurrence.get(occurrence, [])

    def add(self, message: Message) -> tuple[list[Message], list[Message]]:
        """Returns the messages that it supersedes, and those that there is no more room for."""
        event = message.event
        if event.test and event.event == "raised":
            superseded = [m for queue in self._by_occurrence.values() for m in queue if m.event.test]
        else:
            superseded = [m for m in self.waiting(event.occurrence) if _is_outdated(m, event)]
        for old in superseded:
            self._remove(old)
        self._by_occurrence.setdefault(event.occurrence, []).append(message)
        self._length += 1
        self._last_failed, self._retry_s = None, -math.inf
        dropped = []
        if self._length > MAX_WAITING:
            dropped = list(self.waiting(min(self._heads(), key=_rank).event.occurrence))
            for old in dropped:
                self._remove(old)
        return superseded, dropped

    def next(self) -> tuple[Message, float] | None:
        """The message to try, and from when."""
        if not (heads := self._heads()):
            return None
        message = max(heads, key=_rank)
        if message is self._last_failed and len(heads) > 1:
            others = (head for head in heads if head is not self._last_failed)
            message = max(others, key=lambda head: (-head.attempts, _rank(head)))
        return message, self._retry_s if message.attempts else -math.inf

    def succeeded(self, message: Message) -> None:
        message.attempts += 1
        self._remove(message)
        self.failures, self._last_failed, self._retry_s = 0, None, -math.inf

    def failed(self, message: Message, now_s: float) -> None:
        message.attempts += 1
        self.failures += 1
        is_urgent = any(head.event.priority == "urgent" for head in self._heads())
        wait_s = FIRST_RETRY_S * 2 ** min(self.failures - 1, 10)
        self._retry_s = now_s + min(wait_s, LONGEST_URGENT_RETRY_S if is_urgent else LONGEST_RETRY_S)
        self._last_failed = message

    def _heads(self) -> list[Message]:
        return [queue[0] for queue in self._by_occurrence.values()]

    def _remove(self, message: Message) -> None:
        if message in (queue := self.waiting(message.event.occurrence)):
            queue.remove(message)
            self._length -= 1
            if not queue:
                del self._by_occurrence[message.event.occurrence]


def _rank(message: Message) -> int:
    return PRIORITY_RANK[message.event.priority]


def _is_outdated(old: Message, new: Event) -> bool:
    """A reminder says nothing that a later event of its occurrence does not, unless it is the first news."""
    is_plain_reminder = old.event.event == "reminder" and not old.event.restarted and not old.unanswered_s
    return is_plain_reminder and new.event in ("reminder", "acknowledged")

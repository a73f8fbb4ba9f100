"""One notification channel, with a thread of its own, so that a slow one delays no other."""

import logging
import math
import threading
from collections import Counter
from collections.abc import Callable
from typing import Literal

from edge.notify.backlog import Backlog, Message
from edge.notify.senders import CommandSender, UrlSender
from edge.storage.records import DeliveryState

log = logging.getLogger(__name__)

RECHECK_S = 60.0


class Channel:
    def __init__(
        self,
        name: str,
        sender: CommandSender | UrlSender,
        clock: Callable[[], float],
        on_finished: Callable[[Message, DeliveryState], None],
    ) -> None:
        self.name, self.sender = name, sender
        self.problem: str | None = None
        """Why the last attempt failed, or why none could succeed."""
        self.failing = False
        self.has_tried = False
        """Whether its state is known. Until then, an alarm about it from before a restart must stay."""
        self.delivered_s: float | None = None
        self.counters = Counter(runs=0, failures=0, dropped=0)
        self._clock, self._on_finished = clock, on_finished
        self._backlog = Backlog()
        self._changed = threading.Condition()
        self._check_due_s = -math.inf
        self._stopping = False

    def __len__(self) -> int:
        return len(self._backlog)

    @property
    def state(self) -> Literal["untried", "working", "retrying", "failing"]:
        if self.problem or self.failing:
            return "failing" if self.failing else "retrying"
        return "untried" if self.delivered_s is None else "working"

    def start(self) -> None:
        threading.Thread(target=self._work, name="notify", daemon=True).start()

    def stop(self) -> None:
        self._stopping = True
        self.sender.kill()

    def submit(self, message: Message) -> None:
        with self._changed:
            superseded, dropped = self._backlog.add(message)
            self._changed.notify()
        self.counters["dropped"] += len(dropped)
        for old in superseded:
            self._on_finished(old, "superseded")
        for old in dropped:
            self._on_finished(old, "dropped")

    def waiting(self, occurrence: str) -> list[Message]:
        with self._changed:
            return list(self._backlog.waiting(occurrence))

    def _work(self) -> None:
        while not self._stopping:
            with self._changed:
                message, due_s = self._backlog.next() or (None, self._check_due_s)
                if (wait_s := due_s - self._clock()) > 0:
                    self._changed.wait(min(wait_s, threading.TIMEOUT_MAX))
                    continue
            if message is None:
                self._check()
            else:
                self._deliver(message)
            self.has_tried = self.failing or not self.problem

    def _check(self) -> None:
        """A misspelt URL must not wait for the first alarm to show."""
        self._set_problem(self.sender.check())
        self.failing = self.problem is not None
        self._check_due_s = self._clock() + RECHECK_S if self.failing else math.inf

    def _deliver(self, message: Message) -> None:
        try:
            failure = self.sender.send(message, self._clock())
        except Exception as error:  # This thread must outlive any fault, and report it.
            failure = f"met a fault in edgemon itself: {type(error).__name__}"
        self.counters.update(runs=1, failures=int(bool(failure)))
        self._check_due_s = math.inf
        if failure or not self.failing:
            self._set_problem(failure)
        with self._changed:
            if failure:
                self._backlog.failed(message, self._clock())
            else:
                self._on_finished(message, "delivered")
                self._backlog.succeeded(message)
                self.delivered_s = self._clock()
            self.failing = self._backlog.keeps_failing or (self.failing and bool(failure))
        if not (failure or self.failing):
            self._set_problem(None)

    def _set_problem(self, problem: str | None) -> None:
        if problem != self.problem and not self._stopping:
            log.warning('channel "%s": %s', self.name, problem or "works again")
        self.problem = problem

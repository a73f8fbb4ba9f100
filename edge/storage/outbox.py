"""The head of each monitor's queue of undelivered events. The queue itself is in SQLite.

An event is offered to the broker once it is committed, or after COMMIT_WAIT_S if the disk is slow or broken.
Each monitor offers only its oldest, so its events stay in order and a refused one holds up no other monitor.
Nothing here waits for the disk or the network.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from edge.core.messages import Event
from edge.storage.records import Published

COMMIT_WAIT_S = 0.25
BACKLOG_WAIT_S = 5.0
"""With older events still on the disk, a new one waits this long for the disk before it overtakes them."""
WINDOW = 32
MAX_UNCOMMITTED = 500
MAX_REMEMBERED_DELIVERIES = 20_000


@dataclass(slots=True)
class _MonitorQueue:
    committed: list[Event] = field(default_factory=list)
    on_disk_only: int = 0
    uncommitted: list[tuple[Event, float]] = field(default_factory=list)
    """Each with the monotonic time at which it was added."""

    def __len__(self) -> int:
        return len(self.committed) + self.on_disk_only + len(self.uncommitted)

    def remove(self, unwanted: Callable[[Event], bool]) -> None:
        self.committed = [event for event in self.committed if not unwanted(event)]
        self.uncommitted = [entry for entry in self.uncommitted if not unwanted(entry[0])]


class Outbox:
    def __init__(self) -> None:
        self.dropped = 0
        self._lock = threading.Lock()
        self._queues: dict[str, _MonitorQueue] = {}
        self._delivered: dict[str, None] = {}
        """Ids that the database may still list as pending, oldest first."""

    def __len__(self) -> int:
        with self._lock:
            return sum(map(len, self._queues.values()))

    def add(self, event: Event, monotonic_s: float) -> None:
        with self._lock:
            queue = self._queues.setdefault(event.monitor, _MonitorQueue())
            if not event.test and event.event != "marked":
                queue.remove(lambda old: old.event == "reminder" and old.alarm == event.alarm)
            queue.uncommitted.append((event, monotonic_s))
            if len(queue.uncommitted) > MAX_UNCOMMITTED:
                del queue.uncommitted[0]
                self.dropped += 1

    def offers(self) -> list[tuple[Event, float]]:
        """Each monitor's next event, with the monotonic time from which it may be sent."""
        with self._lock:
            self._queues = {monitor: queue for monitor, queue in self._queues.items() if queue}
            offers = []
            for queue in self._queues.values():
                if queue.committed:
                    offers.append((queue.committed[0], 0.0))
                elif queue.uncommitted:
                    event, added_s = queue.uncommitted[0]
                    offers.append(
                        (event, added_s + (BACKLOG_WAIT_S if queue.on_disk_only else COMMIT_WAIT_S))
                    )
            return offers

    def mark_delivered(self, event: Event) -> None:
        with self._lock:
            if queue := self._queues.get(event.monitor):
                queue.remove(lambda other: other.id == event.id)
            self._delivered[event.id] = None
            if len(self._delivered) > MAX_REMEMBERED_DELIVERIES:
                del self._delivered[next(iter(self._delivered))]

    def holds(self, event: Event) -> bool:
        """Whether a recently added event may still be waiting."""
        with self._lock:
            queue = self._queues.get(event.monitor, _MonitorQueue())
            waiting = queue.committed + [waiting for waiting, _ in queue.uncommitted]
            return queue.on_disk_only > 0 or any(other.id == event.id for other in waiting)

    def monitors(self) -> list[str]:
        with self._lock:
            return list(self._queues)

    def committed_events(self) -> list[Event]:
        with self._lock:
            return [event for queue in self._queues.values() for event in queue.committed]

    def load(
        self, monitor: str, oldest: list[Event], total: int, saved: Sequence[Event | Published] = ()
    ) -> None:
        """Refresh a monitor's queue from the database, just after it has committed `saved`."""
        saved_ids = {record.id for record in saved if isinstance(record, Event)}
        with self._lock:
            queue = self._queues.setdefault(monitor, _MonitorQueue())
            queue.committed = [event for event in oldest if event.id not in self._delivered]
            queue.on_disk_only = total - len(oldest)
            queue.uncommitted = [entry for entry in queue.uncommitted if entry[0].id not in saved_ids]
            for record in saved:
                if isinstance(record, Published):
                    self._delivered.pop(record.event_id, None)

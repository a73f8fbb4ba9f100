"""Events to people and programs: the escalation policy, its channels and their stored deliveries."""

import logging
import math
import time
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

import msgspec

from edge.alarms.system import COMMAND_FAILURE, NOTIFY_FAILURE
from edge.config.site import Config
from edge.control.status import NotifyReport
from edge.core import state
from edge.core.errors import InputError
from edge.core.messages import Event
from edge.daemon import clocks
from edge.daemon.site import Site
from edge.notify.apprise_process import AppriseProcess
from edge.notify.backlog import Message
from edge.notify.channel import Channel
from edge.notify.escalation import AlarmKey, Escalation, Notice, Policy, Step
from edge.notify.senders import CommandSender, UrlSender
from edge.storage.records import Delivery, DeliveryState, SavedEscalation, Stamp
from edge.storage.saved import Saved
from edge.storage.writer import Writer

log = logging.getLogger(__name__)

Timed = TypeVar("Timed", Message, Escalation)


def escalation_policy(config: Config, site: Site) -> Policy:
    steps = [Step(name, table, config.members(table.monitors)) for name, table in config.notify.items()]
    life_safety = {
        (name, alarm)
        for name, member in site.members.items()
        for alarm, spec in member.alarms.specs.items()
        if spec.life_safety
    }
    return Policy(steps, life_safety)


class Notifier:
    def __init__(self, config: Config, site: Site, writer: Writer, saved: Saved) -> None:
        self._config, self._site, self._writer = config, site, writer
        apprise = AppriseProcess(config.folder)
        self._channels = {
            name: Channel(
                name,
                CommandSender(table, config.folder)
                if table.command
                else UrlSender(table, config.folder, apprise, config.page_url),
                clocks.since_boot_s,
                lambda message, outcome: writer.commit([_delivery(message, outcome)]),
            )
            for name, table in config.notify.items()
        }
        self._policy = escalation_policy(config, site)
        self._restore_messages(saved.deliveries)
        self._restore_escalations(saved.escalations)

    def start(self) -> None:
        for channel in self._channels.values():
            channel.start()

    def plan(self, events: Sequence[Event]) -> tuple[list[Message], list[Delivery | SavedEscalation]]:
        """What to send for these events, and the records to commit with them."""
        if not self._channels:
            return [], []
        now_s = self._update_policy()
        notices = [notice for event in events for notice in self._policy.handle(event, now_s)]
        return self._planned(notices, {(event.monitor, event.alarm) for event in events if not event.test})

    def send(self, messages: Sequence[Message]) -> None:
        for message in messages:
            self._channels[message.channel].submit(message)

    def tick(self) -> None:
        if due := self._policy.due(self._update_policy(), lambda key: self._site.held_back(*key)):
            messages, records = self._planned([n for notices in due.values() for n in notices], set(due))
            self._writer.commit(records)
            self.send(messages)

    def problems(self) -> dict[str, list[str] | None]:
        """By system alarm. None is not known yet."""
        found: dict[str, list[str] | None] = {}
        for alarm, kind in ((COMMAND_FAILURE, CommandSender), (NOTIFY_FAILURE, UrlSender)):
            channels = [channel for channel in self._channels.values() if isinstance(channel.sender, kind)]
            reasons = [f'channel "{c.name}": {c.problem or "keeps failing"}' for c in channels if c.failing]
            found[alarm] = reasons if reasons or all(channel.has_tried for channel in channels) else None
        return found

    def progress(self, test: Event) -> tuple[list[str], dict[str, str | None]]:
        """The channels that have yet to try this test, and for each of the others why it failed or None."""
        waiting, results = [], {}
        raised = msgspec.structs.replace(test, event="raised")
        for step in self._policy.audience(test):
            channel = self._channels[step.name]
            messages = channel.waiting(test.occurrence)
            if messages and not (messages[0].attempts and channel.problem):
                waiting.append(step.name)
            elif step.takes(test) or step.takes(raised):
                results[step.name] = channel.problem if messages else None
        return waiting, results

    def report(self) -> dict[str, NotifyReport]:
        reports = {}
        for name, channel in self._channels.items():
            table, delivered_s = self._config.notify[name], channel.delivered_s
            reports[name] = NotifyReport(
                kind="command" if table.command else "url",
                after_s=table.after_s or 0.0,
                state=channel.state,
                problem=channel.problem,
                waiting=len(channel),
                delivered_ago_s=None
                if delivered_s is None
                else round(clocks.since_boot_s() - delivered_s, 1),
            )
        return reports

    @property
    def counters(self) -> Counter[str]:
        total = Counter(runs=0, failures=0, dropped=0)
        for channel in self._channels.values():
            total.update(channel.counters)
        return total

    def stop(self, deadline_s: float) -> None:
        """What is not delivered by then waits in the database."""
        channels = self._channels.values()
        while time.monotonic() < deadline_s and any(len(c) and not c.problem for c in channels):
            time.sleep(0.01)
        for channel in channels:
            channel.stop()

    def _update_policy(self) -> float:
        self._policy.set_failing([name for name, channel in self._channels.items() if channel.failing])
        return clocks.since_boot_s()

    def _planned(
        self, notices: Sequence[Notice], changed: set[AlarmKey]
    ) -> tuple[list[Message], list[Delivery | SavedEscalation]]:
        messages = []
        for channel, event, due_s, unanswered_s in notices:
            spec = self._site.members[event.monitor].alarms.specs.get(event.alarm)
            messages.append(Message(channel, event, spec.about if spec else "", due_s, unanswered_s))
        records: list[Delivery | SavedEscalation] = [_delivery(message, "pending") for message in messages]
        for key in changed:
            escalation = self._policy.escalations.get(key)
            records.append(SavedEscalation(*key, _dump(escalation) if escalation else None))
        return messages, records

    def _restore_messages(self, deliveries: Sequence[Delivery]) -> None:
        for delivery in deliveries:
            message = self._load(delivery.message or b"", Message)
            if message and message.channel in self._channels:
                self.send([message])
            else:  # An unacknowledged alarm still reaches a new channel, which has not been called.
                log.warning('a message for channel "%s" can no longer be sent', delivery.channel)
                lost = Delivery(delivery.event_id, delivery.channel, "dropped", 0, clocks.now_label(), None)
                self._writer.commit([lost])

    def _restore_escalations(self, saved: Sequence[SavedEscalation]) -> None:
        escalations = {}
        for record in saved:
            escalation, member = (
                self._load(record.state or b"", Escalation),
                self._site.members.get(record.monitor),
            )
            status = member.alarms.status().get(record.alarm) if member else None
            if escalation and status and status.occurrence == escalation.call.occurrence:
                if status.acknowledged:
                    escalation.unanswered_since_s = None
                escalations[record.monitor, record.alarm] = escalation
            else:
                self._writer.commit([SavedEscalation(record.monitor, record.alarm, None)])
        self._policy.restore(escalations)

    def _load(self, data: bytes, kind: type[Timed]) -> Timed | None:
        """With its times on this boot's clock. If no clock can say how old it is, it is overdue."""
        try:
            stamp, packed = state.load(data, tuple[Stamp, msgspec.Raw])
            value = state.unpack(packed, kind)
        except InputError:
            return None
        now = clocks.stamp()
        gap_s = clocks.seconds_between(stamp, now)
        value.shift(-math.inf if gap_s is None else now.since_boot_s - gap_s - stamp.since_boot_s)
        return value


def _dump(value: Message | Escalation) -> bytes:
    return state.dump((clocks.stamp(), value))


def _delivery(message: Message, outcome: DeliveryState) -> Delivery:
    attempts = message.attempts + (outcome == "delivered")
    content = _dump(message) if outcome == "pending" else None
    return Delivery(message.event.id, message.channel, outcome, attempts, clocks.now_label(), content)

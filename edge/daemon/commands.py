"""Requests from people, by MQTT or by the control socket. Both do the same things, and all is journalled."""

import logging
import time
from collections import Counter
from collections.abc import Callable

import msgspec

from edge.control.protocol import AskProgress, AskStatus, GiveCommand, Reply, Request, SendTest
from edge.control.status import SiteStatus
from edge.core.errors import InputError
from edge.core.messages import Command, Event
from edge.daemon.outputs import DaemonOutputs
from edge.daemon.site import Site
from edge.mqtt.connection import Incoming
from edge.mqtt.publisher import MAX_COMMAND_BYTES

log = logging.getLogger(__name__)

MAX_NOTE_LENGTH = 500
COMPLAINT_INTERVAL_S = 10.0


class CommandHandler:
    def __init__(
        self, site: Site, outputs: DaemonOutputs, report: Callable[[], SiteStatus], counters: Counter[str]
    ) -> None:
        self._site, self._outputs, self._report, self._counters = site, outputs, report, counters
        self._complaint_due_s = 0.0

    def answer(self, request: Request, user: str) -> Reply:
        try:
            match request:
                case AskStatus():
                    return Reply(report=self._report())
                case GiveCommand(target, command, via):
                    return Reply(events=self._obey(target, command, f"{user} through {via}"))
                case SendTest(monitor, alarm):
                    events = self._outputs.tell(monitor, self._site.test_events(monitor, alarm))
                    self._note(monitor, f"test-alarm from {user}")
                    return Reply(events=events)
                case AskProgress(event):
                    waiting_for = self._outputs.waiting_for(event)
                    problems = self._outputs.problems(time.monotonic()).values()
                    return Reply(
                        waiting_for=waiting_for, problems=[p for reasons in problems for p in reasons]
                    )
        except InputError as error:
            return Reply(refusal=str(error))

    def hear(self, message: Incoming) -> None:
        if message.retained:  # It would be obeyed again at every connect, for ever.
            self._ignore("retained", message, "it is retained")
        elif len(message.payload) > MAX_COMMAND_BYTES:
            self._ignore("malformed", message, f"it is longer than {MAX_COMMAND_BYTES} bytes")
        else:
            try:
                command = msgspec.json.decode(message.payload, type=Command)
            except (ValueError, msgspec.DecodeError, RecursionError) as error:
                self._ignore("malformed", message, str(error))
            else:
                self.answer(GiveCommand(message.topic.split("/")[-2], command, "MQTT"), "someone")

    def _obey(self, target: str, command: Command, origin: str) -> list[Event]:
        what = f"{msgspec.json.encode(command).decode()} from {origin}"
        try:
            obeyed = self._site.command(target, command)
        except InputError as error:
            self._counters["refused"] += 1
            self._note(target, f"{what} was refused: {error}", soon=False)
            raise
        self._counters["obeyed"] += 1
        self._note(target, what)
        told = []
        for name, events in obeyed.items():
            told += self._outputs.tell(name, events)
            if command.command != "acknowledge":  # The only one that cannot move a later alarm.
                self._outputs.logbook.restart_recorder(name)
        return told

    def _note(self, target: str, message: str, soon: bool = True) -> None:
        target, message = _one_line(target), _one_line(message)
        log.info("%s: %s", target, message)
        self._outputs.logbook.note("command", target, message, soon)

    def _ignore(self, counter: str, message: Incoming, why: str) -> None:
        self._counters[counter] += 1
        if time.monotonic() >= self._complaint_due_s:
            self._complaint_due_s = time.monotonic() + COMPLAINT_INTERVAL_S
            log.warning("%s", _one_line(f"ignored a command on {message.topic}: {why}"))


def _one_line(text: str) -> str:
    """What a stranger wrote must not pass for a line of the log."""
    return "".join(character if character.isprintable() else " " for character in text[:MAX_NOTE_LENGTH])

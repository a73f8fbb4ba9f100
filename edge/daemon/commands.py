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
from edge.core.text import one_line
from edge.daemon.outputs import DaemonOutputs
from edge.daemon.site import Site
from edge.mqtt.connection import Incoming
from edge.mqtt.publisher import MAX_COMMAND_BYTES

log = logging.getLogger(__name__)

MAX_NOTE_LENGTH = 500
WARNING_INTERVAL_S = 10.0


class CommandHandler:
    def __init__(
        self, site: Site, outputs: DaemonOutputs, report: Callable[[], SiteStatus], counters: Counter[str]
    ) -> None:
        self._site, self._outputs, self._report, self._counters = site, outputs, report, counters
        self._warning_due_s = 0.0

    def answer(self, request: Request, user: str) -> Reply:
        try:
            match request:
                case AskStatus():
                    return Reply(report=self._report())
                case GiveCommand(target, command, via):
                    return Reply(events=self._execute(target, command, f"{user} through {via}"))
                case SendTest(monitor, alarm):
                    events = self._outputs.emit(monitor, self._site.test_events(monitor, alarm))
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

    def receive(self, message: Incoming) -> None:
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

    def _execute(self, target: str, command: Command, origin: str) -> list[Event]:
        what = f"{msgspec.json.encode(command).decode()} from {origin}"
        try:
            obeyed = self._site.command(target, command)
        except InputError as error:
            self._counters["refused"] += 1
            self._note(target, f"{what} was refused: {error}", soon=False)
            raise
        self._counters["obeyed"] += 1
        self._note(target, what)
        emitted = []
        for name, events in obeyed.items():
            emitted += self._outputs.emit(name, events)
            if command.command != "acknowledge":  # The only one that cannot move a later alarm.
                self._outputs.recorder.restart_black_box(name)
        return emitted

    def _note(self, target: str, message: str, soon: bool = True) -> None:
        target, message = one_line(target[:MAX_NOTE_LENGTH]), one_line(message[:MAX_NOTE_LENGTH])
        log.info("%s: %s", target, message)
        self._outputs.recorder.note("command", target, message, soon)

    def _ignore(self, counter: str, message: Incoming, why: str) -> None:
        self._counters[counter] += 1
        if time.monotonic() >= self._warning_due_s:
            self._warning_due_s = time.monotonic() + WARNING_INTERVAL_S
            log.warning("%s", f"ignored a command on {message.topic}: {why}"[:MAX_NOTE_LENGTH])

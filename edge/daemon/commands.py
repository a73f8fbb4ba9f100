"""Requests from people, by MQTT or by the control socket. Both do the same things, and all is journalled."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from edge.control.protocol import AskProgress, AskStatus, GiveCommand, Reply, Request, SendTest
from edge.control.status import SiteStatus
from edge.core.errors import InputError
from edge.core.messages import Command, Event
from edge.core.text import one_line
from edge.daemon.inbox import Inbox
from edge.daemon.outputs import DaemonOutputs
from edge.daemon.site import Site
from edge.mqtt.connection import Incoming
from edge.mqtt.publisher import MAX_COMMAND_BYTES
from edge.storage.reader import Reader

log = logging.getLogger(__name__)

MAX_JOURNAL_LENGTH = 1000
MAX_LOOKUPS = 32
ONSETS = ("raised", "suppressed")
STRANGER = "someone"
WARNING_INTERVAL_S = 10.0


class CommandHandler:
    def __init__(
        self,
        site: Site,
        outputs: DaemonOutputs,
        report: Callable[[], SiteStatus],
        counters: Counter[str],
        inbox: Inbox,
        reader: Reader,
    ) -> None:
        self._site, self._outputs, self._report, self._counters = site, outputs, report, counters
        self._inbox, self._reader = inbox, reader
        self._lookups = threading.Semaphore(MAX_LOOKUPS)
        self._warning_due_s = 0.0

    def serve(self, request: Request, user: str) -> Reply:
        """From any thread but the loop's, which must not wait for the disk."""
        onset = None
        if isinstance(request, GiveCommand) and (command := request.command).command == "mark":
            onset = self._latest_onset(request.target, command)
        return self._inbox.call(lambda: self._answer(request, user, onset))

    def _latest_onset(self, monitor: str, command: Command) -> Event | None:
        """Memory first: a slow or full disk would give an earlier occurrence as the latest."""
        for event in reversed(self._outputs.writer.uncommitted_events()):
            is_meant = command.alarm in (None, event.alarm) and command.occurrence in (None, event.occurrence)
            if is_meant and event.monitor == monitor and event.event in ONSETS and not event.test:
                return event
        with suppress(InputError):  # The present occurrence can be marked without the disk.
            return self._reader.latest_onset(monitor, command.alarm, command.occurrence)
        return None

    def _answer(self, request: Request, user: str, onset: Event | None = None) -> Reply:
        try:
            match request:
                case AskStatus():
                    return Reply(report=self._report())
                case GiveCommand(target, command, via):
                    origin = f"{user} through {via}"
                    return Reply(events=self._execute(target, command, origin, user, onset))
                case SendTest(monitor, alarm):
                    events = self._outputs.emit(monitor, self._site.test_events(monitor, alarm))
                    self._note(monitor, f"test-alarm from {user}")
                    return Reply(events=events)
                case AskProgress(event):
                    return self._outputs.progress(event)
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
                self._obey_message(GiveCommand(message.topic.split("/")[-2], command, "MQTT"))

    def _obey_message(self, request: GiveCommand) -> None:
        def look_up() -> None:
            with suppress(TimeoutError):
                self.serve(request, STRANGER)
            self._lookups.release()

        if request.command.command != "mark":
            self._answer(request, STRANGER)
        elif self._lookups.acquire(blocking=False):
            threading.Thread(target=look_up, daemon=True).start()
        else:
            self._counters["dropped"] += 1

    def _execute(
        self, target: str, command: Command, origin: str, user: str, onset: Event | None
    ) -> list[Event]:
        what = f"{msgspec.json.encode(command).decode()} from {origin}"
        command = replace(command, by=command.by or (origin if user == STRANGER else user))
        try:
            if command.command == "mark":
                obeyed = {target: self._site.mark(target, command, onset)}
            else:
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
            if command.command not in ("acknowledge", "mark"):  # These cannot move a later alarm.
                self._outputs.recorder.restart_black_box(name)
        return emitted

    def _note(self, target: str, message: str, soon: bool = True) -> None:
        target, message = one_line(target[:MAX_JOURNAL_LENGTH]), one_line(message[:MAX_JOURNAL_LENGTH])
        log.info("%s: %s", target, message)
        self._outputs.recorder.note("command", target, message, soon)

    def _ignore(self, counter: str, message: Incoming, why: str) -> None:
        self._counters[counter] += 1
        if time.monotonic() >= self._warning_due_s:
            self._warning_due_s = time.monotonic() + WARNING_INTERVAL_S
            log.warning("%s", f"ignored a command on {message.topic}: {why}"[:MAX_JOURNAL_LENGTH])

"""The daemon: sources in, monitors, outputs out. This thread never waits for a disk, a broker or a client."""

import logging
import sys
import time
from collections import Counter
from datetime import datetime

from edge.config.site import Config
from edge.control.server import ControlServer
from edge.daemon.commands import CommandHandler
from edge.daemon.inbox import Inbox
from edge.daemon.inputs import Inputs
from edge.daemon.outputs import DaemonOutputs
from edge.daemon.site import Site
from edge.daemon.status import StatusCollector
from edge.daemon.systemd import SystemdNotifier
from edge.mqtt.connection import Incoming
from edge.storage.reader import Reader

log = logging.getLogger(__name__)

TICK_S = 0.23
"""Just under a long pause in reading, so that the wake-up after one finds a tick due."""
TICK_SLACK_S = 0.05
"""A tick waits this long for a source to wake the loop, as each wake-up costs more than a tick."""
SWITCH_S = 0.0005
"""How long a busy loop makes the storage and MQTT threads wait after each of their system calls."""


class Daemon:
    def __init__(self, config: Config, inbox: Inbox) -> None:
        self._inbox = inbox
        self._systemd = SystemdNotifier()
        self._commands = Counter(obeyed=0, refused=0, retained=0, malformed=0, dropped=0)
        self._site = Site(config)
        self._inputs = Inputs(config)
        self._outputs = DaemonOutputs(config, self._site, self._on_message)
        self._status = StatusCollector(config, self._site, self._inputs, self._outputs, self._commands)
        reader = Reader(config.paths.database)
        self._handler = CommandHandler(
            self._site, self._outputs, self._status.report, self._commands, inbox, reader
        )
        self._control = ControlServer(config.paths.socket, self._handler.serve)

    def run(self) -> None:
        sys.setswitchinterval(SWITCH_S)
        try:
            self._site.apply_quiet_hours(datetime.now())
            self._read_sources(everything=True)  # This opens the ports.
            self._outputs.start()
            self._systemd.notify("READY=1")
            log.info("ready")
            tick_due_s = 0.0
            while not self._inbox.stop_requested:
                has_requests = self._inputs.wait(tick_due_s + TICK_SLACK_S, self._inbox.wakeup_fd)
                now_s = time.monotonic()
                # Before a tick, every source is read: what waits at a port is not silence.
                self._read_sources(everything=now_s >= tick_due_s)
                if has_requests:
                    self._inbox.work()
                if now_s >= tick_due_s:
                    self._tick(now_s)
                    tick_due_s = now_s + TICK_S
            self._read_sources(everything=True)
        finally:
            self._systemd.notify("STOPPING=1")
            self._control.close()
            self._outputs.stop()
            self._inputs.close()

    def _read_sources(self, everything: bool) -> None:
        for source, samples, now_s in self._inputs.read(everything):
            if outputs := self._site.feed(source, samples, now_s):
                self._outputs.dispatch(outputs, now_s)
                self._inputs.slice_closed(source, now_s)

    def _tick(self, now_s: float) -> None:
        self._site.apply_quiet_hours(datetime.now())
        self._site.heard_monotonic_s.update(dict.fromkeys(self._inputs.alive_in_silence(), now_s))
        self._outputs.dispatch(self._site.tick(now_s, self._outputs.reasons(now_s)), now_s)
        self._outputs.tick(now_s)
        self._inputs.log_changes(now_s)
        self._status.publish_health(now_s)
        self._systemd.feed_watchdog(now_s)

    def _on_message(self, message: Incoming) -> None:
        if not self._inbox.post(lambda: self._handler.receive(message)):
            self._commands["dropped"] += 1

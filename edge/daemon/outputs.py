"""Downstream of the monitors: database, broker, notifications and heartbeat. No call waits for one."""

import logging
import time
from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from edge.alarms.system import COMMAND_FAILURE
from edge.config.site import Config
from edge.control.protocol import Reply
from edge.core.messages import Event
from edge.daemon import clocks
from edge.daemon.alive import AliveFile, read_alive
from edge.daemon.discovery import discovery_messages
from edge.daemon.health_alarms import Reasons
from edge.daemon.notifying import Notifier
from edge.daemon.outages import OutageJournal
from edge.daemon.publishing import StatePublisher
from edge.daemon.recording import SiteRecorder
from edge.daemon.restoring import restore
from edge.daemon.site import Outputs, Site
from edge.monitor.monitor import Slice
from edge.mqtt.connection import Incoming
from edge.mqtt.home_assistant import Discovery
from edge.mqtt.publisher import Publisher
from edge.mqtt.settings import load_credentials
from edge.mqtt.topics import Topics
from edge.notify.heartbeat import Heartbeat
from edge.storage.writer import Writer

log = logging.getLogger(__name__)

STOP_S = 1.5


class DaemonOutputs:
    def __init__(self, config: Config, site: Site, on_message: Callable[[Incoming], None]) -> None:
        """Restores the site from the database."""
        self._site_name = config.site
        self.writer = writer = Writer(config.paths.database, config.storage, has_broker=bool(config.mqtt))
        self.publisher: Publisher | None = None
        self.state_publisher: StatePublisher | None = None
        if config.mqtt:
            credentials = load_credentials(config.mqtt, config.folder)
            self.publisher = Publisher(
                config.mqtt,
                credentials,
                Topics(config.site),
                writer.outbox.offers,
                writer.mark_delivered,
                on_message,
            )
            writer.on_offer = self.publisher.wake
        saved = writer.start()
        alive = read_alive(config.paths.alive)
        self.outages = OutageJournal(writer, saved.checkpoints.values(), alive)
        restore(site, saved, writer, alive)
        self.recorder = SiteRecorder(site, writer, AliveFile(config.paths.alive), time.monotonic())
        for name in site.members if saved.damaged else ():  # A second crash must not bring stale states back.
            self.recorder.commit(name, [])
        self.notifier = Notifier(config, site, writer, saved)
        self.heartbeat = Heartbeat(config.heartbeat, config.site, config.folder) if config.heartbeat else None
        if config.mqtt and self.publisher:
            self.state_publisher = StatePublisher(
                site, self.recorder, self.publisher, config.mqtt.belief_interval_s
            )
            if config.mqtt.home_assistant:
                discovery = Discovery(config.mqtt.discovery_prefix, self.publisher.topics)
                for topic, payload in discovery_messages(discovery, site, saved.checkpoints).items():
                    self.publisher.retain(topic, payload, urgent=False)
            # After their entities, which cannot read an empty state.
            self.state_publisher.retract(saved.checkpoints)

    def start(self) -> None:
        self.notifier.start()
        if self.publisher:
            self.publisher.start()

    def dispatch(self, outputs: Outputs, monotonic_s: float) -> None:
        for monitor, output in outputs:  # Every alarm goes ahead of any belief.
            if output.events:
                output.events[:] = self.emit(monitor, output.events)
        for monitor, output in outputs:
            self.recorder.record(monitor, output)
            if output.slices:
                self._beat(output.slices[-1], monotonic_s)
                if self.state_publisher:
                    self.state_publisher.beliefs(monitor, monotonic_s)

    def emit(self, monitor: str, events: Sequence[Event]) -> list[Event]:
        """Commit the monitor's state with these events, and pass them on. Returns them with their time."""
        label = clocks.now_label()
        stamped = [msgspec.structs.replace(event, time=label, site=self._site_name) for event in events]
        if (
            self.state_publisher
        ):  # First, so that whoever receives the event finds the retained state up to date.
            self.state_publisher.alarms(monitor)
        messages, records = self.notifier.plan(stamped)
        self.recorder.commit(monitor, [*stamped, *records])
        self.notifier.send(messages)
        for event in stamped:
            reasons = f": {'; '.join(event.because)}" if event.event == "raised" and event.because else ""
            log.info("%s: %s %s%s", monitor, event.alarm, event.event, reasons)
        return stamped

    def tick(self, monotonic_s: float) -> None:
        self.notifier.tick()
        self.outages.tick()
        self.recorder.tick(monotonic_s)
        if self.state_publisher:
            self.state_publisher.tick(monotonic_s)

    def reasons(self, monotonic_s: float) -> Reasons:
        """What is wrong, by system alarm."""
        found = self.notifier.problems()
        if self.heartbeat and self.heartbeat.problem:
            found[COMMAND_FAILURE] = [*(found[COMMAND_FAILURE] or ()), self.heartbeat.problem]
        causes = {"storage_failure": self.writer.problem(monotonic_s)}
        if self.publisher:
            causes |= {
                "broker_refusal": self.publisher.problems.refusal,
                "broker_unreachable": self.publisher.problems.outage,
            }
        found |= {alarm: [cause] for alarm, cause in causes.items() if cause}
        if self.publisher and not self.publisher.problems.has_tried:
            found |= {"broker_refusal": None, "broker_unreachable": None}
        return found

    def problems(self, monotonic_s: float) -> list[str]:
        return [reason for reasons in self.reasons(monotonic_s).values() for reason in reasons or ()]

    def progress(self, test: Event) -> Reply:
        waiting_for, channels = self.notifier.progress(test)
        busy = {"the database": self.writer.holds(test), "the broker": self.writer.outbox.holds(test)}
        return Reply(
            waiting_for=[part for part in busy if busy[part]] + [f'channel "{name}"' for name in waiting_for],
            problems=self.problems(time.monotonic()),
            channels=channels,
        )

    def stop(self) -> None:
        began_s = time.monotonic()
        self.recorder.close()
        if self.publisher:
            self.publisher.stop(STOP_S / 2)
        self.notifier.stop(began_s + STOP_S * 2 / 3)
        if self.heartbeat:
            self.heartbeat.program.kill()
        self.writer.stop(began_s + STOP_S - time.monotonic())

    def _beat(self, filtered: Slice, monotonic_s: float) -> None:
        """The heartbeat runs only after a slice with readings in it."""
        if (
            self.heartbeat
            and self.heartbeat.is_due(monotonic_s)
            and np.isfinite(filtered.samples.values).any()
        ):
            self.heartbeat.beat(monotonic_s)

"""Downstream of the monitors: database, broker and local commands. No call waits for any of them."""

import logging
import time
from collections.abc import Callable, Sequence

import msgspec

from edge.config.site import Config
from edge.core.messages import Event
from edge.daemon import clocks
from edge.daemon.discovery import discovery_messages
from edge.daemon.health_alarms import Reasons
from edge.daemon.local_commands import LocalCommands
from edge.daemon.publishing import StatePublisher
from edge.daemon.recording import SiteRecorder
from edge.daemon.site import Outputs, Site
from edge.mqtt.connection import Incoming
from edge.mqtt.home_assistant import Discovery
from edge.mqtt.publisher import Publisher
from edge.mqtt.settings import load_credentials
from edge.mqtt.topics import Topics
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
        self.recorder = SiteRecorder(site, writer, saved, time.monotonic())
        self.local_commands = LocalCommands(config)
        if config.mqtt and self.publisher:
            self.state_publisher = StatePublisher(
                site, self.recorder, self.publisher, config.mqtt.belief_interval_s
            )
            if config.mqtt.home_assistant:
                discovery = Discovery(config.mqtt.discovery_prefix, self.publisher.topics)
                for topic, payload in discovery_messages(discovery, site, saved).items():
                    self.publisher.retain(topic, payload, urgent=False)
            self.state_publisher.retract(saved)  # After their entities, which cannot read an empty state.

    def start(self) -> None:
        if self.publisher:
            self.publisher.start()

    def dispatch(self, outputs: Outputs, monotonic_s: float) -> None:
        for monitor, output in outputs:  # Every alarm goes ahead of any belief.
            if output.events:
                output.events[:] = self.emit(monitor, output.events)
        for monitor, output in outputs:
            self.recorder.record(monitor, output)
            if output.slices:
                self.local_commands.beat(output.slices[-1], monotonic_s)
                if self.state_publisher:
                    self.state_publisher.beliefs(monitor, output.slices[-1], monotonic_s)

    def emit(self, monitor: str, events: Sequence[Event]) -> list[Event]:
        """Commit the monitor's state with these events, and pass them on. Returns them with their time."""
        label = clocks.now_label()
        stamped = [msgspec.structs.replace(event, time=label, site=self._site_name) for event in events]
        if (
            self.state_publisher
        ):  # First, so that whoever receives the event finds the retained state up to date.
            self.state_publisher.alarms(monitor)
        self.recorder.commit(monitor, stamped)
        for event in stamped:
            self.local_commands.notify(event)
            reasons = f": {'; '.join(event.because)}" if event.event == "raised" and event.because else ""
            log.info("%s: %s %s%s", monitor, event.alarm, event.event, reasons)
        return stamped

    def tick(self, monotonic_s: float) -> None:
        self.recorder.tick(monotonic_s)
        if self.state_publisher:
            self.state_publisher.tick(monotonic_s)

    def problems(self, monotonic_s: float) -> dict[str, list[str]]:
        """What is wrong, by system alarm."""
        reasons = {"storage_failure": self.writer.problem(monotonic_s)}
        if self.publisher:
            reasons |= {"broker_refusal": self.publisher.refusal, "broker_unreachable": self.publisher.outage}
        found = {alarm: [reason] for alarm, reason in reasons.items() if reason}
        return found | {"command_failure": self.local_commands.problems}

    def reasons(self, monotonic_s: float) -> Reasons:
        unknown = (
            ("broker_refusal", "broker_unreachable")
            if self.publisher and not self.publisher.has_tried
            else ()
        )
        return {**self.problems(monotonic_s), **dict.fromkeys(unknown)}

    def waiting_for(self, event: Event) -> list[str]:
        busy = {
            "the database": self.writer.holds(event),
            "the broker": self.writer.outbox.holds(event),
            "a local command": self.local_commands.notifying,
        }
        return [part for part, is_busy in busy.items() if is_busy]

    def stop(self) -> None:
        deadline_s = time.monotonic() + STOP_S
        self.recorder.close()
        if self.publisher:
            self.publisher.stop(STOP_S / 2)
        self.writer.stop(max(0.0, deadline_s - time.monotonic()))
        self.local_commands.stop(deadline_s)

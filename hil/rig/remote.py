"""The rig for a device under test: bytes go out of serial ports, and only its broker tells what it did."""

import math
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import get_args

from msgspec.structs import replace

from edge.config.site import load_config
from edge.control.status import Health
from edge.core.errors import InputError, suggest
from edge.core.messages import Command
from edge.mqtt.settings import MqttSettings, load_credentials
from firmware_bridge.settings import TIME_COLUMN, SourceSettings, StreamFormat
from hil.rig.link import Link, open_link
from hil.rig.plan import Plan
from hil.rig.playback import Playback, play, received
from hil.rig.scenario import DeviceTable
from hil.rig.seen import RigFailure, Seen
from hil.rig.subscriber import TIMEOUT_S, Subscriber
from hil.rig.verdict import ROWS_IN_TRANSIT
from hil.rig.wires import SerialWire

NOTICING_S = 3.0
"""A slice waits this long for a source that has gone silent, at most."""
OPENING_SILENCE_S = 1.0
"""A sensor_fault this early is about the silence before the scenario."""


class RemoteRig:
    """A copy of the device's config says how to speak to it, and how to log in to its broker."""

    name = "serial"

    def __init__(
        self,
        config_path: Path,
        ports: Sequence[str],
        monitor: str | None,
        speed: float,
        broker: MqttSettings | None,
        relearn: bool,
    ) -> None:
        config = load_config(config_path)
        monitors = {plan.name: plan for plan in config.monitors}
        if monitor is None and len(monitors) > 1:
            raise InputError(f"{config_path}: has several monitors, so name one. {suggest('', monitors)}")
        if monitor is not None and monitor not in monitors:
            raise InputError(f'{config_path}: has no monitor "{monitor}". {suggest(monitor, monitors)}')
        if config.mqtt is None:
            raise InputError(f"{config_path}: has no [mqtt], so the rig would have no broker to watch.")
        self._monitor = monitors[monitor] if monitor else config.monitors[0]
        sources = {source.name: source for source in config.sources}
        self._sources = [sources[feed.source] for feed in self._monitor.feeds]
        if len(ports) != len(self._sources):
            names = ", ".join(source.name for source in self._sources)
            raise InputError(
                f'{config_path}: monitor "{self._monitor.name}" needs a port for each of: {names}.'
            )
        for source in self._sources:
            if source.format not in get_args(StreamFormat) or source.columns[:1] not in ((), (TIME_COLUMN,)):
                raise InputError(
                    f'{config_path}: source "{source.name}": the rig cannot speak its format. '
                    'It sends frames, jsonl and csv, with "t" as the first of any columns.'
                )
        self._site, self._ports, self._speed, self._relearn = config.site, ports, speed, relearn
        self._broker = reached_at(broker, config.mqtt) if broker else config.mqtt
        self._credentials = load_credentials(self._broker, config.folder)

    def skip_reason(self, plan: Plan) -> str | None:
        if plan.profile.name != self._monitor.profile.name:
            return f'it is for "{plan.profile.name}", and the device runs "{self._monitor.profile.name}"'
        if len(plan.devices) != len(self._sources):
            return f"it needs {len(plan.devices)} ports, and the device's monitor has {len(self._sources)}"
        if plan.scenario.monitor:
            return "its [monitor] table cannot be applied to another device"
        if plan.scenario.broker_outages:
            return "another device cannot be cut off from its broker"
        if plan.scenario.crashes:
            return "the rig cannot kill the daemon of another device"
        if plan.scenario.notify:
            return "the rig cannot hear the messages of another device"
        if plan.firmware or plan.capture:
            sent, read = plan.devices[0].format, {source.format for source in self._sources}
            return None if read == {sent} else f'it sends "{sent}", which the device does not read'
        unknown = [
            c for source in self._sources for c in source.channels or () if c not in plan.world.channels
        ]
        return f'it has no channel for the device\'s column "{unknown[0]}"' if unknown else None

    def run(self, plan: Plan, folder: Path) -> Seen:
        with ExitStack() as stack:
            links, wires = [], {}
            for device, source, port in zip(plan.devices, self._sources, self._ports, strict=True):
                links.append(_link(plan, device, source, folder, stack))
                wires[device.name] = stack.enter_context(closing(SerialWire(port, source)))
            playback = Playback(self._monitor.name, plan, links)
            subscriber = Subscriber(self._broker, self._credentials, self._site, folder / "mqtt.log")
            stack.callback(subscriber.close)
            before = self._prepare(plan, subscriber)
            left_on = [
                a for (m, a), status in subscriber.alarms.items() if m == playback.monitor and status.active
            ]
            subscriber.events.clear()
            subscriber.beliefs.clear()
            errors = []
            try:
                for _ in play([playback], wires, subscriber, self._speed):
                    if not subscriber.online:
                        raise RigFailure(f"the device went offline at {subscriber.now_s:.1f} s")
                subscriber.wait_until(
                    lambda: self._reported(playback, before, subscriber),
                    "the device did not report reading all rows",
                )
            except (RigFailure, ChildProcessError) as failure:
                errors.append(str(failure))
            seen = self._seen(playback, before, subscriber)
            cleared = {timed.event.alarm for timed in seen.events if timed.event.event == "cleared"}
            stale = [
                f"{alarm} was on before the start, and never cleared"
                for alarm in left_on
                if alarm not in cleared
            ]
            seen.errors += errors + stale
            return seen

    def _prepare(self, plan: Plan, subscriber: Subscriber) -> Health:
        """Rows from an earlier run, and the alarms about their end, must not count."""
        subscriber.wait_until(lambda: self._idle(subscriber), f'site "{self._site}" was not online and idle')
        first = subscriber.health
        assert first
        channels = self._monitor.profile.channels
        limits_s = [channels[name].stale_s for name in channels.keys() & set(plan.world.channels)]
        noticed_s = max((limit_s for limit_s in limits_s if limit_s < TIMEOUT_S), default=0) + NOTICING_S
        silent_s = min(first.sources[source.name].silent_s or math.inf for source in self._sources)
        subscriber.listen(time.monotonic() + max(0, noticed_s - silent_s))
        if self._relearn:
            # A monitor that has learned nothing refuses, which is as good.
            subscriber.command(self._monitor.name, Command(command="relearn"))
            subscriber.wait_until(
                lambda: (subscriber.health or first).counters["commands"] != first.counters["commands"],
                "the device did not get the command to relearn",
            )
        return subscriber.health or first

    def _idle(self, subscriber: Subscriber) -> bool:
        if not (subscriber.online and subscriber.health):
            return False
        if unknown := {source.name for source in self._sources} - subscriber.health.sources.keys():
            raise RigFailure(f'the device has no source "{unknown.pop()}", so it runs another config')
        return not any(subscriber.health.sources[source.name].live for source in self._sources)

    def _reported(self, playback: Playback, before: Health, subscriber: Subscriber) -> bool:
        read = self._rows_read(playback, before, subscriber)
        enough = all(read[link.device.name] >= link.intact_rows - ROWS_IN_TRANSIT for link in playback.links)
        return (
            enough
            and self._idle(subscriber)
            and subscriber.health is not None
            and not subscriber.health.outbox
        )

    def _rows_read(self, playback: Playback, before: Health, subscriber: Subscriber) -> dict[str, int]:
        after = subscriber.health or before
        return {
            link.device.name: after.sources[source.name].samples - before.sources[source.name].samples
            for link, source in zip(playback.links, self._sources, strict=True)
        }

    def _seen(self, playback: Playback, before: Health, subscriber: Subscriber) -> Seen:
        # The device's timeline began long ago. No belief can arrive before its samples were sent,
        # so the one that came soonest shows where on that timeline the scenario started.
        live = (
            b for b in subscriber.beliefs if b.monitor == playback.monitor and 0 < b.at_s < subscriber.now_s
        )
        start_t = max((b.message.t - b.at_s for b in live), default=before.t.get(playback.monitor, 0.0))
        seen = received(playback, subscriber, lambda t: max(0.0, t - start_t))
        seen.events = [
            timed
            for timed in seen.events
            if (timed.event.alarm, timed.event.event) != ("sensor_fault", "raised")
            or timed.at_s > OPENING_SILENCE_S
        ]
        seen.rows_read = self._rows_read(playback, before, subscriber)
        after = subscriber.health or before
        earlier, later = (health.counters["monitors"].get("samples", 0) for health in (before, after))
        seen.rows_filtered = later - earlier
        seen.filtered_until_s = after.t.get(playback.monitor, 0.0) - start_t
        obeyed = after.counters["commands"]["obeyed"] - before.counters["commands"]["obeyed"]
        if obeyed < (sent := len(playback.plan.scenario.commands)):
            seen.errors.append(f"the device obeyed only {obeyed} of {sent} commands")
        return seen


def reached_at(address: MqttSettings, devices_own: MqttSettings) -> MqttSettings:
    """The device's broker by another address. A login goes there in clear only if the config says so."""
    tls = devices_own.tls if devices_own.username else devices_own.uses_tls
    return replace(devices_own, host=address.host, port=address.port or devices_own.port, tls=tls)


def _link(plan: Plan, device: DeviceTable, source: SourceSettings, folder: Path, stack: ExitStack) -> Link:
    if not (plan.firmware or plan.capture):
        device = replace(device, format=source.format, channels=source.channels or device.channels)
    return open_link(plan, replace(device, link="serial"), folder, stack, source.t_unit)

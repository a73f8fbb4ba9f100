"""The real daemon as a process, between the rig's wires and a broker."""

import math
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import tomli_w

from edge.config.paths import locate
from edge.control.client import DaemonUnreachable, fetch_status
from edge.control.status import SiteStatus
from edge.mqtt.settings import Credentials, MqttSettings
from hil.rig.broker import LOOPBACK, Relay, embedded_broker
from hil.rig.link import RECOVERY_S
from hil.rig.plan import monitor_table
from hil.rig.playback import Playback, play, received
from hil.rig.recipients import Recipients
from hil.rig.scenario import DeviceTable
from hil.rig.seen import RigFailure, Seen
from hil.rig.servers import ProgramWire, Rfc2217Wire, SocketWire
from hil.rig.subscriber import Subscriber
from hil.rig.wires import PtyWire, TopicWire

_EDGEMON = """\
import os, signal, threading
from edge.cli.main import main
threading.Thread(target=lambda: os.read(0, 1) or os.kill(os.getpid(), signal.SIGTERM), daemon=True).start()
main(prog_name="edgemon")
"""
EDGEMON = (sys.executable, "-P", "-c", _EDGEMON)
"""Not the script on PATH, which may belong to another installation. Its standard input must be a pipe:
it stops when that closes, so that it does not outlive a rig that is killed."""
IN_TRANSIT_S = 0.5
"""A link that has delivered nothing for this long holds nothing more."""
_SERVERS = {"socket": SocketWire, "rfc2217": Rfc2217Wire, "command": ProgramWire}


class LocalSite:
    """Everything that it starts ends with `stack`. Without a broker, it embeds one."""

    def __init__(
        self,
        playbacks: Sequence[Playback],
        folder: Path,
        broker: MqttSettings | None,
        stack: ExitStack,
        site: str = "",
        notify: Sequence[Mapping[str, object]] = (),
    ) -> None:
        self.config = folder / "site.toml"
        site = site or f"rig-{uuid.uuid4().hex[:10]}"
        self.broker = broker or stack.enter_context(embedded_broker())
        self.subscriber = stack.enter_context(
            closing(Subscriber(self.broker, Credentials(), site, folder / "mqtt.log"))
        )
        devices = [(playback.plan, link.device) for playback in playbacks for link in playback.links]
        self._wires = {d.name: stack.enter_context(closing(self._wire(d, site, folder))) for _, d in devices}
        self._recipients = Recipients(
            [step for each in playbacks for step in each.plan.scenario.notify], folder
        )
        if broker:
            stack.callback(self._erase_site)
        self._relay = stack.enter_context(closing(Relay(self.broker)))
        mqtt = {
            "host": LOOPBACK,
            "port": self._relay.port,
            "protocol": self.broker.protocol,
            "belief_interval_s": 0,
        }
        document = {
            "site": site,
            "signal_packages": sorted({name for each in playbacks for name in each.plan.profile.packages}),
            "mqtt": mqtt,
            "notify": [*notify, *self._recipients.tables()],
            "source": [plan.source_table(d, self._wires[d.name].location) for plan, d in devices],
            "monitor": [
                monitor_table(
                    playback.plan.scenario, playback.monitor, [link.device.name for link in playback.links]
                )
                for playback in playbacks
            ],
        }
        self.config.write_text(tomli_w.dumps(document), encoding="utf-8")
        self.paths = locate(self.config)
        self._log = folder / "daemon.log"
        self._stack = stack.enter_context(ExitStack())
        self._start_daemon()
        self._before_crashes: list[SiteStatus] = []
        """A daemon's counters end with it."""
        self._restart_s: float | None = None
        self._is_starting = False
        stack.callback(self._stop_daemon)

    def wait_until_ready(self) -> None:
        def online() -> bool:
            self._require_daemon()
            return self.subscriber.online

        self.subscriber.wait_until(online, "the daemon did not come online")
        self.subscriber.wait_until(self._probe_links, "the daemon did not connect to its sources")

    def play(self, playbacks: Sequence[Playback], speed: float) -> Iterator[float]:
        outages = [outage for playback in playbacks for outage in playback.plan.scenario.broker_outages]
        crashes = sorted((c for each in playbacks for c in each.plan.scenario.crashes), key=lambda c: c.at_s)
        for now_s in play(playbacks, self._wires, self.subscriber, speed):
            while crashes and crashes[0].at_s <= now_s and not self._is_down():
                self._crash(now_s + crashes.pop(0).for_s)
            if self._restart_s is not None and now_s >= self._restart_s:
                self._restart_s, self._is_starting = None, True
                self._start_daemon()
            if self._is_down():
                for link in (link for playback in playbacks for link in playback.links):
                    link.excuse_until(now_s + RECOVERY_S)
            if self._restart_s is None:
                self._require_daemon()
            self._recipients.switch(now_s)
            self._relay.switch(on=not any(outage.covers(now_s) for outage in outages))
            self._recipients.collect(now_s)
            yield now_s

    def settle(self) -> SiteStatus:
        """Wait until all that was sent has been filtered, and all that came of it has been received."""
        self._relay.switch(on=True)
        self._recipients.switch(math.inf)
        if self._is_down():
            raise RigFailure("the daemon was not back from its crash by the end")
        self._drain()
        self.subscriber.wait_until(self._has_every_command, "the daemon did not get every command")
        report = self._report()
        self.subscriber.wait_until(lambda: not self._report().outbox, "the daemon did not deliver its events")
        self.subscriber.wait_until(
            lambda: not any(channel.waiting for channel in self._report().notify.values()),
            "the daemon did not send its messages",
        )
        self._recipients.collect(self.subscriber.now_s)
        self.subscriber.catch_up()
        return report

    def seen(self, playback: Playback, report: SiteStatus | None) -> Seen:
        scenario_s = playback.links[0].scenario_s
        seen = received(playback, self.subscriber, scenario_s)
        seen.messages = self._recipients.messages
        if report:
            reports, names = [*self._before_crashes, report], [link.device.name for link in playback.links]
            seen.rows_read = {name: sum(each.sources[name].samples for each in reports) for name in names}
            seen.rows_filtered = sum(
                each.monitors[playback.monitor].counters.get("samples", 0) for each in reports
            )
            seen.filtered_until_s = scenario_s(report.t[playback.monitor])
            if refused := sum(each.counters["commands"]["refused"] for each in reports):
                seen.errors.append(f"the daemon refused {refused} of the commands; its log says why")
        return seen

    def _start_daemon(self) -> None:
        with self._log.open("a") as log:
            command = [*EDGEMON, "run", str(self.config.absolute())]
            daemon = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log)
            self._daemon = self._stack.enter_context(daemon)

    def _crash(self, restart_s: float) -> None:
        self._before_crashes.append(self._report())
        self._daemon.kill()
        self._daemon.wait()
        self._restart_s = restart_s

    def _is_down(self) -> bool:
        if self._is_starting:
            self._require_daemon()
            with suppress(DaemonUnreachable):
                fetch_status(self.paths.socket)
                self._is_starting = False
        return self._is_starting or self._restart_s is not None

    def _drain(self) -> None:
        for wire in self._wires.values():
            if isinstance(wire, PtyWire):
                wire.drain()
        read = None
        while self._networked and read != (read := self._bytes_read()):
            self.subscriber.listen(time.monotonic() + IN_TRANSIT_S)

    def _wire(self, device: DeviceTable, site: str, folder: Path) -> PtyWire | TopicWire | SocketWire:
        if device.link == "topic":
            return TopicWire(self.subscriber, f"{site}/{device.name}")
        return _SERVERS[device.link]() if device.link in _SERVERS else PtyWire(folder / f"{device.name}.tty")

    @property
    def _networked(self) -> list[str]:
        return [name for name, wire in self._wires.items() if not isinstance(wire, PtyWire)]

    def _bytes_read(self) -> list[int]:
        sources = self._report().sources
        return [sources[name].counters["bytes"] for name in self._networked]

    def _probe_links(self) -> bool:
        """Sends an empty line down each, since only that shows that it is up from end to end."""
        for name in self._networked:
            self._wires[name].carry(b"\n", plugged=True)
        return all(self._bytes_read())

    def _has_every_command(self) -> bool:
        counts = [report.counters["commands"] for report in (*self._before_crashes, self._report())]
        return sum(each["obeyed"] + each["refused"] for each in counts) >= self.subscriber.commands_sent

    def _report(self) -> SiteStatus:
        self._require_daemon()
        try:
            return fetch_status(self.paths.socket)
        except DaemonUnreachable as error:
            raise RigFailure(str(error)) from None

    def _require_daemon(self) -> None:
        if (status := self._daemon.poll()) is not None:
            how = f"signal {-status}" if status < 0 else f"exit status {status}"
            raise RigFailure(f"the daemon died at {self.subscriber.now_s:.1f} s, with {how}; see {self._log}")

    def _stop_daemon(self) -> None:
        self._daemon.terminate()
        try:
            self._daemon.wait(10)
        except subprocess.TimeoutExpired:
            self._daemon.kill()
            self._daemon.wait()

    def _erase_site(self) -> None:
        with suppress(RigFailure):
            self.subscriber.erase_site()

"""The real daemon as a process, between pseudo-terminals and a broker."""

import subprocess
import sys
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
from hil.rig.plan import monitor_table, source_table
from hil.rig.playback import Playback, play, received
from hil.rig.subscriber import Subscriber
from hil.rig.verdict import Capture, RigFailure
from hil.rig.wires import PtyWire

# Not the script on PATH, which may belong to another installation or be missing.
EDGEMON = (sys.executable, "-P", "-c", "from edge.cli.main import main; main(prog_name='edgemon')")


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
        devices = [link.device for playback in playbacks for link in playback.links]
        self._wires = {
            d.name: stack.enter_context(closing(PtyWire(folder / f"{d.name}.tty"))) for d in devices
        }
        self.broker = broker or stack.enter_context(embedded_broker())
        self.subscriber = stack.enter_context(
            closing(Subscriber(self.broker, Credentials(), site, folder / "mqtt.log"))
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
            "mqtt": mqtt,
            "notify": list(notify),
            "source": [source_table(device, Path(self._wires[device.name].path.name)) for device in devices],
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
        with self._log.open("w") as log:
            command = [*EDGEMON, "run", str(self.config.absolute())]
            self._daemon = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        stack.callback(self._stop_daemon)

    def wait_until_ready(self) -> None:
        def online() -> bool:
            self._require_daemon()
            return self.subscriber.online

        self.subscriber.wait_until(online, "the daemon did not come online")

    def play(self, playbacks: Sequence[Playback], speed: float) -> Iterator[float]:
        outages = [outage for playback in playbacks for outage in playback.plan.scenario.broker_outages]
        for now_s in play(playbacks, self._wires, self.subscriber, speed):
            self._require_daemon()
            self._relay.switch(on=not any(outage.covers(now_s) for outage in outages))
            yield now_s

    def settle(self) -> SiteStatus:
        """Wait until all that was sent has been filtered, and all that came of it has been received."""
        self._relay.switch(on=True)
        for wire in self._wires.values():
            wire.drain()
        self.subscriber.wait_until(self._has_every_command, "the daemon did not get every command")
        report = self._report()
        self.subscriber.wait_until(lambda: not self._report().outbox, "the daemon did not deliver its events")
        self.subscriber.catch_up()
        return report

    def capture(self, playback: Playback, report: SiteStatus | None) -> Capture:
        scenario_s = playback.links[0].scenario_s
        seen = received(playback, self.subscriber, scenario_s)
        if report:
            seen.rows_read = {
                link.device.name: report.sources[link.device.name].samples for link in playback.links
            }
            seen.rows_filtered = report.monitors[playback.monitor].counters.get("samples", 0)
            seen.filtered_until_s = scenario_s(report.t[playback.monitor])
            if refused := report.counters["commands"]["refused"]:
                seen.errors.append(f"the daemon refused {refused} of the commands; its log says why")
        return seen

    def _has_every_command(self) -> bool:
        counts = self._report().counters["commands"]
        return counts["obeyed"] + counts["refused"] >= self.subscriber.commands_sent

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

"""The rigs that start a daemon of their own. They differ in whether the reference firmware sends to it."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from edge.core.errors import InputError
from edge.mqtt.settings import MqttSettings
from hil.rig.link import open_link
from hil.rig.local_site import LocalSite
from hil.rig.plan import MONITOR, Plan
from hil.rig.playback import Playback
from hil.rig.seen import RigFailure, Seen


@dataclass(frozen=True)
class LocalRig:
    name: Literal["pty", "simavr"]
    speed: float = 1.0
    broker: MqttSettings | None = None

    def skip_reason(self, plan: Plan) -> str | None:
        if any(device.link == "ble" for device in plan.devices):
            return 'the rig has no radio. Give its device link = "serial"'
        try:
            self._adapted(plan)
        except InputError as error:
            return str(error).removesuffix(".")
        return None

    def run(self, plan: Plan, folder: Path) -> Seen:
        plan = self._adapted(plan)
        with ExitStack() as stack:
            playback = Playback(MONITOR, plan, [open_link(plan, d, folder, stack) for d in plan.devices])
            site = LocalSite([playback], folder, self.broker, stack)
            try:
                site.wait_until_ready()
                for _ in site.play([playback], self.speed):
                    pass
                return site.seen(playback, site.settle())
            except (RigFailure, ChildProcessError) as failure:
                seen = site.seen(playback, None)
                seen.errors.append(str(failure))
                return seen

    def _adapted(self, plan: Plan) -> Plan:
        if self.name == "pty" or plan.firmware:
            return plan
        if not (plan.scenario.wearer or plan.scenario.valves):
            raise InputError(
                "there is firmware only for a wearer and for a valve. Name your own in [firmware]"
            )
        return plan.on_firmware("foot" if plan.scenario.wearer else "valve")

"""The rigs that start a daemon of their own: one sends it bytes, and one has the real firmware send them."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from edge.mqtt.settings import MqttSettings
from hil.avr.board import Board
from hil.avr.wiring import CIRCUITS
from hil.rig.link import Encoding, Link, open_link
from hil.rig.local_site import LocalSite
from hil.rig.plan import MONITOR, Plan
from hil.rig.playback import Playback
from hil.rig.scenario import DeviceTable
from hil.rig.verdict import Capture, RigFailure

FIRMWARE_RATES_HZ = {"foot": 100, "valve": 10}


@dataclass(frozen=True)
class LocalRig:
    name: Literal["pty", "simavr"]
    speed: float = 1.0
    broker: MqttSettings | None = None

    def skip_reason(self, plan: Plan) -> str | None:
        if self.name == "pty":
            return None
        if not (plan.scenario.wearer or plan.scenario.valves):
            return "there is firmware only for a wearer and for a valve"
        program = _program(plan)
        unwired = [
            c for device in plan.devices for c in device.channels if c not in CIRCUITS[program].channels
        ]
        return f'the {program} firmware has no input for "{unwired[0]}"' if unwired else None

    def run(self, plan: Plan, folder: Path) -> Capture:
        with ExitStack() as stack:
            playback = Playback(
                MONITOR, plan, [self._link(plan, device, folder, stack) for device in plan.devices]
            )
            site = LocalSite([playback], folder, self.broker, stack)
            try:
                site.wait_until_ready()
                for _ in site.play([playback], self.speed):
                    pass
                return site.capture(playback, site.settle())
            except (RigFailure, ChildProcessError) as failure:
                seen = site.capture(playback, None)
                seen.errors.append(str(failure))
                return seen

    def _link(self, plan: Plan, device: DeviceTable, folder: Path, stack: ExitStack) -> Link:
        if self.name == "pty":
            return open_link(plan, device, Encoding(device), folder, stack)
        program = _program(plan)
        rate_hz = FIRMWARE_RATES_HZ[program] * device.clock_rate
        device = replace(device, rate_hz=rate_hz, format="frames", clock_start_s=0.0)
        return open_link(plan, device, stack.enter_context(Board(program, device.channels)), folder, stack)


def _program(plan: Plan) -> Literal["foot", "valve"]:
    return "foot" if plan.scenario.wearer else "valve"

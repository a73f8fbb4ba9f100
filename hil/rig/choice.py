"""From the options of the command or of the pytest plugin to a rig. The live ones are slow to import."""

import re
from collections.abc import Sequence
from pathlib import Path

from edge.core.errors import InputError, require_extra, suggest
from edge.mqtt.settings import MqttSettings
from hil.avr.toolchain import missing_tools
from hil.rig.runner import Rig
from hil.rig.virtual import VirtualRig

RIGS = ("virtual", "pty", "simavr", "serial")


def choose_rig(
    name: str = "virtual",
    speed: float = 1.0,
    broker: str | None = None,
    config: Path | None = None,
    ports: Sequence[str] = (),
    monitor: str | None = None,
    relearn: bool = False,
) -> Rig:
    """`broker` is HOST or HOST:PORT. The last four concern the device under test of the serial rig."""
    if name not in RIGS:
        raise InputError(f'there is no rig "{name}". {suggest(name, RIGS)}')
    if not speed > 0:
        raise InputError("the speed must be above 0. Real time is 1.")
    address = _broker_at(broker) if broker else None
    if name == "serial":
        if config is None or not ports:
            raise InputError("the serial rig needs a port to send from, and a copy of the device's config.")
        from hil.rig.remote import RemoteRig

        return RemoteRig(config, ports, monitor, speed, address, relearn)
    if config or ports or monitor or relearn:
        raise InputError(
            f"a config, port, monitor or relearn applies only to the serial rig, and this is the {name} rig."
        )
    if name == "virtual":
        if broker:
            raise InputError("the virtual rig uses no broker. Choose the pty rig.")
        return VirtualRig()
    if name == "simavr" and (advice := missing_tools()):
        raise InputError(advice)
    if address is None:
        require_extra("hil", "amqtt")
    from hil.rig.local import LocalRig

    return LocalRig("simavr" if name == "simavr" else "pty", speed, address)


def _broker_at(address: str) -> MqttSettings:
    parts = re.fullmatch(r"([\w.-]+)(?::(\d{1,5}))?", address)
    if not parts or not 0 < int(parts[2] or 1) < 2**16:
        raise InputError(f'the broker "{address}" is not HOST or HOST:PORT, such as 127.0.0.1:1883.')
    return MqttSettings(parts[1], int(parts[2]) if parts[2] else None, tls=False)

"""A scenario's devices, as the sources of a config."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from edge.config.template import slow_timeout_s
from edge.profiles.profile import Profile
from edge.recordings.capture import Capture, Layout
from firmware_bridge.settings import MAX_SECONDS
from firmware_bridge.sources import DEFAULT_TIMEOUT_S
from firmware_bridge.transports.choice import BURSTY_TIMEOUT_S
from hil.avr.firmware import Firmware
from hil.rig.scenario import DeviceTable
from hil.rig.world import World

_UNUSED_LOCATIONS: dict[str, tuple[str, str]] = {
    "serial": ("port", "{0}"),
    "socket": ("port", "socket://unused.invalid:{0}"),
    "rfc2217": ("port", "rfc2217://unused.invalid:{0}"),
    "ble": ("port", "ble://00:00:00:00:00:{0:02}"),
    "topic": ("topic", "{0}"),
    "command": ("command", "unused"),
}


def layout_of(firmware: Firmware | None, capture: Capture | None) -> Layout | None:
    """How to read bytes that the rig does not encode itself."""
    return capture.source if capture else firmware


def completed(
    table: DeviceTable, world: World, profile: Profile, firmware: Firmware | None, capture: Capture | None
) -> DeviceTable:
    layout = layout_of(firmware, capture)
    wired = tuple(name for name in world.channels if not firmware or name in firmware.inputs)
    channels, link = table.channels or wired, table.link or (capture.source.link if capture else "serial")
    timeout_s = DEFAULT_TIMEOUT_S if link == "serial" else BURSTY_TIMEOUT_S
    if layout:
        timeout_s = max(timeout_s, slow_timeout_s(profile) or 0, (capture and capture.source.timeout_s) or 0)
    elif (interval_s := 1 / (table.rate_hz or world.rate_of(channels))) > 0.51 * timeout_s:
        timeout_s = min(3 * interval_s, MAX_SECONDS)
    wire_format = layout.format if layout else table.format or "frames"
    return replace(
        table, channels=channels, format=wire_format, link=link, timeout_s=table.timeout_s or timeout_s
    )


def source_table(
    device: DeviceTable, layout: Layout | None, location: Mapping[str, object]
) -> dict[str, Any]:
    # A header is sent only once, and a link fault may take it.
    columns = ("t", *device.channels) if device.format == "csv" else ()
    keys = (layout or Layout(format=device.format, columns=columns)).source_keys()
    return {"name": device.name, **location, "timeout_s": device.timeout_s, **keys}


def unused_location(device: DeviceTable, number: int) -> dict[str, object]:
    """An address of the device's kind of link, for a config whose sources are never opened."""
    key, address = _UNUSED_LOCATIONS[device.link or ""]
    return {key: [address] if key == "command" else address.format(number)}

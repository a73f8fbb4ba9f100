"""The transport that a source's settings ask for. Each is imported only if it is used."""

import math
from collections import Counter
from functools import partial
from pathlib import Path

from firmware_bridge.settings import SourceSettings
from firmware_bridge.transports.base import Transport
from firmware_bridge.transports.relay import Relay, Session
from firmware_bridge.transports.serial_port import SerialPort

BURSTY_TIMEOUT_S = 7.0
"""Radios and networks may hold rows back for 5 s."""


def transport_for(
    settings: SourceSettings,
    folder: Path,
    timeout_s: float,
    counters: Counter[str],
    subscription: Session | None,
) -> Transport:
    """`subscription` is the session of a source with a `topic`."""
    if settings.link == "device":
        return SerialPort(folder / settings.port, settings, counters)
    start_up_s = 0.0
    session: Session
    if settings.link == "topic":
        assert subscription
        session = subscription
        counters.update(retained_messages=0)
    elif settings.link == "command":
        from firmware_bridge.transports.program import START_UP_S, program_session

        session, start_up_s = partial(program_session, settings.command, folder), START_UP_S
    elif settings.link == "ble":
        from firmware_bridge.transports.ble import ble_session

        session = partial(ble_session, settings.port.partition("://")[2])
    else:
        from firmware_bridge.transports.network import rfc2217_session, socket_session

        session = partial(socket_session if settings.link == "socket" else rfc2217_session, settings)
    idle_s = math.inf if settings.may_be_silent else max(timeout_s, BURSTY_TIMEOUT_S)
    relay = Relay(settings.location, session, counters, idle_s, start_up_s)
    relay.opens_mid_record = settings.link not in ("topic", "command")
    return relay

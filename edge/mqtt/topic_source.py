"""A source's messages on the site's broker, as a stream of bytes. It has a connection of its own."""

import os
import re
import select
from contextlib import closing

from edge.mqtt.connection import Connection, Incoming
from edge.mqtt.settings import Credentials, MqttSettings
from firmware_bridge.settings import SourceSettings
from firmware_bridge.transports.relay import RelayEnd, SessionError

_BARE_VALUE = re.compile(rb"\s*([-+.\deE]+|on|off|true|false|nan)\s*", re.IGNORECASE)


def topic_session(
    broker: MqttSettings, credentials: Credentials, source: SourceSettings, end: RelayEnd
) -> None:
    """With a new client id and QoS 0, the broker keeps no old readings for it."""
    with closing(Connection(broker, credentials, f"edgemon-{os.urandom(7).hex()}", None)) as connection:
        connection.subscribe(source.topic, qos=0, retain_as_published=False)
        ending = select.poll()
        ending.register(end, select.POLLIN)
        try:
            while True:
                connection.exchange(1.0, end.fileno())
                if ending.poll(0):
                    end.take()
                while connection.receipts:
                    if refusal := connection.receipts.pop().refusal:
                        raise SessionError(f"may not be read: {refusal}. Allow it in the broker's ACL")
                    end.report_up()
                while connection.incoming:
                    if (message := connection.incoming.pop(0)).retained:
                        end.count("retained_messages")
                    else:
                        end.deliver(_as_records(message, source))
        except EOFError:
            connection.disconnect()


def _as_records(message: Incoming, source: SourceSettings) -> bytes:
    payload = message.payload
    if source.format not in ("csv", "jsonl"):
        return payload
    if payload.lstrip().startswith((b"{", b"[")):
        # A message may be one object that is spread over lines, or an object per line.
        return re.sub(rb"}\s*(?={)", b"}\n", payload.replace(b"\r", b" ").replace(b"\n", b" ")) + b"\n"
    if (name := _wildcard_part(source.topic, message.topic)) and (value := _BARE_VALUE.fullmatch(payload)):
        return b"%b:%b\n" % (name.encode(), value[1].lower())
    return payload + b"\n"


def _wildcard_part(wanted: str, topic: str) -> str:
    """Devices that have a topic per reading send only the value."""
    levels = topic.split("/")
    parts = [
        "_".join(levels[n:]) if w == "#" else levels[n]
        for n, w in enumerate(wanted.split("/"))
        if w in ("+", "#")
    ]
    return "_".join(parts)

"""A config's sources, with what they need from the rest of it."""

from functools import partial
from pathlib import Path

from edge.core.errors import InputError, require_extra
from edge.mqtt.settings import MqttSettings, load_credentials
from firmware_bridge.settings import SourceSettings
from firmware_bridge.sources import Source, open_source
from firmware_bridge.transports.relay import Session


def check_source(source: SourceSettings, broker: MqttSettings | None) -> None:
    if source.link == "ble":
        require_extra("ble", "bleak")
    if source.topic and broker is None:
        raise InputError(
            f'source "{source.name}": a topic is read from the site\'s broker. Add an [mqtt] table.'
        )


def subscription_for(source: SourceSettings, broker: MqttSettings | None, folder: Path) -> Session | None:
    check_source(source, broker)
    if not (source.topic and broker):
        return None
    from edge.mqtt.topic_source import topic_session

    return partial(topic_session, broker, load_credentials(broker, folder), source)


def open_configured(source: SourceSettings, broker: MqttSettings | None, folder: Path) -> Source:
    return open_source(source, folder, subscription_for(source, broker, folder))

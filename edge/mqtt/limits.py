"""What a broker says that it can take, and how to fit a message into that."""

from dataclasses import dataclass
from typing import Any

import msgspec

_HEADER_BYTES = 10
"""At most, around the topic and payload of a PUBLISH."""
_DISPENSABLE = ("counters", "t", "sources", "notify", "problems", "note", "because", "action", "by")
"""Keys of health, alarm states and events, in the order in which they are emptied."""


@dataclass(frozen=True)
class Limits:
    packet_bytes: int = 2**28
    retain: bool = True
    qos: int = 1

    def fitted(self, topic: str, payload: bytes) -> bytes | None:
        """The payload, a shorter one of the same shape, or None if none fits."""
        if packet_bytes(topic, payload) <= self.packet_bytes:
            return payload
        fields: dict[str, Any] = msgspec.json.decode(payload) if payload.startswith(b"{") else {}
        for key in _DISPENSABLE:
            while (value := fields.get(key)) and not isinstance(
                value, float | int
            ):  # An event keeps its `t`.
                fields[key] = value[:-1] if isinstance(value, list) else type(value)()
                if packet_bytes(topic, payload := msgspec.json.encode(fields)) <= self.packet_bytes:
                    return payload
        return None


def packet_bytes(topic: str, payload: bytes) -> int:
    return _HEADER_BYTES + len(topic.encode()) + len(payload)

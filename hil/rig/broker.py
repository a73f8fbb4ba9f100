"""An MQTT broker inside this process, and a way to cut one client off from any broker."""

import asyncio
import logging
import socket
import threading
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from edge.core.errors import require_extra
from edge.mqtt.settings import MqttSettings

T = TypeVar("T")

LOOPBACK = "127.0.0.1"


class _Background:
    """An event loop on a thread of its own."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(timeout=30)

    def close(self) -> None:
        self.run(_cancel_other_tasks())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


async def _cancel_other_tasks() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)


@contextmanager
def embedded_broker() -> Iterator[MqttSettings]:
    require_extra("hil", "amqtt")
    from amqtt.broker import Broker

    # It logs every client that leaves as a fault.
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with socket.create_server((LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]

    async def start() -> Any:
        plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
        broker = Broker({"listeners": {"default": {"bind": f"{LOOPBACK}:{port}"}}, "plugins": plugins})
        await broker.start()
        return broker

    background = _Background()
    broker = background.run(start())
    try:
        yield MqttSettings(LOOPBACK, port, protocol="3.1.1")
    finally:
        background.run(broker.shutdown())
        background.close()


class Relay:
    """Only the daemon goes through it, so in an outage the rig's subscriber stays and misses nothing."""

    def __init__(self, broker: MqttSettings) -> None:
        self._broker = broker
        self._writers: list[asyncio.StreamWriter] = []
        self._background = _Background()
        # A socket that is bound but not listening refuses connections, and keeps the port ours.
        self._placeholder = socket.socket()
        self._placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        self._placeholder.bind((LOOPBACK, 0))
        self.port: int = self._placeholder.getsockname()[1]
        self._server: asyncio.Server | None = None
        self.switch(on=True)

    def switch(self, on: bool) -> None:
        if on != (self._server is not None):
            self._background.run(self._listen() if on else self._cut())

    def close(self) -> None:
        self.switch(on=False)
        self._background.close()
        self._placeholder.close()

    async def _listen(self) -> None:
        self._server = await asyncio.start_server(self._serve, LOOPBACK, self.port, reuse_port=True)

    async def _cut(self) -> None:
        assert self._server
        self._server.close()
        self._server = None
        while self._writers:
            self._writers.pop().transport.abort()

    async def _serve(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        self._writers.append(to_client)
        with suppress(OSError, asyncio.CancelledError):
            from_broker, to_broker = await asyncio.open_connection(self._broker.host, self._broker.tcp_port)
            await asyncio.gather(_copy(from_client, to_broker), _copy(from_broker, to_client))
        to_client.close()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while data := await reader.read(65_536):
            writer.write(data)
    finally:
        writer.close()

"""The far end of each kind of link. `send` delivers bytes, and `cut` breaks the link once."""

import os
import shutil
import socket
import subprocess
from collections.abc import Callable
from contextlib import closing, contextmanager
from typing import NamedTuple

import pytest

from edge.config.sources import open_configured
from edge.mqtt.settings import MqttSettings
from firmware_bridge.settings import SourceSettings
from tests.support.bluez import ADDRESS, BlueZ
from tests.support.broker import Broker, free_port, wait_until
from tests.support.cable import Cable

SER2NET = shutil.which("ser2net", path=f"{os.environ['PATH']}:/usr/sbin")


class FarEnd(NamedTuple):
    keys: dict
    send: Callable[[bytes], None]
    cut: Callable[[], None]
    broker: MqttSettings | None = None

    def open(self, folder, **keys):
        return closing(open_configured(SourceSettings("sensors", **self.keys, **keys), self.broker, folder))


@contextmanager
def ser2net(folder, cable, scheme):
    """Gives its URL, and a function that restarts it."""
    if SER2NET is None:
        pytest.fail("ser2net is not installed: run `make test`, or `apt-get install ser2net`")
    port, processes = free_port(), []
    accepter = ("telnet(rfc2217)," if scheme == "rfc2217" else "") + f"tcp,127.0.0.1,{port}"
    (folder / "ser2net.yaml").write_text(
        f"connection: &one\n  accepter: {accepter}\n  connector: serialdev,{cable.port},115200n81,local\n"
        "  options:\n    kickolduser: true\n    chardelay: false\n"
    )

    def stop():
        while processes:
            processes[-1].kill()
            processes.pop().wait()

    def restart():
        stop()
        processes.append(subprocess.Popen([SER2NET, "-n", "-u", "-c", folder / "ser2net.yaml"]))

    restart()
    try:
        yield f"{scheme}://127.0.0.1:{port}", restart
    finally:
        stop()


@contextmanager
def far_end(link, folder, monkeypatch):
    if link in ("socket", "rfc2217"):
        with Cable(folder / "port") as cable, ser2net(folder, cable, link) as (url, restart):
            yield FarEnd({"port": url}, cable.send_in_background, restart)
    elif link == "ble":
        with BlueZ(monkeypatch) as bluez:
            yield FarEnd({"port": f"ble://{ADDRESS.lower()}"}, bluez.send, bluez.disconnect)
    elif link == "topic":
        with Broker(folder) as broker:
            phone = broker.subscribe("nothing")

            def publish(data):
                wait_until(phone.client.is_connected)
                phone.publish("phones/one", data)

            yield FarEnd({"topic": "phones/one"}, publish, broker.restart, MqttSettings(port=broker.port))
    else:
        os.mkfifo(folder / "fifo")
        writer = [os.open(folder / "fifo", os.O_RDWR)]

        def end_program():
            (folder / "fifo").unlink()
            os.mkfifo(folder / "fifo")
            writer.append(os.open(folder / "fifo", os.O_RDWR))
            os.close(writer.pop(0))

        yield FarEnd({"command": ("cat", "fifo")}, lambda data: os.write(writer[0], data), end_program)
        os.close(writer[0])


def listening():
    return socket.create_server(("127.0.0.1", 0))

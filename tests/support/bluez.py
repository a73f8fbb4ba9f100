"""A stand-in for BlueZ with one device, on a D-Bus of its own. bleak talks to it as to the real one."""

import asyncio
import subprocess
import tempfile
import threading
from pathlib import Path

from dbus_fast import Message, MessageType, Variant
from dbus_fast.aio import MessageBus

ADDRESS = "C0:FF:EE:00:00:01"
NORDIC_UART = tuple(f"6e40000{n}-b5a3-f393-e0a9-e50e24dcca9e" for n in (1, 3, 2))
WITMOTION = tuple(f"0000ffe{n}-0000-1000-8000-00805f9a34fb" for n in (5, 4, 9))

_ADAPTER = "/org/bluez/hci0"
_DEVICE = f"{_ADAPTER}/dev_{ADDRESS.replace(':', '_')}"
_SERVICE = f"{_DEVICE}/service0010"
_NOTIFY, _WRITE = f"{_SERVICE}/char0011", f"{_SERVICE}/char0014"
_SIGNATURES = {bool: "b", str: "s", int: "n", list: "as", bytes: "ay"}
_BUS_CONFIG = """<busconfig><listen>unix:path={}</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"""


def _variants(properties):
    return {name: Variant(_SIGNATURES[type(value)], value) for name, value in properties.items()}


class BlueZ:
    """Use as a context manager. `uuids` are those of the service, and what it notifies and takes."""

    def __init__(self, monkeypatch, uuids=NORDIC_UART):
        self.in_range, self.written = True, []
        self.notifying = threading.Event()
        self._monkeypatch = monkeypatch
        service, notify, write = uuids
        advertised = {
            "Name": "Clip",
            "Alias": "Clip",
            "UUIDs": [service, "00001801-0000-1000-8000-00805f9b34fb"],
        }
        self.device = advertised | {"Address": ADDRESS, "Adapter": _ADAPTER, "Paired": False}
        self.device |= {"Connected": False, "ServicesResolved": False}
        self._objects = {
            _ADAPTER: ("Adapter1", {"Powered": True, "Roles": ["central"]}),
            _DEVICE: ("Device1", self.device),
            _SERVICE: ("GattService1", {"UUID": service, "Device": _DEVICE, "Primary": True}),
            _NOTIFY: ("GattCharacteristic1", {"UUID": notify, "Service": _SERVICE, "Flags": ["notify"]}),
            _WRITE: ("GattCharacteristic1", {"UUID": write, "Service": _SERVICE, "Flags": ["write"]}),
        }

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory()  # A socket's path must be short.
        config = Path(self._folder.name, "bus.conf")
        config.write_text(_BUS_CONFIG.format(config.with_name("bus")))
        command = ["dbus-daemon", "--nofork", "--print-address", f"--config-file={config}"]
        self._daemon = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        address = self._daemon.stdout.readline().strip()
        assert address, "dbus-daemon did not start"
        self._monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", address)
        self._loop = asyncio.new_event_loop()
        self._loop.run_until_complete(self._serve(address))
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._daemon.kill()
        self._daemon.communicate()
        self._folder.cleanup()

    def send(self, data, packet_bytes=240):
        async def notify():
            for start in range(0, len(data), packet_bytes):
                await self._change(_NOTIFY, Value=data[start : start + packet_bytes])

        asyncio.run_coroutine_threadsafe(notify(), self._loop).result(30)

    def connect(self):
        self._loop.call_soon_threadsafe(self._set_connected, True)

    def disconnect(self):
        self.notifying.clear()
        self._loop.call_soon_threadsafe(self._set_connected, False)

    async def _serve(self, address):
        self._bus = await MessageBus(bus_address=address).connect()
        self._bus.add_message_handler(self._answer)
        await self._bus.request_name("org.bluez")

    def _change(self, path, **values):
        interface, properties = self._objects[path]
        properties |= values
        body = [f"org.bluez.{interface}", _variants(values), []]
        return self._bus.send(
            Message.new_signal(path, "org.freedesktop.DBus.Properties", "PropertiesChanged", "sa{sv}as", body)
        )

    def _set_connected(self, connected):
        self._change(_DEVICE, Connected=connected, ServicesResolved=connected)

    def _advertise(self):
        if self.in_range and not self.device["Connected"]:
            self._change(_DEVICE, RSSI=-60)

    def _answer(self, call):
        if call.message_type != MessageType.METHOD_CALL:
            return None
        match call.member:
            case "GetManagedObjects":
                objects = {p: {f"org.bluez.{name}": _variants(of)} for p, (name, of) in self._objects.items()}
                return Message.new_method_return(call, "a{oa{sa{sv}}}", [objects])
            case "StartDiscovery":
                self._loop.call_later(0.1, self._advertise)
            case "Connect" | "Disconnect":
                self.notifying.clear()
                self._set_connected(call.member == "Connect")
            case "StartNotify":
                self.notifying.set()
            case "WriteValue":
                self.written.append(bytes(call.body[0]))
        return Message.new_method_return(call)

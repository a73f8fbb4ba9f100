"""Bluetooth Low Energy, through bleak: a service with one characteristic to listen to and one to write."""

import asyncio
import threading
from collections.abc import Coroutine
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, TypeVar

from bleak import BleakAdapter, BleakClient, BleakScanner
from bleak.backends.characteristic import BleakGATTCharacteristic
from bleak.backends.device import BLEDevice

from firmware_bridge.transports.relay import RelayEnd, SessionError

T = TypeVar("T")

SCAN_S = 10.0
CONNECT_S = 20.0
WRITE_S = 5.0
_STARTING = threading.Lock()


class _Service(NamedTuple):
    """By the first eight digits of the UUIDs: WitMotion's come on two bases."""

    name: str
    service: str
    notify: str
    write: str


_SERVICES = (
    _Service("WitMotion", "0000ffe5", "0000ffe4", "0000ffe9"),
    _Service("Nordic UART", "6e400001", "6e400003", "6e400002"),
)


class Nearby(NamedTuple):
    address: str
    name: str
    rssi_dbm: int
    service: str
    """Empty unless it advertises one that can be read. Many have one, and do not."""


def scan(seconds: float) -> list[Nearby]:
    """The nearest first."""
    found = []
    for device, advertised in _run(BleakScanner.discover(seconds, return_adv=True)).values():
        uuids = {uuid[:8] for uuid in advertised.service_uuids}
        service = next((known.name for known in _SERVICES if known.service in uuids), "")
        found.append(Nearby(device.address, advertised.local_name or "", advertised.rssi, service))
    return sorted(found, key=lambda nearby: -nearby.rssi_dbm)


def ble_session(address: str, end: RelayEnd) -> None:
    _run(_relay(address.upper(), end))


def _run(work: Coroutine[Any, Any, T]) -> T:
    with _STARTING:
        loop = _event_loop()
    return asyncio.run_coroutine_threadsafe(work, loop).result()


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One for all devices and attempts: bleak keeps a D-Bus connection for each loop."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="ble", daemon=True).start()
    return loop


async def _relay(address: str, end: RelayEnd) -> None:
    def deliver(_characteristic: object, data: bytearray) -> None:
        with suppress(OSError):  # The session is ending, as `take` will say.
            end.deliver(bytes(data))

    def take() -> None:
        try:
            requests.put_nowait(end.take())
        except (EOFError, OSError):
            loop.remove_reader(end.fileno())
            requests.put_nowait(b"")

    loop = asyncio.get_running_loop()
    requests: asyncio.Queue[bytes] = asyncio.Queue()
    device = await _find(address)
    async with BleakClient(device, lambda _: requests.put_nowait(b""), timeout=CONNECT_S) as client:
        notify, write = _characteristics(client)
        await asyncio.wait_for(client.start_notify(notify, deliver), CONNECT_S)
        end.report_up()
        loop.add_reader(end.fileno(), take)
        try:
            while request := await requests.get():
                if write:
                    sent = client.write_gatt_char(write, request, response="write" in write.properties)
                    await asyncio.wait_for(sent, WRITE_S)
        finally:
            loop.remove_reader(end.fileno())


async def _find(address: str) -> BLEDevice:
    # After a crash BlueZ keeps the connection, and a connected device does not advertise.
    for device in await (await BleakAdapter.get()).get_connected_devices(["1800", "1801"]):
        if device.address == address:
            return device
    if found := await BleakScanner.find_device_by_address(address, SCAN_S):
        return found
    raise SessionError("is not in range. It may be off, flat, or connected to a phone")


def _characteristics(client: BleakClient) -> tuple[BleakGATTCharacteristic, BleakGATTCharacteristic | None]:
    by_uuid = {found.uuid[:8]: found for found in client.services.characteristics.values()}
    for known in _SERVICES:
        if known.notify in by_uuid:
            return by_uuid[known.notify], by_uuid.get(known.write)
    raise SessionError(f"has neither the {' nor the '.join(known.name for known in _SERVICES)} service")

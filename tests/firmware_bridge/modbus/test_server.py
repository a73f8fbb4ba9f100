"""The Modbus source against pymodbus's server, over ptys and TCP."""

import asyncio
import os
import threading
from contextlib import closing, contextmanager

import numpy as np
import pytest
from pymodbus import FramerType
from pymodbus.server import ModbusSerialServer, ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from firmware_bridge.modbus.registers import Register
from firmware_bridge.settings import SourceSettings
from firmware_bridge.sources import open_source
from tests.support.broker import free_port
from tests.support.cable import Cable, poll_until


def unit(number, holding, inputs=(0,)):
    return SimDevice(
        number,
        (
            [SimData(0, values=[n in (1, 9) for n in range(16)], datatype=DataType.BITS)],
            [SimData(0, values=[n == 2 for n in range(16)], datatype=DataType.BITS)],
            holding,
            [SimData(0, values=list(inputs), datatype=DataType.REGISTERS)],
        ),
    )


def words(address, *values):
    return SimData(address, values=list(values), datatype=DataType.REGISTERS)


@contextmanager
def served(tmp_path, devices, echo=False, delay_s=lambda reply: 0, **settings):
    """Gives the source, and the requests that the bus has carried."""
    requests, ready, stop = [], threading.Event(), threading.Event()
    present = {device.id for device in devices}

    async def serve(host, plant):
        loop = asyncio.get_running_loop()

        def to_plant():
            requests.append(request := os.read(host.device_end, 4096))
            if echo:
                host.send(request)
            if request[0] in present:
                plant.send(request)

        def to_host():
            reply = os.read(plant.device_end, 4096)
            loop.call_later(delay_s(reply), host.send, reply)

        server = ModbusSerialServer(devices, port=str(plant.port), baudrate=115200)
        await server.serve_forever(background=True)
        loop.add_reader(host.device_end, to_plant)
        loop.add_reader(plant.device_end, to_host)
        ready.set()
        await asyncio.to_thread(stop.wait)
        await server.shutdown()

    with Cable(tmp_path / "host") as host, Cable(tmp_path / "plant") as plant:
        thread = threading.Thread(target=asyncio.run, args=(serve(host, plant),))
        thread.start()
        try:
            assert ready.wait(30)
            source_settings = SourceSettings("bus", str(host.port), "modbus", interval_s=0.05, **settings)
            with closing(open_source(source_settings)) as source:
                yield source, requests
        finally:
            stop.set()
            thread.join()


def seen(chunks):
    """Every value that each channel has had."""
    found = {}
    for chunk in chunks:
        for name, column in zip(chunk.channels, chunk.values.T, strict=True):
            for value in column[np.isfinite(column)]:
                found.setdefault(name, set()).add(round(float(value), 6))
    return found


@pytest.mark.parametrize("echo", [False, True], ids=["plain adapter", "echoing adapter"])
def test_every_table_and_type_is_read_and_nothing_is_written(tmp_path, echo):
    holding = [
        SimData(0, values=-123, datatype=DataType.INT16),
        SimData(1, values=3_000_000_000, datatype=DataType.UINT32),
        SimData(3, values=-70_000, datatype=DataType.INT32),
        SimData(5, values=2.5, datatype=DataType.FLOAT32),
        words(7, 0x0000, 0x4020, 0x0002, 0x0001, 0x7FC0, 0x0000),
    ]
    expected = {
        "int16": (Register("holding", 0, "int16"), -123),
        "uint16": (Register("holding", 0), 65413),
        "uint32": (Register("holding", 1, "uint32"), 3_000_000_000),
        "int32": (Register("holding", 3, "int32"), -70_000),
        "float": (Register("holding", 5, "float32"), 2.5),
        "swapped_float": (Register("holding", 7, "float32", "little"), 2.5),
        "swapped_int": (Register("holding", 9, "uint32", "little"), 65538),
        "scaled": (Register("input", 1, scale=0.1, offset=-25), 75),
        "discrete": (Register("discrete", 2), 1),
        **{f"coil{n}": (Register("coil", n), n in (1, 9)) for n in range(1, 11)},
    }
    registers = {name: register for name, (register, _) in expected.items()}
    registers |= {"not_a_number": Register("holding", 11, "float32"), "absent": Register("input", 500)}
    with served(
        tmp_path, [unit(7, holding, [0, 1000])], echo, units=(7,), registers=registers, parity="even"
    ) as (
        source,
        requests,
    ):
        chunks = poll_until(source, lambda chunks: len(chunks) >= 2)
    assert seen(chunks) == {f"{name}_7": {value} for name, (_, value) in expected.items()}
    assert source.problem == "unit 7 refuses input 500: it lacks that address."
    assert {request[1] for request in requests} == {1, 2, 3, 4}


def test_thirty_of_forty_units_are_read_while_ten_are_dead(tmp_path):
    live = [number for number in range(1, 41) if number % 4]
    devices = [unit(number, [words(0, number)], [1000 + number]) for number in live]
    registers = {"command": Register("holding", 0), "position": Register("input", 0)}
    with served(tmp_path, devices, units="1-40", registers=registers, reply_timeout_s=0.08) as (
        source,
        requests,
    ):
        dead = ", ".join(map(str, range(4, 41, 4)))
        poll_until(source, lambda _: source.problem == f"no answer from unit {dead}.")
        requests.clear()
        chunks = poll_until(source, lambda chunks: len(chunks) >= 5 and len(seen(chunks)) == 60)
    assert seen(chunks) == {f"command_{n}": {n} for n in live} | {f"position_{n}": {1000 + n} for n in live}
    assert sum(request[0] % 4 == 0 for request in requests) < len(requests) / 10


@pytest.mark.parametrize("late_s", [0.12, 0.55])
def test_the_reads_after_a_late_reply_are_not_out_of_step(tmp_path, late_s):
    delays = iter([0, 0, late_s])
    registers = {"a": Register("holding", 0), "b": Register("holding", 50)}
    devices = [unit(1, [words(0, 111), words(50, 222)])]
    with served(
        tmp_path,
        devices,
        delay_s=lambda _: next(delays, 0),
        units=(1,),
        registers=registers,
        reply_timeout_s=0.1,
    ) as (source, _):
        chunks = poll_until(source, lambda chunks: source.counters["stray_replies"] and len(chunks) >= 4)
    assert seen(chunks) == {"a_1": {111}, "b_1": {222}}


def test_an_unplugged_adapter_is_reported_and_asked_again_when_it_returns(tmp_path):
    settings = SourceSettings("bus", "port", "modbus", units=(1,), registers={"a": Register("input", 8)})
    with Cable(tmp_path / "port") as cable, closing(open_source(settings, tmp_path)) as source:
        source.poll(0.0)
        cable.unplug()
        poll_until(source, lambda _: source.counters["disconnects"])
        assert "disconnected" in source.problem
        cable.plug()
        poll_until(source, lambda _: source.counters["requests"] == 2)
        assert os.read(cable.device_end, 100) == bytes.fromhex("01 04 0008 0001 b008")


@contextmanager
def tcp_server(devices, port, framer):
    ready, stop = threading.Event(), threading.Event()

    async def serve():
        server = ModbusTcpServer(devices, framer=framer, address=("127.0.0.1", port))
        await server.serve_forever(background=True)
        ready.set()
        await asyncio.to_thread(stop.wait)
        await server.shutdown()

    thread = threading.Thread(target=asyncio.run, args=(serve(),))
    thread.start()
    try:
        assert ready.wait(30)
        yield
    finally:
        stop.set()
        thread.join()


@pytest.mark.parametrize(
    ("wire_format", "framer"), [("modbus-tcp", FramerType.SOCKET), ("modbus", FramerType.RTU)]
)
def test_over_tcp_bits_swapped_bytes_and_wide_types_are_read_also_after_the_server_restarts(
    wire_format, framer
):
    holding = [
        SimData(0, values=-(2**40), datatype=DataType.INT64),
        SimData(4, values=1234.5678, datatype=DataType.FLOAT64),
        words(8, 0x8001, 0x3412, 0x0000, 0x2040, 4, 3, 2, 0),
    ]
    expected = {
        "int64": (Register("holding", 0, "int64"), -(2**40)),
        "float64": (Register("holding", 4, "float64"), 1234.5678),
        **{f"bit{n}": (Register("holding", 8, bit=n), n in (0, 15)) for n in (0, 1, 15)},
        "swapped": (Register("holding", 9, byte_order="little"), 0x1234),
        "reversed": (Register("holding", 10, "float32", "little", "little"), 2.5),
        "low_first": (Register("holding", 12, "uint64", "little"), 0x0002_0003_0004),
    }
    registers, port = {name: register for name, (register, _) in expected.items()}, free_port()
    settings = SourceSettings(
        "plc", f"socket://127.0.0.1:{port}", wire_format, units=(7,), registers=registers, interval_s=0.05
    )
    with closing(open_source(settings)) as source:
        for restarts in range(2):
            with tcp_server([unit(7, holding)], port, framer):
                chunks = poll_until(source, lambda chunks: len(chunks) >= 2)
                assert source.problem is None and source.counters["disconnects"] == restarts
            assert seen(chunks) == {f"{name}_7": {value} for name, (_, value) in expected.items()}
            poll_until(source, lambda _: not source.is_open)

"""The master in virtual time, against units whose replies pymodbus frames."""

import heapq
import random
import re
import struct

import numpy as np
import pytest
from pymodbus.framer import FramerRTU

from firmware_bridge.modbus.master import Master
from firmware_bridge.modbus.plan import cycle_s, longest_silence_s
from firmware_bridge.modbus.registers import Register
from firmware_bridge.settings import SourceSettings
from tests.support.cable import joined

# Far apart, so that each takes its own request, and all replies look alike.
REGISTERS = {f"r{address}": Register("holding", address) for address in (10, 20, 30)}


def bus(units, registers=REGISTERS, **settings):
    return SourceSettings("bus", "port", "modbus", baud=19200, units=units, registers=registers, **settings)


def reply_to(request):
    """Each register holds 100 times its unit's number, plus its address."""
    unit, function, address, count = struct.unpack(">BBHH", request[:6])
    assert FramerRTU.compute_CRC(request[:6]).to_bytes(2) == request[6:]
    body = struct.pack(
        f">BBB{count}H", unit, function, 2 * count, *(100 * unit + address + n for n in range(count))
    )
    return body + FramerRTU.compute_CRC(body).to_bytes(2)


def run(settings, answer, seconds):
    """`answer(request, now)` gives the (delay, bytes) pairs that come back."""
    master, now, on_the_way, chunks = Master(settings), 0.0, [], []
    while now < seconds:
        received = b""
        while on_the_way and on_the_way[0][0] <= now:
            received += heapq.heappop(on_the_way)[1]
        request, rows = master.step(received, now)
        chunks += rows
        for delay, data in answer(request, now) if request else ():
            heapq.heappush(on_the_way, (now + delay, data))
        now = max(now, min([master.due_s, *(arrival for arrival, _ in on_the_way[:1])]))
    t, values = joined(chunks) if chunks else (np.empty(0), np.empty((0, len(settings.channels))))
    truth = [100 * int(unit) + int(name[1:]) for name, unit in (c.split("_") for c in settings.channels)]
    assert np.all(np.isnan(values) | (values == truth)), "a register was given another's value"
    return master, t, values


def prompt(request, now):
    return [(0.02, reply_to(request))]


@pytest.mark.parametrize("units", ["1", "1-3"])
@pytest.mark.parametrize("late_s", np.arange(0.22, 3, 0.07).round(2))
def test_one_late_reply_never_gives_a_register_anothers_value(units, late_s):
    for late_request in range(3):
        delays = iter([0.02] * late_request + [late_s])
        master, t, values = run(bus(units), lambda r, _, d=delays: [(next(d, 0.02), reply_to(r))], 15)
        assert master.counters["timeouts"] >= 1 and master.counters["stray_replies"] >= 1
        assert not np.isnan(values[t > 10]).any() and len(t[t > 10]) >= 3


@pytest.mark.parametrize("delay_s", np.arange(0.22, 3, 0.05).round(2))
def test_a_unit_that_is_always_late_gives_no_wrong_values(delay_s):
    master, _, _ = run(bus("1", interval_s=0.1), lambda request, _: [(delay_s, reply_to(request))], 60)
    assert master.counters["timeouts"] > 3


@pytest.mark.parametrize("seed", range(10))
def test_units_that_stall_at_random_and_then_catch_up_give_no_wrong_values(seed):
    rng, free_s = random.Random(seed), {}

    def stalling(request, now):
        work_s = rng.uniform(0.2, 3) if rng.random() < 0.05 else rng.uniform(0.005, 0.08)
        free_s[request[0]] = max(now, free_s.get(request[0], 0)) + work_s
        return [(free_s[request[0]] - now, reply_to(request))]

    master, _, values = run(bus("1-2", interval_s=0.1), stalling, 300)
    assert master.counters["timeouts"] > 20 and np.isfinite(values).sum() > 1000


@pytest.mark.parametrize(
    "link",
    [
        lambda request, reply: [(0.001, request), (0.02, reply)],
        lambda request, reply: [(0.02, request + reply)],
        lambda request, reply: [(0.001 * (n + 1), bytes([byte])) for n, byte in enumerate(request + reply)],
        lambda request, reply: [(0.02, b"\x00\x03\xff" + reply + b"\x00")],
    ],
    ids=["echo", "echo in one read", "echo byte at a time", "noise around the reply"],
)
def test_every_reply_is_found_on_a_rough_link(link):
    master, t, values = run(bus("1-3"), lambda request, _: link(request, reply_to(request)), 5)
    assert len(t) == 5 and np.isfinite(values).all() and master.counters["timeouts"] == 0


def test_an_echo_or_a_damaged_reply_is_not_an_answer():
    def damaged(request, now):
        reply = reply_to(request)
        return [(0.001, request), (0.02, reply[:3] + bytes([reply[3] ^ 1]) + reply[4:])]

    master, t, _ = run(bus("1-2"), damaged, 10)
    assert len(t) == 0 and "no unit answers" in master.problem


def test_dead_units_back_off_never_silence_the_rest_and_are_read_again_when_they_return():
    settings, asked_dead = bus("1-40", {"r10": Register("holding", 10)}), []

    def answer(request, now):
        if request[0] % 4 == 0 and 10 < now < 200:
            asked_dead.append(now)
            return []
        return prompt(request, now)

    master, t, values = run(settings, answer, 230)
    heard = [t[np.isfinite(column)] for column in values.T]
    live, dead = [h for n, h in enumerate(heard, 1) if n % 4], heard[3::4]
    assert max(np.diff(times).max() for times in live) < 5 < longest_silence_s(settings)
    assert all(np.sum((times > 100) & (times < 200)) > 80 for times in live)
    assert sum(now > 100 for now in asked_dead) <= 10 * (100 / 16 + 1)
    assert all(200 < times[times > 12][0] < 220 for times in dead)
    assert master.problem is None


def test_neighbouring_registers_share_a_request_up_to_the_protocols_limit():
    master, _, values = run(bus("1", {f"r{n}": Register("holding", n) for n in range(130)}), prompt, 0.5)
    assert master.counters["requests"] == 2 and np.isfinite(values).all()


def test_the_cycle_estimate_counts_wire_time_and_turnaround():
    # Per unit: 8 + 7 characters, two gaps of 3.5, ten bits each, and 20 ms to answer.
    assert cycle_s(bus("1-40", {"r1": Register("input", 1)})) == pytest.approx(40 * (220 / 19200 + 0.02))


@pytest.mark.parametrize(
    ("units", "registers"), [("1", REGISTERS), ("1-4", {"r10": Register("holding", 10)})]
)
@pytest.mark.parametrize("pause_s", [0, 0.05])
def test_units_that_need_a_pause_are_read_and_the_setting_is_named(units, registers, pause_s):
    busy_until_s = [0.0]

    def answer(request, now):
        if now < busy_until_s[0]:
            return []
        busy_until_s[0] = now + 0.02 + 0.04
        return prompt(request, now)

    master, _, values = run(bus(units, registers, pause_s=pause_s), answer, 40)
    assert np.isfinite(values).sum(axis=0).min() >= (40 if pause_s else 30)
    assert master.problem is None and ("Set pause_s = 0.06" in (master.note or "")) == (pause_s == 0)


def exception(request, code):
    body = bytes([request[0], request[1] | 0x80, code])
    return body + FramerRTU.compute_CRC(body).to_bytes(2)


@pytest.mark.parametrize(("cap", "max_registers"), [(50, 125), (1, 125), (50, 50)])
def test_a_unit_with_a_cap_on_requests_is_read_whole(cap, max_registers):
    def answer(request, now):
        return [(0.005, exception(request, 3) if request[5] > cap else reply_to(request))]

    registers = {f"r{n}": Register("holding", n) for n in range(100)}
    master, _, values = run(bus("1", registers, max_registers=max_registers), answer, 5)
    assert len(values) >= 4 and np.isfinite(values).all() and master.problem is None
    assert (
        master.note.endswith(f"max_registers = {cap}.")
        if cap < max_registers
        else not master.counters["refusals"]
    )


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda request: (0.4, reply_to(request)), "answers late, after 0.4 s. Set reply_timeout_s = 0.[67]"),
        (lambda request: (0.02, exception(request, 0x0B)), "the gateway cannot reach unit 1"),
        (lambda request: (0.4, exception(request, 0x0A)), "the gateway cannot reach unit 1"),
        (
            lambda request: (0.02, reply_to(read_request(1, 10, 2))),
            "cuts its replies short. Set max_registers = 2",
        ),
    ],
    ids=["late", "gateway", "late gateway", "short"],
)
def test_a_cause_that_the_replies_show_is_named_in_place_of_the_wiring(answer, cause):
    registers = {f"r{n}": Register("holding", n) for n in range(10, 14)}
    master, _, _ = run(bus("1", registers), lambda request, _: [answer(request)], 12)
    assert re.search(cause, master.problem) and "wiring" not in master.problem


def read_request(unit, address, count):
    body = struct.pack(">BBHH", unit, 3, address, count)
    return body + FramerRTU.compute_CRC(body).to_bytes(2)


@pytest.mark.parametrize("seed", range(5))
def test_over_tcp_late_split_and_noisy_replies_give_no_wrong_values(seed):
    rng, free_s = random.Random(seed), [0.0]

    def answer(request, now):
        body = reply_to(read_request(request[6], *struct.unpack(">HH", request[8:])))[:-2]
        data = rng.randbytes(rng.choice([0, 0, 9])) + request[:4] + len(body).to_bytes(2) + body
        free_s[0] = max(now, free_s[0]) + (rng.uniform(0.5, 3) if rng.random() < 0.03 else 0.01)
        cut = rng.randrange(len(data))
        return [(free_s[0] - now - 0.001, data[:cut]), (free_s[0] - now, data[cut:])]

    settings = SourceSettings("bus", "socket://plc:502", "modbus-tcp", units="1-2", registers=REGISTERS)
    master, _, values = run(settings, answer, 100)
    assert master.counters["stray_replies"] > 5 and np.isfinite(values).sum() > 300

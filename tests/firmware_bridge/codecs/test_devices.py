"""The streams of devices that people buy, whole and damaged."""

import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firmware_bridge.stream import Stream
from tests.support import devices
from tests.support.cable import joined

T = np.arange(1000) / 50
G = np.array([0, 1, 0]) + 0.1 * np.sin(4 * np.pi * T[:, None] + [0, 1, 2])
ROWS = np.column_stack([T, G]).tolist()
AXES = ("ax", "ay", "az")
PHONE = {
    "t_unit": "ns",
    "rows": "payload",
    "where": {"name": "totalacceleration"},
    "fields": {"t": "time", "ax": "values.x", "ay": "values.y", "az": "values.z"},
}
STREAMS = {
    devices.witmotion_wired: ("witmotion", {}, 1),
    devices.witmotion_bluetooth: ("witmotion", {}, 1),
    devices.nano: ("csv", {}, 1),
    devices.mpu6050: ("csv", {"fields": {"ax": "AccelX", "ay": "AccelY", "az": "AccelZ"}}, devices.SI),
    devices.bangle: ("csv", {"columns": AXES, "where": {"tag": "A"}}, 1),
    devices.openlog: ("csv", {"fields": {"ax": "aX", "ay": "aY", "az": "aZ"}}, 1000),
    devices.puck: (
        "jsonl",
        {"t_unit": "ms", "fields": {"t": "ms", **{f"a{a}": f"acc.{a}" for a in "xyz"}}},
        8192,
    ),
    devices.sensor_logger: ("jsonl", PHONE, devices.SI),
    devices.movesense: (
        "jsonl",
        {
            "t_unit": "ms",
            "rows": "Body.ArrayAcc",
            "fields": {"t": "Body.Timestamp", "ax": "x", "ay": "y", "az": "z"},
        },
        devices.SI,
    ),
}
every_device = pytest.mark.parametrize("device", STREAMS, ids=lambda device: device.__name__)


def received(device, reads):
    wire_format, keys, one_g = STREAMS[device]
    stream = Stream(wire_format, **keys)
    t, values = joined([samples for read in [*reads, (b"", 99.0)] for samples in stream.feed(*read)])
    return stream, t, values / one_g


@every_device
def test_every_row_comes_evenly_spaced_though_the_link_holds_them_back_for_5_s(device):
    reads = [
        (data, 10 + (at_s - 5) / 100 if 5 < at_s < 10 else max(at_s, 10.05) if at_s >= 10 else at_s)
        for data, at_s in devices.reads_of(device, ROWS)
    ]
    _, t, values = received(device, reads)
    np.testing.assert_allclose(values[1:], G[1:], atol=0.002)
    np.testing.assert_allclose(np.diff(t[5:]), 0.02, atol=0.004)


@every_device
@pytest.mark.parametrize("seed", range(3))
def test_damage_is_counted_and_named_and_costs_only_the_rows_near_it(device, seed):
    rng, reads = random.Random(seed), devices.reads_of(device, ROWS)
    for index in rng.sample(range(2, len(reads) - 2), 10):
        data, at_s = reads[index]
        start = rng.randrange(len(data))
        reads[index] = (
            data[:start] + rng.randbytes(rng.randint(0, 30)) + data[start + rng.randint(1, 9) :],
            at_s,
        )
    stream, t, values = received(device, reads)
    unchecked = (
        device is devices.witmotion_bluetooth
    )  # No checksum, and each packet here hides a false start.
    assert len(t) >= 900 and abs(t[-1] - t[0] - T[-1]) < 0.3
    assert np.count_nonzero(np.abs(np.hypot.reduce(values, axis=1) - 1) > 0.2) <= (
        0.03 * len(t) if unchecked else 3
    )
    assert stream.counters["bad_records"] and stream.decoder.note.isprintable()


def test_a_rate_that_is_not_the_first_guess_is_followed_through_jitter():
    rng, stream = random.Random(0), Stream("csv", ("x",))
    arrivals_s = np.maximum.accumulate([n / 25 + rng.uniform(0, 0.15) for n in range(1000)])
    t, _ = joined([samples for at_s in arrivals_s for samples in stream.feed(b"1\n", at_s)])
    np.testing.assert_allclose(np.diff(t[250:]), 0.04, rtol=0.15)


@pytest.mark.parametrize(
    "line",
    [
        b"1.5\t-2\t3",
        b"1.5 -2  3",
        b"1,5;-2;3",
        b"1,5\t-2\t3\t",
        b"1.5,\t-2,\t3",
        b"1.5|-2|3",
        b"1.5,-2,3;",
        b"A,1.5,-2,3",
        b"ACC: 1.5 -2 3",
        b"x:1.5 y:-2 z:3",
        b"z=3; y = -2; x = 1.5 g",
    ],
)
def test_a_line_of_text_in_any_usual_form(line):
    stream = Stream("csv", ("x", "y", "z"))
    stream.reconnect(mid_record=False)
    assert (
        joined(stream.feed(b"Starting up\nRate 104 Hz\n" + (line + b"\r\n") * 2, 0.0))[1].tolist()
        == [[1.5, -2, 3]] * 2
    )


def test_a_log_line_of_pairs_among_plain_rows_is_no_row():
    stream = Stream("csv")
    (samples,) = stream.feed(b"t,x\n1,1\n2,2\nBattery: 87\n3,3\n4,4\n", 0.0)
    assert samples.values.ravel().tolist() == samples.t.tolist() == [1, 2, 3, 4]


def test_lines_with_another_tag_are_never_mixed_in_and_the_setting_is_named():
    stream = Stream("csv", ("x", "y"))
    assert joined(stream.feed(b"A,1,2\nG,7,7\n" * 20, 0.0))[1].tolist() == [[1, 2]] * 20
    assert 'where.tag = "G"' in stream.decoder.note


def test_a_list_of_rows_that_is_not_read_is_pointed_out():
    stream = Stream("jsonl")
    stream.feed(devices.sensor_logger(ROWS[:2]), 0.0)
    assert stream.counters["unread_lists"] == 1 and "'payload'" in stream.decoder.note


def test_the_rate_of_a_witmotion_sensor_is_set_again_only_while_it_is_low():
    def commands(rate_hz):
        stream, sent = Stream("witmotion"), []
        for n in range(12 * rate_hz):
            stream.feed(devices.witmotion_wired(0, 0, 0, 1), n / rate_hz)
            sent += filter(None, [stream.decoder.request(n / rate_hz).hex()])
        return sent

    assert commands(50).count("ffaa030800") == 1
    assert commands(10).count("ffaa030800") == 3 and "ffaa020200" in commands(10)


@pytest.mark.parametrize(("centivolts", "percent"), [(420, 100), (379, 50), (370, 20), (330, 0), (0, None)])
def test_the_battery_of_a_wired_witmotion_sensor(centivolts, percent):
    data = devices.wired_packet(0x5F, centivolts, 0, 0, 0) + devices.witmotion_wired(0, 0, 0, 1)
    (samples,) = Stream("witmotion").feed(data, 0.0)
    assert dict(zip(samples.channels, samples.values[0], strict=True)).get("battery") == percent


def message(t, x=None):
    return json.dumps({"t": t, "x": t if x is None else x}).encode() + b"\n"


def test_on_a_topic_a_replay_is_dropped_but_a_reset_or_a_clock_set_back_is_followed():
    stream = Stream("jsonl", drops_replays=True)

    def rows(times, start_s, x=None):
        return sum(len(s) for n, t in enumerate(times) for s in stream.feed(message(t, x), start_s + n))

    assert rows(range(100), 0) >= 99
    assert rows(range(20), 100) == rows([99] * 60, 120) == 0 and "sent again" in stream.problem
    assert rows(range(1, 301), 180, x=-1) == 300
    assert rows(range(200, 260), 480) == 30


def test_on_a_topic_a_wrong_time_far_ahead_costs_one_row():
    stream, times = Stream("jsonl", drops_replays=True), [*range(100, 110), 9000, *range(111, 120)]
    t, _ = joined(stream.feed(b"".join(map(message, times)), 0.0))
    assert t.tolist() == [time for time in times if time != 9000]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"a":' * 20 + b"1" + b"}" * 20, "nested more than 16"),
        (b'{"a":[' + b"1," * 30_000 + b"1]}", "over 20,000 values"),
        (b"[" + b'{"a":1},' * 30_000 + b"{}]", "over 20,000 rows"),
    ],
    ids=["deep", "wide", "long"],
)
def test_json_beyond_the_limits_is_refused_by_name(line, cause):
    stream = Stream("jsonl")
    assert stream.feed(line + b"\n", 0.0) == [] and cause in stream.decoder.note


KEYS = st.sampled_from(["t", "time", "payload", "name", "values", "x", "Body", "Timestamp", "ArrayAcc", ""])
LEAVES = (
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.sampled_from(["totalacceleration", "1:02:03.4", "7"])
)
JSON = st.recursive(
    LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4)
)
PIECES = [
    b"\x55\x51",
    b"\x55\x61",
    b"\x55\x71",
    b"\xc0",
    b"\xff",
    b"\n",
    b"\n",
    b"A",
    b"t",
    b"nan",
    b"1e999",
    b"9:30:01.5",
    b"1/2/2027",
    *(bytes([c]) for c in b"01.,;:=\t -"),
]
TEXT = st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(TEXT | JSON.map(lambda value: json.dumps(value).encode() + b"\n"), max_size=6))
def test_no_input_raises_or_makes_time_run_backwards(reads):
    plain = [
        ("csv", {}, 1),
        ("csv", {"columns": ("t", "x")}, 1),
        ("jsonl", {}, 1),
        ("jsonl", {"rows": "payload"}, 1),
    ]
    for wire_format, keys, _ in (*STREAMS.values(), *plain):
        stream = Stream(wire_format, drops_replays=len(reads) % 2 == 0, **keys)
        chunks = [samples for n, data in enumerate([*reads, *reads]) for samples in stream.feed(data, n / 2)]
        t = np.concatenate([[], *(samples.t for samples in chunks)])
        assert np.isfinite(t).all() and (np.diff(t) >= 0).all()
        assert all(samples.values.shape == (len(samples), len(samples.channels)) for samples in chunks)

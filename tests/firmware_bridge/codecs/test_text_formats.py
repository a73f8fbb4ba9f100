import math

import numpy as np
import pytest

from firmware_bridge.settings import MAX_CHANNELS
from firmware_bridge.stream import Stream

COLUMNS = ("t", "left", "right")
ROWS = b"1.0,10,20\n1.1,11,21\n1.2,12,22\n"
EXPECTED = [
    {"t": 1.0, "left": 10, "right": 20},
    {"t": 1.1, "left": 11, "right": 21},
    {"t": 1.2, "left": 12, "right": 22},
]


def rows_of(stream, data):
    """Each row as a dict, without its missing readings."""
    return [
        {"t": t}
        | {name: value for name, value in zip(chunk.channels, row, strict=True) if not math.isnan(value)}
        for chunk in stream.feed(data, 0.0) + stream.feed(b"", 1.0)
        for t, row in zip(chunk.t.tolist(), chunk.values.tolist(), strict=True)
    ]


@pytest.mark.parametrize("columns", [COLUMNS, ()], ids=["columns", "header"])
@pytest.mark.parametrize(
    "data",
    [
        b"t,left,right\n" + ROWS,
        (b"t,left,right\n" + ROWS).replace(b"\n", b"\r\n"),
        (b"t,left,right\n" + ROWS).replace(b"\n", b"\r"),
        (b"t,left,right\n" + ROWS).replace(b",", b", "),
        (b"t,left,right\n" + ROWS).replace(b"\n", b",\n"),
        b'\xef\xbb\xbf"t","left","right"\n\n' + ROWS,
        b"# t,left,right\n" + ROWS,
        b"\x00\xfe\xf8t,left,right\n" + ROWS,
        b"Hello, dear, world\nrst:0x1 (POWERON),boot:0x13\nt,left,right\n" + ROWS,
        b"t,left,right\nCalibrating\nsensors ready\n" + ROWS,
        b"9,19\nt,left,right\n" + ROWS,
        b"t,left,right\n" + ROWS.replace(b"\n", b"\nt,left,right\n"),
        b"t,left,right\n" + ROWS.replace(b"\n", b"\nt,lefx,right\n"),
        b"t,left,right\n" + ROWS.replace(b"\n", b"\nwarning,battery,low\n"),
        b"right,t,left\n20,1.0,10\n21,1.1,11\n22,1.2,12\n",
    ],
)
def test_csv_as_devices_really_send_it(data, columns):
    assert rows_of(Stream("csv", columns), data) == EXPECTED


def test_configured_columns_win_over_a_header_with_other_names():
    assert rows_of(Stream("csv", COLUMNS), b"time,fsr1,fsr2\n" + ROWS) == EXPECTED


def test_a_device_that_comes_back_with_other_columns_is_followed():
    stream = Stream("csv")
    rows_of(stream, b"t,left,right\n" + ROWS)
    stream.reconnect()
    assert rows_of(stream, b"t,heel,toe\n1.3,5,6\n") == [{"t": 1.3, "heel": 5, "toe": 6}]


def test_an_empty_or_failed_cell_leaves_the_rest_of_its_row():
    stream = Stream("csv", COLUMNS)
    rows = rows_of(stream, b"1,,20\n2,11,\n3,ovf,22\n4,nan,23\n5,,\n6,1#3,24\n")
    assert rows == [
        {"t": 1, "right": 20},
        {"t": 2, "left": 11},
        {"t": 3, "right": 22},
        {"t": 4, "right": 23},
        {"t": 5},
    ]
    assert (stream.counters["bad_values"], stream.counters["bad_records"]) == (1, 1)


def test_a_log_line_is_not_a_row_of_a_single_column():
    assert [row.get("x") for row in rows_of(Stream("csv", ("x",)), b"ready\n1\nok\n2\n")] == [1, 2]


def test_the_first_cell_after_opening_may_be_half_a_number_and_is_not_believed():
    rows = rows_of(Stream("csv", ("left", "right")), b"12,600\n512,601\n")
    assert [(row.get("left"), row["right"]) for row in rows] == [(None, 600), (512, 601)]


def test_halves_of_lines_from_either_side_of_an_unplug_are_not_joined():
    stream = Stream("csv", COLUMNS)
    stream.feed(ROWS + b"1.3,1", 0.0)
    stream.reconnect()
    assert rows_of(stream, b"99,29\n1.4,14,24\n") == [{"t": 1.4, "left": 14, "right": 24}]


@pytest.mark.parametrize(
    ("columns", "cause"), [((), "set them with `columns`"), (("t", "left"), "3 cells for 2 columns")]
)
def test_csv_that_cannot_be_read_says_why(columns, cause):
    stream = Stream("csv", columns)
    assert stream.feed(ROWS, 0.0) + stream.feed(ROWS, 2.0) == []
    assert cause in stream.problem


def test_json_keys_may_come_in_any_order_and_only_when_they_change():
    data = (
        b'\xfe{"t": 1, "open": true, "id": "v7"}\r\n{"flow": 2.5, "t": 2}\n'
        b'{"t": 3, "open": false, "flow": null}\n{"t": 4, "open": "?", "flow": NaN}\n'
    )
    assert rows_of(Stream("jsonl"), data) == [
        {"t": 1, "open": 1},
        {"t": 2, "flow": 2.5},
        {"t": 3, "open": 0},
        {"t": 4},
    ]


def test_json_columns_pick_the_keys():
    data = b'{"t": 1000, "a": 1, "b": 2}\n{"t": 1500, "a": 3, "b": 4}\n'
    assert rows_of(Stream("jsonl", ("t", "b"), "ms"), data) == [{"t": 1, "b": 2}, {"t": 1.5, "b": 4}]


@pytest.mark.parametrize(
    "line", [b"[1, 2]", b"{}", b'{"log": "ready"}', b'{"a": ' * 10_000, b'{"t": 2, "a": 1']
)
def test_a_json_line_that_is_not_a_row_is_counted(line):
    stream = Stream("jsonl")
    assert rows_of(stream, b'{"t": 1, "a": 1}\n' + line + b"\n") == [{"t": 1, "a": 1}]
    assert stream.counters["bad_records"] == 1


def test_json_without_t_uses_arrival_time():
    stream = Stream("jsonl")
    t = [stream.feed(b'{"a": 1}\n', 5 + n / 2)[0].t[0] for n in range(4)]
    np.testing.assert_allclose(t, [0, 0.5, 1, 1.5])


def test_ever_new_json_keys_do_not_grow_without_bound_or_push_out_a_real_one():
    stream = Stream("jsonl")
    for n in range(50):
        junk = "".join(f',"k{n}_{k}":0' for k in range(200))
        (chunk,) = stream.feed(f'{{"left":{n}{junk}}}\n'.encode(), n)
        assert len(chunk.channels) <= MAX_CHANNELS
        assert chunk.values[0, chunk.channels.index("left")] == n

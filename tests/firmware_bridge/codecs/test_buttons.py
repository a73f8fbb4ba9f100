"""A press is one short record, so none may be lost or kept waiting."""

import pytest

from firmware_bridge.stream import Stream


def readings(stream, reads, channel="help"):
    """Each with its arrival and its place on the timeline."""
    return [
        (at_s, round(t, 2), value)
        for data, at_s in reads
        for samples in stream.feed(data, at_s)
        if channel in samples.channels
        for t, value in zip(samples.t, samples.values[:, samples.channels.index(channel)], strict=True)
        if value == value
    ]


@pytest.mark.parametrize("press_s", [1, 60], ids=["sensor running", "sensor stopped"])
@pytest.mark.parametrize(
    ("wire_format", "row", "press"),
    [
        ("csv", b"t:%.1f x:1\n", b"help:1\n"),
        ("jsonl", b'{"id":"a","t":%.1f,"x":1}\n', b'{"id":"a","help":true}\n'),
    ],
)
def test_a_press_without_a_time_counts_among_rows_that_have_one(wire_format, row, press, press_s):
    stream = Stream(wire_format)
    reads = [*((row % (500 + n / 10), n / 10) for n in range(11)), (press, press_s)]
    assert readings(stream, reads) == [(press_s, 500 + press_s, 1)]
    assert stream.counters["bad_times"] == 0


def test_the_first_press_after_opening_a_port_counts():
    stream = Stream("csv", ("help",), on_change=True)
    stream.reconnect(mid_record=True)
    assert readings(stream, [(b"1\n", 9)]) == [(9, 0, 1)]


def test_a_button_that_wakes_for_each_press_is_not_taken_for_a_replay():
    stream = Stream("jsonl", on_change=True, drops_replays=True)
    reads = [(b'{"t":0.3,"help":1}\n', at_s) for at_s in (0, 600)]
    assert [at_s for at_s, _, _ in readings(stream, reads)] == [0, 600]


def test_a_word_in_a_message_is_a_click_and_other_messages_are_no_problem():
    stream = Stream("jsonl", fields={"help": "action=single"}, on_change=True)
    messages = [
        b'{"action":"single"}',
        b'{"battery":90}',
        b'{"action":""}',
        b'{"action":"single"}',
        *[b"{}"] * 2,
    ]
    reads = [(message + b"\n", 100 * n) for n, message in enumerate(messages)]
    assert [(s, value) for s, _, value in readings(stream, reads)] == [(0, 1), (0, 0), (300, 1), (300, 0)]
    assert stream.problem is None

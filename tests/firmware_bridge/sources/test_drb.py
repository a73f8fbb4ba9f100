import os

import numpy as np
import pytest

from firmware_bridge.codecs.drb import parse_drb
from firmware_bridge.settings import FindingsSettings
from firmware_bridge.sources import open_source

STATES = {"Umbrella": ("yes", "no"), "Wind speed": ("s1", "s10", "very high")}
NOTHING = [np.nan, np.nan]


@pytest.fixture
def source(tmp_path):
    return open_source(
        FindingsSettings("file", format="drb", path="now.drb", interval_s=5, states=STATES, slice_s=2),
        tmp_path,
    )


def next_slice(source):
    while not (chunks := source.poll(source.due_s())):
        pass
    return chunks[0]


@pytest.mark.parametrize(
    "text",
    [
        "Umbrella no\nWind speed very high\n",
        "\ufeffUmbrella\tno\r\n\r\n  Wind speed   very high",
        "umbrella NO\rWind speed very high\rUmbrella no\r",
    ],
)
def test_findings_as_people_and_programs_write_them(text):
    assert parse_drb(text, STATES) == {"Umbrella": "no", "Wind speed": "very high"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nUmbrela no\n", 'line 2: .* Did you mean "Umbrella"'),
        ("Umbrella maybe\n", "Choose from: yes, no"),
        ("Umbrella\n", "has no state"),
        ("Umbrella yes\nUmbrella no\n", "Give each node once"),
        ("Wind speed s1", 'may be half of "s10"'),
    ],
)
def test_a_wrong_line_is_refused_with_its_number_and_cause(text, message):
    with pytest.raises(ValueError, match=message):
        parse_drb(text, STATES)


def test_each_read_is_one_slice_even_if_the_file_has_not_changed(source, tmp_path):
    (tmp_path / "now.drb").write_text("Umbrella no\n")
    for read in range(3):
        samples = next_slice(source)
        assert samples.channels == ("Umbrella", "Wind speed")
        assert samples.t.tolist() == [2 * read, 2 * read + 2]
        np.testing.assert_array_equal(samples.values, [[1, np.nan], NOTHING])
        assert source.due_s() == 5 * (read + 1)


@pytest.mark.parametrize(
    "content", [b"", b"Umbrella no\nWind sp", b"\xff\xfeU\0", b"Umbrella no\n" * 50_000], ids=len
)
def test_a_half_written_or_unreadable_file_is_no_evidence_at_all(source, tmp_path, content):
    (tmp_path / "now.drb").write_bytes(content)
    np.testing.assert_array_equal(next_slice(source).values, [NOTHING, NOTHING])
    assert source.counters["bad_files"] == 1 and "now.drb" in source.problem


def test_a_file_caught_between_two_lines_is_half_written(source, tmp_path):
    (tmp_path / "now.drb").write_text("Umbrella no\n")
    assert source.poll(0.0) == []
    (tmp_path / "now.drb").write_text("Umbrella no\nWind speed s1\n")
    np.testing.assert_array_equal(next_slice(source).values, [NOTHING, NOTHING])
    np.testing.assert_array_equal(next_slice(source).values, [[1, 0], NOTHING])
    assert source.counters["bad_files"] == 1 and source.problem is None


def test_a_missing_file_is_no_evidence_while_time_goes_on(source):
    next_slice(source)
    samples = next_slice(source)
    assert samples.t.tolist() == [2, 4] and np.isnan(samples.values).all()
    assert source.counters["missing_files"] == 2


def test_a_fifo_in_place_of_the_file_does_not_block(source, tmp_path):
    os.mkfifo(tmp_path / "now.drb")
    assert np.isnan(next_slice(source).values).all()

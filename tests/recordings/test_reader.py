import gzip
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge.core.errors import InputError
from edge.recordings import files
from edge.recordings.columns import Columns
from edge.recordings.reader import Recording, read_recording
from edge.recordings.writer import RecordingWriter
from firmware_bridge.samples import Samples
from tests.support.recordings import write_recording

NAN = np.nan
CLEAN = [[0, 1.5, -2], [0.25, NAN, 1200], [1.125, 3, NAN]]


def table_of(chunks):
    return np.vstack([np.column_stack([chunk.t, chunk.values]) for chunk in chunks])


@pytest.fixture
def read(tmp_path):
    def read_text(text, columns=None):
        path = tmp_path / "walk.csv"
        path.write_bytes(text.encode())
        return table_of(read_recording(path, ["left", "right"], columns))

    return read_text


SAVED = {
    "clean": "t,left,right\n0,1.5,-2\n0.25,,1200\n1.125,3,\n",
    "no last line end": "t,left,right\n0,1.5,-2\n0.25,,1200\n1.125,3,",
    "German Excel": "\ufefft;left;right\r\n0;1,5;-2\r\n0,25;;1200\r\n1,125;3;\r\n",
    "German thousands": "t;left;right\n0;1,5;-2\n0,25;;1.200\n1,125;3;\n",
    "a mark per column": "t;left;right\n0;1,5;-2\n0.25;;1200\n1.125;3;\n",
    "English thousands": 't,left,right\n0,1.5,-2\n0.25,,"1,200"\n1.125,3,\n',
    "quoted decimal commas": 't,left,right\n0,"1,5",-2\n"0,25",,1200\n"1,125",3,\n',
    "tabs and bare CR": "t\tleft\tright\r0\t1.5\t-2\r0.25\t\t1200\r1.125\t3\t\r",
    "titles": "sep=;\nWalk, left and right;;\nTime;9:30;\n;;\nt;left;right\n0;1.5;-2\n0.25;;1200\n1.125;3;\n",
    "blank rows": "\nt,left,right\n\n0,1.5,-2\n,,\n0.25,,1200\n  \n1.125,3,\n,,\n\n",
    "comments": "# logger 2, v1\n# t,left,right\n0,1.5,-2\n# paused\n0.25,,1200\n1.125,3,\n",
    "quotes": '"t","left","right"\n"0","1.5","-2"\n"0.25","","1200"\n"1.125","3",""\n',
    "header case and spaces": " T , Left,RIGHT \n0 , 1.5, −2\n0.25, , 1200\n1.125, 3, \n",
    "units in the header": "Time (ms),left [N],right [N]\n0,1.5,-2\n250,,1200\n1125,3,\n",
    "unit as a suffix": "time_us,left,right\n0,1.5,-2\n250000,,1200\n1125000,3,\n",
    "a row of units": "t,left,right\nms,N,N\n0,1.5,-2\n250,,1200\n1125,3,\n",
    "ISO timestamps": "t,left,right\n2026-12-31T23:59:59Z,1.5,-2\n2027-01-01T00:59:59.25+01:00,,1200\n"
    "2027-01-01 00:00:00.125Z,3,\n",
    "German timestamps": "t;left;right\n31.01.2027 23:59:59;1,5;-2\n31.01.2027 23:59:59,25;;1200\n"
    "01.02.2027 00:00:00,125;3;\n",
    "clock times": "t,left,right\n9:59:59,1.5,-2\n9:59:59.25,,1200\n10:00:00.125,3,\n",
    "past midnight": "t,left,right\n23:59:59.5,1.5,-2\n23:59:59.75,,1200\n00:00:00.625,3,\n",
    "milliseconds after a colon": "t,left,right\n09:30:00:000,1.5,-2\n09:30:00:250,,1200\n09:30:01:125,3,\n",
    "minutes and seconds": "t,left,right\n59:59.5,1.5,-2\n59:59.75,,1200\n00:00.625,3,\n",
    "US dates": "t,left,right\n3/4/2027 11:59:59 PM,1.5,-2\n3/4/2027 11:59:59.25 PM,,1200\n"
    "3/5/2027 12:00:00.125 AM,3,\n",
    "British dates": "t,left,right\n03/04/27 23:59:59,1.5,-2\n03/04/27 23:59:59.25,,1200\n"
    "04/04/27 00:00:00.125,3,\n",
    "named months": "t,left,right\n31 Mar 2027 23:59:59,1.5,-2\n31 Mar 2027 23:59:59.25,,1200\n"
    "1 Apr 2027 00:00:00.125,3,\n",
    "dots in the time": "t,left,right\n2027-03-14T09.30.00.000,1.5,-2\n2027-03-14T09.30.00.250,,1200\n"
    "2027-03-14T09.30.01.125,3,\n",
    "date and time apart": "rtcDate,rtcTime,left,right\n01/31/2027,23:59:59.00,1.5,-2\n"
    "01/31/2027,23:59:59.25,,1200\n02/01/2027,00:00:00.125,3,\n",
    "Unix nanoseconds": "time,left,right\n1773480600000000000,1.5,-2\n1773480600250000000,,1200\n"
    "1773480601125000000,3,\n",
    "millis": "millis,left,right\n0,1.5,-2\n250,,1200\n1125,3,\n",
    "spaces": "# t left right\n0  1.5 -2\n0.25 nan 1200\n 1.125 3 nan\n",
    "pairs": "Ready\nt:0 left:1.5 right:-2\nt:0.25 left:nan right:1200\nt:1.125 left:3\n",
    "serial monitor": "09:29:58.000 -> t,left,right\n09:30:00.000 -> 0,1.5,-2\n09:30:00.310 -> 0.25,,1200\n"
    "09:30:00.310 -> \n09:30:01.200 -> 1.125,3,\n",
    "a terminal's times": "[09:29:58.0] left\tright\n[09:30:00.000] 1.5\t-2\n[09:30:00.250] \t1200\n"
    "[09:30:01.125] 3\t\n",
    "extra columns": ',right,note,t,left\n0,-2,"up, and\naway",0,1.5\n1,1200,#2,0.25,\n2,,n/a,1.125,3\n',
    "missing spelt out": "t,left,right\n0,1.5,-2\n0.25,#N/A,1200\n1.125,3,NULL\n",
    "trailing delimiters": "t,left,right\n0,1.5,-2,\n0.25,,1200,\n1.125,3\n",
    "repeated header": "t,left,right\n0,1.5,-2\nt,left,right\n0.25,,1200\n1.125,3,\n",
    "cut off in a cell": "t,left,right\n0,1.5,-2\n0.25,,1200\n1.125,3,\n1.5,4",
    "cut off in the time": "t,left,right\n0,1.5,-2\n0.25,,1200\n1.125,3,\n1.",
    "cut off after a sign": "t,left,right\n0,1.5,-2\n0.25,,1200\n1.125,3,\n1.5,4,-",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_recording_as_people_save_it_reads_like_the_clean_one(read, form):
    np.testing.assert_array_equal(read(SAVED[form]), CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("t,left\n", "no rows"),
        ("0,1,2\n1,1,2\n", "no time column.*--map t="),
        ("t,left,a,Left (N)\n0,1,2,3\n", 'line 1: columns 2 .* and 4 .* both stand for "left"'),
        ("t,left\n0,1\n2,1\n\n1,1\n", 'line 5: time runs backwards, to "1"'),
        ("t,left\n0,1\n,1\n", 'line 3, column "t": "" is no time'),
        ("t,left\n0,1\n1,heavy\n", 'line 3, column "left": "heavy" is not a number'),
        ("t,left\n0,heavy\n1,heavy\n", 'line 2, column "left"'),
        ("t,left\n0,1\n0,5,1,5\n", "line 3 has 4 cells, but the header has 2"),
        ("t;left\n0;1\n1;1,234\n", "line 3.*decimal mark or a thousands separator"),
        ("t,left\n01/02/2027 10:00,1\n01/05/2027 10:00,1\n", "line 3.*--dates day-first"),
        ("t,left\n2027-01-02 10:00,1\n12.5,1\n", "line 3.*is not a time"),
        ("left\n1\n2\n", "no time column.*--rate"),
        ("PK\x03\x04", "is an Excel workbook"),
        ("t,left\n2027-01-02T10:00:00,1\n2027-01-02T10:00:01Z,1\n", "line 3.*time zone"),
        ("t,left\n90000000000000,1\n90000010000000,1\n", "cannot be in seconds.*--scale t=0.000000001"),
        ('t,left,note\n0,1,"oops\n1,1,a\n2,1,b\n', "line 2: a cell does not end"),
        ("t,left\n0," + "1" * 2**21, "longer than the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_an_unclear_recording_is_refused_with_the_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(("order", "days"), [("day-first", 89), ("month-first", 3)])
def test_the_user_settles_dates_that_can_be_read_two_ways(read, order, days):
    table = read("t,left\n01/02/2027 10:00,1\n01/05/2027 10:00,1\n", Columns(date_order=order))
    assert table[1, 0] == days * 86_400


@pytest.mark.parametrize(
    ("title", "columns"), [("", Columns(rate_hz=50)), ("Logged at 50 Hz\n", None), ("Sample rate,50\n", None)]
)
def test_a_rate_stands_in_for_a_time_column(read, title, columns):
    assert read(f"{title}left,right\n1,2\n3,4\n", columns).tolist() == [[0, 1, 2], [0.02, 3, 4]]


def test_columns_and_time_can_be_mapped_scaled_and_swapped(read):
    columns = Columns({"t": "tick", "left": "Right", "right": "left"}, {"t": 0.01, "left": 2}, {"left": -1})
    np.testing.assert_array_equal(read("tick,left,right\n50,7,3\n", columns), [[0.5, 5, 7]])


def test_a_unit_in_the_header_converts_unless_the_user_gives_a_scale(tmp_path):
    path = tmp_path / "waist.csv"
    path.write_text("t,ax (m/s²),ay [mg],az (mg)\n0,19.6133,500,500\n")
    units = dict.fromkeys(["ax", "ay", "az"], "g")
    (samples,) = Recording(path, list(units), Columns(scales={"az": 0.004}), units)
    assert samples.values[0] == pytest.approx([2, 0.5, 2])


def test_windows_1252_is_read_even_where_it_first_shows_far_down(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 64)
    text = "t,Füße,note\r\n" + "0,1,\r\n" * 50 + '1,2,"20 °C,\r\nwarm"\r\n' * 20
    (tmp_path / "a.csv").write_bytes(text.encode("cp1252"))
    assert table_of(read_recording(tmp_path / "a.csv", ["Füße"])).sum(axis=0).tolist() == [20, 90]


def test_without_a_list_of_channels_every_column_of_numbers_is_read(tmp_path):
    (tmp_path / "a.csv").write_text("t,note,flow,open\n0,start,1,TRUE\n1,,,FALSE\n")
    (samples,) = read_recording(tmp_path / "a.csv")
    assert samples.channels == ("flow", "open")
    np.testing.assert_array_equal(samples.values, [[1, 1], [NAN, 0]])


def test_line_numbers_and_the_order_of_time_hold_across_blocks(read, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 64)
    for wrong in range(50, 62):
        rows = [f"{0 if row == wrong else row},1\n" for row in range(70)]
        with pytest.raises(InputError, match=f"line {wrong + 2}: time runs backwards"):
            read("t,left\n" + "".join(rows))


def test_a_decimal_comma_may_first_appear_far_down(read):
    text = "t;left\n" + "".join(f"{row};0\n" for row in range(100)) + "100;1,234\n101;0,5\n"
    assert read(text)[-2:, 1].tolist() == [1.234, 0.5]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv.gz", gzip.compress(b"t,left\n" + b"0,1\n" * 999)[:-12], "cut off"),
        ("a.csv.xz", b"t,left\n0,1\n1,1\n2,1\n", "not compressed"),
        ("a.csv", "t,left\n0,1\n".encode("utf-16-le"), "UTF-8"),
        ("a.csv", b"t,left," + b"0,1," * 20_000, "20,000 columns"),
    ],
    ids=["cut", "misnamed", "utf-16 without its mark", "one line"],
)
def test_a_damaged_file_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        list(read_recording(tmp_path / name))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-8"])
def test_a_file_with_a_byte_order_mark_is_read_wherever_a_block_ends(tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(files, "BLOCK_BYTES", 101)
    text = "\ufefft\tleft\tnote\r\n" + "".join(f"{n}\t{2 * n}\tKüche\r\n" for n in range(99))
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    assert table_of(list(read_recording(tmp_path / "a.csv"))).tolist() == [[n, 2 * n] for n in range(99)]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.floats(-1e9, 1e9), st.floats(), st.floats()), min_size=1),
    st.sampled_from(["", ".gz", ".xz"]),
)
def test_what_is_written_reads_back_exactly(tmp_path_factory, rows, suffix):
    table = np.array(sorted(rows, key=lambda row: row[0]))
    path = tmp_path_factory.mktemp("round") / f"a.csv{suffix}"
    write_recording(path, [Samples(table[:, 0], ("=left", "a,b"), table[:, 1:])])
    chunks = list(read_recording(path))
    assert chunks[0].channels == ("=left", "a,b")
    np.testing.assert_array_equal(table_of(chunks), table)


def test_the_writer_leaves_gaps_empty_defuses_formulas_and_keeps_an_existing_file(tmp_path):
    path = tmp_path / "a.csv"
    with RecordingWriter(path, ["=left", "right"]) as writer:
        writer.write(Samples(np.array([0.5]), ("right",), np.array([[20.0]])))
    with pytest.raises(InputError, match="exists already"):
        RecordingWriter(path, ["left"])
    assert path.read_text() == "t,'=left,right\n0.5,,20\n"


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 4096)

    def peak_bytes(rows):
        (tmp_path / "a.csv").write_text("t,left\n" + "1,1\n" * rows)
        tracemalloc.start()
        assert sum(map(len, read_recording(tmp_path / "a.csv"))) == rows
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(100_000) < 1.5 * peak_bytes(5_000)

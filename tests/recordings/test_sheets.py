import math

import pytest

from edge.core.errors import InputError
from edge.evaluation.index import read_indexes
from edge.recordings.sheets import read_sheet, safe_cell


def sheet_of(tmp_path, text, **options):
    (tmp_path / "table.csv").write_text(text)
    return read_sheet(tmp_path / "table.csv", **options)


@pytest.mark.parametrize(
    "text",
    [
        "Rain,Cost\nyes,1.5\nno,\n",
        "\ufeffWeather log;\n;\nRain;Cost\r\nyes;1,5\r\n;\r\nno;NA\r\n",
        "Log of March\n\n Rain \t Cost\n yes \t1.5\nno\n\n",
    ],
)
def test_the_header_is_found_without_knowing_its_names(tmp_path, text):
    sheet = sheet_of(tmp_path, text)
    assert sheet.header == ("Rain", "Cost")
    assert [row.cells[sheet.require("rain")] for row in sheet.rows] == ["yes", "no"]
    assert sheet.number(sheet.rows[0], 1) == 1.5
    assert math.isnan(sheet.number(sheet.rows[1], 1))


def test_blank_rows_can_be_kept_for_tables_where_they_mean_nothing_was_seen(tmp_path):
    sheet = sheet_of(tmp_path, "Monday\nUmbrella\nyes\n\nno\n\n", expected=["umbrella"], keep_blank=True)
    assert [(row.line, row.cells) for row in sheet.rows] == [(3, ("yes",)), (4, ("",)), (5, ("no",))]


def test_a_missing_column_gets_the_nearest_name(tmp_path):
    with pytest.raises(InputError, match=r'no column "label". Did you mean "lable"'):
        sheet_of(tmp_path, "file,lable\na,b\n").require("label")


def test_only_text_that_a_spreadsheet_would_run_is_escaped():
    assert list(map(safe_cell, ["=1+1", "@a", "-1+a", "-1.5", "a=b"])) == [
        "'=1+1",
        "'@a",
        "'-1+a",
        "-1.5",
        "a=b",
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.csv,fell,,", 'line 2: "fell" is not a label. Did you mean "fall"'),
        ("b.csv,fall,,", 'line 2: there is no file "b.csv"'),
        ("a.csv,normal,5,", "normal recording has no fault_start"),
        ("a.csv,fault,5,4", "fault_end needs a fault_start"),
        ("a.csv,fall,,\n./a.csv,fall,,", "listed twice"),
        ("", "lists no recordings"),
    ],
)
def test_an_index_that_would_skew_the_scores_is_refused(tmp_path, rows, message):
    (tmp_path / "a.csv").touch()
    (tmp_path / "index.csv").write_text(f"File,Label,Fault start,Fault end\n{rows}\n")
    with pytest.raises(InputError, match=message):
        read_indexes([tmp_path / "index.csv"])

"""A table as people really save it gives the clean file's cells, or a message."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from parimutuel.tables.features import choose_features, read_features
from parimutuel.tables.labels import read_labels
from parimutuel.tables.names import read_names
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.table import Table
from parimutuel.tables.write import write_table

pytestmark = pytest.mark.usefixtures("folder")

CLEAN = "id,date,load\n007,2024-01-13,1234.5\ncafé,2024-02-01,\n1.0,2024-02-02,-0.25\n"
DATES = np.array(["2024-01-13", "2024-02-01", "2024-02-02"], "datetime64[us]")


def table_of(content, name="t.csv", expected=("id", "date"), **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Table(Path(name), expected, ReadOptions(**options))


def column_of(*cells, **options):
    lines = [f"{row};{cell}" for row, cell in enumerate(cells)]
    return table_of("\n".join(["id;x", *lines]), **options)


def assert_clean(table):
    assert [name.lower() for name in table.names] == ["id", "date", "load"]
    assert list(table.text("id")) == ["007", "café", "1.0"]
    assert_array_equal(table.times("date"), DATES)
    assert_array_equal(table.numbers("load"), [1234.5, np.nan, -0.25])


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "Windows lines": CLEAN.replace("\n", "\r\n"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace("1234.5", "1.234,5").replace("0.25", "0,25"),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"').replace("-0.25", "−0.25"),
    "header spelling": CLEAN.replace("id,date,load", " ID , Date,LOAD\u00a0"),
    "spaces": CLEAN.replace(",", ", ").replace("café", "café "),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n"),
    "title": "Load by date\nExported, today\n\n" + CLEAN,
    "padded title": "Load,,\n,,\n" + CLEAN,
    "separator line": "sep=,\n" + CLEAN,
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator below the header": CLEAN.replace("\n", ",\n").replace("load,", "load"),
    "row index": "\n".join(f"{n or ''},{it}" for n, it in enumerate(CLEAN.splitlines())),
    "NA": CLEAN.replace(",\n", ",NA\n"),
    "#N/A": CLEAN.replace(",\n", ",#N/A\n"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_ways_of_saving_text(content):
    assert_clean(table_of(content))


def test_other_formats():
    assert_clean(table_of(gzip.compress(CLEAN.encode()), "t.csv.gz"))
    frame = pd.DataFrame(
        {"id": ["007", "café", "1.0"], "date": DATES, "load": [1234.5, None, -0.25]}
    )
    frame.set_axis([5, 9, 2]).to_parquet("t.parquet")
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame({"about": ["loads"]}).to_excel(book, sheet_name="cover")
        frame.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    for name in ("t.parquet", "t.xlsx"):
        table = Table(Path(name), ["id", "date"], ReadOptions())
        assert_clean(table)
        assert table.text("date")[0] == "2024-01-13"


@pytest.mark.parametrize(
    "spelling",
    ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%Y-%m-%dT00:00Z"],
)
def test_spellings_of_dates(spelling):
    table = column_of(*pd.to_datetime(DATES).strftime(spelling))
    assert_array_equal(table.times("x"), DATES)
    assert choose_features(table, ["id"]) == {"x": "date"}


@pytest.mark.parametrize(
    ("content", "message", "settled_by"),
    [
        (CLEAN.encode("cp1252"), "t.csv is not UTF-8.*--encoding", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "t.csv is not UTF-8.*--encoding", {"encoding": "utf-16"}),
        (CLEAN + "Total,,1234.25\n", "line 5, column 'id'.*--skip-footer", {"skip_footer": 1}),
        (CLEAN + "Source: us\n", "line 5.*--skip-footer", {"skip_footer": 1}),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(content, message, settled_by):
    with pytest.raises(ValueError, match=message):
        table_of(content)
    assert_clean(table_of(content, **settled_by))


def test_an_ambiguous_cell_names_the_option_that_settles_it():
    with pytest.raises(ValueError, match=r"t.csv, line 2, column 'x': '01/02/2024'.*--date-order"):
        column_of("01/02/2024", "02/02/2024").times("x")
    assert_array_equal(
        column_of("01/02/2024", "02/02/2024", date_order="dmy").times("x"), DATES[1:]
    )
    with pytest.raises(ValueError, match=r"line 2, column 'x': '1,234'.*--decimal"):
        column_of("1,234", "987").numbers("x")
    assert list(column_of("1,234", "987", decimal=",").numbers("x")) == [1.234, 987]
    assert list(column_of("1,234", "987", decimal=".").numbers("x")) == [1234, 987]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows of data"),
        ("id,date,load\n", "no rows of data"),
        (CLEAN.replace("1234.5", "1234,5"), "line 2: the other rows have 3 cells"),
        (CLEAN.replace("1234.5", "#DIV/0!"), "line 2, column 'load': '#DIV/0!' is not a number"),
        (CLEAN.replace("1234.5", "1e999"), "line 2, column 'load': '1e999' is not a finite"),
        (CLEAN.replace("1234.5", '"1234.5'), "a quotation mark is never closed"),
        (CLEAN.replace("02-02", "13-02"), "line 4, column 'date': '2024-13-02' is not a date"),
        (CLEAN.replace("load", "date"), "two columns are named 'date'"),
        (CLEAN.replace("load", ""), "column 3 has data but no name"),
    ],
)
def test_faults_are_placed(content, message):
    with pytest.raises(ValueError, match=message):
        assert_clean(table_of(content))


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz"])
def test_a_damaged_file_is_named(name):
    with pytest.raises(ValueError, match=f"{name} cannot be read"):
        table_of(CLEAN, name)


def test_labels_stay_as_written():
    assert read_labels(column_of("yes", "no", "None"), "x")[0] == ["no", "None", "yes"]
    classes, y = read_labels(column_of("10", "-1", "NA", "02"), "x")
    assert (classes, list(y)) == (["-1", "02", "10"], [2, 0, -1, 1])
    with pytest.raises(ValueError, match="line 4, column 'x': 'Yes' differs from 'yes'"):
        read_labels(column_of("yes", "yes", "Yes"), "x")


def test_an_accent_typed_apart_is_the_same_name():
    names, positions = read_names(column_of("caf\u00e9", "tea", "cafe\u0301"), "x")
    assert (names, list(positions)) == (["café", "tea"], [0, 1, 0])


@pytest.mark.parametrize(("rare", "is_noted"), [("red.", 1), ("Red", 1), ("red2", 0), ("blue", 0)])
def test_a_slip_in_a_category_is_pointed_out(rare, is_noted):
    table = column_of(*["red"] * 9, rare, "NA")
    assert list(read_features(table, {"x": "text"}).x.fillna(""))[-3:] == ["red", rare, ""]
    assert sum("is nearly 'red'" in note for note in table.notes) == is_noted


def test_one_bad_cell_does_not_turn_numbers_into_categories():
    table = column_of(*range(20, 0, -2), "1O")
    with pytest.raises(ValueError, match=r"line 12, column 'x': '1O' is not a number.*--text"):
        choose_features(table, ["id"])
    assert choose_features(table, ["id"], ["x"]) == {"x": "text"}


@given(
    st.lists(st.floats(allow_infinity=False), min_size=3, max_size=3),
    st.text('ab,;"\n\t é', max_size=6).map("x{}y".format),
    st.sampled_from(["o.csv", "o.tsv.gz", "o.parquet"]),
)
def test_what_is_written_reads_back(numbers, text, name):
    write_table(
        Path(name), ["id", text], [np.array([text, "007", "-1"], object), np.array(numbers)]
    )
    table = Table(Path(name), ["id", text], ReadOptions())
    assert list(table.text("id")) == [text, "007", "-1"]
    assert_array_equal(table.numbers(text), numbers)

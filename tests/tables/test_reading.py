"""A table as people really save it gives the clean file's cells, or a message."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from table_samples import CLEAN, DATES, assert_clean, column_of, opened, table_of

from parimutuel.core.errors import faults_of
from parimutuel.inputs.features import choose_features, read_features
from parimutuel.tables.labels import read_labels
from parimutuel.tables.names import read_names
from parimutuel.tables.write import Column, write_table

pytestmark = pytest.mark.usefixtures("folder")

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
    "R's row names": "\n".join(f"{n}," * (n > 0) + it for n, it in enumerate(CLEAN.splitlines())),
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
        table = opened(name, ["id", "date"])
        assert_clean(table)
        assert table.text("date")[0] == "2024-01-13"


@pytest.mark.parametrize(
    "spelling",
    ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%Y-%m-%dT00:00Z"],
)
def test_spellings_of_dates(spelling):
    table = column_of(*pd.to_datetime(DATES).strftime(spelling))
    assert_array_equal(table.times("x").values, DATES)
    assert choose_features(table, ["id"]) == {"x": "date"}


@pytest.mark.parametrize(
    "spelling",
    ["%a %d/%m/%Y", "%Y%m%d", "%d%m%Y", "%m%d%Y", "%d.%m.%Y, 00:00", "%Y-%m-%d/2025-01-01"],
)
def test_rarer_spellings_of_dates(spelling):
    assert_array_equal(
        column_of(*pd.to_datetime(DATES).strftime(spelling)).times("x").values, DATES
    )


@pytest.mark.parametrize(
    "cells",
    [
        ("10.2023", "01.2024"),
        ("10/2023", "1/2024"),
        ("2023.10", "2024.1"),
        ("2023M10", "2024M01"),
        ("Oct-23", "Jan-24"),
        ("Q4 2023", "2024Q1"),
        ("2023-10-01 02:00 UTC+2", "2024 W01"),
        ("2023-10-01 02:00 CEST", "Mon Jan 01 2024 01:00:00 GMT+0100 (Central European Time)"),
    ],
)
def test_months_quarters_weeks_and_zones(cells):
    expected = np.array(["2023-10-01", "2024-01-01"], "datetime64[us]")
    assert_array_equal(column_of(*cells).times("x").values, expected)


@pytest.mark.parametrize(
    "cells",
    [
        ("Jan-21", "Jan-22", "Feb-01"),
        ("day 02/01/2024",),
        ("2024-01-01 09:00-10:00", "2024-01-01 10:00-11:00", "2024-01-01 11:00-12:00"),
    ],
)
def test_times_that_would_be_a_guess_are_refused(cells):
    with pytest.raises(ValueError, match="line 2, column 'x'"):
        column_of(*cells).times("x")


def test_parquet_keeps_periods_large_ids_and_an_index():
    frame = pd.DataFrame({"date": pd.period_range("2021-01", periods=2, freq="M"), "big": 1e10 + 1})
    frame.rename_axis("id").to_parquet("t.parquet")
    table = opened("t.parquet", ["id"])
    assert [table.text(name)[1] for name in table.names] == ["1", "2021-02-01", "10000000001"]


@pytest.mark.parametrize(
    ("cell", "is_a_gap"), [("#DIV/0!", False), ("=A1/2", False), ("#N/A", True)]
)
def test_a_failed_formula_is_no_gap(cell, is_a_gap):
    pd.DataFrame({"id": ["a", "b"], "x": [1.5, cell]}).to_excel("t.xlsx", index=False)
    table = opened("t.xlsx", ["id"])
    if is_a_gap:
        assert_array_equal(table.numbers("x"), [1.5, np.nan])
    else:
        with pytest.raises(ValueError, match=f"row 3, column 'x': '{cell}' is not a number"):
            table.numbers("x")


def test_an_error_of_newer_spreadsheets_spoils_only_its_cell():
    with pd.ExcelWriter("t.xlsx") as book:
        pd.DataFrame({"id": ["a", "b"], "x": [1.5, "#SPILL!"]}).to_excel(book, index=False)
        book.sheets["Sheet1"]["B3"].data_type = "e"
    assert list(opened("t.xlsx", ["id"]).text("x")) == ["1.5", "#SPILL!"]


def test_a_timestamps_zone_may_be_an_offset():
    times = pa.array([0], pa.timestamp("us", "+01:00"))
    pyarrow.parquet.write_table(pa.table({"date": times}), "t.parquet")
    assert opened("t.parquet", ["date"]).times("date").values[0] == np.datetime64("1970-01-01")


@pytest.mark.parametrize("label", ["", "Totaux", "Total 2024"])
def test_totals_are_known_by_their_sums_or_their_label(label):
    rows = "id,a,b\n1,1,5\n2,2,5\n3,3,5\n4,4,6\n"
    with pytest.raises(ValueError, match=r"line 6.*skip_footer"):
        table_of(f"{rows}{label},10,21\n")
    assert len(table_of(f"{rows}last,10,22\n")) == 5


@pytest.mark.parametrize(
    ("content", "message", "settled_by"),
    [
        (CLEAN.encode("utf-16-le"), "t.csv: .* not text in.*encoding", {"encoding": "utf-16-le"}),
        (CLEAN + "Total,,1234.25\n", "line 5, column 'id'.*skip_footer", {"skip_footer": 1}),
        (CLEAN + "Source: us\n", "line 5.*skip_footer", {"skip_footer": 1}),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(content, message, settled_by):
    with pytest.raises(ValueError, match=message):
        table_of(content)
    assert_clean(table_of(content, **settled_by))


def test_an_ambiguous_cell_names_the_option_that_settles_it():
    with pytest.raises(ValueError, match=r"t.csv, line 2, column 'x': '01/02/2024'.*date_order"):
        column_of("01/02/2024", "02/02/2024").times("x")
    assert_array_equal(
        column_of("01/02/2024", "02/02/2024", date_order="dmy").times("x").values, DATES[1:]
    )
    with pytest.raises(ValueError, match=r"line 2, column 'x': '1,234'.*decimal"):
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


def test_an_error_lists_every_row_that_fails_its_check():
    with pytest.raises(ValueError, match="line 3") as raised:
        column_of("1", "x", "2", "y").numbers("x")
    assert [(it.line, it.text[:3]) for it in faults_of(raised.value)] == [(3, "'x'"), (5, "'y'")]


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.csv.gz"])
def test_a_damaged_file_is_named(name):
    with pytest.raises(ValueError, match=f"{name}: the file cannot be read"):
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
    assert sum("is nearly 'red'" in note.text for note in table.notes) == is_noted


def test_one_bad_cell_does_not_turn_numbers_into_categories():
    table = column_of(*range(20, 0, -2), "1O")
    with pytest.raises(ValueError, match=r"line 12, column 'x': '1O' is not a number.*text"):
        choose_features(table, ["id"])
    assert choose_features(table, ["id"], ["x"]) == {"x": "text"}


@given(
    st.lists(st.floats(allow_infinity=False), min_size=3, max_size=3),
    st.text('ab,;"\n\t é', max_size=6).map("x{}y".format),
    st.sampled_from(["o.csv", "o.tsv.gz", "o.parquet"]),
)
def test_what_is_written_reads_back(numbers, text, name):
    ids = np.array([text, "007", "-1"], object)
    write_table(Path(name), [Column("id", ids), Column(text, np.array(numbers))])
    table = opened(name, ["id", text])
    assert list(table.text("id")) == [text, "007", "-1"]
    assert_array_equal(table.numbers(text), numbers)


@pytest.mark.parametrize("space", [" ", "\t", "\x0b", "\u00a0", "\u2003", "\u3000"])
def test_one_space_of_any_kind_in_a_column_is_trimmed(space):
    assert list(column_of("a", "b", f"c{space}").text("x")) == ["a", "b", "c"]

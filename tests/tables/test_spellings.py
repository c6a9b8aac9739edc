"""Dates and numbers that could be taken for something else are read rightly, or refused."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from table_samples import column_of, table_of

from parimutuel import InputError

pytestmark = pytest.mark.usefixtures("folder")


def times_of(cells, **options):
    return column_of(*cells, **options).times("x").values


def as_a_number(text):
    """What a spreadsheet makes of it."""
    return repr(float(text)).removesuffix(".0")


@given(
    st.dates(pd.Timestamp("1950").date(), pd.Timestamp("2040").date()),
    st.sampled_from(
        [
            *(("D", it) for it in ("%d%m%y", "%m%d%y", "%y%m%d", "%d%m%Y", "%m%d%Y")),
            *(("MS", it) for it in ("%m.%Y", "%m%Y", "%Y.%m", "%Y%m", "%m.%y")),
            ("W-MON", "%V.%G"),
            ("YS", "%d/%m/%y"),
        ]
    ),
    st.integers(15, 45),
    st.booleans(),
)
def test_dates_never_come_out_in_another_order(start, spelled, n_rows, is_resaved):
    step, spelling = spelled
    cells = list(pd.date_range(start, periods=n_rows, freq=step).strftime(spelling))
    cells = [as_a_number(it) if is_resaved and "/" not in it else it for it in cells]
    with contextlib.suppress(InputError):
        assert (np.diff(times_of(cells).astype(float)) > 0).all()


@pytest.mark.parametrize(
    ("start", "step", "spelling"),
    [
        ("2023-12-05", "D", "%d%m%y"),
        ("2023-12-05", "D", "%m%d%y"),
        ("2021-01-01", "MS", "%-m.%Y"),
        ("2021-01-01", "MS", "%m%Y"),
        ("1950-01-15", pd.DateOffset(years=1), "%d/%m/%y"),
    ],
)
def test_dates_that_look_like_numbers_or_lack_a_century(start, step, spelling):
    dates = pd.date_range(start, periods=40, freq=step)
    assert_array_equal(times_of(dates.strftime(spelling)), dates)


@pytest.mark.parametrize("start", ["2000-01-01", "2009-07-01"])
def test_months_whose_year_lost_its_zeros_as_a_number(start):
    dates = pd.date_range(start, periods=15, freq="MS")
    assert_array_equal(times_of(list(map(as_a_number, dates.strftime("%m.%y")))), dates)


@pytest.mark.parametrize("numbers", [range(1990, 2030), range(10101, 10131), np.arange(1, 9, 0.25)])
def test_plain_numbers_stay_numbers(numbers):
    assert_array_equal(times_of(numbers), list(numbers))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2024-10-27 01:00 BST", "2024-10-27 01:00 GMT"], ["2024-10-27T00", "2024-10-27T01"]),
        (["2024-11-03 01:00 CDT", "2024-11-03 01:00 CST"], ["2024-11-03T06", "2024-11-03T07"]),
        (["2024-12-31 23:00", "2024-12-31 24:00"], ["2024-12-31T23", "2025-01-01T00"]),
        (["31/12/2024 23:00", "31/12/2024 24:00:00"], ["2024-12-31T23", "2025-01-01T00"]),
        (["1Q2024", "2Q 2024", "3Q24", "2024H2"], ["2024-01", "2024-04", "2024-07", "2024-07"]),
    ],
)
def test_summer_time_the_end_of_a_day_and_quarters(cells, expected):
    assert_array_equal(times_of(cells), np.array(expected, "datetime64[us]"))


@pytest.mark.parametrize(
    "cell",
    ["(1,234.50)", "($1,234.50)", "1,234.50-", "-₹1,234.50", "-1.234,50 zł", "R$ -1.234,50"],
)
def test_money(cell):
    assert list(column_of(cell).numbers("x")) == [-1234.5]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["45%", "47%", "46"], "line 4.*'46' has no % sign"),
        (["45", "47%", "46"], "line 3.*'47%' has a % sign"),
        (["$4.50", "$4.60", "€4.70"], r"line 4.*is not in \$"),
    ],
)
def test_a_cell_in_another_unit_is_named(cells, message):
    with pytest.raises(InputError, match=message):
        column_of(*cells).numbers("x")


def test_a_fraction_among_percentages():
    assert_allclose(column_of("45%", "0.46", "47%", "0").numbers("x"), [0.45, 0.46, 0.47, 0])


def test_a_point_that_may_mark_thousands():
    content = "id\tx\na\t987\nb\t1.012\nc\t995\n"
    with pytest.raises(InputError, match=r"line 3.*'1\.012'") as raised:
        table_of(content).numbers("x")
    assert raised.value.option == "decimal"
    assert list(table_of(content, decimal=",").numbers("x")) == [987, 1012, 995]
    assert list(table_of("id\tx\na\t2\nb\t1.012\n").numbers("x")) == [2, 1.012]

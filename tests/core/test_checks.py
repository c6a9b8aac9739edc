"""Checks of arrays and options."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from parimutuel.core.checks import as_floats, check_count, check_range, check_sample_weight, listed


@pytest.mark.parametrize(
    "values",
    [
        [[1, None], [2, 3]],
        np.ma.array([[1, 9], [2, 3]], mask=[[0, 1], [0, 0]]),
        pd.DataFrame([[1, None], [2, 3]]).convert_dtypes(),
    ],
)
def test_every_kind_of_gap_becomes_nan(values):
    assert_array_equal(as_floats(values, "x"), [[1, np.nan], [2, 3]])


@pytest.mark.parametrize("values", [["a"], [[1], [1, 2]], [1j], {"a": 1}])
def test_other_things_are_not_floats(values):
    with pytest.raises(ValueError, match="x must be real numbers"):
        as_floats(values, "x")


@pytest.mark.parametrize(
    ("weight", "message"),
    [([1, -1], "row 1"), ([np.nan, 1], "row 0"), ([0, 0], "zero"), ([1, 1, 1], "2 rows")],
)
def test_faulty_weights(weight, message):
    with pytest.raises(ValueError, match=message):
        check_sample_weight(weight, 2)


def test_one_weight_stands_for_all_rows():
    assert check_sample_weight(3, 2).tolist() == [3, 3]


@pytest.mark.parametrize("value", [0, 1.5, np.nan, "1", None])
def test_a_range_has_open_and_closed_ends(value):
    check_range(1, "stake", 0, 1, "(]")
    with pytest.raises(ValueError, match=r"stake must be in \(0, 1\]"):
        check_range(value, "stake", 0, 1, "(]")


@pytest.mark.parametrize("value", [0, 2.0, True, "2"])
def test_a_count_is_a_whole_number(value):
    check_count(np.int8(2), "n")
    with pytest.raises(ValueError, match="n must be a whole number"):
        check_count(value, "n")


def test_long_lists_are_cut_short():
    assert listed(np.array(list("abcd")), most=2) == "'a', 'b' and 2 more"

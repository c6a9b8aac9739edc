"""Labels of any type, and their positions."""

import numpy as np
import pandas as pd
import pytest

from parimutuel.core.labels import as_labels, distinct, positions


@pytest.mark.parametrize("labels", [[1, "1"], [(1, 2), (3, 4)], [True, False]])
def test_labels_keep_their_types(labels):
    assert repr(as_labels(labels).tolist()) == repr(labels)


def test_equal_labels_match_whatever_their_dtype():
    assert positions(np.array([2.0, 0.0]), [0, 1, 2]).tolist() == [2, 0]
    days = np.array(["2020-01-02", "2020-01-01"], "datetime64[D]")
    for unit in ("s", "ns"):
        assert positions(days.astype(f"datetime64[{unit}]"), days[::-1]).tolist() == [1, 0]


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, pd.NaT])
def test_a_missing_label_names_its_row(gap):
    with pytest.raises(ValueError, match="row 1 is missing"):
        distinct(as_labels(["a", gap]))


def test_labels_without_an_order_need_classes():
    with pytest.raises(ValueError, match="cannot be sorted"):
        distinct(as_labels([1, "a"]))


def test_one_label_a_row():
    assert as_labels([[1], [2]]).tolist() == [1, 2]
    with pytest.raises(ValueError, match="one label a row"):
        as_labels(np.eye(2))

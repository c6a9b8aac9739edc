"""`forecast --totals` on a hubverse folder."""

import hubs
import numpy as np
import pytest
from commands import run
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

pytestmark = pytest.mark.usefixtures("folder")


def median_gaps(submission):
    return hubs.median_gaps(submission[submission.output_type_id == "0.5"])


def test_the_submissions_medians_add_up_and_its_probabilities_stay():
    hubs.write_hub_that_adds_up(("quantile", "pmf"))
    run("forecast hub --out plain.csv")
    told = run("forecast hub --totals totals.csv --out summed.csv")
    plain, summed = hubs.read("plain.csv"), hubs.read("summed.csv")
    assert np.abs(median_gaps(plain)).max() > 0.1
    assert_allclose(median_gaps(summed), 0, atol=1e-9)
    assert_frame_equal(summed[summed.target == "trend"], plain[plain.target == "trend"])
    assert "not added up" in told


def test_whole_numbers_add_up_too():
    hubs.write_hub_that_adds_up(value={"type": "integer", "minimum": 0})
    run("forecast hub --totals totals.csv --round all --out summed.csv")
    summed = hubs.read("summed.csv")
    assert not (summed.value % 1).any()
    assert not median_gaps(summed).any()

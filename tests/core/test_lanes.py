"""The vector exp and log, against NumPy's."""

import math

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal

from parimutuel.core import lane_math  # noqa: F401  (It teaches numba the two functions.)
from parimutuel.core.lanes import WIDTH, gather, scatter


@njit
def _exp_and_log(column, results):
    for first in range(0, len(column), WIDTH):
        x = gather(column, first, 0)
        scatter(math.exp(x), results, first, 0)
        scatter(math.log(x), results, first, 1)


def exp_and_log(values, dtype):
    column = np.array(values, dtype).reshape(-1, 1)
    padded = np.full((len(column) + WIDTH, 2), 7, dtype)
    _exp_and_log(column, padded[: len(column)])
    assert (padded[len(column) :] == 7).all(), "wrote past the last row"
    return padded[: len(column)].T


@pytest.mark.parametrize(
    ("dtype", "reach", "accuracy"), [(np.float64, 700, 2e-14), (np.float32, 85, 4e-7)]
)
def test_accuracy(dtype, reach, accuracy):
    for scale in (1e-5, 1, reach):
        x = np.linspace(-scale, scale, 20_001).astype(dtype).astype(float)
        # Reducing the argument costs about one rounding error of x.
        allowed = accuracy + np.abs(x) * np.finfo(dtype).eps
        assert (np.abs(exp_and_log(x, dtype)[0] / np.exp(x) - 1) < allowed).all()
        positive = np.exp(x).astype(dtype).astype(float)
        assert_allclose(exp_and_log(positive, dtype)[1], np.log(positive), rtol=2 * accuracy)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_special_values(dtype):
    found = exp_and_log([0, -np.inf, -1e4, 1e4, np.inf, np.nan], dtype)[0]
    assert_array_equal(found, [1, 0, 0, np.inf, np.inf, np.nan])
    # NaN hands a row to the solver that works in logarithms.
    found = exp_and_log([1, 0, -1, np.nan, np.inf, np.finfo(dtype).tiny / 4], dtype)[1]
    assert_array_equal(found, [0, -np.inf, np.nan, np.nan, np.nan, np.nan])

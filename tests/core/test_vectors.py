"""The compiled sums and views, against NumPy."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp

from parimutuel.core import vectors

pytestmark = pytest.mark.xdist_group("vectors")


@numba.njit
def sums(w, counted, x):
    scaled = np.empty_like(w)
    vectors.copy(w, scaled)
    moment = vectors.rescale(scaled, counted, 3.0, x, 0.5)
    mass, first = vectors.moments(w, counted, x)
    return (vectors.total(x), vectors.dot(w, x, 0.5), mass, first, moment), scaled


@numba.njit
def careful(shares, x):
    return vectors.weighted_mean(shares, x), vectors.largest_magnitude(x), vectors.log_sum_exp(x)


@numba.njit
def mark(table, start, count):
    vectors.span(table, start, count)[:] = 1
    return vectors.tail(table, start).shape, vectors.tail(table, start).sum()


@pytest.mark.parametrize("n", [0, 1, 3, 4, 17, 100])  # Around the widths of the processor's lanes.
def test_sums(n):
    rng = np.random.default_rng(n)
    w, counted, x = rng.random(n), rng.random(n).round(), rng.normal(size=n)
    found, scaled = sums(w, counted, x)
    assert_allclose(scaled, 3 * w * counted)
    assert_allclose(found, [x.sum(), w @ (x - 0.5), w @ counted, w @ x, scaled @ (x - 0.5)])


@pytest.mark.parametrize("n", [3, 7, 100])
def test_the_mean_of_equal_values_is_exact(n):
    rng = np.random.default_rng(n)
    for value in rng.normal(size=50) * 10.0 ** rng.integers(-100, 100, 50):
        assert careful(rng.dirichlet(np.ones(n)), np.full(n, value))[0] == value


@pytest.mark.parametrize(
    "x", [[1.0, -3.0, 2.0], [-5e-324, 0.0], [1000.0, 1000.0], [-np.inf, -800.0], [-np.inf] * 2]
)
def test_extreme_values(x):
    _, largest, log_sum = careful(np.ones(len(x)), np.array(x))
    assert largest == np.abs(x).max()
    assert log_sum == pytest.approx(logsumexp(x))


def test_a_span_is_a_view_of_rows():
    table = np.zeros((5, 2, 3))
    assert mark(table, 1, 2) == ((4, 2, 3), 12)
    assert_array_equal(table.sum(axis=(1, 2)), [0, 6, 6, 0, 0])


def test_a_span_refuses_an_array_with_strides():
    with pytest.raises(numba.TypingError):
        mark(np.zeros((5, 2, 3))[::2], 0, 1)

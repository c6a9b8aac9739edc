"""The Givens update against the normal equations."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from parimutuel.core import least_squares
from parimutuel.core.jit import kernel


@kernel
def replay(rows, alpha, discount, factor, ridge, s, coefficients):
    """Leaves the residuals in the rows' targets."""
    scratch = np.empty(rows.shape[1])
    for t in range(len(rows)):
        for j in range(len(scratch)):
            scratch[j] = rows[t, j]
        s[t] = least_squares.whiten(factor, scratch)
        least_squares.add_row(factor, rows[t])
        if discount < 1:
            least_squares.forget(factor, ridge, t, alpha, discount, scratch)
    for k in range(len(coefficients)):
        least_squares.solve(factor, k, coefficients[k])


def run(X, Y, alpha=1.0, discount=1.0):
    rows, d = np.hstack([X, Y]), X.shape[1]
    factor, ridge = np.sqrt(alpha) * np.eye(d, rows.shape[1]), np.full(d, alpha)
    s, coefficients = np.empty(len(X)), np.empty((Y.shape[1], d))
    replay(rows, alpha, discount, factor, ridge, s, coefficients)
    return factor, ridge, s, coefficients.T, rows[:, d:]


@given(st.integers(0, 1000), st.integers(1, 20), st.sampled_from([1.0, 0.9]))
def test_the_factor_solves_the_discounted_normal_equations(seed, d, discount):
    rng = np.random.default_rng(seed)
    X, Y = rng.normal(size=(30, d)) * (rng.random((30, d)) < 0.7), rng.normal(size=(30, 2))
    factor, ridge, _, coefficients, _ = run(X, Y, 0.5, discount)
    weighted = X.T * discount ** np.arange(30, 0, -1)
    A, upper = weighted @ X + np.diag(ridge), factor[:, :d]
    assert not np.tril(upper, -1).any()
    assert_allclose(upper.T @ upper, A, atol=1e-11)
    assert_allclose(coefficients, np.linalg.solve(A, weighted @ Y), atol=1e-10)
    assert (ridge <= 0.5).all()
    assert (ridge >= 0.5 * discount**d * (1 - 1e-12)).all()


@given(st.integers(0, 1000), st.integers(1, 6))
def test_leverages_and_residuals_add_up_to_the_determinant_and_the_least_loss(seed, d):
    rng = np.random.default_rng(seed)
    X, Y = rng.normal(size=(30, d)), rng.normal(size=(30, 2))
    _, _, s, w, residuals = run(X, Y, alpha=2.0)
    assert np.log1p(s).sum() == pytest.approx(np.linalg.slogdet(np.eye(d) + X.T @ X / 2)[1])
    assert_allclose((residuals**2).sum(0), ((X @ w - Y) ** 2).sum(0) + 2 * (w**2).sum(0))


def test_rows_whose_squares_overflow_are_still_fitted():
    X, w = np.random.default_rng(0).normal(size=(10, 3)), np.array([[1.0], [-2.0], [3.0]])
    assert_allclose(run(1e200 * X, 1e200 * X @ w)[3], w)

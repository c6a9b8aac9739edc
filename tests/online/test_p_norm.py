"""The p-norm Perceptron against a plain version, and its mistake bound."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from online_streams import at_most, classification, hinges, lead_and_direction, phi, seeds
from sklearn.linear_model import Perceptron

from parimutuel import PNormPerceptron


@given(seeds, st.sampled_from([2, 3, 4.5, 12]), st.sampled_from([2, 4]))
def test_the_updates_and_their_bounds(seed, p, n_classes):
    X, y, u = classification(seed, n_classes, n_rows=150)
    theta, w, added = np.zeros(u.shape), np.zeros(u.shape), []
    for t, x in enumerate(X):
        lead, direction = lead_and_direction(w @ x, y[t])
        if lead <= 0:
            theta += np.outer(direction, x)
            w = theta * (np.abs(theta) / norm(theta.ravel(), p)) ** (p - 2)
            added.append(t)
    model = PNormPerceptron(p=p, fit_intercept=False).partial_fit(X, y, range(n_classes))
    assert_allclose(model.coef_, w, atol=1e-9)
    assert model.cumulative_loss_ <= model.n_updates_ == len(added)

    q, growth = p / (p - 1), (p - 1) * (norm(direction, p) * norm(X, p, axis=1).max()) ** 2
    assert at_most(norm(model.coef_.ravel(), q) ** 2, model.n_updates_ * growth)
    losses, complexity = hinges(X @ u.T, y), growth * norm(u.ravel(), q) ** 2
    assert at_most(model.n_updates_, phi(losses[added].sum(), complexity))
    assert model.guarantee(X, y, comparator=u).bound == pytest.approx(phi(losses.sum(), complexity))
    assert at_most(model.n_updates_, model.guarantee(X, y).bound)


def test_the_bound_is_attained_on_orthogonal_rows():
    X, y = np.eye(8), np.ones(8, int)
    model = PNormPerceptron(fit_intercept=False).partial_fit(X, y, [0, 1])
    assert model.guarantee(X, y, comparator=np.ones(8))[:3] == pytest.approx((8, 8, 0))


def test_the_default_comparator_says_more_than_the_number_of_rows():
    X, y, _ = classification(0, n_rows=1000)
    assert PNormPerceptron().fit(X, X[:, 0] > 0).guarantee(X, X[:, 0] > 0).bound < len(y) / 1.5


@given(seeds)
def test_p_2_is_scikit_learns_perceptron(seed):
    X, y, _ = classification(seed)
    ours, theirs = PNormPerceptron().fit(X, y), Perceptron(shuffle=False).partial_fit(X, y, [0, 1])
    assert_array_equal(ours.coef_, theirs.coef_)
    assert_array_equal(ours.intercept_, theirs.intercept_)


def test_a_huge_p_overflows_nothing():
    X, y, _ = classification(0)
    model = PNormPerceptron(p=2000, fit_intercept=False).fit(1e40 * X, y)
    assert np.isfinite(model.coef_).all()
    assert_array_equal(model.predict(X), model.decision_function(X) > 0)


def test_p_8_learns_the_cycle_that_defeats_the_largest_coordinate():
    X = np.tile([[1, -0.5], [-0.5, 1]], (50, 1))
    model = PNormPerceptron(p=8, fit_intercept=False).partial_fit(X, np.ones(100), [0, 1])
    assert model.n_updates_ == 2

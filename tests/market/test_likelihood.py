"""The likelihood's exact derivatives, against finite differences."""

import numpy as np
import pytest
from markets import noisy_agents
from numpy.testing import assert_allclose

from parimutuel.market.learning.likelihood import Likelihood
from parimutuel.market.learning.training import Options, opening_terms
from parimutuel.market.rows.batches import Rows


def problem(n_agents, n_classes, fixed=(), alike=False):
    rng = np.random.default_rng(0)
    beliefs, y = noisy_agents(0, 37, np.linspace(0.5, 2, n_agents), n_classes)
    beliefs[:5, 0] = np.eye(n_classes)[0]
    beliefs[rng.random(beliefs.shape[:2]) < 0.15] = np.nan
    beliefs[9] = np.nan
    rows = Rows(beliefs, None, y, rng.integers(0, 3, 37) / 2, rng.normal(size=(37, 2)))
    start = opening_terms(Options(), n_agents, n_classes, None)
    likelihood = Likelihood(rows, start, fixed, alike=alike)
    return likelihood, rows, rng.normal(0, 0.3, likelihood.size)


def log_predictions(likelihood, rows, theta):
    (batch,), terms = rows, likelihood.terms(theta)
    return np.nan_to_num(terms.sharpen(terms.log_prices(batch)))


def differences(function, theta, step=1e-4):
    shifts = step * np.eye(len(theta))
    return np.array([function(theta + it) - function(theta - it) for it in shifts]) / (2 * step)


@pytest.mark.parametrize(
    "case",
    [(4, 2), (2, 6), (5, 4, (), True), (3, 3, ("wealth", "boldness")), (3, 3, ("b", "floor"))],
)
def test_the_gradient(case):
    likelihood, rows, theta = problem(*case)

    def loss(at):
        return -rows.weight @ log_predictions(likelihood, rows, at)[np.arange(37), rows.y]

    value, gradient = likelihood.loss(rows, theta)
    assert value == pytest.approx(loss(theta))
    assert_allclose(gradient, differences(loss, theta), rtol=1e-5, atol=1e-5)


def test_the_curvature_is_the_fisher_information():
    likelihood, rows, theta = problem(3, 4)
    scores = differences(lambda at: log_predictions(likelihood, rows, at), theta)
    mass = rows.weight[:, None] * np.exp(log_predictions(likelihood, rows, theta))
    expected = np.einsum("tk,ptk,qtk->pq", mass, scores, scores)
    assert_allclose(likelihood.curvature(rows)(theta), expected, rtol=1e-4, atol=1e-4)

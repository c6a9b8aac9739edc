"""Sums of logarithms, and losses."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from sklearn import metrics

from parimutuel.core.arrays import log_sum_exp, softmax
from parimutuel.core.losses import brier_score, log_loss


def test_log_sum_exp_neither_overflows_nor_warns():
    x = np.array([[1e4, 1e4 - 1], [-1e4, -np.inf], [-np.inf, -np.inf]])
    assert_allclose(log_sum_exp(x), logsumexp(x, axis=1, keepdims=True))
    assert_allclose(softmax(x[:2]), [[1 / (1 + np.exp(-1)), 1 / (1 + np.e)], [1, 0]])


def test_losses_match_scikit_learns():
    probabilities, y = np.random.default_rng(0).dirichlet([1, 1, 1], 30), np.arange(30) % 3
    assert_allclose(log_loss(probabilities, y).mean(), metrics.log_loss(y, probabilities))
    assert_allclose(
        brier_score(probabilities, y).mean(), metrics.brier_score_loss(y, probabilities)
    )


def test_a_truth_of_probability_zero_costs_a_finite_loss():
    assert_allclose(log_loss(np.array([[1.0, 0.0]]), np.array([1])), 15 * np.log(10))

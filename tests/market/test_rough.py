"""Sums over many rows are taken in single precision: how near they come to the exact ones."""

import numpy as np
import pytest
from hypothesis import given
from markets import hard_market, log_loss, markets, noisy_agents
from numpy.testing import assert_allclose

from parimutuel import Market
from parimutuel.market.agents import make_agents
from parimutuel.market.learning.likelihood import _random_root
from parimutuel.market.rows.batches import Batch
from parimutuel.market.solvers.clearing import clear
from parimutuel.market.solvers.sensitivity import sensitivities


def rough_and_exact_prices(beliefs, wealth, eta, floor=1e-12):
    batch, agents = Batch(beliefs, np.arange(len(beliefs))), make_agents(eta, 1, len(eta))
    agents = agents._replace(floor=np.full(len(eta), floor))
    with np.errstate(divide="ignore"):
        return [clear(batch, np.log(wealth), agents, roughly=it) for it in (True, False)]


@given(markets())
def test_prices(market):
    assert_allclose(*rough_and_exact_prices(*market), atol=5e-5)


@pytest.mark.parametrize("floor", [0, 1e-35, 1e-12])
@pytest.mark.parametrize("seed", range(10))
def test_prices_that_single_precision_cannot_hold(seed, floor):
    beliefs, wealth, eta = hard_market(np.random.default_rng(seed), 100, 4, 3)
    beliefs[0], beliefs[1, 1] = np.nan, np.nan
    assert_allclose(*rough_and_exact_prices(beliefs, wealth, eta, floor), atol=1e-3)


@pytest.mark.parametrize("eta", [0.5, 3, 1000])
def test_sensitivities(eta):
    beliefs, y = noisy_agents(0, 50)
    beliefs[0], beliefs[1, 0] = [1, 1e-60, 1e-35], np.nan
    agents = make_agents(eta, 1, 3)._replace(floor=np.full(3, 1e-35))
    log_wealth = np.log([0.5, 0.3, 0.2])
    u = clear(Batch(beliefs, np.arange(50)), log_wealth, agents)
    rough, exact = (
        sensitivities(beliefs, log_wealth, agents, u, np.exp(u) - np.eye(3)[y], roughly=it)
        for it in (True, False)
    )
    assert_allclose(rough, exact, rtol=1e-3, atol=5e-6 * max(eta, 10))


def test_a_random_root_has_the_right_square_on_average():
    p = np.array([0.5, 0.3, 0.15, 0.05])
    roots = _random_root(np.tile(p, (2000, 1)), np.arange(2000))
    assert_allclose(roots.T @ roots / 2000, np.diag(p) - np.outer(p, p), atol=0.02)


def test_a_fit_and_its_importances(monkeypatch):
    beliefs, y = noisy_agents(0, 12_000, n_classes=5)
    rough = Market().fit(beliefs, y)
    importance = rough.importance(beliefs, y)
    monkeypatch.setattr("parimutuel.market.rows.batches.MANY_ROWS", np.inf)
    assert_allclose(importance, rough.importance(beliefs, y), atol=1e-5)
    losses = [log_loss(it.predict_proba(beliefs), y) for it in (rough, Market().fit(beliefs, y))]
    assert losses[0] == pytest.approx(losses[1], rel=2e-4)

"""The fast path and the safeguarded solver, against each other and on hard rows."""

import json

import numpy as np
import pytest
from hypothesis import given
from markets import excess_demand, hard_market, markets, plain_prices
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax

from parimutuel import Market, equilibrium
from parimutuel.core.arrays import log
from parimutuel.core.jit import frozen
from parimutuel.market.agents import make_agents
from parimutuel.market.rows.batches import Rows
from parimutuel.market.solvers.economy import make_economy
from parimutuel.market.solvers.fast import clear_blocks
from parimutuel.market.solvers.safeguarded import clear_safely


def fast_path(beliefs, wealth, eta):
    u = np.empty(beliefs.shape[::2])
    flat = frozen(beliefs.reshape(len(beliefs), -1))
    clear_blocks(flat, frozen(log(wealth[None])), make_agents(eta, 1, len(wealth)), u)
    return u


def safeguarded(beliefs, wealth, eta):
    (batch,) = Rows(beliefs)
    return clear_safely(make_economy(batch, log(wealth), make_agents(eta, 1, len(wealth))))


def log_prices(beliefs, wealth, eta):
    return Market(learn="none", wealth=wealth, eta=eta, smoothing=0).predict_log_proba(beliefs)


@given(markets(n_rows=19))
def test_both_solvers_match_plain_numpy(market):
    expected, fast = np.log(plain_prices(*market)), fast_path(*market)
    finished = ~np.isnan(fast[:, 0])
    assert finished.mean() > 0.7
    assert_allclose(fast[finished], expected[finished], rtol=0, atol=1e-9)
    assert_allclose(safeguarded(*market), expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize("shape", [(20, 2), (20, 10), (20, 26), (100, 10)])
def test_the_fast_path_finishes_ordinary_rows(shape):
    rng = np.random.default_rng(0)
    beliefs = rng.dirichlet(np.ones(shape[1]), (100, shape[0]))
    market = beliefs, np.full(shape[0], 1 / shape[0]), 1 + rng.gamma(3, 1, shape[0])
    assert_allclose(fast_path(*market), safeguarded(*market), rtol=0, atol=1e-9, equal_nan=False)


@pytest.mark.parametrize(
    ("n_markets", "shape"),
    [(5, (20, 1, 4)), (40, (20, 2, 2)), (40, (20, 3, 6)), (20, (20, 12, 4)), (2, (1, 10, 1000))],
)
def test_hard_rows_clear(n_markets, shape):
    rng = np.random.default_rng(0)
    for _ in range(n_markets):
        beliefs, wealth, eta = hard_market(rng, *shape)
        u = log_prices(beliefs, wealth, eta)
        assert_allclose(logsumexp(u, axis=1), 0, atol=1e-9)
        assert_array_equal(u > -np.inf, beliefs[:, wealth > 0].any(axis=1))
        for t in range(0, len(u), 3):
            assert_allclose(excess_demand(beliefs[t], u[t], wealth, eta), 0, atol=1e-7)
        assert_allclose(u, safeguarded(beliefs, wealth, eta), rtol=1e-12, atol=2e-9)


def test_hard_rows_with_an_exponential_agent_clear():
    rng = np.random.default_rng(1)
    for _ in range(30):
        beliefs, wealth, eta = hard_market(rng, 10, 4, 5)
        beliefs[:, -1] += 1e-300
        eta[-1] = np.inf
        for row, u in zip(beliefs, log_prices(beliefs, wealth, eta), strict=True):
            edge = np.log(row[-1]) - u
            held = wealth[-1] + edge - np.exp(u) @ edge
            bought = np.exp(excess_demand(row[:-1], u, wealth[:-1], eta[:-1]))
            assert_allclose(bought, 1 - held, rtol=1e-6, atol=1e-7)


def test_the_recorded_hard_markets(shared):
    cases = json.loads((shared / "methods" / "hard-markets.json").read_text())
    assert len(cases) == 12
    for case in cases:
        eta = np.array(case["eta"], dtype=float)
        prices = equilibrium([case["beliefs"]], wealth=case["wealth"], eta=eta)
        assert_allclose(prices[0], case["prices"], rtol=1e-8, atol=0)


def test_a_price_that_underflows_keeps_its_logarithm():
    u = log_prices([[[1, 0], [0.5, 0.5]]], [0.9, 0.1], 1000)
    # Demand over price is 0.1 c^(-1/1000) for the second class, which makes c = 1e-1000.
    assert_allclose(u[0], [0, -1000 * np.log(10)], rtol=1e-9, atol=1e-12)


def test_a_tiny_step_with_a_large_residual_is_not_convergence():
    """A poor, bold agent's demand at the opening price squares to infinity in the Jacobian."""
    tiny = 10.0 ** -np.arange(5, 300, 1.5)
    beliefs = np.full((len(tiny), 2, 2), 0.5)
    beliefs[:, 0] = np.column_stack([1 - tiny, tiny])
    for poverty in (1e-15, 1e-20, 1e-25, 1e-30, 1e-80):
        for eta in ([1, 0.5], [5, 0.1], [50, 0.5], [0.5, 0.02], [0.1, 2]):
            market = beliefs, np.array([1, poverty]), np.array(eta, dtype=float)
            fast, sure = fast_path(*market), safeguarded(*market)
            assert_allclose(np.where(np.isnan(fast), sure, fast), sure, rtol=0, atol=2e-9)


def test_a_row_does_not_depend_on_its_neighbours():
    rng = np.random.default_rng(2)
    beliefs = softmax(rng.normal(size=(37, 5, 4)) * rng.choice([1, 30], (37, 1, 1)), axis=2)
    eta = [0.3, 1, 2, 8, 200]
    alone = [equilibrium(row[None], eta=eta)[0] for row in beliefs]
    assert_array_equal(equilibrium(beliefs, eta=eta), alone)

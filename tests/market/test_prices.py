"""The equilibrium against its closed forms and defining properties."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markets import BELIEFS, WEALTH, effective_beliefs, investments, markets, plain_prices
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from parimutuel import ConvergenceError, equilibrium, trades

INF = np.inf
# eta, prices, and wealth after the first class occurs.
REFERENCE = [
    ([1, 1, 1], [0.37, 0.37, 0.26], [0.75675676, 0.10810811, 0.13513514]),
    ([10, 10, 10], [0.33293681, 0.40103974, 0.26602346], [0.44238828, 0.36118053, 0.19643120]),
    ([0.5, 2, 6], [0.53349285, 0.30249004, 0.16401711], [0.61946811, 0.19705919, 0.18347270]),
    ([INF] * 3, [0.31779009, 0.38033657, 0.30187334], [1.51671200, -0.56029138, 0.04357938]),
    ([1, 4, INF], [0.35132448, 0.26454158, 0.38413394], [0.79698404, 0.31003499, -0.10701903]),
]


def with_exponentials(eta):
    return np.where(np.arange(len(eta)) % 3 == 1, INF, eta)


@pytest.mark.parametrize(("eta", "prices", "paid"), REFERENCE)
def test_reference_values(eta, prices, paid):
    assert_allclose(equilibrium([BELIEFS], wealth=WEALTH, eta=eta)[0], prices, rtol=0, atol=1e-8)
    found = trades(BELIEFS, wealth=WEALTH, eta=eta)
    assert_allclose(found.payouts[:, 0], paid, rtol=0, atol=1e-8)


@pytest.mark.parametrize(("eta", "prices"), [case[:2] for case in REFERENCE])
def test_reference_values_by_tatonnement(eta, prices):
    found = equilibrium([BELIEFS], wealth=WEALTH, eta=eta, solver="tatonnement")
    assert_allclose(found[0], prices, rtol=0, atol=1e-8)


@given(markets(), st.booleans())
def test_the_market_clears(market, mixed):
    beliefs, wealth, eta = market
    eta, tolerance = with_exponentials(eta) if mixed else eta, 1 / eta
    prices = equilibrium(beliefs, wealth=wealth, eta=eta, risk_tolerance=tolerance)
    assert_allclose(prices.sum(axis=1), 1, rtol=1e-12)
    assert_allclose(investments(beliefs, prices, wealth, eta, tolerance).sum(1), prices, rtol=1e-8)


@given(markets(n_rows=1), st.booleans())
def test_trades_follow_the_formulas_and_conserve_wealth(market, mixed):
    beliefs, wealth, eta = market
    eta = with_exponentials(eta) if mixed else eta
    found = trades(beliefs[0], wealth=wealth, eta=eta)
    expected = investments(beliefs, found.prices[None], wealth, eta)[0]
    assert_allclose(found.investments, expected, atol=1e-12)
    assert_allclose(found.effective_beliefs, expected / wealth[:, None], atol=1e-10)
    assert_allclose(found.investments.sum(axis=1), wealth, rtol=1e-9)
    assert_allclose(found.payouts.sum(axis=0), 1, rtol=1e-8)


@given(markets(), st.floats(0.01, 0.99))
def test_splitting_an_agent_changes_nothing(market, share):
    beliefs, wealth, eta = market
    twice = np.r_[0, : len(eta)]
    shared = wealth[twice] * np.r_[share, 1 - share, np.ones(len(eta) - 1)]
    assert_allclose(
        equilibrium(beliefs[:, twice], wealth=shared, eta=eta[twice]),
        equilibrium(beliefs, wealth=wealth, eta=eta),
        rtol=2e-9,
    )


@given(markets())
def test_logarithmic_agents_give_the_mixture(market):
    beliefs, wealth, _ = market
    assert_allclose(equilibrium(beliefs, wealth=7 * wealth), wealth @ beliefs, rtol=1e-9)


@given(markets())
def test_exponential_agents_give_the_log_pool_whatever_their_wealth(market):
    beliefs, wealth, tolerance = market
    pool = softmax(tolerance / tolerance.sum() @ np.log(beliefs), axis=1)
    found = equilibrium(beliefs, wealth=wealth, eta=INF, risk_tolerance=tolerance)
    assert_allclose(found, pool, rtol=1e-9)


@given(markets())
def test_one_common_eta_gives_the_alpha_mixture(market):
    beliefs, wealth, (eta, *_) = market
    prices, b = equilibrium(beliefs, wealth=wealth, eta=eta), 1 / eta
    weights = wealth / (beliefs**b * prices[:, None] ** (1 - b)).sum(axis=2)
    assert_allclose(np.einsum("ti,tik->tk", weights, beliefs**b) ** eta, prices, rtol=1e-8)


@given(markets(n_rows=2))
def test_the_solvers_agree(market):
    beliefs, wealth, eta = market
    assert_allclose(
        equilibrium(beliefs, wealth=wealth, eta=eta, solver="tatonnement"),
        equilibrium(beliefs, wealth=wealth, eta=eta),
        rtol=1e-8,
    )


def test_tatonnement_says_when_it_fails():
    beliefs = [[[0.5, 0.5], [0.5, 0.5]], [[1.0, 0.0], [0.5, 0.5]]]
    with pytest.raises(ConvergenceError, match="row 1"):
        equilibrium(beliefs, wealth=[0.9, 0.1], eta=1e6, solver="tatonnement")


@given(markets(), st.booleans())
def test_a_row_clears_among_those_who_do_not_abstain(market, mixed):
    beliefs, wealth, eta = market
    eta = with_exponentials(eta) if mixed else eta
    joined = np.concatenate([beliefs, np.full_like(beliefs[:, :1], np.nan)], axis=1)
    # The absent agent holds half the wealth, so the others' tolerance counts double.
    assert_allclose(
        equilibrium(joined, wealth=[*wealth, 1], eta=[*eta, 3]),
        equilibrium(beliefs, wealth=wealth, eta=eta, risk_tolerance=2),
        rtol=2e-9,
    )


def test_an_agent_that_abstains_keeps_its_wealth():
    found = trades([*BELIEFS[:2], [np.nan] * 3], wealth=WEALTH, eta=[2, 5, 1])
    prices = plain_prices(BELIEFS[None, :2], np.array([0.5, 0.5]), [2, 5])[0]
    assert_allclose(found.prices, prices, rtol=1e-9)
    assert_allclose(found.payouts[2], 0.2)
    assert_allclose(found.effective_beliefs[:2], effective_beliefs(BELIEFS[:2], prices, [2, 5]))


def test_a_class_that_only_the_penniless_believe_in_has_no_price_or_payout():
    found = trades([[0.5, 0.5, 0], [0.2, 0.8, 0], [0, 0, 1]], wealth=[1, 1, 0], eta=3)
    assert found.prices[2] == 0
    assert_array_equal(found.investments[:, 2], 0)
    assert np.isnan(found.payouts[:, 2]).all()
    assert np.isnan(found.effective_beliefs[2]).all()


def test_an_exponential_agents_zero_is_a_veto():
    prices = equilibrium([[[0.2, 0.3, 0.5], [0.4, 0.6, 0]]], eta=[2, INF])
    assert_allclose(prices, [[0.4, 0.6, 0]], rtol=1e-9)


def test_no_rows_give_no_prices():
    assert equilibrium(np.empty((0, 3, 4))).shape == (0, 4)

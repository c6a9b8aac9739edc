"""Agents with a user's own utility."""

import numpy as np
import pytest
from markets import BELIEFS, WEALTH
from numpy.testing import assert_allclose
from scipy.optimize import brentq

from parimutuel import Utility, equilibrium, trades


def test_known_utilities_give_the_built_in_agents_trades():
    utility = [None, Utility(lambda w: w**-4.0), Utility(lambda w: np.exp(-w), lowest=-np.inf)]
    found = trades(BELIEFS, wealth=WEALTH, utility=utility)
    expected = trades(BELIEFS, wealth=WEALTH, eta=[1, 4, np.inf])
    assert_allclose(found.prices, expected.prices, rtol=1e-8)
    assert_allclose(found.payouts, expected.payouts, rtol=1e-7)


def test_a_new_utility_against_its_first_order_condition():
    def marginal(w):
        return 1 / (w + w**2)

    def spent_on_first(c):
        def slope(r):
            return 0.7 * marginal(r / c) / c - 0.3 * marginal((0.5 - r) / (1 - c)) / (1 - c)

        return brentq(slope, 1e-9, 0.5 - 1e-9, xtol=1e-14)

    price = brentq(lambda c: spent_on_first(c) + 0.5 * 0.2 - c, 0.05, 0.95, xtol=1e-14)
    found = equilibrium([[[0.7, 0.3], [0.2, 0.8]]], utility=[Utility(marginal), None])
    assert_allclose(found[0], [price, 1 - price], rtol=1e-8)


def test_an_agent_that_may_not_sell_short_stops_at_zero():
    found = trades([[0.99, 0.01], [0.2, 0.8]], utility=[Utility(lambda w: np.exp(-w)), None])
    assert_allclose(found.investments, [[0.5, 0], [0.1, 0.4]], atol=1e-9)


def test_zeros_and_abstentions():
    beliefs = [[[0.6, 0.4, 0], [0.1, 0.5, 0.4]], [[np.nan] * 3, [0.1, 0.9, 0]]]
    found = equilibrium(beliefs, utility=Utility(lambda w: w**-2.0))
    assert_allclose(found, equilibrium(beliefs, eta=2), rtol=1e-8)


def test_an_agent_that_may_sell_short_is_never_silently_left_out():
    utility = [None, None, Utility(lambda w: np.exp(-w), lowest=-np.inf)]
    with pytest.raises(ValueError, match="agent 2 may sell short"):
        equilibrium([BELIEFS], wealth=[1, 1, 0], utility=utility)
    assert_allclose(
        equilibrium([BELIEFS], wealth=[1, 1, 1e-12], utility=utility),
        equilibrium([BELIEFS], wealth=[1, 1, 0], eta=[1, 1, np.inf]),
        rtol=1e-8,
    )


@pytest.mark.parametrize(
    ("utility", "message"),
    [
        (Utility(np.sqrt), "not the utility itself"),
        (Utility(np.reciprocal, lowest=0.5), "lowest payout"),
        (np.reciprocal, "must be a Utility"),
        ([None, None], "each of the 3 agents"),
    ],
)
def test_faulty_utilities(utility, message):
    with pytest.raises(ValueError, match=message):
        equilibrium([BELIEFS], utility=utility)

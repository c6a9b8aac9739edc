"""The batch and online wealth updates."""

import numpy as np
import pytest
from hypothesis import given
from markets import (
    BELIEFS,
    WEALTH,
    effective_beliefs,
    log_loss,
    markets,
    noisy_agents,
    plain_prices,
)
from numpy.testing import assert_allclose, assert_array_equal

from parimutuel import Market


def labels(beliefs):
    return np.arange(len(beliefs)) % beliefs.shape[2]


def fitted(learn, beliefs, wealth, eta, **options):
    classes = range(beliefs.shape[2])
    market = Market(learn=learn, wealth=wealth, eta=eta, classes=classes, smoothing=0, **options)
    return market.fit(beliefs, labels(beliefs))


def returns(row, label, wealth, eta):
    prices = plain_prices(row[None], wealth, eta)[0]
    return effective_beliefs(row, prices, eta)[:, label] / prices[label]


@pytest.mark.parametrize("learn", ["batch", "online"])
def test_reference_wealth(learn):
    market = Market(learn=learn, wealth=WEALTH, eta=[0.5, 2, 6]).fit([BELIEFS], [0])
    assert_allclose(market.wealth_, [0.61946811, 0.19705919, 0.18347270], rtol=0, atol=1e-8)


@given(markets())
def test_online_logarithmic_agents_follow_bayes_rule(market):
    beliefs, wealth, _ = market
    posterior = wealth * beliefs[np.arange(len(beliefs)), :, labels(beliefs)].prod(axis=0)
    assert_allclose(fitted("online", beliefs, wealth, 1).wealth_, posterior / posterior.sum())


@given(markets())
def test_batch_logarithmic_agents_follow_em(market):
    beliefs, wealth, _ = market
    found = fitted("batch", beliefs, wealth, 1, n_epochs=3).wealth_
    for _ in range(3):
        joint = wealth * beliefs[np.arange(len(beliefs)), :, labels(beliefs)]
        wealth = (joint / joint.sum(axis=1, keepdims=True)).mean(axis=0)
    assert_allclose(found, wealth)


@given(markets(n_rows=3))
def test_the_batch_update_is_the_mean_payout(market):
    beliefs, wealth, eta = market
    paid = [returns(*it, wealth, eta) for it in zip(beliefs, labels(beliefs), strict=True)]
    assert_allclose(fitted("batch", *market).wealth_, wealth * np.mean(paid, axis=0))


@pytest.mark.parametrize(("stake", "tax"), [(1, 0), (0.3, 0.05)])
@given(market=markets(n_rows=3))
def test_the_online_update_with_stake_and_tax(market, stake, tax):
    beliefs, wealth, eta = market
    found = fitted("online", *market, stake=stake, tax=tax).wealth_
    for row, label in zip(beliefs, labels(beliefs), strict=True):
        wealth = wealth * (1 - stake + stake * returns(row, label, wealth, eta))
        wealth = (1 - tax) * wealth + tax / len(wealth)
    assert_allclose(found, wealth)
    assert found.sum() == pytest.approx(1, abs=1e-12)


@pytest.mark.parametrize("learn", ["auto", "online"])
def test_partial_fit_row_by_row_equals_one_call(learn):
    beliefs, y = noisy_agents(0, 30)
    whole = Market(learn=learn, random_state=0).partial_fit(beliefs, y)
    parts = Market(learn=learn, random_state=0)
    for t in range(len(y)):
        parts.partial_fit(beliefs[[t]], y[[t]], classes=[0, 1, 2])
    assert_allclose(parts.predict_proba(beliefs), whole.predict_proba(beliefs), rtol=1e-12)


def test_a_ruined_agent_can_recover():
    beliefs = np.tile([[1 - 1e-9, 1e-9], [1e-9, 1 - 1e-9]], (100, 1, 1))
    market = Market(learn="online", eta=1).fit(beliefs, np.zeros(100, int))
    assert market.wealth_[1] == 0
    assert_allclose(market.partial_fit(beliefs, np.ones(100, int)).wealth_, 0.5)


@pytest.mark.parametrize("learn", ["batch", "online"])
def test_wealth_moves_where_the_true_class_price_underflows(learn):
    market = Market(learn=learn, wealth=[0.9, 0.1], eta=1000, smoothing=0)
    assert_allclose(market.fit([[[1, 0], [0.5, 0.5]]], [1]).wealth_, [0, 1])


@pytest.mark.parametrize("learn", ["batch", "online"])
def test_abstainers_keep_their_wealth_and_empty_rows_are_counted(learn):
    beliefs = np.array([[[0.9, 0.1], [0.3, 0.7], [np.nan] * 2], [[np.nan] * 2] * 3])
    market = Market(learn=learn, eta=1, wealth=WEALTH).fit(beliefs, [0, 1])
    assert_allclose(market.wealth_, [0.6, 0.2, 0.2])
    assert market.n_skipped_ == 1
    assert market.partial_fit(beliefs, [0, 1]).n_skipped_ == 2


@pytest.mark.parametrize("learn", ["batch", "online"])
def test_a_truth_that_nobody_believes_in_needs_smoothing(learn):
    beliefs = [[[0.5, 0.5], [0.5, 0.5]], [[1, 0], [1, 0]]]
    with pytest.raises(ValueError, match=r"row 1.*smoothing"):
        Market(learn=learn, smoothing=0).fit(beliefs, [0, 1])
    assert_allclose(Market(learn=learn).fit(beliefs, [0, 1]).wealth_, 0.5)


@pytest.mark.parametrize(("learn", "eta"), [("batch", [1, 3, 9]), ("online", 1), ("auto", None)])
def test_whole_weights_are_repeated_rows(learn, eta):
    beliefs, y = noisy_agents(1, 60)
    counts = np.arange(60) % 4
    weighted = Market(learn=learn, eta=eta).fit(beliefs, y, counts)
    repeated = Market(learn=learn, eta=eta).fit(beliefs.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.predict_proba(beliefs), repeated.predict_proba(beliefs), rtol=1e-6)


def test_the_papers_random_eta():
    beliefs = np.full((1, 4000, 2), 0.5)
    first, again, other = (
        Market(learn="batch", random_state=seed).fit(beliefs, [0]).eta_ for seed in (0, 0, 1)
    )
    assert_array_equal(first, again)
    assert (first != other).all()
    assert first.min() > 1
    assert_allclose([first.mean(), first.var()], [4, 3], rtol=0.1)


@pytest.mark.parametrize("fit_first", [False, True])
def test_auto_follows_a_change_of_the_best_agent(fit_first):
    beliefs, y = noisy_agents(2, 1500, noise=(0.2, 4.0))
    market = Market()
    (market.fit if fit_first else market.partial_fit)(beliefs[:500], y[:500])
    assert market.wealth_[0] > 0.6
    swapped = beliefs[:, ::-1]
    market.partial_fit(swapped[500:1000], y[500:1000])
    assert market.wealth_[1] > 0.6
    best = log_loss(beliefs[1000:, 0], y[1000:])
    assert log_loss(market.predict_proba(swapped[1000:]), y[1000:]) < 1.1 * best


def test_a_failed_update_changes_nothing():
    beliefs, y = noisy_agents(3, 50)
    market = Market().partial_fit(beliefs, y)
    before, faulty = market.predict_proba(beliefs), beliefs.copy()
    faulty[-1, 0, 0] = -1
    for method in (market.fit, market.partial_fit):
        with pytest.raises(ValueError, match="row 49"):
            method(faulty, y)
    with pytest.raises(ValueError, match="classes must stay"):
        market.partial_fit(beliefs, y, classes=[0, 1, 5])
    assert_array_equal(market.predict_proba(beliefs), before)

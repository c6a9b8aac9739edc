"""Wagers pay out what was staked, and honesty pays under them and under WSU, but not Hedge."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from experts.tables import ONE_WORKER, loss_of, make_table
from numpy.testing import assert_allclose

from parimutuel import Aggregator, WageringPool

pytestmark = ONE_WORKER


def expected_weight(aggregator, reports, belief):
    """The first expert's next weight, over the outcome."""
    weights = []
    for outcome in (0, 1):
        (after := deepcopy(aggregator)).update(reports, outcome)
        weights.append(after.weights()[0])
    return np.dot([1 - belief, belief], weights)


@pytest.mark.parametrize("seed", range(5))
def test_payments_follow_the_formula_and_sum_to_the_stakes(seed):
    rng = np.random.default_rng(seed)
    stakes = rng.exponential(size=6) ** 5 * [0, 1, 1, 1, 1, 1]
    p, vectors, numbers = rng.beta(0.1, 0.1, 6), rng.dirichlet([0.1] * 3, 6), rng.uniform(2, 7, 6)
    for pool, reports, y, losses in [
        (WageringPool(), p, 1, (p - 1) ** 2),
        (WageringPool(), vectors, 2, loss_of("brier", vectors, 2) / 2),
        (WageringPool(loss="square", bounds=(2, 7)), numbers, 7, (numbers - 7) ** 2 / 25),
    ]:
        paid = pool.payouts(reports, y, stakes=stakes)
        assert_allclose(
            paid, stakes * (1 + np.average(losses, weights=stakes) - losses), atol=1e-12
        )
        assert paid.min() >= 0
        assert paid.sum() == pytest.approx(stakes.sum())


@pytest.mark.parametrize("belief", [0.05, 0.5, 0.7])
def test_an_honest_report_earns_the_most_money(belief):
    def expected(report):
        paid = [WageringPool().payouts([report, 0.9, 0.2], y, stakes=[1, 5, 2])[0] for y in (0, 1)]
        return np.dot([1 - belief, belief], paid)

    assert max(np.linspace(0, 1, 21), key=expected) == pytest.approx(belief)


def test_stakes_go_by_name_and_come_back_to_those_who_make_no_report():
    reports, stakes = {"a": 1.0, "b": 0.0, "c": None}, {"d": 7, "c": 5, "b": 1, "a": 3}
    expected = {"a": 3.75, "b": 0.25, "c": 5, "d": 7}
    assert WageringPool().payouts(reports, 1, stakes=stakes) == expected
    assert WageringPool().payouts(pd.Series(reports), 1, stakes=pd.Series(stakes)) == expected
    assert WageringPool().payouts(reports, 1, stakes=0) == {"a": 0, "b": 0, "c": 0}


def test_payouts_know_the_classes_that_the_pool_has_learnt():
    pool = WageringPool()
    pool.run([[0.1, 0.9]] * 2, ["dry", "wet"])
    assert pool.payouts([0, 1], "wet").tolist() == [0.5, 1.5]


@pytest.mark.parametrize(
    ("reports", "y", "stakes", "message"),
    [
        ([0.1, 0.2], None, 1, "before its truth is known"),
        ([0.1, 1.2], 1, 1, "not a probability"),
        ([0.1, 0.2], 1, [1, -1], "0 or more"),
        ([0.1, 0.2], 1, [1, 2, 3], "one for each"),
        ({"a": 0.1, "b": 0.2}, 1, {"a": 1}, "stakes names 'a'"),
        ({}, 1, 1, "one forecast each"),
    ],
)
def test_bad_wagers(reports, y, stakes, message):
    with pytest.raises(ValueError, match=message):
        WageringPool().payouts(reports, y, stakes=stakes)


def test_a_pool_takes_only_what_rewards_honesty(tmp_path):
    with pytest.raises(ValueError, match="only the rule 'wsu'"):
        WageringPool(rule="hedge")
    with pytest.raises(ValueError, match="rewards honest reports"):
        WageringPool(loss="log")
    Aggregator().save(tmp_path / "state.json")
    with pytest.raises(ValueError, match="rule 'auto', not a WageringPool"):
        WageringPool.load(tmp_path / "state.json")


def test_a_pool_is_the_rule_wsu_and_resumes_as_a_pool(tmp_path):
    forecasts, y = make_table(0, "brier")
    pool = WageringPool()
    pool.run(forecasts[:30], y[:30])
    pool.save(tmp_path / "pool.json")
    pool = WageringPool.load(tmp_path / "pool.json")
    expected = Aggregator(rule="wsu", loss="brier").run(forecasts, y).forecasts[30:]
    assert_allclose(pool.run(forecasts[30:], y[30:]).forecasts, expected)
    assert pool.payouts(forecasts[0], 1).sum() == pytest.approx(4)


@pytest.mark.parametrize("rate", [0.3, None])
@pytest.mark.parametrize("seed", range(4))
def test_lying_costs_weight_under_wsu(seed, rate):
    rng, t = np.random.default_rng(seed), 31
    pool = WageringPool(learning_rate=rate)
    pool.run(rng.random((t - 1, 4)), rng.integers(2, size=t - 1))
    p, (belief, lie, *others) = pool.weights()[0], rng.random(5)
    honest, lying = (expected_weight(pool, [it, *others], belief) for it in (belief, lie))
    factor = rate or np.sqrt(np.log(4 * t) / t) * t / (t + 1)
    assert honest - lying == pytest.approx(factor * p * (1 - p) * (lie - belief) ** 2)


def test_lying_gains_weight_under_hedge():
    hedge = Aggregator(rule="hedge", learning_rate=1)
    hedge.update([np.sqrt(np.log(9)), 0], 0)
    assert_allclose(hedge.weights(), [0.1, 0.9])
    assert expected_weight(hedge, [0.5, 0.9], 0.5) == pytest.approx(0.12161, abs=1e-5)
    assert expected_weight(hedge, [0.277, 0.9], 0.5) == pytest.approx(0.12513, abs=1e-5)


def test_a_liar_who_plans_two_rounds_ahead_can_still_gain():
    def final_weight(report):
        pools = [WageringPool(learning_rate=0.5) for _ in range(2)]
        for outcome, pool in enumerate(pools):
            pool.run([[report, 0], [1, 0]], [outcome, 1])
        return np.dot([0.3, 0.7], [pool.weights()[0] for pool in pools])

    assert final_weight(0.663) > max(map(final_weight, [0.65, 0.68, 0.7]))

"""Importance, explanations, and markets of few agents."""

import numpy as np
import pandas as pd
import pytest
from markets import BELIEFS, log_loss, noisy_agents
from numpy.testing import assert_allclose, assert_array_equal

from parimutuel import Market

beliefs, y = noisy_agents(0, 400, noise=(3.0, 0.5, 3.0, 0.5))
features = np.random.default_rng(0).normal(size=(400, 2))


@pytest.fixture(scope="module")
def market():
    return Market().fit(beliefs, y, features=features)


def predict_without(market, agent):
    rest = beliefs.copy()
    rest[:, agent] = np.nan
    return market.predict_proba(rest, features=features)


def test_importance_is_the_rise_in_loss_when_an_agent_abstains(market):
    loss = log_loss(market.predict_proba(beliefs, features=features), y)
    expected = [log_loss(predict_without(market, i), y) - loss for i in range(4)]
    assert_allclose(market.importance(beliefs, y, features=features), expected, atol=1e-9)


def test_a_lone_agent_is_measured_against_a_uniform_guess():
    alone = Market(learn="none").importance(beliefs[:, [1]], y)
    assert_allclose(alone, [np.log(3) - log_loss(beliefs[:, 1], y)])


def test_importance_refuses_an_infinite_loss():
    rows = [[[0.5, 0.5], [0.5, 0.5]], [[1, 0], [1, 0]]]
    with pytest.raises(ValueError, match=r"row 1.*smoothing"):
        Market(learn="none", smoothing=0).importance(rows, [0, 1])


def test_an_explanation_adds_up(market):
    found = market.explain(beliefs[7], features=features[7])
    predicted = market.predict_proba(beliefs, features=features)[7]
    assert_allclose(found.prediction, predicted, rtol=1e-8)
    assert_allclose(found.stakes @ found.effective_beliefs, found.prices, rtol=1e-8)
    moves = [predicted - predict_without(market, i)[7] for i in range(4)]
    assert_allclose(found.moves, moves, atol=1e-9)


def test_explain_takes_one_row_by_name_or_position():
    market = Market(learn="none", eta=1)
    found = market.explain(dict(zip("abc", BELIEFS, strict=True)))
    assert_allclose(found.moves[0], BELIEFS.mean(axis=0) - BELIEFS[1:].mean(axis=0))
    with pytest.raises(ValueError, match="one row"):
        market.explain(beliefs)


def test_explain_matches_a_rows_classes_by_name():
    tables = {name: pd.DataFrame(beliefs[:, i]).rename(columns=str) for i, name in enumerate("ab")}
    market = Market().fit(tables, y)
    found = market.explain({name: table.iloc[7, ::-1] for name, table in tables.items()})
    assert_allclose(found.prediction, market.predict_proba(tables)[7], rtol=1e-8)
    framed = market.explain({name: table.iloc[[7], ::-1] for name, table in tables.items()})
    assert_array_equal(framed.prediction, found.prediction)
    with pytest.raises(ValueError, match="one row, not 400"):
        market.explain(tables)


@pytest.mark.parametrize("learn", ["auto", "batch"])
def test_max_agents_keeps_the_best_and_needs_no_others(learn):
    named = dict(zip("abcd", beliefs.swapaxes(0, 1), strict=True))
    market = Market(learn=learn, max_agents=2, eta=2).fit(named, y).partial_fit(named, y)
    assert_array_equal(market.wealth_ > 0, [False, True, False, True])
    few = {name: named[name] for name in "bd"}
    assert_array_equal(market.predict_proba(few), market.predict_proba(named))


def test_max_agents_among_many():
    many, labels = noisy_agents(1, 300, noise=[4.0] * 29 + [0.2])
    wealth = Market(learn="batch", max_agents=3, eta=1).fit(many, labels).wealth_
    assert np.count_nonzero(wealth) == 3
    assert wealth.argmax() == 29


def test_max_agents_counts_exponential_agents_without_wealth():
    options = {"learn": "none", "eta": [np.inf, 1, np.inf, 1], "wealth": [0, 1, 0, 1]}
    market = Market(max_agents=2, **options).fit(beliefs, y)
    assert np.count_nonzero(market.importance(beliefs, y)) == 2

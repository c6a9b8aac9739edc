"""Terms across classes."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.metrics import log_loss

from parimutuel import Market

random = np.random.default_rng(0)
y = random.integers(0, 4, 1200)
honest = softmax(np.eye(4)[y] + random.normal(size=(1200, 4)), axis=1)
# This agent knows much, but names the class next to the right one.
shifted = softmax(3 * np.eye(4)[(y + 1) % 4] + random.normal(size=(1200, 4)), axis=1)
BELIEFS = np.stack([honest, shifted], axis=1)


def test_belief_in_one_class_can_count_for_another(tmp_path):
    market, plain = (Market(across_classes=it).fit(BELIEFS[:600], y[:600]) for it in (True, False))
    test, truth = BELIEFS[600:].copy(), y[600:]
    found = market.predict_proba(test)
    assert log_loss(truth, found) < 0.4 * log_loss(truth, plain.predict_proba(test))
    assert_allclose(market.explain(test[0]).prediction, found[0])
    market.save(tmp_path / "market.json")
    assert_allclose(Market.load(tmp_path / "market.json").predict_proba(test), found)
    rise = market.importance(test, truth)[1]
    test[:, 1] = np.nan
    assert_allclose(rise, log_loss(truth, market.predict_proba(test)) - log_loss(truth, found))


def test_they_are_left_out_where_they_add_nothing():
    assert Market().fit(BELIEFS[:, :1], y)._terms.crossing is None


def test_ordered_grades_of_diamonds(shared):
    with np.load(shared / "data/models/diamond_cut.npz") as saved:
        found = Market().fit(saved["held_out"], saved["y_held_out"]).predict_proba(saved["test"])
        assert log_loss(saved["y_test"], found) <= 0.585

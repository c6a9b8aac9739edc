"""Decisions, against a search of all thresholds or cut points."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.special import softmax
from sklearn import metrics

from parimutuel import InputError
from parimutuel.evaluation.metric import Target
from parimutuel.evaluation.metrics import find_metric
from parimutuel.evaluation.own_metric import own_metric, takes_numbers


def calibrated(n_rows, biases):
    random = np.random.default_rng(0)
    p = softmax(np.outer(random.normal(size=n_rows), np.arange(len(biases))) + biases, axis=1)
    y = (p.cumsum(axis=1) < random.random((n_rows, 1))).sum(axis=1)
    return p, Target(y, np.arange(len(biases)), 1, np.arange(len(biases)))


@pytest.mark.parametrize("name", ["f1", "macro_f1", "mcc", "balanced_accuracy", "qwk", "accuracy"])
def test_no_threshold_does_much_better(name):
    p, target = calibrated(20_000, [0, -2.5])
    metric, y = find_metric(name).given(target), target.y
    best = max(metric.measure(np.eye(2)[(p[:, 1] > it) * 1], y) for it in np.arange(1, 70) / 100)
    decision = metric.decider(p, y)
    assert metric.measure(decision.apply(p), y) > best - 0.01
    assert_array_equal(decision.choose(p), p[:, 1] > decision.cuts[0])


def test_no_cut_points_do_much_better_whatever_the_order_of_the_columns():
    p, target = calibrated(10_000, [0, 0.5, -1])
    metric, y, expected = find_metric("qwk").given(target), target.y, p @ [0, 1, 2]
    cuts = combinations(np.linspace(0.4, 1.6, 19), 2)
    best = max(metric.measure(np.eye(3)[np.searchsorted(it, expected)], y) for it in cuts)
    chosen = metric.decider(p, y).choose(p)
    assert metric.measure(np.eye(3)[chosen], y) > best - 0.005 > metric.measure(p, y)
    order = np.array([2, 0, 1])
    muddled = find_metric("qwk").given(target._replace(grades=order))
    decision = muddled.decider(p[:, order], np.argsort(order)[y])
    assert_array_equal(order[decision.choose(p[:, order])], chosen)


@pytest.mark.parametrize(
    ("function", "name", "sign"),
    [
        (metrics.f1_score, "f1", 1),
        (metrics.get_scorer("balanced_accuracy"), "balanced_accuracy", 1),
        (metrics.get_scorer("roc_auc"), "auc", 1),
        (metrics.get_scorer("neg_log_loss"), "log", -1),
        (metrics.log_loss, "log", 1),
        (lambda y, said: -np.mean(y == said), "accuracy", -1),
    ],
)
def test_a_users_metric_is_understood(function, name, sign):
    p, target = calibrated(500, [0, -1.5])
    own, ours = own_metric(function, target), find_metric(name).given(target)
    assert own.measure(p, target.y) == pytest.approx(sign * ours.measure(p, target.y))
    assert own.cost(p, target.y) == pytest.approx(ours.cost(p, target.y))
    assert (own.decider is None) == (ours.decider is None)
    if own.decider:
        costs = [ours.cost(it.decider(p, target.y).apply(p), target.y) for it in (own, ours)]
        assert costs[0] < costs[1] + 0.02


def test_a_metric_that_cannot_be_used_is_refused():
    assert takes_numbers(metrics.get_scorer("r2"))
    assert not takes_numbers(metrics.f1_score)
    with pytest.raises(InputError, match="the same value"):
        own_metric(lambda y, said: 1, calibrated(50, [0, 0])[1])
    for name in ("map", "map@0", "pinball@2", "f2"):
        with pytest.raises(InputError):
            find_metric(name)

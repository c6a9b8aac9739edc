"""Decisions, against a search of all thresholds or cut points."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.special import softmax
from sklearn import metrics

from parimutuel import InputError
from parimutuel.targets.kinds.classes import Classes
from parimutuel.targets.metric import metrics_called
from parimutuel.targets.own_metric import own_metric, takes_numbers


def calibrated(n_rows, biases):
    random = np.random.default_rng(0)
    p = softmax(np.outer(random.normal(size=n_rows), np.arange(len(biases))) + biases, axis=1)
    y = (p.cumsum(axis=1) < random.random((n_rows, 1))).sum(axis=1)
    return p, y, Classes([str(k) for k in range(len(biases))], event=1)


@pytest.mark.parametrize("name", ["f1", "macro_f1", "mcc", "balanced_accuracy", "qwk", "accuracy"])
def test_no_threshold_does_much_better(name):
    p, y, target = calibrated(20_000, [0, -2.5])
    metric = target.find_metric(name)
    best = max(metric.measure(np.eye(2)[(p[:, 1] > it) * 1], y) for it in np.arange(1, 70) / 100)
    decision = metric.decider(p, y)
    assert metric.measure(decision.apply(p), y) > best - 0.01
    assert_array_equal(decision.choose(p), p[:, 1] > decision.cuts[0])


def test_no_cut_points_do_much_better_whatever_the_order_of_the_columns():
    p, y, target = calibrated(10_000, [0, 0.5, -1])
    metric = target.find_metric("qwk")
    expected = p @ [0, 1, 2]
    cuts = combinations(np.linspace(0.4, 1.6, 19), 2)
    best = max(metric.measure(np.eye(3)[np.searchsorted(it, expected)], y) for it in cuts)
    chosen = metric.decider(p, y).choose(p)
    assert metric.measure(np.eye(3)[chosen], y) > best - 0.005 > metric.measure(p, y)
    order = np.array([2, 0, 1])
    muddled = Classes(list(map(str, order))).find_metric("qwk")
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
    p, y, target = calibrated(500, [0, -1.5])
    own, ours = own_metric(function, target, y), target.find_metric(name)
    assert own.measure(p, y) == pytest.approx(sign * ours.measure(p, y))
    assert own.cost(p, y) == pytest.approx(ours.cost(p, y))
    assert (own.decider is None) == (ours.decider is None)
    if own.decider:
        costs = [ours.cost(it.decider(p, y).apply(p), y) for it in (own, ours)]
        assert costs[0] < costs[1] + 0.02


def test_a_metric_that_cannot_be_used_is_refused():
    assert takes_numbers(metrics.get_scorer("r2"))
    assert not takes_numbers(metrics.f1_score)
    _, y, target = calibrated(50, [0, 0])
    with pytest.raises(InputError, match="the same value"):
        own_metric(lambda y, said: 1, target, y)
    for name in ("map", "map@0", "pinball@2", "f2"):
        with pytest.raises(InputError):
            metrics_called(name)

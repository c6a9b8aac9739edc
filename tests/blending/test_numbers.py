"""Blends of numbers, against exact solvers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, QuantileRegressor

from parimutuel.blending.aim import LEAST_SQUARES, Aim
from parimutuel.blending.number import NumberBlender
from parimutuel.experts.regression import fit_blend
from parimutuel.targets.kinds.number import Number

random = np.random.default_rng(0)
signal, shared = random.uniform(20, 60, 800), random.normal(0, 4, 800)
y = signal + random.exponential(3, 800)
# The third model is worth having only to cancel the error that the first shares with it.
X = np.c_[signal + shared, signal + random.normal(0, 5, 800), signal + 3 * shared]
JUNK = np.c_[X, random.normal(0, 1000, 800)]


def fit(x, truth=y, aim=LEAST_SQUARES):
    return NumberBlender.fit(x, truth, list("abcd")[: x.shape[1]], None, aim)


@pytest.mark.parametrize("name", ["rmse", "mae", "pinball@0.9", "mape", "rmsle"])
def test_with_many_rows_it_is_nearly_the_exact_fit(name):
    metric = Number().find_metric(name)
    level, is_relative, in_logs, *_ = metric.aim
    there, back = (np.log1p, np.expm1) if in_logs else (np.asarray, np.asarray)
    x = np.maximum(X, y.min())
    exact = QuantileRegressor(quantile=level, alpha=0) if level else LinearRegression()
    exact.fit(there(x), there(y), 1 / y if is_relative else None)
    ours = fit(x, aim=metric.aim)
    least = metric.measure(back(exact.predict(there(x))), y)
    # The prior against the negative weight costs about 1% on the rows fitted.
    assert metric.measure(ours.predict(x), y) == pytest.approx(least, rel=0.015)
    assert ours.blend.weights[2] < -0.1
    assert_allclose(NumberBlender.from_state(ours.to_state()).predict(x), ours.predict(x))


def test_a_metric_known_only_by_its_values_is_searched():
    metric = Number().find_metric("pinball@0.75")
    found = [fit(X, aim=it).predict(X) for it in (Aim(cost=metric.cost), metric.aim)]
    assert metric.cost(found[0], y) < 1.02 * metric.cost(found[1], y)


def test_units_and_the_order_of_the_models_change_nothing():
    moved = fit(1e9 + 1e6 * X[:, ::-1], 1e9 + 1e6 * y).predict(1e9 + 1e6 * X[:, ::-1])
    assert_allclose((moved - 1e9) / 1e6, fit(X).predict(X), rtol=1e-6)


def test_a_model_of_no_weight_fills_no_gap():
    gappy = JUNK.copy()
    gappy[::7, 0] = np.nan
    assert not fit(JUNK).members[3]
    for blend in (fit(JUNK), fit(gappy), fit_blend(JUNK, y), fit_blend(gappy, y)):
        assert np.abs(blend.predict(gappy) - y)[::7].mean() < 8


@pytest.mark.parametrize("aim", [Aim(), Aim(0.5), Aim(in_logs=True)])
def test_degenerate_models_give_finite_blends(aim):
    for x, truth in [(X[:, [0, 0]], y), (X * 0, y), (X, y * 0), (X[:3], y[:3]), (np.c_[y, X], y)]:
        found = fit(x, truth, aim).predict(x)
        assert np.abs(found - truth).mean() <= truth.std() + 1e-6

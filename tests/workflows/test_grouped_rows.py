"""Rows of one group, or one period, say less than as many independent rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import parimutuel
from parimutuel.blending.worth import design_effect
from parimutuel.evaluation.folds import Folds

N_CASES, N_MODELS = 100, 13


def cases(metric, n_rows, seed):
    """Equally good models' predictions, the truth, and the options that describe them."""
    random = np.random.default_rng(seed)
    signal = random.normal(0, 1.5, (n_rows, 3))
    x = signal + random.normal(0, 0.7, (N_MODELS, n_rows, 3))
    y = signal + random.gumbel(size=signal.shape) - np.euler_gamma
    if metric == "log":
        return softmax(x, axis=2), pd.DataFrame({"y": y.argmax(axis=1)}), {"target": "y"}
    if metric == "brier":
        labels = list("abc")
        return expit(x), pd.DataFrame(y > 0, columns=labels, dtype=int), {"target": labels}
    truth = pd.DataFrame({"y": y[:, 0]})
    if metric == "wis":
        return x[:, :, :1] + [-1.5, 0, 1.5], truth, {"target": "y", "quantiles": [0.1, 0.5, 0.9]}
    return x[:, :, 0], truth, {"target": "y"}


def blended(metric, n_copies, **roles):
    x, truth, options = cases(metric, N_CASES, seed=0)
    new, _, _ = cases(metric, 200, seed=1)
    rows = np.repeat(np.arange(N_CASES), n_copies)
    truth = truth.iloc[rows].reset_index(drop=True).assign(case=rows)
    held_out = {f"m{i}": own[rows] for i, own in enumerate(x)}
    test = {f"m{i}": own for i, own in enumerate(new)}
    result = parimutuel.blend(held_out, truth, test=test, metric=metric, **roles, **options)
    return result.predictions.to_numpy(float)


@pytest.mark.parametrize("metric", ["log", "rmse", "wis", "brier"])
def test_copies_within_a_group_teach_nothing_more(metric):
    once = blended(metric, 1, group="case")
    grouped = blended(metric, 14, group="case")
    ungrouped = blended(metric, 14)
    assert np.abs(grouped - once).mean() < np.abs(ungrouped - once).mean() / 5


@pytest.mark.parametrize("metric", ["log", "rmse"])
def test_copies_at_one_time_teach_nothing_more(metric):
    once = blended(metric, 1, time="case")
    dated = blended(metric, 14, time="case")
    undated = blended(metric, 14)
    assert np.abs(dated - once).mean() < np.abs(undated - once).mean() / 5


def test_periods_are_runs_of_times_whatever_the_order_of_the_rows():
    days = np.random.default_rng(0).permutation(np.repeat(np.arange(27), 2))
    assert_array_equal(Folds(times=days**2.0).clusters, days // 9)


def test_the_design_effect_is_the_number_of_copies_and_1_without_likeness():
    x, truth, _ = cases("rmse", 3000, seed=0)
    x, y = x.T, truth["y"].to_numpy()
    rows = np.repeat(np.arange(3000), 4)
    assert_allclose(design_effect(x[rows], y[rows], None, rows), 4, rtol=1e-3)
    assert 1 <= design_effect(x, y, None, np.arange(3000) // 4) < 1.1
    assert design_effect(x[rows, :1], y[rows], None, rows) == 1

"""Scores, folds and baselines, against independent references."""

from functools import partial
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn import metrics

from parimutuel.blending.number import NumberBlender
from parimutuel.combining.rounds import Rounds
from parimutuel.combining.undated import History
from parimutuel.evaluation.comparison import compare
from parimutuel.evaluation.folds import Folds
from parimutuel.evaluation.scoreboard import last_known_truth
from parimutuel.evaluation.scores import Judge
from parimutuel.targets.kinds.classes import Classes
from parimutuel.targets.kinds.number import Number
from parimutuel.targets.kinds.quantiles import Quantiles
from parimutuel.targets.metric import METRICS


@pytest.fixture(params=["equal", "weighted"])
def weigh(request):
    """From a number of rows to their weights."""
    if request.param == "equal":
        return lambda _: None
    return lambda n_rows: np.random.default_rng(1).lognormal(size=n_rows)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_class_metrics_are_scikit_learns(n_classes, weigh):
    weight = weigh(200)
    random = np.random.default_rng(0)
    counts, y = random.integers(1, 4, (200, n_classes)), random.integers(0, n_classes, 200)
    p = counts / counts.sum(axis=1, keepdims=True)  # With ties.
    target = Classes([str(k) for k in range(n_classes)], event=1)
    said = p.argmax(axis=1)
    found = [target.adapt(metric) for metric in METRICS.values() if target.takes(metric)]
    ranks = (np.argsort(-p, axis=1, kind="stable") == y[:, None]).argmax(axis=1) + 1
    assert {it.key: it.measure(p, y, weight) for it in found} == pytest.approx(
        {
            "log_loss": metrics.log_loss(y, p, sample_weight=weight),
            "brier": metrics.brier_score_loss(y, p, sample_weight=weight),
            "accuracy": metrics.accuracy_score(y, p.argmax(axis=1), sample_weight=weight),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, said, sample_weight=weight),
            "f1": metrics.f1_score(y == 1, said == 1, sample_weight=weight),
            "f1_micro": metrics.f1_score(y, said, average="micro", sample_weight=weight),
            "macro_f1": metrics.f1_score(y, said, average="macro", sample_weight=weight),
            "mcc": metrics.matthews_corrcoef(y, said, sample_weight=weight),
            "qwk": metrics.cohen_kappa_score(y, said, weights="quadratic", sample_weight=weight),
            "average_precision": metrics.average_precision_score(
                y == 1, p[:, 1], sample_weight=weight
            ),
            "map@3": np.average(np.where(ranks <= 3, 1 / ranks, 0), weights=weight),
            "auc": metrics.roc_auc_score(
                y, p[:, 1] if n_classes == 2 else p, multi_class="ovr", sample_weight=weight
            ),
        }
    )


def test_metrics_of_numbers_are_scikit_learns(weigh):
    weight = weigh(50)
    mean = partial(np.average, weights=weight)
    y, x = np.random.default_rng(0).normal(5, 1, (2, 50))
    ours = {it.key: it.measure(x, y, weight) for it in METRICS.values() if Number.takes(it)}
    assert ours == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(y, x, sample_weight=weight),
            "mse": metrics.mean_squared_error(y, x, sample_weight=weight),
            "rmsle": metrics.root_mean_squared_log_error(y, x, sample_weight=weight),
            "r2": metrics.r2_score(y, x, sample_weight=weight),
            "pinball@0.5": metrics.mean_pinball_loss(y, x, sample_weight=weight),
            "mae": metrics.mean_absolute_error(y, x, sample_weight=weight),
            "mape": 100 * metrics.mean_absolute_percentage_error(y, x, sample_weight=weight),
            "wape": 100 * metrics.mean_absolute_error(y, x, sample_weight=weight) / mean(y),
            "smape": 200 * mean(np.abs(x - y) / (x + y)),
            "bias": 100 * abs(mean(x) / mean(y) - 1),
        }
    )
    pinball = [metrics.mean_pinball_loss(y, x + it, alpha=it) for it in (0.1, 0.5, 0.9)]
    (one_level,) = Quantiles.at([0.9]).usual_metrics
    assert one_level.measure(x[:, None] + 0.9, y) == pytest.approx(pinball[2])
    wis = Quantiles.at([0.1, 0.5, 0.9]).usual_metrics[0].measure(x[:, None] + [0.1, 0.5, 0.9], y)
    assert wis == pytest.approx(2 * np.mean(pinball))


def test_the_standard_error_is_across_folds_and_gaps_are_left_out():
    errors, fold = np.array([1, 1, 3, 3, np.nan]), np.array([0, 0, 1, 1, 1])
    assert Judge(np.zeros(5), fold).score(METRICS["mae"], errors) == pytest.approx((2, 1))


def test_no_fold_predicts_a_row_from_its_own_group_or_its_future():
    marks, y = np.random.default_rng(0).integers(0, 12, 100), np.arange(100.0)
    for folds, is_clean in [
        (Folds(groups=marks), lambda train, test: not set(marks[train]) & set(marks[test])),
        (Folds(times=marks), lambda train, test: marks[train].max() < marks[test].min()),
    ]:
        blender = NumberBlender.fit(y[:, None], y, ["a"])
        with mock.patch.object(
            NumberBlender, "refit", autospec=True, return_value=blender
        ) as refit:
            comparison = compare(blender, History.of(Number(), y[:, None], y), folds)
        for fold, call in enumerate(refit.call_args_list):
            train, test = call.args[2], comparison.judge.y[comparison.judge.fold == fold]
            assert is_clean(train.astype(int), test.astype(int))
        assert refit.call_count == 5
        assert len(set(comparison.judge.y)) == len(comparison.judge.y) > 70
        assert_array_equal(comparison.combined, comparison.judge.y)


@given(st.integers(0, 10**6))
def test_the_last_known_truth_is_what_a_search_finds(seed):
    random = np.random.default_rng(seed)
    time, series = np.sort(random.integers(0, 12, 30)), random.integers(0, 3, 30)
    known_at = time + random.integers(0, 5, 30)
    y = np.where(random.random(30) < 0.2, np.nan, random.random(30))
    usable = [(series == series[t]) & (known_at < time[t]) & ~np.isnan(y) for t in range(30)]
    expected = [y[rows][-1] if rows.any() else np.nan for rows in usable]
    rounds = Rounds(Number(), y[:, None], y, time, series, known_at, ["a"], [])
    assert_array_equal(last_known_truth(rounds, y), expected)

"""Blends of many models; and their quick arithmetic, against plain versions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import nnls
from scipy.special import softmax
from sklearn.linear_model import RidgeCV

from parimutuel import Market
from parimutuel.blending.aim import Aim
from parimutuel.blending.blender import Blender
from parimutuel.blending.classes import ClassBlender
from parimutuel.blending.decisions import by_counting, by_search
from parimutuel.blending.number import NumberBlender
from parimutuel.blending.quantiles import QuantilesBlender
from parimutuel.core.losses import log_loss
from parimutuel.core.nonnegative import pivot_to_least
from parimutuel.evaluation import baselines
from parimutuel.market.learning import likelihood
from parimutuel.targets.metric import METRICS

N_NEW = 2000


def names(n_models):
    return [f"m{model}" for model in range(n_models)]


def numbers(seed, n_rows, sizes):
    """Each model is the truth plus an error of its own size."""
    random = np.random.default_rng(seed)
    y = random.normal(size=n_rows + N_NEW)
    return y[:, None] + random.normal(0, sizes, (len(y), len(sizes))), y


def classes(seed, n_rows, sizes, n_classes=2):
    random = np.random.default_rng(seed)
    signal = random.normal(0, 1.5, (n_rows + N_NEW, n_classes))
    y = (signal + random.gumbel(size=signal.shape)).argmax(axis=1)
    noise = random.normal(size=(len(y), len(sizes), n_classes)) * np.array(sizes)[:, None]
    return softmax(signal[:, None] + noise, axis=2), y


def rmse_over_the_means(seed, n_rows, sizes):
    x, y = numbers(seed, n_rows, sizes)
    blend = NumberBlender.fit(x[:n_rows], y[:n_rows], names(len(sizes)))
    errors = np.array([blend.predict(x), x.mean(axis=1)]) - y
    ours, of_mean = np.linalg.norm(errors[:, n_rows:], axis=1)
    return ours / of_mean


@pytest.mark.parametrize(("n_rows", "n_models"), [(90, 90), (60, 150)])
def test_equally_good_numbers_are_left_to_their_mean(n_rows, n_models):
    assert (
        np.mean([rmse_over_the_means(seed, n_rows, [1.0] * n_models) for seed in range(6)]) < 1.02
    )


def test_unequal_numbers_are_not():
    assert rmse_over_the_means(0, 90, np.linspace(0.5, 2, 90)) < 0.85


def test_equally_good_classifiers_are_left_to_their_mean():
    ratios = []
    for seed in range(4):
        x, y = classes(seed, 90, [0.3] * 90)
        blend = ClassBlender.fit(x[:90], y[:90], names(90), ["a", "b"], None, is_for_metric=False)
        ours, of_mean = (log_loss(own[90:], y[90:]).mean() for own in (blend.predict(x), x.mean(1)))
        ratios.append(ours / of_mean)
        assert_allclose(ClassBlender.from_state(blend.to_state()).predict(x), blend.predict(x))
    assert np.mean(ratios) < 1.01


def ten_classes(n_rows, signal):
    """Twenty models, from good to poor, whose best blend is a logarithmic pool."""
    random = np.random.default_rng(0)
    y = random.integers(10, size=n_rows + N_NEW)
    shared = signal * np.eye(10)[y] + random.normal(size=(len(y), 10))
    noise = random.normal(size=(len(y), 20, 10)) * np.linspace(0.5, 2.4, 20)[:, None]
    return softmax(shared[:, None] + noise, axis=2), y


def new_losses(x, y, n_rows):
    """Of the blend, and of its market alone."""
    labels = list(map(str, range(x.shape[2])))
    models = names(x.shape[1])
    blend = ClassBlender.fit(x[:n_rows], y[:n_rows], models, labels, None, is_for_metric=True)
    predictors = (blend.predict, blend.market.predict_proba)
    return [log_loss(predict(x[n_rows:]), y[n_rows:]).mean() for predict in predictors]


@pytest.mark.parametrize(("n_rows", "signal"), [(200, 2), (200, 4), (20, 4)])
def test_few_rows_of_many_classes_are_not_left_to_a_poor_mean(n_rows, signal):
    x, y = ten_classes(n_rows, signal)
    ours, _ = new_losses(x, y, n_rows)
    assert ours < 0.85 * log_loss(x[n_rows:].mean(axis=1), y[n_rows:]).mean()


def test_many_rows_show_that_the_market_is_best_alone():
    ours, of_market = new_losses(*ten_classes(8000, 2), 8000)
    assert ours < 1.003 * of_market


def test_repeated_rows_win_the_regression_no_share():
    x, y = ten_classes(300, 2)
    rows = np.r_[0:300, 0 : len(y)]
    ours, of_market = new_losses(x[rows, :8], y[rows], 600)
    assert ours < 1.003 * of_market


@pytest.mark.parametrize("seed", range(8))
def test_one_good_classifier_is_not_lost_among_constants(seed):
    random = np.random.default_rng(seed)
    y = random.integers(5, size=60 + N_NEW)
    x = np.full((len(y), 60, 5), 0.2)
    x[:, 0] = softmax(2 * np.eye(5)[y] + random.normal(0, 1.1, (len(y), 5)), axis=1)
    ours, of_market = new_losses(x, y, 60)
    assert ours < 1.15 * of_market


def test_evidence_beyond_the_main_components_is_used():
    x, y = ten_classes(3000, 2)
    # It varies less than the others' noise, and names the class next to the right one.
    random = np.random.default_rng(1)
    x[:, 0] = softmax(0.6 * np.eye(10)[(y + 1) % 10] + random.normal(0, 0.3, (len(y), 10)), axis=1)
    ours, of_market = new_losses(x, y, 3000)
    assert ours < 0.9 * of_market


def test_estimated_leverages_leave_the_blend_as_good(monkeypatch):
    x, y = numbers(0, 1500, np.linspace(0.5, 2, 100))
    x[:8, :30] *= 6  # A few rows on which the models disagree widely.
    quick = NumberBlender.fit(x[:1500], y[:1500], names(100))
    monkeypatch.setattr("parimutuel.blending.newton._MOST_FOR_EXACT_LEVERAGE", 1000)
    exact = NumberBlender.fit(x[:1500], y[:1500], names(100))
    gap = quick.predict(x[1500:]) - exact.predict(x[1500:])
    assert 0 < gap.std() < 0.05 * (exact.predict(x[1500:]) - y[1500:]).std()


@given(st.integers(0, 1000), st.integers(1, 30))
def test_pivoting_finds_what_nnls_does(seed, n_columns):
    random = np.random.default_rng(seed)
    design = random.normal(size=(60, n_columns)) + random.normal(size=(60, 1))
    wanted = random.normal(size=60)
    guess = random.random(n_columns) < 0.5
    found = pivot_to_least(design.T @ design, wanted @ design, np.ones(n_columns, bool), guess)
    assert_allclose(found, nnls(design, wanted)[0], atol=1e-9)


@pytest.mark.parametrize("kind", ["plain", "logs", "quantiles"])
def test_each_abstention_at_once_is_each_in_turn(kind):
    x, y = (np.exp(own[:200] / 2) for own in numbers(0, 0, [0.3, 0.5, 0.7, 1, 1]))
    x[np.random.default_rng(0).random(x.shape) < 0.4] = np.nan
    if kind == "quantiles":
        x = x[:, :, None] + [-0.3, 0, 0.3]
        blend = QuantilesBlender.fit(x, y, names(5), np.array([0.1, 0.5, 0.9]))
    else:
        blend = NumberBlender.fit(x, y, names(5), None, Aim(in_logs=kind == "logs"))
    assert_allclose(blend.without_each(x), Blender.without_each(blend, x), atol=1e-9)


@pytest.mark.parametrize("aim", [Aim(), Aim(level=0.5)])
@pytest.mark.parametrize("seed", range(3))
def test_models_that_never_answered_together_do_not_add_up(aim, seed):
    x, y = numbers(seed, 1000, np.linspace(0.1, 0.6, 10))
    y = y + np.random.default_rng(seed + 10).normal(0, 0.5, len(y))
    is_own_fold = np.arange(1000)[:, None] % 5 == np.arange(10) % 5
    blend = NumberBlender.fit(np.where(is_own_fold, x[:1000], np.nan), y[:1000], names(10), aim=aim)
    ours, mean = (
        np.mean((own - y[1000:]) ** 2) for own in (blend.predict(x[1000:]), x[1000:].mean(1))
    )
    assert ours < 1.05 * mean
    assert_allclose(NumberBlender.from_state(blend.to_state()).predict(x), blend.predict(x))


def test_models_that_answered_few_rows_but_together_keep_their_say():
    x, y = numbers(0, 3000, [1, 0.3, 0.3, 0.3, 0.3])
    seen = x[:3000].copy()
    seen[270:, 1:] = np.nan
    assert NumberBlender.fit(seen, y[:3000], names(5)).stand_ins.n_together is None


def test_the_importance_of_poor_agents_is_near_the_exact_one():
    x, y = classes(0, 0, np.linspace(0.5, 1.5, 40), n_classes=3)
    market = Market().fit(x[:1500], y[:1500])
    exact = market.importance(x[1500:], y[1500:])
    quick = ClassBlender.of(market).importance(x[1500:], y[1500:], None, None, None)
    assert not np.allclose(quick, exact, rtol=1e-9, atol=0)
    assert_allclose(quick, exact, atol=0.15 * np.abs(exact).max())


def test_the_curvature_counts_every_class():
    p = softmax(np.random.default_rng(0).normal(size=(20_000, 12)), axis=1)
    found = sum(root.T @ root for root in likelihood._roots(p))
    exact = np.diag(p.sum(axis=0)) - p.T @ p
    assert_allclose(found, exact, atol=0.03 * exact.max())


@given(st.integers(0, 1000), st.sampled_from(["f1", "mcc", "balanced_accuracy"]), st.booleans())
def test_counting_finds_the_threshold_that_searching_does(seed, name, is_weighted):
    x, y = (own[:300] for own in classes(seed, 0, [1.0]))
    weight = np.random.default_rng(seed).lognormal(size=300) if is_weighted else None
    metric = METRICS[name]
    counted = by_counting(metric.of_counts, x[:, 0], y, weight)
    searched = by_search(metric.cost, x[:, 0], y, weight)
    costs = [metric.cost(decision.apply(x[:, 0]), y, weight) for decision in (counted, searched)]
    assert costs[0] == pytest.approx(costs[1])


@pytest.mark.parametrize("n_rows", [20, 300])
def test_the_stacking_baseline_is_scikit_learns_ridge(n_rows):
    x, y = (own[:n_rows] for own in numbers(0, 0, np.linspace(0.5, 2, 30)))
    counts = np.random.default_rng(0).uniform(0.5, 1.5, n_rows)
    theirs = RidgeCV(y.var() * baselines._PENALTIES).fit(x, y, counts)
    assert_allclose(baselines._ridge(x, y, counts)(x), theirs.predict(x), atol=1e-7)

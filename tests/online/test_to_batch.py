"""Averaged and selected models against a plain pass, and their bounds by simulation."""

from copy import deepcopy

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from online_streams import classification, hinges, regression
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import SGDClassifier, SGDRegressor
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import BernoulliNB, GaussianNB

from parimutuel import (
    MultiKernelPerceptron,
    MultiTaskPerceptron,
    OnlineGradientClassifier,
    OnlineGradientRegressor,
    OnlineToBatch,
    PNormPerceptron,
)


def models_after_each_row(learner, X, y, **declared):
    model = clone(learner)
    return [deepcopy(model.partial_fit(X[[t]], y[[t]], **declared)) for t in range(len(y))]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "learner",
    [
        PNormPerceptron(),
        PNormPerceptron(p=3),
        OnlineGradientClassifier(),
        OnlineGradientClassifier(loss="hinge", radius=0.1, fit_intercept=False),
        SGDClassifier(random_state=0),
        MultiKernelPerceptron([("rbf", [0, 1]), "cosine"], p=4),
        MultiKernelPerceptron("rbf", max_stored=3),
    ],
    ids=repr,
)
def test_the_average_is_of_the_models_before_each_row(learner, n_classes):
    X, y, _ = classification(0, n_classes, n_rows=30)
    models = models_after_each_row(learner, X, y, classes=np.arange(n_classes))[:-1]
    scores = np.array([it.decision_function(X) for it in models])
    scores = np.concatenate([0 * scores[:1], scores])
    model = OnlineToBatch(learner, spacing=0, delta=0.1).fit(X, y)
    assert_allclose(model.decision_function(X), scores.mean(axis=0), atol=1e-9)
    losses = hinges(scores[range(30), range(30)].reshape(30, -1), y)
    assert_allclose(model.online_losses_, losses, atol=1e-9)
    bound = losses.mean() + losses.max() * (np.log(10) / 60) ** 0.5
    assert model.risk_bound_ == pytest.approx(min(bound, losses.max()))


@pytest.mark.parametrize("learner", [SGDRegressor(), OnlineGradientRegressor()], ids=repr)
def test_a_linear_regressors_average_has_coefficients(learner):
    X, y = regression(0, n_rows=30)
    models = models_after_each_row(learner, X, y)[:-1]
    model = OnlineToBatch(learner).fit(X[:9], y[:9]).partial_fit(X[9:], y[9:])
    assert_allclose(model.coef_, sum(it.coef_ for it in models) / 30)
    assert_allclose(model.predict(X), X @ model.coef_ + model.intercept_)


def test_spaced_copies_stand_in_until_the_next():
    X, y, _ = classification(0, n_rows=20)
    models = models_after_each_row(BernoulliNB(fit_prior=False), X, y, classes=[0, 1])
    spans = {1: 1, 2: 2, 4: 4, 8: 8, 16: 4}
    total = 0.5 + sum(span * models[n - 1].predict_proba(X) for n, span in spans.items())
    model = OnlineToBatch(BernoulliNB(fit_prior=False), spacing=1).fit(X, y)
    assert_allclose(model.predict_proba(X), total / 20)


def test_the_selected_model_has_the_least_bound():
    X, y, _ = classification(3, n_rows=100)
    models = models_after_each_row(PNormPerceptron(), X, y, classes=[0, 1])[:-1]
    bounds = [
        1 - it.score(X[n:], y[n:]) + np.sqrt(np.log(99 / 0.05) / (2 * (100 - n)))
        for n, it in enumerate(models, start=1)
    ]
    model = OnlineToBatch(PNormPerceptron(), method="select", spacing=0).fit(X, y)
    assert model.risk_bound_ == pytest.approx(min(bounds))
    assert_array_equal(model.predict(X), models[np.argmin(bounds)].predict(X))


@pytest.mark.parametrize("method", ["average", "select"])
def test_the_bound_covers_the_true_risk(method):
    """With a constant feature and a coin for the target, a model's risk is known exactly."""
    learner, gaps = OnlineGradientRegressor(radius=0.5, fit_intercept=False), []
    for y in np.random.default_rng(0).choice([-0.5, 0.5], p=[0.3, 0.7], size=(40, 150)):
        model = OnlineToBatch(learner, method=method, max_loss=1, delta=0.1, spacing=1)
        guess = model.fit(np.ones((150, 1)), y).predict([[1]])[0]
        gaps.append(model.risk_bound_ - 0.3 * (guess + 0.5) ** 2 - 0.7 * (guess - 0.5) ** 2)
    assert np.mean(np.less(gaps, 0)) <= 0.1
    assert np.mean(gaps) < 0.2


@pytest.mark.filterwarnings("error")
def test_a_model_may_start_with_nan_but_not_end_with_it():
    X, y, _ = classification(0, n_rows=60)
    assert OnlineToBatch(GaussianNB()).fit(X, y).score(X, y) > 0.8
    with pytest.warns(UserWarning, match="still gives NaN"):
        OnlineToBatch(GaussianNB()).fit(np.ones((4, 1)), [0, 1, 0, 1])


@pytest.mark.filterwarnings("error")
def test_tasks_reach_the_learner():
    X, y, _ = classification(4, n_rows=200)
    tasks = np.arange(200) % 2
    model = OnlineToBatch(MultiTaskPerceptron(p=2)).fit(X, y ^ tasks, tasks=tasks)
    assert model.score(X, y ^ tasks, tasks=tasks) > 0.8
    assert model.score(X, 1 - y, tasks=1) > 0.8
    with config_context(enable_metadata_routing=True):
        model.set_fit_request(tasks=True).set_score_request(tasks=True)
        assert cross_val_score(model, X, y ^ tasks, params={"tasks": tasks}, cv=2).min() > 0.7
    with pytest.raises(ValueError, match="takes no tasks"):
        OnlineToBatch(PNormPerceptron()).fit(X, y).predict(X, tasks=tasks)


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_column_names_reach_the_kernels(library):
    X, y, _ = classification(0, n_rows=20)
    frame = library.DataFrame(dict(zip("abcde", X.T, strict=True)))
    named = OnlineToBatch(MultiKernelPerceptron([("rbf", ["b", "d"])]), spacing=1).fit(frame, y)
    placed = OnlineToBatch(MultiKernelPerceptron([("rbf", [1, 3])]), spacing=1).fit(X, y)
    assert_allclose(named.decision_function(frame), placed.decision_function(X))


@pytest.mark.parametrize("learner", [PNormPerceptron(), OnlineGradientClassifier()], ids=repr)
def test_the_exact_average_takes_the_rows_in_bulk(learner, monkeypatch):
    X, y, _ = classification(0)
    sizes, learn = [], type(learner)._learn
    monkeypatch.setattr(type(learner), "_learn", lambda *it: sizes.append(len(it[2])) or learn(*it))
    OnlineToBatch(learner).fit(X, y)
    assert sizes == [1, 79]


def test_a_loss_above_the_stated_most_draws_a_warning():
    with pytest.warns(UserWarning, match="more than max_loss=0.01"):
        OnlineToBatch(OnlineGradientRegressor(), max_loss=0.01).fit(*regression(0))


def test_a_learner_that_fails_midway_loses_nothing():
    X, y, _ = classification(0, n_rows=30)
    X = np.abs(X)
    model = OnlineToBatch(MultiKernelPerceptron("chi2")).fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(ValueError, match="negative"):
        model.partial_fit(np.vstack([X, -X[:1]]), np.append(y, 0))
    assert_array_equal(model.decision_function(X), before)
    assert model.estimator_.n_rounds_ == 30

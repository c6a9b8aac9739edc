"""The logistic regression, against scikit-learn's, and its cross-validation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import helmert
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from parimutuel.blending import validation
from parimutuel.market import regression

SPREAD = 0.5


def problem(n_rows, strength):
    random = np.random.default_rng(0)
    x = random.normal(size=(n_rows, 6))
    scores = strength * x @ random.normal(size=(6, 4))
    y = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    weight = random.uniform(0.5, 1.5, n_rows)
    return regression.Regression(x, np.zeros((n_rows, 4)), y, weight, helmert(4), 1)


def scikit_learns(model):
    theirs = LogisticRegression(C=SPREAD**2, fit_intercept=False, tol=1e-8)
    return theirs.fit(model.x, model.y, model.weight)


def test_the_optimum_is_scikit_learns(monkeypatch):
    monkeypatch.setattr(regression, "_SMALL_SLOPE", 1e-6)
    model = problem(300, 1)
    ours = softmax(model.scores(regression.fit_under(model, model.origin, SPREAD)), axis=1)
    assert_allclose(ours, scikit_learns(model).predict_proba(model.x), atol=1e-4)


def test_noise_earns_no_place():
    assert regression.most_probable(problem(300, 0)) is None
    assert regression.most_probable(problem(300, 1)) is not None


@pytest.mark.parametrize("strength", [0.5, 10])
def test_the_loss_of_the_folds_is_scikit_learns(strength):
    model = problem(80, strength)
    folds = np.arange(80) % 4
    theirs = 0
    for fold in range(4):
        fitted = scikit_learns(model.take(folds != fold))
        left_out = model.take(folds == fold)
        theirs += left_out.loss(fitted.predict_log_proba(left_out.x))
    ours = validation.cross_validate(model, SPREAD, folds)
    assert ours.loss == pytest.approx(theirs, rel=0.005)


def test_some_folds_stand_for_all(monkeypatch):
    model = problem(2000, 0)._replace(x=np.random.default_rng(1).normal(size=(2000, 100)))
    of_all = validation.validate(model, SPREAD).optimism
    monkeypatch.setattr(validation, "_ENOUGH_LEFT_OUT", 800)
    assert 0 < abs(validation.validate(model, SPREAD).optimism - of_all) < 0.15 * of_all


@pytest.mark.parametrize("n_copies", [1, 2, 3, 15])
def test_many_columns_of_noise_predict_nothing_however_the_rows_repeat(n_copies):
    model = problem(90, 0)._replace(x=np.random.default_rng(1).normal(size=(90, 200)))
    model = model.take(np.tile(np.arange(90), n_copies))
    assert validation.validate(model, SPREAD).loss > model.loss(model.base)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_rows_that_are_alike_share_a_fold(noise):
    random = np.random.default_rng(0)
    originals = random.integers(500, size=700)
    x = random.normal(size=(500, 60))[originals] + random.normal(0, noise, (700, 60))
    folds = validation.folds_of_alike(x)
    is_pair = np.bincount(originals)[originals] == 2
    assert len({*zip(originals[is_pair], folds[is_pair], strict=True)}) == is_pair.sum() / 2
    assert np.bincount(folds).min() > 100


def test_a_common_row_is_in_every_fold():
    folds = validation.folds_of_alike(np.repeat(np.eye(3), 50, axis=0))
    assert all(len(set(own)) == 5 for own in folds.reshape(3, 50))

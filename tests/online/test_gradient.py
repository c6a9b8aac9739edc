"""Gradient descent against a plain version, and its regret against every model in the ball."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from online_streams import at_most, classification, lead_and_direction, regression, seeds
from scipy.special import log_softmax
from sklearn.metrics import log_loss, roc_auc_score

from parimutuel import OnlineGradientClassifier, OnlineGradientRegressor, OnlineRanker

radii = st.sampled_from([0.1, 1.0, 20.0])


def loss_and_gradient(loss, scores, y):
    if loss == "hinge":
        lead, direction = lead_and_direction(scores, y)
        return max(1 - lead, 0), -direction * (lead < 1)
    if loss == "log_loss":
        logs = log_softmax(scores if len(scores) > 1 else [0, scores[0]])
        return -logs[y], (np.exp(logs) - np.eye(len(logs))[y])[-len(scores) :]
    error = scores - y
    return (
        (error[0] ** 2, 2 * error) if loss == "squared_error" else (abs(error[0]), np.sign(error))
    )


def plain(loss, X, y, radius, n_outputs=1):
    """The last weights, the total loss and the regret bound."""
    w, omega, total = np.zeros((n_outputs, X.shape[1])), 0, 0
    for x, target in zip(X, y, strict=True):
        value, slope = loss_and_gradient(loss, w @ x, target)
        total, omega = total + value, omega + (slope @ slope) * (x @ x)
        w -= radius * np.sqrt(2 / omega) * np.outer(slope, x)
        w *= radius / max(np.linalg.norm(w), radius)
    return w, total, 2 * radius * np.sqrt(2 * omega)


def check(model, X, y, u):
    with_one = np.column_stack([np.ones(len(y)), X])
    w, total, regret = plain(model.loss, with_one, y, model.radius, len(u))
    assert_allclose(np.atleast_2d(model.coef_), w[:, 1:], atol=1e-7)
    assert_allclose(model.intercept_, w[:, 0], atol=1e-7)
    u = u * min(1, model.radius / np.linalg.norm(u))
    theirs = sum(loss_and_gradient(model.loss, u @ x, it)[0] for x, it in zip(X, y, strict=True))
    assert model.guarantee(X, y, comparator=u)[:3] == pytest.approx(
        (total, theirs + regret, theirs)
    )
    assert at_most(total, theirs + regret)
    last = model.guarantee(X, y, comparator=(model.coef_, model.intercept_))
    assert at_most(total, model.guarantee(X, y).bound)
    assert at_most(model.guarantee(X, y).bound, last.bound * (1 + 1e-4))


@given(seeds, radii, st.sampled_from(["hinge", "log_loss"]), st.sampled_from([2, 4]))
def test_the_classifier_and_its_regret(seed, radius, loss, n_classes):
    X, y, u = classification(seed, n_classes)
    model = OnlineGradientClassifier(loss=loss, radius=radius)
    check(model.partial_fit(X, y, classes=range(n_classes)), X, y, u)


@pytest.mark.filterwarnings("ignore:targets of about")
@given(seeds, radii, st.sampled_from(["squared_error", "absolute_error"]))
def test_the_regressor_and_its_regret(seed, radius, loss):
    X, y = regression(seed)
    model = OnlineGradientRegressor(loss=loss, radius=radius).fit(X, y)
    check(model, X, y, np.linalg.lstsq(X, y)[0][None])


@pytest.mark.filterwarnings("ignore:targets of about")
def test_weights_stay_right_when_their_scale_is_folded_in():
    X = np.random.default_rng(0).uniform(1, 2, size=(3000, 3)) * 1.03 ** np.arange(3000)[:, None]
    y = 100 * X.sum(axis=1)
    model = OnlineGradientRegressor(fit_intercept=False).fit(X, y)
    assert_allclose(model.coef_, plain(model.loss, X, y, 1.0)[0][0])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_are_those_of_the_log_loss(n_classes):
    X, y, _ = classification(0, n_classes)
    model = OnlineGradientClassifier().fit(X, y)
    stated = model.guarantee(X, y, comparator=(model.coef_, model.intercept_))
    assert log_loss(y, model.predict_proba(X), normalize=False) == pytest.approx(stated[2])
    assert not hasattr(OnlineGradientClassifier(loss="hinge"), "predict_proba")


@pytest.mark.filterwarnings("error")
def test_targets_out_of_the_radius_reach_draw_a_warning():
    X, y = regression(0)
    OnlineGradientRegressor(radius=1000).fit(X, y + 500)
    with pytest.warns(UserWarning, match="standardise y"):
        OnlineGradientRegressor().fit(X, y + 500)


def test_a_comparator_must_fit_the_model_and_the_ball():
    X, y = regression(0)
    model = OnlineGradientRegressor().fit(X, y)
    with pytest.raises(ValueError, match="norm 2"):
        model.guarantee(X, y, comparator=np.ones(4))
    with pytest.raises(ValueError, match="shape of coef_"):
        model.guarantee(X, y, comparator=np.zeros(3))


@given(seeds, radii, st.integers(1, 20))
def test_the_ranker_descends_on_the_pairs_in_its_window(seed, radius, window):
    X, y = regression(seed)
    y, groups = y.argsort().argsort() // 10, np.arange(50) // 13
    pairs = np.array([
        (t, s) if y[t] > y[s] else (s, t)
        for t in range(50) for s in range(max(t - window, 0), t)
        if groups[s] == groups[t] and y[s] != y[t]
    ])  # fmt: skip
    better, worse = X[pairs.T]
    w, _, regret = plain("hinge", better - worse, np.ones(len(pairs), int), radius)
    model = OnlineRanker(radius=radius, window=window)
    model.fit(X[:20], y[:20], groups[:20]).partial_fit(X[20:], y[20:], groups[20:])
    assert_allclose(model.coef_, w[0], atol=1e-8)
    assert_allclose(OnlineRanker(radius=radius).partial_fit_pairs(better, worse).coef_, model.coef_)
    u = np.linalg.lstsq(X, y)[0]
    u *= radius / np.linalg.norm(u)
    stated = model.guarantee(X, y, groups, comparator=u)
    assert stated.bound == pytest.approx(np.maximum(1 - (better - worse) @ u, 0).sum() + regret)
    assert 1 <= stated.loss <= stated.bound


def test_the_rankers_score_is_the_area_under_the_curve_within_groups():
    X, y = regression(3)
    X, y, groups = np.sign(X), y > np.median(y), np.repeat(["q1", "q2"], 25)
    model = OnlineRanker().fit(X, y)
    halves = (slice(25), slice(25, 50))
    areas = [roc_auc_score(y[it], model.predict(X[it])) for it in halves]
    n_pairs = [y[it].sum() * (~y[it]).sum() for it in halves]
    assert model.score(X, y, groups) == pytest.approx(np.average(areas, weights=n_pairs))


def test_a_scattered_group_is_refused_before_any_learning():
    X, y = regression(0, n_rows=4)
    model = OnlineRanker().fit(X, y)
    before = model.coef_
    with pytest.raises(ValueError, match="group 'a' are not adjacent"):
        model.partial_fit(X, -y, ["a", "a", "b", "a"])
    assert_allclose(model.coef_, before, rtol=0)


def test_the_regret_bound_is_what_the_guarantee_adds_to_the_comparators_loss():
    X = np.random.default_rng(0).normal(size=(200, 3))
    model = OnlineGradientClassifier().fit(X, X[:, 0] > 0)
    guarantee = model.guarantee(X, X[:, 0] > 0)
    assert model.regret_bound_ == pytest.approx(guarantee.bound - guarantee.comparator_loss)

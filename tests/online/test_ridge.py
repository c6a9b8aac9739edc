"""Ridge and Vovk–Azoury–Warmuth against their closed forms and their bounds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from online_streams import at_most, regression, seeds
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from parimutuel import OnlineRidge
from parimutuel.online.ridge_forms import Primal

alphas = st.sampled_from([0.01, 1.0, 30.0])
algorithms = st.sampled_from(["ridge", "vaw"])


def plain(K, y, alpha):
    """m, s, J and Λ from a kernel matrix, solving afresh at each round."""
    A = K + alpha * np.eye(len(y))
    solved = [np.linalg.solve(A[:t, :t], K[t, :t]) for t in range(len(y))]
    m = np.array([it @ y[:t] for t, it in enumerate(solved)])
    s = np.array([K[t, t] - it @ K[t, :t] for t, it in enumerate(solved)]) / alpha
    return m, s, alpha * y @ np.linalg.solve(A, y), np.linalg.slogdet(A / alpha)[1]


@given(seeds, alphas, st.booleans())
def test_the_coefficients_are_scikit_learns(seed, alpha, intercept):
    X, y = regression(seed)
    X, y = X + 10, y + 1000
    ours, theirs = (
        it(alpha=alpha, fit_intercept=intercept).fit(X, y) for it in (OnlineRidge, Ridge)
    )
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-6)
    assert ours.intercept_ == pytest.approx(theirs.intercept_)
    assert_allclose(ours.predict(X), theirs.predict(X))


@given(seeds, alphas, st.sampled_from([None, "rbf"]))
def test_predictions_identities_and_bounds(seed, alpha, kernel):
    X, y = regression(seed)
    m, s, J, log_det = plain(rbf_kernel(X) if kernel else X @ X.T, y, alpha)
    ridge, vaw = (
        OnlineRidge(alpha=alpha, fit_intercept=False, kernel=kernel, algorithm=it).fit(X, y)
        for it in ("ridge", "vaw")
    )
    assert_allclose(ridge.online_predictions_, m, atol=1e-6)
    assert_allclose(vaw.online_predictions_, m / (1 + s), atol=1e-6)
    assert (ridge.online_losses_ / (1 + s)).sum() == pytest.approx(J)
    assert np.log1p(s).sum() == pytest.approx(log_det)
    if not kernel:
        assert at_most(log_det, 4 * np.log1p(50 * (X**2).sum(axis=1).max() / (4 * alpha)))
    Y, stated = np.abs(y).max(), vaw.guarantee()
    assert stated[:3] == pytest.approx((vaw.cumulative_loss_, J + Y**2 * (s / (1 + s)).sum(), J))
    assert at_most(stated.loss, stated.bound)
    assert at_most(stated.bound, J + Y**2 * log_det)
    clipped = ridge.online_predictions_.clip(-Y, Y)
    assert at_most(((clipped - y) ** 2).sum(), J + 4 * Y**2 * log_det)


@given(seeds, alphas, algorithms, st.booleans())
def test_a_linear_kernel_gives_the_primal_form(seed, alpha, algorithm, intercept):
    X, y = regression(seed)
    options = {"alpha": alpha, "algorithm": algorithm, "fit_intercept": intercept}
    primal, dual = (
        OnlineRidge(kernel=it, **options).fit(X[:20], y[:20]).partial_fit(X[20:], y[20:])
        for it in (None, lambda A, B: A @ B.T)
    )
    assert_allclose(dual.online_predictions_, primal.online_predictions_, atol=1e-6)
    assert_allclose(dual.predict(X), primal.predict(X), atol=1e-6)
    assert dual.intercept_ == pytest.approx(primal.intercept_, abs=1e-6)
    assert dual.guarantee()[:3] == pytest.approx(primal.guarantee()[:3])


def test_the_kernel_form_is_kernel_ridge():
    X, y = regression(0, n_rows=600)
    ours = OnlineRidge(kernel="rbf", kernel_params={"gamma": 0.1}, fit_intercept=False).fit(X, y)
    theirs = KernelRidge(kernel="rbf", gamma=0.1).fit(X, y)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-9)
    assert not hasattr(ours, "coef_")


@given(seeds, alphas, algorithms, st.booleans(), st.sampled_from([0.5, 0.9, 1.0]))
def test_the_guarantee_holds_with_forgetting(seed, alpha, algorithm, intercept, discount):
    X, y = regression(seed)
    y[25:] *= -1
    model = OnlineRidge(
        alpha=alpha, algorithm=algorithm, fit_intercept=intercept, discount=discount
    )
    stated, fading = model.fit(X, y).guarantee(), discount ** np.arange(50, 0, -1)
    best = Ridge(alpha=alpha, fit_intercept=intercept).fit(X, y, sample_weight=fading)
    assert stated.loss == pytest.approx(fading @ model.online_losses_)
    assert at_most(stated.loss, stated.bound)
    assert at_most(
        stated.comparator_loss,
        fading @ (best.predict(X) - y) ** 2 + alpha * best.coef_ @ best.coef_,
    )


@given(seeds, alphas, st.sampled_from([0.5, 0.9, 0.99]))
def test_the_discounted_bound_with_each_rows_own_target(seed, alpha, discount):
    X, y = regression(seed)
    _, m, s = Primal.start(4, 1, alpha, False, discount).learn(X, y[:, None])
    fading = discount ** np.arange(49, -1, -1)
    u = Ridge(alpha=alpha, fit_intercept=False).fit(X, y, sample_weight=fading).coef_
    bound = fading @ ((X @ u - y) ** 2 + y**2 * s / (1 + s)) + alpha * u @ u
    assert at_most(fading @ (m[:, 0] / (1 + s) - y) ** 2, bound)


def test_forgetting_follows_a_change_and_survives_collinear_rows():
    x = np.random.default_rng(0).normal(size=(20_000, 1))
    y = np.where(np.arange(20_000) < 15_000, 2, -4) * x[:, 0]
    model = OnlineRidge(discount=0.99).fit(np.hstack([x, x, 0 * x]), y)
    assert_allclose(model.coef_, [-2, -2, 0], atol=0.05)


def test_a_million_badly_scaled_rows_stay_exact():
    rng = np.random.default_rng(0)
    rotation, scales = np.linalg.qr(rng.normal(size=(5, 5)))[0], np.logspace(6, -2, 5)
    X = rng.normal(size=(10**6, 5)) * scales @ rotation
    y = X @ rotation.T @ (1 / scales) + 0.1 * rng.normal(size=10**6)
    model = OnlineRidge(alpha=1e-3, fit_intercept=False).fit(X, y)
    w = np.linalg.lstsq(np.vstack([X, 1e-3**0.5 * np.eye(5)]), np.pad(y, (0, 5)), rcond=0)[0]
    J = ((X @ w - y) ** 2).sum() + 1e-3 * w @ w
    assert_allclose(model.coef_, w, rtol=1e-7)
    assert model.guarantee().comparator_loss == pytest.approx(J, rel=1e-7)  # cond(X) is 1e8.


def test_a_recorded_prediction_knows_nothing_of_its_own_target():
    model = OnlineRidge(kernel="linear", fit_intercept=False)
    assert not model.fit(np.diag(np.linspace(1, 9, 50)), np.ones(50)).online_predictions_.any()


def test_a_kernel_that_is_not_positive_is_refused_without_loss():
    model = OnlineRidge(kernel=lambda A, B: 1 - A @ B.T).fit([[0.0]], [3.0])
    with pytest.raises(ValueError, match="not positive semi-definite"):
        model.partial_fit([[5.0]], [1.0])
    assert model.predict([[0.0]]) == pytest.approx(3)


def test_forgetting_that_underflows_is_refused():
    with pytest.raises(ValueError, match="forgets too fast"):
        OnlineRidge(discount=1e-200).fit(np.eye(8), np.ones(8))

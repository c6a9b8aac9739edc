"""The group-norm Perceptron and OM-2 against plain versions, and their bounds."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from online_streams import at_most, classification, hinges, lead_and_direction, phi, seeds
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale

from parimutuel import MultiKernelPerceptron, OnlineToBatch, PNormPerceptron

VIEWS = [slice(0, 2), slice(2, 3), slice(3, 5)]
LINEAR = [(lambda A, B: A @ B.T, view) for view in VIEWS]
variants = st.sampled_from([("perceptron", 2), ("perceptron", 3), ("om2", 2), ("om2", 4)])
exponents = st.sampled_from([2, 3, 6.5])


def sizes_of(weights):
    return np.array([norm(weights[:, view]) for view in VIEWS])


def plain(X, y, p, om2, n_outputs, cap=None):
    """With linear kernels, θ can be written out. Returns the weights, emphases and steps."""
    w, emphases, added, steps = np.zeros((n_outputs, 5)), np.ones(3), [], np.zeros(len(y))
    for t, x in enumerate(X):
        lead, direction = lead_and_direction(w @ x, y[t])
        z2 = 2 * norm(sizes_of(x[None]), p) ** 2
        steps[t] = np.clip(1 - 2 * lead / z2, 0, 1) * (lead < 1) if om2 else lead <= 0
        if steps[t]:
            added.append(steps[t] * np.outer(direction, x))
            theta = sum(added[-cap:] if cap else added)
            emphases = (sizes_of(theta) / norm(sizes_of(theta), p)) ** (p - 2)
            w = theta * emphases.repeat([2, 1, 2]) / (p if om2 else 1)
    return w, emphases, steps


def fit_both(seed, p, variant, cap=None):
    algorithm, n_classes = variant
    X, y, u = classification(seed, n_classes, n_rows=150)
    if algorithm == "om2" and n_classes == 2:
        u = np.vstack([-u, u]) / 2
    model = MultiKernelPerceptron(LINEAR, p=p, algorithm=algorithm, normalize=False, max_stored=cap)
    model.partial_fit(X, y, range(n_classes))
    w, emphases, steps = plain(X, y, p, algorithm == "om2", len(u), cap)
    scores = X @ (w[1] - w[0] if len(w) == 2 else w.T).squeeze()
    assert_allclose(model.decision_function(X), scores, atol=1e-8)
    assert_allclose(model.kernel_weights_, emphases / emphases.sum(), atol=1e-8)
    assert_array_equal(model.support_, np.flatnonzero(steps)[-(cap or 0) :])
    return model, X, y, u, w, steps


@given(seeds, exponents, variants)
def test_the_updates_and_their_bounds(seed, p, variant):
    model, X, y, u, w, steps = fit_both(seed, p, variant)
    q, smoothness = p / (p - 1), p if variant[0] == "om2" else p - 1
    z2 = min(len(u), 2) * np.array([norm(sizes_of(x[None]), p) ** 2 for x in X])
    theta = model.dual_coef_.T @ X[model.support_]
    assert at_most(norm(sizes_of(theta), p) ** 2, smoothness * steps @ z2)
    assert at_most(model.cumulative_loss_, steps.sum())

    def bound(u, rows):
        complexity = smoothness * z2.max() * norm(sizes_of(u), q) ** 2
        return phi(hinges(X[rows] @ u.T, y[rows]).sum(), complexity)

    assert at_most(steps.sum(), bound(u, steps > 0))
    scales = np.append(0, np.geomspace(1e-3, 10, 12) / norm(w))
    stated = model.guarantee(X, y)
    assert at_most(steps.sum(), stated.bound)
    assert stated.bound <= 1.02 * min(bound(it * w, slice(None)) for it in scales)


@given(seeds, exponents, variants, st.integers(1, 6))
def test_a_cap_keeps_the_latest_examples(seed, p, variant, cap):
    model, X, y, *_ = fit_both(seed, p, variant, cap)
    if model.n_updates_ > cap:
        with pytest.raises(ValueError, match="no guarantee"):
            model.guarantee(X, y)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_p_2_is_one_learner_on_the_flat_average(n_classes):
    X, y, _ = classification(0, n_classes, n_rows=200)
    several = MultiKernelPerceptron([("rbf", view) for view in VIEWS], p=2).fit(X, y)
    average = np.mean([rbf_kernel(X[:, view]) for view in VIEWS], axis=0)
    one = MultiKernelPerceptron("precomputed").fit(average, y)
    assert_array_equal(several.support_, one.support_)
    assert_allclose(several.decision_function(X), one.decision_function(average), atol=1e-12)


def test_one_linear_kernel_on_each_column_is_the_p_norm_perceptron():
    X, y, _ = classification(2, n_rows=200)
    kernels = MultiKernelPerceptron([("linear", j) for j in range(5)], p=5, normalize=False)
    linear = PNormPerceptron(p=5, fit_intercept=False).fit(X, y)
    assert_allclose(kernels.fit(X, y).decision_function(X), linear.decision_function(X))
    assert kernels.guarantee(X, y).bound == pytest.approx(linear.guarantee(X, y).bound)


def test_kernels_by_name_function_and_matrix_agree():
    X, y, _ = classification(0, 3, n_rows=200)
    frame = pd.DataFrame(X, columns=list("abcde"))
    named = MultiKernelPerceptron([("rbf", ["a", "c"], {"gamma": 0.3}), "linear"], p=4)
    called = MultiKernelPerceptron([(rbf_kernel, [0, 2], {"gamma": 0.3}), "cosine"], p=4)
    unit = X / norm(X, axis=1, keepdims=True)
    grams = np.stack([rbf_kernel(X[:, [0, 2]], gamma=0.3), unit @ unit.T], axis=-1)
    given = MultiKernelPerceptron("precomputed", p=4)
    given.fit([grams[:50, :50, 0], grams[:50, :50, 1]], y[:50]).partial_fit(grams[50:], y[50:])
    expected = named.fit(frame, y).decision_function(frame)
    assert_allclose(called.fit(X, y).decision_function(X), expected, atol=1e-10)
    assert_allclose(given.decision_function(grams), expected, atol=1e-10)
    assert given.guarantee(grams, y).bound == pytest.approx(named.guarantee(frame, y).bound)
    assert_allclose(cross_val_score(given, grams, y, cv=2), cross_val_score(called, X, y, cv=2))


def as_views(X, kinds=(np.array,) * 3):
    return [kind(X[:, view]) for kind, view in zip(kinds, VIEWS, strict=True)]


def named(values):
    return pd.DataFrame(values).add_prefix("x")


@pytest.mark.parametrize("wrap", [lambda it: it, OnlineToBatch], ids=["alone", "averaged"])
@pytest.mark.parametrize(
    "kinds", [(np.array, np.ndarray.tolist, pl.DataFrame), (named, sparse.coo_matrix, np.array)]
)
def test_a_list_of_views_equals_their_columns_in_one_matrix(kinds, wrap):
    X, y, _ = classification(0, 3, n_rows=40)
    X = np.abs(X)
    # chi2 refuses sparse rows, so a dense view must stay dense beside a sparse one.
    model = wrap(MultiKernelPerceptron(["rbf", ("chi2", [0, 2], {"gamma": 2})], p=4))
    columns = [("rbf", view) for view in VIEWS] + [("chi2", it, {"gamma": 2}) for it in VIEWS[::2]]
    joined = wrap(MultiKernelPerceptron(columns, p=4)).fit(X, y)
    model.fit(as_views(X[:39], kinds), y[:39]).partial_fit(as_views(X[39:], kinds), y[39:])
    views = as_views(X, kinds)
    assert_allclose(model.decision_function(views), joined.decision_function(X), atol=1e-9)
    assert model.score(tuple(views), y) == joined.score(X, y)
    if wrap is not OnlineToBatch:
        assert_allclose(model.kernel_weights_, joined.kernel_weights_)
        assert model.guarantee(views, y).bound == pytest.approx(joined.guarantee(X, y).bound)


def test_a_list_of_rows_is_still_one_matrix():
    X, y, _ = classification(0, n_rows=40)
    model = MultiKernelPerceptron().fit(as_views(X), y)
    expected = MultiKernelPerceptron().fit(X, y).decision_function(X)
    for rows in (X.tolist(), list(X), tuple(map(tuple, X))):
        assert_array_equal(model.fit(rows, y).decision_function(rows), expected)
    with pytest.raises(ValueError, match="list of 3 views, but the learner was fitted on one"):
        model.predict(as_views(X))


def test_a_fault_names_its_view_and_loses_nothing():
    X, y, _ = classification(0, n_rows=40)
    a, b, c = views = as_views(X, (named, np.array, np.array))
    model = MultiKernelPerceptron().fit(views, y)
    before = model.decision_function(views)
    for bad, cause in [
        ([a, b], "list of 2 views, but the learner was fitted on a list of 3"),
        ({"a": a}, "give its views as a list"),
        ([a, pd.DataFrame(b)[::-1], c], "views 0 and 1 have the same index in different orders"),
        (X, "X is one matrix, but"),
        ([a, b[1:], c], "view 1 has 39 rows, but view 0 has 40"),
        ([a, c, b], "view 1: X has 2 features, but .* expecting 1"),
        ([a, b[:, 0], c], "view 1: Expected 2D array"),
        ([a, b, c * np.nan], "view 2: .* NaN"),
        ([a.add_prefix("new"), b, c], "view 0: The feature names should match"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(bad, y)
        with pytest.raises(ValueError, match=cause):
            model.predict(bad)
    for wanted in (3, "x0"):
        with pytest.raises(ValueError, match="their positions, from 0 to 2"):
            model.set_params(kernels=[("rbf", wanted)]).fit(views, y)
    assert_array_equal(model.decision_function(views), before)


def test_a_kernel_that_fails_in_a_late_block_loses_nothing():
    X, y, _ = classification(0, n_rows=300)
    model = MultiKernelPerceptron([("poly", None, {"degree": 9})]).fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(ValueError, match="polynomial_kernel contains"):
        model.partial_fit(np.vstack([X, 1e40 * X[:1]]), np.append(1 - y, 0))
    assert_array_equal(model.decision_function(X), before)


def test_mfeat_among_noise_kernels(shared):
    arrays = dict(np.load(shared / "data/multikernel/mfeat.npz"))
    rng = np.random.default_rng(0)
    order, y = rng.permutation(2000), arrays.pop("y")
    views = [scale(it.astype(float)) for it in [*arrays.values(), *rng.normal(size=(24, 2000, 10))]]
    ends = np.cumsum([0, *(view.shape[1] for view in views)])
    kernels = [
        ("rbf", slice(ends[j], ends[j + 1]), {"gamma": 0.5 / view.shape[1]})
        for j, view in enumerate(views)
    ]
    model = MultiKernelPerceptron(kernels).fit(np.hstack(views)[order], y[order])
    assert model.mean_loss_ <= 0.062
    assert model.kernel_weights_[:6].min() > model.kernel_weights_[6:].max()

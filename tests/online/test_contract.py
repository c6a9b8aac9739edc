"""What every online learner promises."""

import pickle
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from online_streams import at_most, classification
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import check_estimator

from parimutuel import (
    HierarchicalClassifier,
    MultiKernelPerceptron,
    MultiTaskPerceptron,
    OnlineGradientClassifier,
    OnlineGradientRegressor,
    OnlineRanker,
    OnlineRidge,
    OnlineToBatch,
    PNormPerceptron,
)

CLASSES = np.array(["a/x", "a/y", "b"])
# These compute each row alone, so they agree to the last bit. The rest use matrix products.
EXACT = [
    OnlineRidge(),
    OnlineRidge(algorithm="vaw", discount=0.9),
    OnlineGradientClassifier(),
    OnlineGradientRegressor(),
    OnlineRanker(window=5),
    PNormPerceptron(),
    PNormPerceptron(p=5),
    MultiTaskPerceptron(),
    HierarchicalClassifier(estimator="perceptron"),
]
LEARNERS = [
    *EXACT,
    OnlineRidge(kernel="rbf", algorithm="vaw"),
    MultiKernelPerceptron(["linear", "rbf"], p=3),
    MultiKernelPerceptron("rbf", max_stored=10),
    HierarchicalClassifier(fit_intercept=True),
    OnlineToBatch(PNormPerceptron()),
    OnlineToBatch(OnlineRidge(), method="select", spacing=0.5),
]
EXCUSED_IF_PRECOMPUTED = {
    "check_fit_score_takes_y": "partial_fit needs columns for the earlier rows too",
    "check_n_features_in_after_fitting": "the width grows with the stream; errors give the shape",
    "check_positive_only_tag_during_fit": "its matrix has a negative diagonal, so is no kernel",
}
each_learner = pytest.mark.parametrize("learner", LEARNERS, ids=repr)


def stream(learner):
    X, y, _ = classification(1, n_classes=3, n_rows=40)
    X[np.abs(X) < 0.3] = 0
    return X, CLASSES[y] if is_classifier(learner) else X[:, 0] + y


def go_on(model, X, y):
    return model.partial_fit(X, y, **({"classes": CLASSES} if is_classifier(model) else {}))


def numbers(model, X):
    names = [name for name in ("decision_function", "predict_proba") if hasattr(model, name)]
    output = getattr(model, [*names, "predict"][0])(X)
    output = output == "b" if output.dtype.kind == "U" else output
    return np.append(output, [model.cumulative_loss_, model.n_rounds_])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "learner",
    [
        OnlineRidge(),
        OnlineRidge(kernel="linear", algorithm="vaw"),
        OnlineGradientClassifier(),
        OnlineGradientRegressor(),
        OnlineRanker(),
        PNormPerceptron(),
        MultiKernelPerceptron(),
        MultiTaskPerceptron(),
        HierarchicalClassifier(),
        OnlineToBatch(OnlineGradientClassifier(), method="select", spacing=1),
        OnlineToBatch(OnlineRidge()),
        OnlineToBatch(PNormPerceptron()),
        HierarchicalClassifier(estimator=BernoulliNB()),
        MultiKernelPerceptron("precomputed"),
    ],
    ids=repr,
)
def test_scikit_learns_checks_pass(learner):
    excused = EXCUSED_IF_PRECOMPUTED if get_tags(learner).input_tags.pairwise else None
    results = check_estimator(learner, expected_failed_checks=excused, on_fail=None)
    assert not {it["check_name"]: it["exception"] for it in results if it["status"] == "failed"}
    assert sum(it["status"] == "passed" for it in results) > 30


@each_learner
def test_one_call_equals_rows_that_are_predicted_pickled_and_resumed(learner):
    X, y = stream(learner)
    whole, model = clone(learner).fit(X, y), clone(learner)
    for t in range(len(y)):
        model = pickle.loads(pickle.dumps(go_on(model, X[t : t + 1], y[t : t + 1])))
        model.predict(X[:2])
    assert_allclose(numbers(model, X), numbers(whole, X), rtol=0 if learner in EXACT else 1e-9)


@pytest.mark.parametrize(
    "learner",
    [
        it
        for it in LEARNERS
        if not isinstance(it, OnlineRanker | OnlineToBatch | HierarchicalClassifier)
    ],
    ids=repr,
)
def test_the_record_is_of_predictions_made_before_learning(learner):
    X, y = stream(learner)
    model, predictions = go_on(clone(learner), X[:1], y[:1]), []
    for t in range(1, len(y)):
        predictions.append(model.predict(X[t : t + 1])[0])
        go_on(model, X[t : t + 1], y[t : t + 1])
    whole = clone(learner).fit(X, y)
    recorded = whole.online_predictions_
    assert recorded[1:].tolist() == pytest.approx(predictions)
    losses = recorded != y if is_classifier(learner) else (recorded - y) ** 2
    assert whole.mean_loss_ == pytest.approx(losses.mean())


@each_learner
def test_sparse_rows_and_frames_give_the_dense_result(learner):
    X, y = stream(learner)
    expected = numbers(clone(learner).fit(X, y), X)
    halves = sparse.csr_array(X / 2)
    repeated = sparse.csr_array(
        (halves.data.repeat(2), halves.indices.repeat(2), 2 * halves.indptr), X.shape
    )
    frames = pd.DataFrame(X, columns=list("abcde")), pl.DataFrame(X, schema=list("abcde"))
    for form in (sparse.csc_matrix(X), repeated, *frames):
        assert_allclose(numbers(clone(learner).fit(form, pd.Series(y)), form), expected, atol=1e-9)
    assert repeated.nnz == 2 * halves.nnz


@each_learner
def test_a_refused_call_loses_nothing(learner):
    X, y = stream(learner)
    model = go_on(clone(learner), X[:20], y[:20])
    last = np.arange(40) == 39
    for bad_X, bad_y, cause in [
        (np.where(last[:, None], np.nan, X), y, "NaN"),
        (np.where(last[:, None], 1e200, X), y, "at most 1e\\+50"),
        (X, y[1:], "40 rows, but y has 39"),
        (X, np.where(last, None, y), "missing|NaN|None"),
    ]:
        for method in (model.fit, model.partial_fit):
            with pytest.raises(ValueError, match=cause):
                method(bad_X, bad_y)
    untouched = go_on(go_on(clone(learner), X[:20], y[:20]), X[20:], y[20:])
    assert_array_equal(numbers(go_on(model, X[20:], y[20:]), X), numbers(untouched, X))


@each_learner
def test_a_model_that_is_mapped_read_only_goes_on_learning(learner, tmp_path):
    X, y = stream(learner)
    model = clone(learner).fit(X, y)
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_allclose(numbers(go_on(mapped, X, y), X), numbers(go_on(model, X, y), X))


@each_learner
def test_the_callers_arrays_may_be_reused(learner):
    X, y = stream(learner)
    buffer = X.copy()
    model = clone(learner).fit(buffer, y)
    buffer[:] = 7
    assert_array_equal(
        numbers(go_on(model, X, y), X), numbers(go_on(clone(learner).fit(X, y), X, y), X)
    )


@pytest.mark.filterwarnings("ignore:targets of about")
@each_learner
@pytest.mark.parametrize("size", [0, 1e-170, 1e24])
def test_extreme_rows_give_finite_numbers(learner, size):
    X, y = stream(learner)
    assert np.isfinite(
        numbers(clone(learner).fit(size * X[:, :4] / 4, y), size * X[:, :4])[:-2]
    ).all()


@pytest.mark.parametrize("learner", EXACT[2:], ids=repr)
def test_a_guarantee_needs_the_whole_stream(learner):
    X, y = stream(learner)
    model = clone(learner).fit(X, y)
    guarantee = model.guarantee(X, y)
    assert guarantee.loss > 0
    assert at_most(guarantee.loss, guarantee.bound)
    assert f"at most {guarantee.bound:.6g}" in str(guarantee)
    with pytest.raises(ValueError, match="all the rows"):
        model.guarantee(X[:30], y[:30])


@pytest.mark.parametrize("learner", [*EXACT[2:4], *EXACT[5:]], ids=repr)
def test_more_sparse_rows_allocate_nothing_by_width(learner):
    X, y = stream(learner)
    wide = sparse.hstack([X, sparse.csr_array((len(y), 10**6))], format="csr")
    model = clone(learner).fit(wide, y)
    model.predict(wide)
    tracemalloc.start()
    go_on(model, wide, y).predict(wide)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


@pytest.mark.parametrize(
    ("learner", "width", "n_rows", "cause"),
    [
        (OnlineRidge(), 10_001, 2, "10,001 features; the limit is 10,000"),
        (OnlineRidge(kernel="rbf"), 1, 20_001, "20,001 stored examples"),
        (OnlineGradientClassifier(), 2 * 10**9, 2, "weights; the limit"),
        (PNormPerceptron(), 2 * 10**9, 2, "weights; the limit"),
        (MultiTaskPerceptron(), 2 * 10**9, 2, "weights; the limit"),
        (HierarchicalClassifier(estimator="perceptron"), 10**9, 2, "weights; the limit"),
        (MultiKernelPerceptron(max_stored=10**7), 1, 2, "stored examples; the limit"),
        (PNormPerceptron(), 1, 100_001, "100,001 classes"),
    ],
    ids=repr,
)
def test_sizes_beyond_the_limits_are_refused_before_allocating(learner, width, n_rows, cause):
    X = sparse.csr_array((n_rows, width))
    tracemalloc.start()
    with pytest.raises(ValueError, match=cause):
        learner.fit(X, np.arange(n_rows))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 10**7


@pytest.mark.parametrize(
    ("learner", "cause"),
    [
        (OnlineRidge(alpha=0), "alpha"),
        (OnlineRidge(discount=1.5), "discount"),
        (OnlineRidge(discount=0.9, kernel="rbf"), "cannot be combined"),
        (OnlineRidge(kernel="rbf", kernel_params={"degree": 2}), "no parameter 'degree'"),
        (OnlineGradientClassifier(loss="huber"), "log_loss, hinge"),
        (OnlineGradientRegressor(radius=-1), "radius"),
        (OnlineRanker(window=0), "window"),
        (PNormPerceptron(p=1.5), "p, unless"),
        (PNormPerceptron(p=np.inf), "p, unless"),
        (MultiKernelPerceptron(["sigmoid"]), "not 'sigmoid'"),
        (MultiKernelPerceptron([("rbf", [9])]), "not among the 5"),
        (MultiKernelPerceptron([("rbf", ["age"])]), "the column 'age'"),
        (MultiKernelPerceptron([lambda a, b: 1.0]), "each pair of their rows"),
        (MultiKernelPerceptron([lambda a, b: -a @ b.T]), "kernel 0 is not positive"),
        (MultiKernelPerceptron("precomputed"), r"shape \(40, 40, 1\)"),
        (MultiTaskPerceptron(graph=[("a", "b", -1)]), "weight of the edge"),
        (MultiTaskPerceptron(graph=np.eye(3)), "list of edges"),
        (HierarchicalClassifier(estimator="perceptron", decoder="bayes"), "needs probabilities"),
        (HierarchicalClassifier(estimator=PNormPerceptron()), "predict_proba"),
        (OnlineToBatch(OnlineRanker()), "not a classifier or a regressor"),
        (OnlineToBatch(MultiKernelPerceptron("precomputed")), "give them as functions"),
        (OnlineToBatch(HierarchicalClassifier(estimator="perceptron")), "no scores to average"),
        (OnlineToBatch(GaussianNB(), delta=1), "delta"),
    ],
    ids=lambda it: it if isinstance(it, str) else type(it).__name__,
)
def test_a_bad_option_is_named_and_leaves_the_learner_unfitted(learner, cause):
    with pytest.raises(ValueError, match=cause):
        learner.fit(*stream(learner))
    assert not hasattr(learner, "n_features_in_")


def test_classes_are_fixed_by_the_first_call():
    model = PNormPerceptron()
    with pytest.raises(ValueError, match="classes="):
        model.partial_fit([[1.0]], ["a"])
    model.partial_fit([[1.0]], ["a"], classes=["b", "a"])
    with pytest.raises(ValueError, match="label 'c'"):
        model.partial_fit([[1.0]], ["c"])
    with pytest.raises(ValueError, match="must stay 'a', 'b'"):
        model.partial_fit([[1.0]], ["a"], classes=["a", "c"])


def test_rows_sorted_by_class_draw_a_warning():
    with pytest.warns(UserWarning, match="shuffle"):
        PNormPerceptron().fit(np.ones((60, 1)), np.arange(60) // 30)

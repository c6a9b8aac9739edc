"""A call with one row takes a short way, which must give what the usual way gives."""

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from online_streams import classification
from scipy import sparse
from sklearn.base import clone, is_classifier

from parimutuel import (
    OnlineGradientClassifier,
    OnlineGradientRegressor,
    OnlineRidge,
    PNormPerceptron,
)
from parimutuel.online import base, inputs
from parimutuel.online.one_row import entry_point

NAMES = list("abcde")
USUAL = [PNormPerceptron(), OnlineGradientClassifier(), OnlineGradientRegressor(), OnlineRidge()]
LEARNERS = [
    *USUAL,
    PNormPerceptron(p=5, fit_intercept=False),
    OnlineGradientClassifier(loss="hinge", radius=0.1),
    OnlineGradientRegressor(loss="absolute_error", fit_intercept=False),
    OnlineRidge(algorithm="vaw", discount=0.9),
]
FORMS = {
    "strided": lambda X, y: (np.repeat(X, 2, axis=1)[:, ::2], y),
    "float32": lambda X, y: (X.astype(np.float32), y),
    "big-endian": lambda X, y: (X.astype(">f8"), y),
    "sparse": lambda X, y: (sparse.csr_array(X), y),
    "lists": lambda X, y: (X.tolist(), y.tolist()),
    "pandas": lambda X, y: (pd.DataFrame(X, columns=NAMES), pd.Series(y)),
    "unnamed": lambda X, y: (pd.DataFrame(X), y),
    "polars": lambda X, y: (pl.DataFrame(X, schema=NAMES, orient="row"), pl.Series(y)),
}


def stream(learner, n_classes=3):
    X, y, _ = classification(1, n_classes, n_rows=30)
    return X.round(), np.array(["b", "a", "c"])[y] if is_classifier(learner) else X[:, 0] + y


def play(learner, X, y, form):
    """All that a user can see, row by row."""
    model, seen = clone(learner).fit(*form(X[:24], y[:24])), []
    methods = [it for it in ("predict", "decision_function", "predict_proba") if hasattr(model, it)]
    for t in range(24, 30):
        row, target = form(X[t : t + 1], y[t : t + 1])
        seen += [getattr(model, name)(row) for name in methods]
        model.partial_fit(row, target)
        seen += [model.online_predictions_, model.online_losses_, model.coef_]
        seen += [model.cumulative_loss_, model.n_rounds_, getattr(model, "n_updates_", 0)]
    rows = () if isinstance(model, OnlineRidge) else form(X, y)
    return [*seen, model.guarantee(*rows)[:3]]


def close_the_short_way(monkeypatch):
    for module in (base, inputs):
        monkeypatch.setattr(module, "as_row", lambda *_: None)


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_both_ways_agree_to_the_bit(learner, n_classes, monkeypatch):
    X, y = stream(learner, n_classes)
    short = [play(learner, X, y, form) for form in FORMS.values()]
    close_the_short_way(monkeypatch)
    for seen, form in zip(short, FORMS.values(), strict=True):
        for ours, theirs in zip(seen, play(learner, X, y, form), strict=True):
            assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("learner", USUAL, ids=repr)
@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_a_row_takes_the_short_way(learner, form, monkeypatch):
    X, y = stream(learner)
    model, (row, target) = clone(learner).fit(*FORMS[form](X, y)), FORMS[form](X[:1], y[:1])
    monkeypatch.delattr(inputs, "check_rows")
    declared = {"classes": ["c", "b", "a"]} if is_classifier(model) else {}
    predicted = model.predict(row)
    assert model.partial_fit(row, target, **declared).online_predictions_ == pytest.approx(
        predicted
    )


@pytest.mark.parametrize("learner", LEARNERS, ids=repr)
@pytest.mark.parametrize("form", ["strided", "sparse", "lists", "pandas"])
def test_a_bad_row_gets_the_usual_error_and_changes_nothing(learner, form, monkeypatch):
    X, y = stream(learner)
    model, convert = clone(learner).fit(*FORMS[form](X, y)), FORMS[form]
    row, target = convert(X[:1], y[:1])
    bad_rows = [convert(np.array([[1, 1, 1, 1, it]]), y)[0] for it in (np.nan, -np.inf, 1e60)]
    bad_rows += [X[0], X[:0], X[:1, None], X[:1] + 1j, [["x"] * 5]]
    if form == "pandas":
        bad_rows = [*bad_rows[:3], row.add_prefix("new"), row[NAMES[::-1]], row[NAMES[1:]]]
    else:
        bad_rows += [convert(X[:1, 1:], y)[0], [[1, 2, 3, 4, [5]]]]
    bad_targets = [["z"], [None], [np.nan], np.array([1e60]), y[:2], y[0], [], None, [[y[:1]]]]
    calls = [(model.predict, it) for it in bad_rows]
    calls += [(model.partial_fit, it, target) for it in bad_rows]
    calls += [(model.partial_fit, row, it) for it in bad_targets]
    if is_classifier(model):
        calls.append((model.partial_fit, row, target, ["a", "b"]))

    def errors():
        return [str(pytest.raises((TypeError, ValueError), *call).value) for call in calls]

    before, short = joblib.hash(vars(model)), errors()
    assert joblib.hash(vars(model)) == before
    close_the_short_way(monkeypatch)
    assert short == errors()


@pytest.mark.parametrize("learner", USUAL, ids=repr)
def test_a_sparse_row_may_be_empty_or_repeat_a_column(learner):
    X, y = stream(learner)
    for row in (sparse.csr_array((1, 5)), sparse.csr_array(([1, 2, 4], [3, 0, 3], [0, 3]), (1, 5))):
        models = [clone(learner).fit(X, y).partial_fit(it, y[:1]) for it in (row, row.toarray())]
        assert_array_equal(*(it.coef_ for it in models))


def test_a_row_without_its_names_still_draws_a_warning():
    X, y = stream(OnlineRidge())
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        OnlineRidge().fit(*FORMS["pandas"](X, y)).partial_fit(X[:1], y[:1])


def test_a_row_that_overflows_ridge_is_refused():
    model = OnlineRidge(alpha=1e-300, fit_intercept=False).fit(np.zeros((1, 2)), [0])
    with pytest.raises(ValueError, match="overflowed"):
        model.partial_fit(np.full((1, 2), 1e50), np.ones(1))
    assert not model.coef_.any()


@pytest.mark.parametrize("learner", USUAL, ids=repr)
def test_a_model_that_is_mapped_read_only_takes_a_row(learner, tmp_path):
    X, y = stream(learner)
    model = clone(learner).fit(X, y)
    joblib.dump(model, tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    assert mapped.predict(X[:1]) == model.predict(X[:1])
    assert_array_equal(*(it.partial_fit(-X[:1], y[:1]).coef_ for it in (mapped, model)))


def test_a_kernel_that_numba_is_told_not_to_compile_is_called_as_it_is():
    assert entry_point(lambda value: 2 * value, 0.0)()(3.0) == 6

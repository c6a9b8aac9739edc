"""Folds, members and weights that trip other ensembles."""

import numpy as np
import pytest
from classifiers import blobs, two_members
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from parimutuel import Market, MarketClassifier
from parimutuel.ensemble import classifier

X, y = blobs()
X_new, y_new = blobs(300, seed=1)


def assert_predicts_well(model):
    assert model.score(X_new, y_new) > 0.75
    assert log_loss(y_new, model.predict_proba(X_new), labels=model.classes_) < 0.65


def test_it_is_a_market_on_out_of_fold_predictions_over_refitted_members():
    models = [model for _, model in two_members()]
    held_out = [cross_val_predict(it, X, y, cv=5, method="predict_proba") for it in models]
    market = Market(learn="batch", eta=3).fit(np.stack(held_out, axis=1), y)
    beliefs = np.stack([it.fit(X, y).predict_proba(X_new) for it in models], axis=1)
    model = MarketClassifier(two_members(), learn="batch", eta=3).fit(X, y)
    assert_allclose(model.predict_proba(X_new), market.predict_proba(beliefs))
    assert_allclose(model.importance(X_new, y_new), market.importance(beliefs, y_new))
    assert_allclose(model.explain(X_new[:1]).moves, market.explain(beliefs[0]).moves)


@pytest.mark.parametrize(("cv", "is_fooled"), [(5, False), ("in-sample", True)])
def test_only_in_sample_training_rewards_a_memoriser(cv, is_fooled):
    members = [("memory", KNeighborsClassifier(1)), ("bayes", GaussianNB())]
    model = MarketClassifier(members, cv=cv, learn="batch", eta=1, n_epochs=20).fit(X, y)
    assert (model.market_.wealth_[0] > 0.6) == is_fooled


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_stay_together(cv):
    """Each row has two copies, so a fold that split a group would make the memoriser perfect."""
    members = [("memory", KNeighborsClassifier(1)), ("bayes", GaussianNB())]
    model = MarketClassifier(members, cv=cv, learn="batch", eta=1, n_epochs=20)
    groups = [f"patient {t}" for t in range(90)] * 3
    model.fit(np.tile(X, (3, 1)), np.tile(y, 3), groups=groups)
    assert model.market_.wealth_[0] < 0.6


class Clairvoyant(ClassifierMixin, BaseEstimator):
    """Refuses to predict a row earlier than one it has learned. The first column is the time."""

    def fit(self, X, y):
        self.classes_, self.latest_ = np.unique(y), X[:, 0].max()
        return self

    def predict(self, X):
        assert X[:, 0].min() > self.latest_
        return self.classes_[X[:, 1:].argmax(axis=1)]


def test_time_series_split_learns_only_from_the_past():
    model = MarketClassifier([("timed", Clairvoyant())], cv=TimeSeriesSplit(4))
    model.fit(np.column_stack([np.arange(90), X]), y)
    assert model.score(np.column_stack([90 + np.arange(300), X_new]), y_new) > 0.8


@pytest.mark.parametrize(
    "cv", [TimeSeriesSplit(5), ShuffleSplit(3, test_size=0.3, random_state=0), np.int64(200)]
)
def test_folds_need_not_be_a_partition_nor_hold_every_class(cv):
    order = np.r_[np.flatnonzero(y == "a")[:16], 1:45]
    assert_predicts_well(MarketClassifier(two_members(), cv=cv).fit(X[order], y[order]))


def test_splits_may_come_from_a_generator():
    given = MarketClassifier(two_members(), cv=KFold(3).split(X)).fit(X, y)
    expected = MarketClassifier(two_members(), cv=KFold(3)).fit(X, y)
    assert_array_equal(given.predict_proba(X), expected.predict_proba(X))


@pytest.mark.parametrize("class_weight", [None, {"a": 2}, {"Rare": 5}])
def test_a_class_of_one_row(class_weight):
    member = make_pipeline(StandardScaler(), LogisticRegression(class_weight=class_weight))
    model = MarketClassifier([("logistic", member), ("bayes", GaussianNB())])
    model.fit(np.vstack([X, [9, 9, 9]]), [*y, "Rare"])
    assert model.classes_.tolist() == ["Rare", "a", "b", "c"]
    assert model.named_estimators_.logistic[-1].class_weight == class_weight
    assert np.isfinite(model.predict_log_proba(X_new)).all()
    assert_predicts_well(model)


def test_a_fitted_member_may_know_fewer_classes():
    narrow = GaussianNB().fit(X[y != "a"], y[y != "a"])
    model = MarketClassifier([("narrow", FrozenEstimator(narrow))], learn="none").fit(X, y)
    expected = np.column_stack([np.zeros(90), narrow.predict_proba(X)])
    assert_allclose(model.predict_proba(X), expected, atol=1e-9)
    assert_predicts_well(MarketClassifier(model.estimators + two_members()).fit(X, y))


def test_a_fitted_member_may_know_more_classes():
    wide = FrozenEstimator(GaussianNB().fit(X, y))
    model = MarketClassifier([("wide", wide), *two_members()]).fit(X[y != "a"], y[y != "a"])
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.score(X_new[y_new != "a"], y_new[y_new != "a"]) > 0.85


@pytest.mark.parametrize(
    "member",
    [
        LinearSVC(),
        RidgeClassifier(),
        make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo")),
        OutputCodeClassifier(GaussianNB(), code_size=3, random_state=0),
        DecisionTreeClassifier(random_state=0),
        KNeighborsClassifier(3),
    ],
    ids=lambda member: type(member).__name__,
)
def test_members_with_scores_votes_or_exact_zeros(member):
    assert_predicts_well(MarketClassifier([("only", member)]).fit(X, y))


def test_a_binary_score_favours_the_second_class():
    model = MarketClassifier([("svm", LinearSVC())], learn="none").fit(X, y == "a")
    assert_array_equal(model.predict(X_new), LinearSVC().fit(X, y == "a").predict(X_new))


@pytest.mark.parametrize("routing", [False, True])
def test_weights_reach_every_member_that_takes_them(routing):
    members = [
        ("plain", GaussianNB()),
        ("piped", make_pipeline(StandardScaler(), GaussianNB())),
        ("searched", GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=2)),
        ("deaf", KNeighborsClassifier()),
    ]
    weight = np.select([y == "a", y == "b"], [2, 1], 1.0)
    with (
        config_context(enable_metadata_routing=routing),
        pytest.warns(UserWarning, match="members 'deaf' take no sample_weight"),
    ):
        fitted = MarketClassifier(members, cv=2).fit(X, y, weight).named_estimators_
    for bayes in (fitted.plain, fitted.piped[-1], fitted.searched.best_estimator_):
        assert_allclose(bayes.class_prior_, [0.5, 0.25, 0.25])


def test_fitted_members_become_specialists_on_x():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 2))
    y, left = X[:, 0] * X[:, 1] > 0, X[:, 0] < 0
    members = [
        (name, FrozenEstimator(LogisticRegression().fit(X[rows], y[rows])))
        for name, rows in [("left", left), ("right", ~left)]
    ]
    gated, fixed = (
        MarketClassifier(members, specialists=it).fit(X[:600], y[:600]).score(X[600:], y[600:])
        for it in (True, False)
    )
    assert fixed < 0.75
    assert gated > 0.9


@pytest.mark.parametrize("cv", [3, "in-sample"])
def test_members_left_without_wealth_are_not_kept(cv):
    members = [("stump", DecisionTreeClassifier(max_depth=1)), ("bayes", GaussianNB())]
    model = MarketClassifier(members, cv=cv, max_agents=1).fit(X, y)
    assert list(model.named_estimators_) == ["bayes"]
    assert_predicts_well(model)


def test_wealth_can_be_fixed_by_name():
    model = MarketClassifier(two_members(), wealth={"bayes": 3, "logistic": 1}).fit(X, y)
    assert_allclose(model.market_.wealth_, [0.25, 0.75])


def test_predicting_in_chunks_changes_nothing(monkeypatch):
    model = MarketClassifier(two_members(), cv=2).fit(X, y)
    whole = model.predict_proba(X)
    monkeypatch.setattr(classifier, "_CHUNK_SIZE", 250)
    assert_allclose(model.predict_proba(X), whole, rtol=1e-9)


@pytest.mark.parametrize(
    ("estimators", "message"),
    [
        ([], "list of"),
        ([GaussianNB()], "list of"),
        (GaussianNB(), "forest or a bagging model"),
        ([("a", GaussianNB()), ("a", GaussianNB())], "names must differ"),
        ([("cv", GaussianNB())], "names must differ"),
        ([("a", "drop")], "every member is dropped"),
        ([("a", "GaussianNB")], "'a' is not an estimator"),
        ([("a", GaussianNB)], "'a' is a class"),
        ([("a", LinearRegression())], "'a' is a regressor"),
        ([("a", LogisticRegression(C=-1))], "while fitting the member 'a'"),
        ([("a", FrozenEstimator(GaussianNB().fit(X, np.arange(90) % 3)))], "'a' knows the classes"),
    ],
)
def test_faulty_members(estimators, message):
    with pytest.raises(ValueError, match=message):
        MarketClassifier(estimators).fit(X, y)


def test_faulty_options_are_found_before_any_member_is_fitted():
    with pytest.raises(ValueError, match="learn must be one of"):
        MarketClassifier([("a", LogisticRegression(C=-1))], learn="magic").fit(X, y)

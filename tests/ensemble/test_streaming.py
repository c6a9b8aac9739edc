"""`MarketClassifier.partial_fit`."""

import pickle

import numpy as np
import pytest
from classifiers import blobs, messy_table, two_members
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from parimutuel import Market, MarketClassifier

X, y = blobs()
X_new, y_new = blobs(300, seed=1)


def sgd(step=0.05):
    return SGDClassifier("log_loss", learning_rate="constant", eta0=step, random_state=0)


def learners():
    return [("sgd", sgd()), ("bayes", GaussianNB())]


def feed(model, X, y, size, **arguments):
    for t in range(0, len(y), size):
        model.partial_fit(X[t : t + size], y[t : t + size], **arguments)
    return model


@pytest.mark.parametrize("size", [1, 10])
def test_members_bet_on_rows_before_they_learn_them(size):
    models, market, classes = [sgd(0.01), sgd(0.3)], Market(classes=list("abc")), list("abc")
    for t in range(0, 30, size):
        rows = slice(t, t + size)
        if t:
            market.partial_fit(np.stack([it.predict_proba(X[rows]) for it in models], 1), y[rows])
        for it in models:
            it.partial_fit(X[rows], y[rows], classes)
    expected = market.predict_proba(np.stack([it.predict_proba(X_new) for it in models], axis=1))

    model = MarketClassifier([("slow", sgd(0.01)), ("fast", sgd(0.3))])
    feed(model, X[:30], y[:30], size, classes=classes[::-1])
    assert_allclose(model.predict_proba(X_new), expected, rtol=1e-12)
    assert model.market_.n_skipped_ == size


@pytest.mark.parametrize("wrap", [FrozenEstimator, lambda model: model])
def test_fitted_members_trade_from_the_first_row_and_untrained_ones_abstain(wrap):
    good, bad = (LogisticRegression().fit(X_new, it) for it in (y_new, np.roll(y_new, 1)))
    members = [("good", wrap(good)), ("bad", wrap(bad)), ("new", GaussianNB())]
    model = MarketClassifier(members, learn="online", eta=1).partial_fit(X, y)
    assert_allclose(model.market_.wealth_, [2 / 3, 0, 1 / 3], atol=1e-9)


class LastLabel:
    """A user's own member, with nothing from scikit-learn."""

    def fit(self, X, y):
        return self.partial_fit(X, y, np.unique(y))

    def partial_fit(self, X, y, classes):
        self.belief = np.where(classes == y[-1], 0.9, 0.1)
        return self

    def predict_proba(self, X):
        return np.tile(self.belief, (len(X), 1))


@pytest.mark.parametrize("start", ["fit", "partial_fit"])
def test_a_plain_class_can_be_a_member(start):
    runs = np.arange(40) // 10 % 2
    model = MarketClassifier([("last", LastLabel()), ("sgd", sgd())], cv=2)
    getattr(model, start)(X[:40], runs)
    feed(model, X[40:80], runs, 1)
    assert model.predict(X).mean() > 0.9


def test_a_frozen_member_never_learns():
    bayes = GaussianNB().fit(X, y)
    model = feed(MarketClassifier([("old", FrozenEstimator(bayes))]), X, y, 30)
    assert bayes.class_count_.sum() == model.named_estimators_.old.class_count_.sum() == 90


def test_after_fit_it_follows_a_change_of_concept():
    model = MarketClassifier([("fixed", LogisticRegression()), ("sgd", sgd())], cv=2).fit(X, y)
    coefficients = model.named_estimators_.fixed.coef_.copy()
    assert model.score(X, np.roll(y, 1)) < 0.2
    feed(model, X_new, np.roll(y_new, 1), 20)
    assert model.score(X, np.roll(y, 1)) > 0.75
    assert_array_equal(model.named_estimators_.fixed.coef_, coefficients)


@pytest.mark.parametrize("fit_first", [False, True])
def test_the_default_members_follow_a_messy_stream(fit_first):
    (table, labels), (new, new_labels) = messy_table(400), messy_table(seed=1)
    model = MarketClassifier(cv=2, random_state=0)
    if fit_first:
        model.fit(table[:40], labels[:40])
        assert hasattr(model.named_estimators_.network[-1], "t_")
        seen = model.named_estimators_.network[-1].t_
        assert feed(model, table, labels, 100).named_estimators_.network[-1].t_ == seen + 400
    else:
        model.partial_fit(table[:1], labels[:1], classes=["no", "yes"])
        feed(model, table, labels, 50)
    assert model.score(new, new_labels) > 0.85


def test_the_default_members_follow_a_sparse_stream():
    model = feed(MarketClassifier(random_state=0), sparse.csr_array(X_new), y_new, 50)
    assert model.score(sparse.csr_array(X), y) > 0.75


def test_pipelines_learn_step_by_step():
    model = MarketClassifier([("scaled", make_pipeline(StandardScaler(), "passthrough", sgd()))])
    feed(model, 1e4 * X, y, 30)
    assert_allclose(model.named_estimators_.scaled[0].mean_, 1e4 * X.mean(axis=0))
    assert model.score(1e4 * X_new, y_new) > 0.75

    words = make_pipeline(HashingVectorizer(n_features=64, alternate_sign=False), MultinomialNB())
    model = feed(MarketClassifier([("words", words)]), ["good", "bad"] * 2, [1, 0] * 2, 2)
    assert model.predict(["bad", "good"]).tolist() == [0, 1]


def test_a_forests_trees_trade():
    forest = RandomForestClassifier(4, random_state=0)
    for model in (
        MarketClassifier(forest).fit(X, y),
        MarketClassifier(FrozenEstimator(forest.fit(X, y))).partial_fit(X, y),
    ):
        before = model.market_.wealth_
        assert (model.partial_fit(X_new, y_new).market_.wealth_ != before).all()
        assert model.score(X_new, y_new) > 0.75


@pytest.mark.parametrize("member", [LogisticRegression(), make_pipeline(PCA(), GaussianNB())])
def test_an_unfitted_member_without_partial_fit_needs_a_full_first_batch(member):
    model = MarketClassifier([("stuck", member), *learners()])
    cause = "'stuck' are not fitted, and have no partial_fit"
    with pytest.raises(ValueError, match=f"{cause}.*call fit first"):
        model.partial_fit(X[:2], y[:2], classes=list("abc"))
    with pytest.warns(UserWarning, match=f"{cause}.*first 90 rows"):
        model.partial_fit(X, y)
    assert model.market_.n_skipped_ == 90
    assert model.named_estimators_.stuck.score(X_new, y_new) > 0.75


def test_the_classes_are_fixed_by_the_first_call():
    model = MarketClassifier(learners())
    with pytest.raises(ValueError, match=r"only one class.*classes="):
        model.partial_fit(X[:1], y[:1])
    model.partial_fit(X[y != "c"], y[y != "c"])
    with pytest.raises(ValueError, match=r"row 2 has the label 'c'.*classes="):
        model.partial_fit(X, y)
    with pytest.raises(ValueError, match="classes must stay"):
        model.partial_fit(X[:2], y[:2], classes=list("abc"))


def test_a_member_learns_the_classes_that_it_was_fitted_on():
    members = [("wide", FrozenEstimator(GaussianNB().fit(X, y))), ("narrow", GaussianNB())]
    model = MarketClassifier(members, cv=2).fit(X[y != "c"], y[y != "c"])
    model.partial_fit(X[2:3], y[2:3]).partial_fit(X, y, classes=list("abc"))
    assert model.named_estimators_.narrow.class_count_.tolist() == [60, 60]


def test_weights_reach_the_members_and_the_market():
    members = [*learners(), ("deaf", OneVsRestClassifier(sgd()))]
    weighted, plain = (MarketClassifier(members).partial_fit(X, y) for _ in range(2))
    with pytest.warns(UserWarning, match="'deaf' take no sample_weight"):
        weighted.partial_fit(X, y, sample_weight=2.0 * (y == "a"))
    assert weighted.named_estimators_.bayes.class_count_.tolist() == [90, 30, 30]
    with pytest.warns(UserWarning, match="'deaf' take no sample_weight"):
        plain.partial_fit(X[y == "a"], y[y == "a"], sample_weight=2)
    assert_allclose(weighted.predict_proba(X), plain.predict_proba(X))


def test_a_failure_in_the_last_member_loses_nothing():
    model = MarketClassifier([*learners(), ("counts", MultinomialNB())])
    before = feed(model, np.abs(X), y, 30).predict_proba(np.abs(X))
    with pytest.raises(ValueError, match="while training the member 'counts'"):
        model.partial_fit(X, y)
    assert_array_equal(model.predict_proba(np.abs(X)), before)


def test_a_failed_first_call_leaves_nothing_behind():
    model = MarketClassifier([*learners(), ("counts", MultinomialNB())])
    with pytest.raises(ValueError, match="Negative values"):
        model.partial_fit(X, y)
    assert vars(model) == model.get_params(deep=False)


def test_a_pickled_stream_resumes_exactly_and_fit_starts_afresh():
    model = MarketClassifier(learners(), cv=2).partial_fit(X, y)
    resumed = feed(pickle.loads(pickle.dumps(model)), X_new, y_new, 100)
    assert_array_equal(resumed.predict_proba(X), feed(model, X_new, y_new, 100).predict_proba(X))
    fresh = MarketClassifier(learners(), cv=2).fit(X, y)
    assert_array_equal(model.fit(X, y).predict_proba(X), fresh.predict_proba(X))


def test_members_without_wealth_stay_out():
    model = MarketClassifier([*two_members(), ("sgd", sgd())], cv=2, max_agents=1).fit(X, y)
    kept = list(model.named_estimators_)
    assert list(model.partial_fit(X_new, y_new).named_estimators_) == kept
    assert np.count_nonzero(model.market_.wealth_) == 1

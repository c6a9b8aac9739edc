"""`MarketClassifier` keeps scikit-learn's contract."""

import pickle

import joblib
import pytest
from classifiers import blobs, two_members
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

from parimutuel import MarketClassifier

X, y = blobs()
NAMED = [("logistic", LogisticRegression()), ("tree", DecisionTreeClassifier())]


def excused(estimator):
    if isinstance(estimator.estimators, list):
        return {}
    reason = "a forest draws other bootstrap samples from repeated rows than from weighted ones"
    return {f"check_sample_weight_equivalence_on_{it}_data": reason for it in ("dense", "sparse")}


@parametrize_with_checks(
    [
        MarketClassifier(NAMED, cv=2),
        MarketClassifier(RandomForestClassifier(4, random_state=0), learn="batch"),
    ],
    expected_failed_checks=excused,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore:.*have no partial_fit")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_search_tunes_a_member_inside_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), MarketClassifier(two_members(), cv=2))
    grid = {"marketclassifier__logistic__C": [0.5, 2.0], "marketclassifier__bayes": ["drop"]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise")
    members = search.fit(X, y).best_estimator_[-1].named_estimators_
    assert list(members) == ["logistic"]
    assert search.best_params_["marketclassifier__logistic__C"] == members.logistic.C
    assert search.score(*blobs(seed=1)) > -0.5


def test_pickling_keeps_the_predictions_and_fitting_leaves_the_given_members_alone():
    members = two_members()
    model = MarketClassifier(members).fit(X, y)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))
    assert not any(hasattr(member, "classes_") for _, member in members)


def test_members_fitted_side_by_side_give_the_same_market():
    with joblib.parallel_config(backend="threading"):
        one, two = (MarketClassifier(two_members(), n_jobs=n).fit(X, y) for n in (1, 2))
    assert_allclose(one.predict_proba(X), two.predict_proba(X), rtol=1e-12)


def test_random_state_seeds_only_the_members_that_have_no_seed():
    own = make_pipeline(DecisionTreeClassifier(splitter="random"))
    members = [("unseeded", own), ("seeded", DecisionTreeClassifier(random_state=7))]
    first, second = (MarketClassifier(members, cv=2, random_state=0).fit(X, y) for _ in range(2))
    assert_array_equal(first.predict_proba(X + 1), second.predict_proba(X + 1))
    assert first.named_estimators_.seeded.random_state == 7
    assert own[0].random_state is None


def test_tags_follow_the_members():
    assert get_tags(MarketClassifier(NAMED)).input_tags.sparse
    assert not get_tags(MarketClassifier([*NAMED, ("bayes", GaussianNB())])).input_tags.sparse

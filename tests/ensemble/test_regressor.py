"""`AggregatingRegressor`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, SGDRegressor
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from parimutuel import AggregatingRegressor, Aggregator

random = np.random.default_rng(0)
X = random.normal(size=(600, 3))


class Column(RegressorMixin, BaseEstimator):
    """Predicts one of the features."""

    def __init__(self, position=0):
        self.position = position

    def fit(self, X, y):
        self.fitted_ = True
        return self

    def predict(self, X):
        return np.asarray(X)[:, self.position]


def columns(n):
    return [(f"x{j}", FrozenEstimator(Column(j).fit(X, None))) for j in range(n)]


@parametrize_with_checks(
    [AggregatingRegressor([("line", Ridge()), ("tree", DecisionTreeRegressor())], cv=2)]
)
@pytest.mark.filterwarnings("ignore:.*have no partial_fit")
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_it_finds_the_blend_and_any_clear_shift_or_stretch(scale):
    y = 5 + 2 * (X @ [0.7, 0.3, 0])
    model = AggregatingRegressor(columns(3)).fit(scale * X, scale * (X @ [0.7, 0.3, 0]))
    assert_allclose(model.weights_, [0.7, 0.3, 0], atol=0.002)
    assert model.fit(scale * X, scale * y).score(scale * X, scale * y) > 0.999


@pytest.mark.parametrize("cv", [5, TimeSeriesSplit(3)])
def test_a_memoriser_earns_nothing(cv):
    members = [("line", LinearRegression()), ("neighbour", KNeighborsRegressor(1))]
    y = X[:, 0] + np.random.default_rng(1).normal(size=600)
    assert AggregatingRegressor(members, cv=cv).fit(pd.DataFrame(X), y).weights_[1] < 0.15


def test_groups_and_sample_weights_count():
    members = [("line", LinearRegression()), ("neighbour", KNeighborsRegressor(1))]
    twice, y = np.vstack([X, X]), np.tile(np.random.default_rng(1).normal(size=600), 2)
    model = AggregatingRegressor(members)
    assert model.fit(twice, y).weights_[1] > 0.9
    assert model.fit(twice, y, groups=np.tile(np.arange(600), 2)).weights_[1] < 0.15
    first = np.arange(600) < 300
    model = AggregatingRegressor(columns(2)).fit(X, np.where(first, X[:, 0], X[:, 1]), first)
    assert_allclose(model.weights_, [1, 0])


def test_a_search_tunes_a_member():
    model = AggregatingRegressor([("line", Ridge())], cv=2)
    search = GridSearchCV(model, {"line__alpha": [1e6, 1]}, cv=2).fit(X, X[:, 0])
    assert search.best_params_ == {"line__alpha": 1}


def test_a_stream_is_the_aggregator_in_any_batches():
    y = np.where(np.arange(600) < 300, X[:, 0], X[:, 1])
    whole, pieces = (AggregatingRegressor(columns(2)) for _ in range(2))
    whole.partial_fit(X, y)
    for rows in np.array_split(np.arange(600), 7):
        pieces = pickle.loads(pickle.dumps(pieces.partial_fit(X[rows], y[rows])))
        pieces.predict(X)
    aggregator = Aggregator()
    aggregator.run(X[:, :2], y)
    assert_array_equal(whole.predict(X[:3]), [aggregator.predict(row[:2]) for row in X[:3]])
    assert_array_equal(pieces.predict(X), whole.predict(X))


def test_after_fit_it_starts_from_what_it_knows_and_follows_a_drift():
    model = AggregatingRegressor(columns(2)).fit(X, X[:, 0]).partial_fit(X[:1], X[:1, 0])
    assert model.weights_[0] > 0.95
    assert model.partial_fit(X[:100], X[:100, 1]).score(X, X[:, 1]) > 0.8


def test_members_are_weighed_before_they_learn():
    steps = {"still": 1e-9, "quick": 0.1}
    members = [
        (name, SGDRegressor(learning_rate="constant", eta0=it)) for name, it in steps.items()
    ]
    model = AggregatingRegressor(members, random_state=0).partial_fit(X[:50], X[:50, 0])
    assert_allclose(model.weights_, [0.5, 0.5])
    assert model.partial_fit(X[50:], X[50:, 0]).score(X, X[:, 0]) > 0.99


def test_abstentions_and_faults():
    model = AggregatingRegressor(columns(2)).fit(X, X[:, 0])
    assert_allclose(model.predict([[np.nan, 4, 0]]), 4)
    with pytest.raises(ValueError, match="every member predicts NaN for row 1"):
        model.predict([[1, 1, 1], [np.nan, np.nan, 0]])
    with pytest.raises(ValueError, match="the member 'x1' predicts inf"):
        model.partial_fit([[1, np.inf, 0]], [1])
    assert_allclose(model.predict(X), X[:, 0])
    with pytest.raises(ValueError, match="'odds' is a classifier"):
        AggregatingRegressor([("odds", LogisticRegression())]).fit(X, X[:, 0])

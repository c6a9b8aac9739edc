"""One forest or bagging model, whose members trade."""

import numpy as np
import pandas as pd
import pytest
from classifiers import blobs
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import (
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import log_loss
from sklearn.model_selection import TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier

from parimutuel import MarketClassifier
from parimutuel.ensemble.beliefs import out_of_bag_beliefs

X, y = blobs(150)
X_new, y_new = blobs(600, seed=1)
FOREST = RandomForestClassifier(8, random_state=0)
BAGGED = [
    FOREST,
    ExtraTreesClassifier(8, random_state=0),
    BaggingClassifier(KNeighborsClassifier(2), 8, max_samples=5, max_features=2, random_state=0),
    FrozenEstimator(clone(FOREST).fit(*blobs(seed=2))),
]


@pytest.mark.parametrize("forest", BAGGED, ids=lambda it: type(it).__name__)
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_equal_logarithmic_agents_are_the_forest(forest, container):
    model = MarketClassifier(forest, cv=2, learn="none", eta=1).fit(container(X), y)
    expected = clone(forest).fit(container(X), y).predict_proba(container(X_new))
    assert_allclose(model.predict_proba(container(X_new)), expected, atol=1e-9)


def test_out_of_bag_beliefs_average_to_the_forests_own():
    forest = RandomForestClassifier(40, oob_score=True, random_state=0).fit(X, y)
    beliefs = out_of_bag_beliefs(forest, X, forest.classes_)
    assert_allclose(np.nanmean(beliefs, axis=1), forest.oob_decision_function_)


def test_rows_in_every_bag_are_skipped():
    model = MarketClassifier(RandomForestClassifier(3, random_state=0)).fit(X, y)
    in_all = set.intersection(*map(set, model.named_estimators_.forest.estimators_samples_))
    assert model.market_.n_skipped_ == len(in_all) > 0


@pytest.mark.parametrize(
    ("cv", "arguments"),
    [
        (5, {}),
        (5, {"sample_weight": np.arange(150) % 4}),
        (3, {"groups": np.arange(150) // 10}),
        (TimeSeriesSplit(3), {}),
    ],
)
def test_the_market_beats_its_forest(cv, arguments):
    model = MarketClassifier(FOREST, cv=cv).fit(X, y, **arguments)
    own = log_loss(y_new, model.named_estimators_.forest.predict_proba(X_new))
    assert log_loss(y_new, model.predict_proba(X_new)) < 0.85 * own


def test_max_agents_picks_trees():
    model = MarketClassifier(FOREST, max_agents=3).fit(X, y)
    assert np.count_nonzero(model.market_.wealth_) == 3
    for i in np.flatnonzero(model.market_.wealth_ == 0):
        model.named_estimators_.forest.estimators_[i] = None
    assert model.score(X_new, y_new) > 0.75


def test_a_forest_of_regressors_is_refused():
    with pytest.raises(ValueError, match="is a regressor"):
        MarketClassifier(RandomForestRegressor(2)).fit(X, np.arange(150) % 3)

"""Members with needs of their own: LightGBM, XGBoost, kernels, and arguments of `fit`."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.datasets import load_iris
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from parimutuel import MarketClassifier

X, y = load_iris(return_X_y=True)
ROWS = np.arange(150)


class Spy(GaussianNB):
    def fit(self, X, y, sample_weight=None, marks=None):
        assert marks is None or len(marks) == len(y)
        self.got_ = sample_weight is not None, marks is not None
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize("labels", [np.array(["b", "a", "c"])[y], y + 1, np.r_[0, y[1:] + 1]])
def test_boosting_libraries_take_any_labels_and_folds_that_lack_a_class(labels):
    xgboost, lightgbm = map(pytest.importorskip, ["xgboost", "lightgbm"])
    members = [
        ("xgboost", xgboost.XGBClassifier(n_estimators=5, n_jobs=1)),
        ("lightgbm", lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)),
    ]
    checks = {"xgboost__eval_set": [(X[50:], labels[50:])], "xgboost__verbose": False}
    model = MarketClassifier(members, cv=2).fit(X, labels, np.ones(150), **checks)
    model = pickle.loads(pickle.dumps(model))
    assert model.score(X, labels) > 0.9
    assert (model.named_estimators_.xgboost.predict(X) == labels).mean() > 0.9
    assert model.named_estimators_.xgboost.feature_importances_.shape == (4,)


def test_a_precomputed_kernel_gives_what_its_features_do():
    kernel, plain = (
        MarketClassifier([("svm", SVC(kernel=it))], cv=2, specialists=False)
        for it in ("precomputed", "linear")
    )
    found = kernel.fit(X @ X.T, y).predict_proba(X[:9] @ X.T)
    assert_allclose(found, plain.fit(X, y).predict_proba(X[:9]), atol=1e-3)
    assert cross_val_score(kernel, X @ X.T, y, cv=2).min() > 0.9


def test_members_get_what_they_request():
    with config_context(enable_metadata_routing=True):
        declining = Spy().set_fit_request(sample_weight=False, marks=False)
        members = {
            "declines": declining,
            "inside": make_pipeline(StandardScaler(), declining),
            "asks": Spy().set_fit_request(sample_weight=True, marks="tags"),
            "silent": Spy(),
        }
        model = MarketClassifier(list(members.items()), cv=2, learn="none")
        fitted = model.fit(X, y, sample_weight=1 + ROWS % 2, tags=ROWS).named_estimators_
        assert fitted.declines.got_ == fitted.inside[-1].got_ == (False, False)
        assert (fitted.asks.got_, fitted.silent.got_) == ((True, True), (True, False))
        assert cross_val_score(model, X, y, cv=2, params={"tags": ROWS}).min() > 0.8
        with pytest.raises(TypeError, match="'tag'"):
            model.fit(X, y, tag=ROWS)


@pytest.mark.parametrize("is_routed", [False, True])
def test_groups_reach_a_search(is_routed):
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [1e-9]}, cv=GroupKFold(2))
    with config_context(enable_metadata_routing=is_routed):
        model = MarketClassifier([("search", search)], cv=2).fit(X, y, groups=ROWS % 6)
    assert model.score(X, y) > 0.9


def test_members_join_and_leave_a_stream():
    order = np.random.default_rng(0).permutation(150)
    poor = ("poor", SGDClassifier("log_loss", alpha=1e3, random_state=0))
    model = MarketClassifier([poor], cv=2).fit(X, y)
    model.set_params(estimators=[("bayes", GaussianNB()), poor])
    for rows in np.split(order, 3):
        model.partial_fit(X[rows], y[rows])
    assert model.market_.wealth_[0] > 0.8
    model.set_params(poor="drop").partial_fit(X, y)
    assert model.market_.agent_names_ == list(model.named_estimators_) == ["bayes"]
    assert model.score(X, y) > 0.9

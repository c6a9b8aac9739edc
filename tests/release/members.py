"""Members for the released pickles. scikit-learn's own load only in the version that saved them.

The pickles name this module, its classes and their attributes.
"""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin


class Centroids(ClassifierMixin, BaseEstimator):
    """The nearer a class's mean is in one column, the likelier that class."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        vars(self).pop("classes_", None)
        return self.partial_fit(X, y, np.unique(y))

    def partial_fit(self, X, y, classes=None):
        if not hasattr(self, "classes_"):
            self.classes_, self.sums_, self.counts_ = np.asarray(classes), 0.0, 1.0
        hits = np.asarray(y)[:, None] == self.classes_
        self.sums_ = self.sums_ + np.asarray(X)[:, self.column] @ hits
        self.counts_ = self.counts_ + hits.sum(axis=0)
        return self

    def predict_proba(self, X):
        nearness = 1 / (1 + (np.asarray(X)[:, [self.column]] - self.sums_ / self.counts_) ** 2)
        return nearness / nearness.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class Slope(RegressorMixin, BaseEstimator):
    """Least squares through the origin, on one column."""

    def __init__(self, column=0):
        self.column = column

    def fit(self, X, y):
        vars(self).pop("moments_", None)
        return self.partial_fit(X, y)

    def partial_fit(self, X, y):
        x = np.asarray(X)[:, self.column]
        self.moments_ = getattr(self, "moments_", 0) + np.array([x @ y, x @ x])
        return self

    def predict(self, X):
        return np.asarray(X)[:, self.column] * self.moments_[0] / self.moments_[1]


def quartic(forecast, truth):
    return (forecast - truth) ** 4


def marginal_utility(wealth):
    return 1 / (wealth + wealth**2)


def winner(outcomes):
    return np.sign(outcomes.home - outcomes.away)


def is_not_a_rout(outcomes):
    return abs(outcomes.home - outcomes.away) < 2

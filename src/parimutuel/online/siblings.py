"""The models at the children of one node, which all see the rows where that node is on.

A score above 0 means on, and (1 + score) / 2 estimates the probability, except for Perceptrons.
`learn` returns the models after the rows, and the scores that they gave beforehand.
"""

from copy import deepcopy
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.extmath import safe_sparse_dot

from parimutuel.core.arrays import Floats, Mask
from parimutuel.online.inputs import count_rows
from parimutuel.online.kernels import Kernel
from parimutuel.online.limits import MAX_RIDGE_FEATURES
from parimutuel.online.margins import margins
from parimutuel.online.p_norm import compare, learn_rows
from parimutuel.online.perceptron import mistake_bound
from parimutuel.online.ridge_forms import Dual, Primal, vovk_azoury_warmuth
from parimutuel.online.rows import as_rows, linear_scores, writable


class LeastSquares(NamedTuple):
    """H-RLS. Siblings share one factor: over the rows, until the features are fewer."""

    form: Dual | Primal

    @classmethod
    def start(cls, X: Any, n_nodes: int, alpha: float, intercept: bool) -> Self:
        return cls(Dual.start(X, n_nodes, alpha, intercept, Kernel(_linear, {})))

    def size_after(self, n_rows: int, n_features: int) -> int:
        """The numbers in its factor once it has learnt that many more rows."""
        if isinstance(self.form, Primal):
            return n_features**2
        n_rows += len(self.form.targets)
        return (min(n_rows, n_features) if n_features <= MAX_RIDGE_FEATURES else n_rows) ** 2

    def learn(self, X: Any, on: Mask) -> tuple[Self, Floats]:
        form, (n_rows, n_features) = self.form, X.shape
        if isinstance(form, Dual) and n_features <= min(
            len(form.targets) + n_rows - 1, MAX_RIDGE_FEATURES
        ):
            primal = Primal.start(n_features, on.shape[1], form.alpha, form.intercept)
            form = primal.learn(form.examples, form.targets)[0]
        form, m, s = form.learn(X, 2.0 * on - 1)
        return self._replace(form=form), vovk_azoury_warmuth(m, s)

    def scores(self, X: Any) -> Floats:
        return self.form.predict(X, shrink=True)

    def bounds(self, X: Any, on: Mask) -> tuple[Floats, Floats]:
        """For each node, a bound on its mistakes and the comparator's part of that."""
        # A wrong sign has a squared error of at least 1.
        return self.form.objective + self.form.leverage, self.form.objective


class Perceptrons(NamedTuple):
    """H-Perceptron. It learns in place, which cannot fail."""

    theta: Floats
    constant: float

    def learn(self, X: Any, on: Mask) -> tuple[Self, Floats]:
        rows, theta = as_rows(X, self.constant), writable(self.theta)
        scores = [learn_rows(rows, y, 2.0, theta[k : k + 1])[0] for k, y in enumerate(on.T)]
        return self._replace(theta=theta), np.hstack(scores)

    def scores(self, X: Any) -> Floats:
        return linear_scores(X, self.constant, self.theta)

    def bounds(self, X: Any, on: Mask) -> tuple[Floats, Floats]:
        """For each node, a bound on its mistakes and the comparator's part of that."""
        each = []
        for k, y in enumerate(on.T):
            scores, norm, growth = compare(X, self.constant, self.theta[k : k + 1], 2.0)
            each.append(mistake_bound(margins(scores, y), growth * norm**2, rescale=True))
        bounds, losses = np.transpose(each)
        return bounds, losses


class Classifiers(NamedTuple):
    """A copy of the user's model at each node, or a fixed score where it has nothing to learn."""

    template: Any
    models: list[Any]

    def fit(self, X: Any, on: Mask) -> Self:
        models = [
            clone(self.template).fit(X, y) if y.min() < y.max() else 2.0 * y[0] - 1
            for y in on.T.astype(np.intp)
        ]
        return self._replace(models=models)

    def learn(self, X: Any, on: Mask) -> tuple[Self, Floats]:
        models = [clone(self.template) if np.isscalar(it) else deepcopy(it) for it in self.models]
        for model, y in zip(models, on.T.astype(np.intp), strict=True):
            model.partial_fit(X, y, classes=[0, 1])
        return self._replace(models=models), self.scores(X)

    def scores(self, X: Any) -> Floats:
        scores = np.empty((count_rows(X), len(self.models)))
        for k, model in enumerate(self.models):
            is_constant = bool(np.isscalar(model))
            scores[:, k] = model if is_constant else 2 * model.predict_proba(X)[:, 1] - 1
        if np.isnan(scores).any():
            raise ValueError(f"{self.template!r} gave NaN as a node's probability")
        return scores


def _linear(A: Any, B: Any) -> Any:
    return safe_sparse_dot(A, B.T, dense_output=True)

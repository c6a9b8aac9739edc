"""`PNormPerceptron`: the parts of θ are its coordinates."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.jit import frozen, inlined, kernel
from parimutuel.online.descent import HINGE, sum_of_models
from parimutuel.online.guarantee import Guarantee, check_comparator
from parimutuel.online.limits import MAX_WEIGHTS, check_size
from parimutuel.online.margins import decide_row, margin_of
from parimutuel.online.one_row import DECLINED, MATRIX, ROW, Row, entry_point
from parimutuel.online.perceptron import (
    BoundTerms,
    Perceptron,
    choose_p,
    dual_exponent,
    emphasis,
    largest_norm,
    link,
    p_norm,
)
from parimutuel.online.rows import (
    Rows,
    add_row,
    as_one_row,
    as_rows,
    coef_of,
    intercept_of,
    linear_scores,
    load,
    score_one,
    score_row,
    writable,
)


class PNormPerceptron(Perceptron):
    """The p-norm Perceptron, which for large p finds a few useful features among many.

    Args:
        p: At least 2, which is the classical Perceptron. `"auto"` is 2 ln(features).
        fit_intercept: Whether to add a constant feature of 1.

    Attributes:
        coef_, intercept_: The latest model.
        p_: The p in use.
        cumulative_loss_: The mistakes made, each row being predicted before it was learnt.
        n_updates_: The rows that it added: those mistakes, and ties.

    Examples:
        >>> X = np.random.default_rng(0).choice([-1, 1], size=(2000, 500))
        >>> y = X[:, :3].sum(axis=1) > 0
        >>> [PNormPerceptron(p=p).fit(X, y).cumulative_loss_ for p in (2, "auto")]
        [482.0, 34.0]
    """

    def __init__(self, *, p: float | str = 2.0, fit_intercept: bool = True) -> None:
        self.p = p
        self.fit_intercept = fit_intercept

    @property
    def coef_(self) -> Floats:
        return coef_of(self._weights(), self._constant)

    @property
    def intercept_(self) -> Floats:
        return intercept_of(self._weights(), self._constant)

    def decision_function(self, X: Any) -> Floats:
        """A score for each class; for two classes, the lead of the second."""
        self._check_fitted()
        if self.p_ == 2:
            return super().decision_function(X)
        X = self._check_rows(X)
        return self._decision(linear_scores(X, self._constant, self._weights()))

    def guarantee(self, X: Any, y: ArrayLike, *, comparator: Any = None) -> Guarantee:
        """Its mistakes on X and y, all the rows it has seen, against a linear model.

        `comparator` is `coef` or `(coef, intercept)`; by default, the latest model, rescaled.
        """
        X, weights = self._check_rows(X), self._weights()
        if comparator is not None:
            weights = check_comparator(comparator, weights.shape, bool(self._constant))
        terms = compare(X, self._constant, weights, self.p_)
        return self._guarantee(y, terms, rescale=comparator is None)

    def _start(self, X: Any) -> None:
        check_size(self._n_outputs() * X.shape[1], MAX_WEIGHTS, "weights")
        self.p_, self._constant = choose_p(self.p, X.shape[1]), float(bool(self.fit_intercept))
        self._theta = np.zeros((self._n_outputs(), X.shape[1] + bool(self.fit_intercept)))

    def _learn(self, X: Any, labels: Integers) -> Floats:
        self._theta = writable(self._theta)
        scores, updated = learn_rows(as_rows(X, self._constant), labels, self.p_, self._theta)
        self._record_updates(updated)
        return scores

    def _learn_one(self, row: Row, label: int) -> int:
        theta = self._theta = writable(self._theta)
        predicted, updated = _learn_one()(row, self._constant, label, self.p_, theta)
        self.n_updates_ += updated
        return predicted

    def _score_one(self, row: Row, out: Floats) -> int:
        if self.p_ != 2:
            return DECLINED
        return score_one()(row, self._constant, 1.0, self._theta, out)

    def _rehearse(self, X: Any, targets: Any) -> tuple[Floats, Floats] | None:
        if self.p_ != 2:
            return None
        rows = as_rows(X, self._constant)
        scores, updated = learn_rows(rows, targets, 2.0, np.array(self._theta))
        moves = np.column_stack([updated, np.ones(len(updated))])
        return scores, sum_of_models(self._theta, rows, targets, HINGE, scores, moves)

    def _scores(self, X: Any) -> Floats:
        if self.p_ == 2:
            return linear_scores(X, self._constant, self._theta)
        scores = np.empty((X.shape[0], len(self._theta)))
        _score_rows(as_rows(X, self._constant), self.p_, frozen(self._theta), scores)
        return scores

    def _weights(self) -> Floats:
        self._check_fitted()
        if self.p_ == 2:
            return self._theta
        return self._theta * link(self._theta.flatten(), self.p_).reshape(self._theta.shape)


def compare(X: Any, constant: float, weights: Floats, p: float) -> BoundTerms:
    # With more than two classes, a row goes into θ twice.
    size = min(len(weights), 2) ** (1 / p) * largest_norm(as_rows(X, constant), p)
    norm = p_norm(weights.flatten(), dual_exponent(p))
    return BoundTerms(linear_scores(X, constant, weights), norm, (p - 1) * size**2)


def learn_rows(rows: Rows, labels: Any, p: float, theta: Floats) -> tuple[Floats, Mask]:
    """Add to θ the rows that it gets wrong. Returns their scores, and which were added."""
    scores, updated = np.empty((rows.n_rows, len(theta))), np.empty(rows.n_rows, dtype=bool)
    _learn_rows(rows, frozen(labels, np.intp), p, theta, scores, updated)
    return scores, updated


@inlined
def _score_linked(rows: Rows, size: int, p: float, theta: Any, scores: Any, t: int) -> None:
    """A positive multiple of w·x, which needs only the part of θ that the row touches."""
    top = 0.0
    for k in range(len(theta)):
        for i in range(size):
            if rows.x[i] != 0:
                top = max(top, abs(theta[k, rows.at[i]]))
    for k in range(len(theta)):
        total = 0.0
        for i in range(size):
            part = theta[k, rows.at[i]]
            if rows.x[i] != 0 and part != 0:
                total += part * emphasis(part, top, p) * rows.x[i]
        scores[t, k] = total


@kernel
def _score_rows(rows: Rows, p: float, theta: Any, scores: Any) -> None:
    for t in range(rows.n_rows):
        _score_linked(rows, load(rows, t), p, theta, scores, t)


@kernel
def _learn_rows(rows: Rows, labels: Any, p: float, theta: Any, scores: Any, updated: Any) -> None:
    direction = np.empty(len(theta))
    for t in range(rows.n_rows):
        size = load(rows, t)
        if p == 2:
            score_row(rows, size, theta, scores, t)
        else:
            _score_linked(rows, size, p, theta, scores, t)
        updated[t] = margin_of(scores, t, labels[t], direction) <= 0
        if updated[t]:
            add_row(rows, size, 1.0, direction, theta)


@kernel
def _learn_row(row: Row, constant: float, label: int, p: float, theta: Any) -> tuple[int, bool]:
    rows, scores, updated = (
        as_one_row(row, constant),
        np.empty((1, len(theta))),
        np.empty(1, np.bool_),
    )
    if not rows.n_rows:
        return DECLINED, False
    _learn_rows(rows, (label,), p, theta, scores, updated)
    return decide_row(scores, 0), updated[0]


_learn_one = entry_point(_learn_row, ROW, 0.0, 0, 0.0, MATRIX)

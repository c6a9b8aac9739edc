"""`MultiKernelPerceptron`: θ has one part for each kernel."""

import math
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import check_choice, check_count
from parimutuel.core.jit import frozen, inlined, kernel
from parimutuel.online.grams import Computed, Precomputed, check_grams
from parimutuel.online.guarantee import Guarantee
from parimutuel.online.kernels import make_kernels, make_view_kernels
from parimutuel.online.limits import MAX_STORED_EXAMPLES, MAX_WEIGHTS, check_size
from parimutuel.online.margins import margin_of
from parimutuel.online.perceptron import BoundTerms, Perceptron, choose_p, link, p_norm
from parimutuel.online.rows import square_norm
from parimutuel.online.views import Views, check_rows_or_views

# A block of rows is compared with itself as well as with the store, so it is kept short.
_BLOCK_ROWS = 128
_BLOCK_VALUES = 2**23


class MultiKernelPerceptron(Perceptron):
    """Learns a classifier and how to weigh its kernels at once (Jie and others 2010).

    X is one matrix, or a list of views: arrays, sparse matrices or frames with the same rows.

    Args:
        kernels: A list, each entry `kernel`, `(kernel, columns)` or
            `(kernel, columns, parameters)`. A kernel is the name of one of scikit-learn's, or
            a function of two matrices; columns are positions, names, a slice, or None for all.
            With views, an entry names views in place of columns, and each gets its own kernel.
            Or `"precomputed"`: X is then a list of matrices, or an array of shape
            (rows, training rows, kernels).
        p: At least 2, which is the flat average of the kernels. A larger p moves the weight
            to the useful ones; `"auto"` is 2 ln(kernels).
        algorithm: `"perceptron"` learns from mistakes, and `"om2"` from small margins too.
            `"auto"` is the first for two classes, and else the second.
        normalize: Whether to give each kernel a unit diagonal, unless it is precomputed, and
            divide all by kernels^(2/p).
        max_stored: A cap on the stored examples, at which the oldest is dropped.

    Attributes:
        kernel_weights_: Each kernel's share of the score, by entry and then by view.
        support_: The stored examples' row numbers in the stream.
        dual_coef_: Their coefficients, of shape (stored, scores).
        p_: The p in use.
        cumulative_loss_: The mistakes made, each row being predicted before it was learnt.

    Examples:
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.utils import shuffle
        >>> X, y = shuffle(*load_iris(return_X_y=True), random_state=0)
        >>> sepals, petals = ("rbf", [0, 1]), ("rbf", [2, 3])
        >>> MultiKernelPerceptron([sepals, petals], p=6).fit(X, y).kernel_weights_.round(2)
        array([0.04, 0.96])
        >>> MultiKernelPerceptron("rbf", p=6).fit([X[:, :2], X[:, 2:]], y).kernel_weights_.round(2)
        array([0.04, 0.96])
    """

    _layout: Any = ()

    def __init__(
        self,
        kernels: Any = ("linear", "poly", "rbf"),
        *,
        p: float | str = "auto",
        algorithm: str = "auto",
        normalize: bool = True,
        max_stored: int | None = None,
    ) -> None:
        self.kernels = kernels
        self.p = p
        self.algorithm = algorithm
        self.normalize = normalize
        self.max_stored = max_stored

    @property
    def kernel_weights_(self) -> Floats:
        self._check_fitted()
        factors = link(self._sizes, self.p_)
        return factors / factors.sum()

    def guarantee(self, X: Any, y: ArrayLike) -> Guarantee:
        """Its mistakes on X and y, all the rows it has seen, against its latest model rescaled."""
        self._check_fitted()
        if self.n_updates_ > len(self.support_):
            raise ValueError("there is no guarantee once max_stored has dropped an example")
        scores, p = self._scores(self._check_rows(X)), self.p_
        norm = p_norm(self._sizes.copy(), p)  # The link keeps the norm, and OM-2 divides by p.
        norm, smoothness = (norm / p, p) if self._om2 else (norm, p - 1)
        terms = BoundTerms(scores, norm, smoothness * self._largest_z2)
        return self._guarantee(y, terms, rescale=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._is_precomputed()
        tags.input_tags.sparse = not self._is_precomputed()
        return tags

    def _is_precomputed(self) -> bool:
        return isinstance(self.kernels, str) and self.kernels == "precomputed"

    def _check_rows(self, X: Any, *, reset: bool = False) -> Any:
        self._check_fitted()
        if self._is_precomputed():
            return check_grams(X, self.n_rounds_, len(self._sizes), learning=False)
        X = check_rows_or_views(self, X, reset=reset)
        return X.joined if isinstance(X, Views) else X

    def _check_rows_to_learn(self, X: Any, *, reset: bool) -> Any:
        if not self._is_precomputed():
            return self._check_rows(X, reset=reset)
        X = check_grams(X, self.n_rounds_, None if reset else len(self._sizes), learning=True)
        self.n_features_in_ = X.shape[1]
        return X

    def _start(self, X: Any) -> None:
        check_choice(self.algorithm, ("auto", "perceptron", "om2"), "algorithm")
        if self.max_stored is not None:
            check_count(self.max_stored, "max_stored")
            check_size(self.max_stored, MAX_STORED_EXAMPLES, "stored examples")
        self._store: Computed | Precomputed
        if self._is_precomputed():
            self._store, n_kernels = Precomputed(np.empty(0, np.intp)), X.shape[2]
        else:
            if self._layout:
                kernels = make_view_kernels(self.kernels, self._layout)
            else:
                names = getattr(self, "feature_names_in_", None)
                kernels = make_kernels(self.kernels, X.shape[1], names)
            self._store, n_kernels = Computed.start(kernels, X, self.normalize), len(kernels)
        self.p_ = choose_p(self.p, n_kernels)
        self._om2 = self.algorithm == "om2" or (self.algorithm == "auto" and len(self.classes_) > 2)
        self._unit = n_kernels ** (-2 / self.p_) if self.normalize else 1.0
        self._cap = int(self.max_stored or np.iinfo(np.intp).max)
        self.support_ = np.empty(0, np.intp)
        self.dual_coef_ = np.empty((0, len(self.classes_) if self._om2 else self._n_outputs()))
        self._shares, self._sizes = np.empty((0, n_kernels)), np.zeros(n_kernels)
        self._largest_z2 = 0.0

    def _learn(self, X: Any, labels: Integers) -> Floats:
        scores = np.empty((len(labels), self.dual_coef_.shape[1]))
        updated = np.empty(len(labels), dtype=bool)
        for block in self._blocks(len(labels)):
            numbers = self.n_rounds_ + np.arange(block.start, block.stop)
            n_candidates = len(self.support_) + len(numbers)
            if n_candidates <= self._cap:
                check_size(n_candidates, MAX_STORED_EXAMPLES, "stored examples", "Set max_stored.")
            check_size(n_candidates * scores.shape[1], MAX_WEIGHTS, "weights", "Set max_stored.")
            grams, candidates = self._store.with_rows(X[block], numbers)
            coef, shares = (
                np.concatenate([old, np.zeros((len(numbers), old.shape[1]))])
                for old in (self.dual_coef_, self._shares)
            )
            self._sizes = self._sizes.copy()
            largest_z2 = _learn_block(
                frozen(grams), self._unit, frozen(labels[block], np.intp), self.p_, self._om2,
                self._cap, coef, shares, self._sizes, scores[block], updated[block],
            )  # fmt: skip
            kept = np.flatnonzero(coef.any(axis=1))
            self._store, self.dual_coef_ = candidates.keep(kept), coef[kept]
            self.support_, self._shares = np.append(self.support_, numbers)[kept], shares[kept]
            self._largest_z2 = max(self._largest_z2, largest_z2)
        self._record_updates(updated)
        return scores

    def _scores(self, X: Any) -> Floats:
        return self._sum_scores(X, [(1, self)])

    def _sum_scores(self, X: Any, models: list[tuple[int, Self]]) -> Floats:
        """A weighted sum of the scores of earlier copies, whose stores must begin this one's."""
        factors = np.zeros((len(self._sizes), len(self.support_)))
        for weight, model in models:
            own = _score_factors(model._sizes.copy(), self.p_, self._om2)
            factors[:, : len(model.support_)] += weight * self._unit * own[:, None]
        grams = (self._store.against(X[block]) for block in self._blocks(X.shape[0]))
        return np.concatenate(
            [np.einsum("tjs,js->ts", it, factors) @ self.dual_coef_ for it in grams]
        )

    def _blocks(self, n_rows: int) -> Iterator[slice]:
        start = 0
        while start < n_rows:
            per_row = len(self._sizes) * (len(self.support_) + _BLOCK_ROWS)
            stop = min(n_rows, start + min(_BLOCK_ROWS, max(1, _BLOCK_VALUES // per_row)))
            yield slice(start, stop)
            start = stop


@kernel
def _score_factors(sizes: Any, p: float, om2: bool) -> Floats:
    factors = link(sizes, p)
    for j in range(len(factors)):
        factors[j] /= p if om2 else 1
    return factors


@inlined
def _store(grams: Any, unit: float, new: int, coef: Any, shares: Any) -> None:
    """A share is an example's product with itself and, twice, with all later ones.

    The shares add up to ‖θ_j‖², and still do when the oldest example is dropped.
    """
    for s in range(new + 1):
        overlap = 0.0
        for k in range(coef.shape[1]):
            overlap += coef[s, k] * coef[new, k]
        if overlap != 0:
            overlap *= unit if s == new else 2 * unit
            for j in range(len(grams)):
                shares[s, j] += overlap * grams[j, s]


@inlined
def _measure(shares: Any, oldest: int, sizes: Any) -> None:
    for j in range(len(sizes)):
        sizes[j] = 0
    for s in range(oldest, len(shares)):
        for j in range(len(sizes)):
            sizes[j] += shares[s, j]
    for j in range(len(sizes)):
        sizes[j] = math.sqrt(max(sizes[j], 0.0))


@kernel
def _learn_block(
    grams: Any, unit: float, labels: Any, p: float, om2: bool, cap: int,
    coef: Any, shares: Any, sizes: Any, scores: Any, updated: Any,
) -> float:  # fmt: skip
    """`grams[t, j]` holds row t against the store and then the block. Returns the largest Z²."""
    n_rows, n_kernels, n_candidates = grams.shape
    first = n_stored = n_candidates - n_rows
    oldest, largest_z2 = 0, 0.0
    direction, lengths = np.empty(coef.shape[1]), np.empty(n_kernels)
    mixed, factors = np.empty(n_candidates), _score_factors(sizes, p, om2)
    for t in range(n_rows):
        new = first + t
        for s in range(new):
            mixed[s] = 0
        for j in range(n_kernels):
            lengths[j], factor = math.sqrt(unit * grams[t, j, new]), unit * factors[j]
            for s in range(new):
                mixed[s] += factor * grams[t, j, s]
        for k in range(len(direction)):
            total = 0.0
            for s in range(new):
                total += mixed[s] * coef[s, k]
            scores[t, k] = total
        margin = margin_of(scores, t, labels[t], direction)
        z2 = square_norm(direction, len(direction)) * p_norm(lengths, p) ** 2
        largest_z2 = max(largest_z2, z2)
        step = 1.0 if margin <= 0 else 0.0
        if om2 and 0 < margin < 1:
            step = 1 - 2 * margin / z2
        updated[t] = step > 0
        if step > 0:
            for k in range(len(direction)):
                coef[new, k] = step * direction[k]
            _store(grams[t], unit, new, coef, shares)
            n_stored += 1
            while n_stored > cap:
                n_stored -= square_norm(coef[oldest], len(direction)) > 0
                for k in range(len(direction)):
                    coef[oldest, k] = 0
                oldest += 1
            _measure(shares, oldest, sizes)
            factors = _score_factors(sizes, p, om2)
    return largest_z2

"""`OnlineRanker`: gradient descent on pairs of items."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import kendalltau

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import check_count
from parimutuel.online.descent import HINGE, Descent
from parimutuel.online.gradient import GradientLearner
from parimutuel.online.guarantee import Guarantee
from parimutuel.online.inputs import check_names, check_targets, run_starts
from parimutuel.online.rows import linear_scores, stack

# Entries in the differences of pairs that are held at once.
_CHUNK_SIZE = 2**18


class OnlineRanker(GradientLearner):
    """Learns linear scores that put the more relevant item of each pair first.

    Each row is paired with the rows just before it that are in its group and differ in
    relevance. A round is one pair, learnt by gradient descent on the hinge loss.

    Args:
        radius: The largest norm of the weights.
        window: How many earlier rows a row is paired with, at most.

    Attributes:
        coef_: The latest model.
        n_rounds_: The pairs seen.
        cumulative_loss_: Those that it misordered or tied, before learning them.

    Examples:
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.preprocessing import scale
        >>> X, y = load_diabetes(return_X_y=True)
        >>> X = scale(X)
        >>> round(OnlineRanker().fit(X[:300], y[:300]).score(X[300:], y[300:]), 2)
        0.75
    """

    def __init__(self, *, radius: float = 1.0, window: int = 32) -> None:
        self.radius = radius
        self.window = window

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Start afresh. y is the relevance; the rows of a group (a query) must be adjacent."""
        return self._pass(X, y, groups, restart=True)

    def partial_fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Go on with more rows, the first of which may continue the latest group."""
        return self._pass(X, y, groups, restart=False)

    def partial_fit_pairs(self, better: Any, worse: Any) -> Self:
        """Go on with preferences: each row of `better` ranks above the same row of `worse`."""
        with self._learning(restart=False) as starting:
            better, worse = self._check_rows(better, reset=starting), self._check_rows(worse)
            n_pairs = better.shape[0]
            if worse.shape[0] != n_pairs:
                raise ValueError(f"better has {n_pairs} rows, but worse has {worse.shape[0]}")
            if starting:
                self._start(better)
            self._record(
                self._learn(stack(better, worse), np.arange(n_pairs), n_pairs + np.arange(n_pairs))
            )
        return self

    def predict(self, X: Any) -> Floats:
        """A score for each row; the higher ranks first."""
        X = self._check_rows(X)
        return self._descent.scores(X)[:, 0]

    def score(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> float:
        """The share of all pairs within groups that it orders rightly; a tie counts a half."""
        scores = self.predict(X)
        y, starts = check_targets(y, len(scores)), _group_starts(_as_groups(groups, len(scores)))
        lead = n_pairs = 0.0
        for truth, guess in zip(np.split(y, starts[1:]), np.split(scores, starts[1:]), strict=True):
            n_pairs += (unequal := _count_unequal_pairs(truth))
            if scale := np.sqrt(unequal * _count_unequal_pairs(guess)):
                lead += kendalltau(truth, guess).statistic * scale
        if not n_pairs:
            raise ValueError("no two rows of one group differ in y, so there is nothing to order")
        return float(1 + lead / n_pairs) / 2

    def guarantee(
        self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, *, comparator: Any = None
    ) -> Guarantee:
        """Its misordered pairs in all the rows it has seen, against a model's hinge loss.

        `comparator` is a `coef` within the radius; by default, the latest model, rescaled.
        """
        X = self._check_rows(X)
        y, groups = check_targets(y, X.shape[0]), _as_groups(groups, X.shape[0])
        scores = linear_scores(X, 0, self._descent.comparator(comparator))
        leads = np.concatenate([scores[up] - scores[down] for up, down in self._pairs(y, groups)])
        self._check_whole_stream(len(leads))
        hinge = self._descent.guarantee(leads, np.ones(len(leads)), rescale=comparator is None)
        terms = self.cumulative_loss_, hinge.bound, hinge.comparator_loss
        return Guarantee(*terms, "misordered pairs", baseline=len(leads))

    def _start(self, X: Any) -> None:
        check_count(self.window, "window")
        self._descent = Descent(1, X.shape[1], HINGE, self.radius, intercept=False)
        self._window = int(self.window)
        self._recent = X[:0].copy(), np.empty(0), np.empty(0, dtype=object)

    def _pass(self, X: Any, y: Any, groups: Any, *, restart: bool) -> Self:
        with self._learning(restart=restart) as starting:
            X = self._check_rows(X, reset=starting)
            y, groups = check_targets(y, X.shape[0]), _as_groups(groups, X.shape[0])
            if starting:
                self._start(X)
            old_X, old_y, old_groups = self._recent
            X, y, groups = stack(old_X, X), np.append(old_y, y), np.append(old_groups, groups)
            losses = [self._learn(X, *pairs) for pairs in self._pairs(y, groups, len(old_y))]
            self._record(np.concatenate(losses))
            kept = slice(max(run_starts(groups)[-1], len(y) - self._window), None)
            self._recent = X[kept].copy(), y[kept].copy(), groups[kept].copy()
        return self

    def _pairs(
        self, y: Floats, groups: NDArray[Any], first: int = 0
    ) -> Iterator[tuple[Integers, Integers]]:
        """Chunks of (better rows, worse rows), for the rows from `first` on."""
        starts = _group_starts(groups)
        sizes = np.diff(starts, append=len(y))
        group_start, window = np.repeat(starts, sizes), min(self._window, sizes.max())
        step = max(1, _CHUNK_SIZE // window)
        for start in range(first, len(y), step):
            rows = np.arange(start, min(start + step, len(y)))[:, None]
            earlier = rows - np.arange(window, 0, -1)
            paired = (earlier >= group_start[rows]) & (y[np.maximum(earlier, 0)] != y[rows])
            new, old = start + np.nonzero(paired)[0], earlier[paired]
            wins = y[new] > y[old]
            yield np.where(wins, new, old), np.where(wins, old, new)

    def _learn(self, X: Any, better: Integers, worse: Integers) -> Floats:
        """Returns 1 for each pair that was misordered or tied."""
        step = max(1, _CHUNK_SIZE * X.shape[0] // max(X.size, 1))
        leads = np.empty(len(better))
        for start in range(0, len(better), step):
            part = slice(start, start + step)
            differences = X[better[part]] - X[worse[part]]
            leads[part] = self._descent.learn(differences, np.ones(len(leads[part])))[0][:, 0]
        return (leads <= 0).astype(np.float64)


def _as_groups(groups: Any, n_rows: int) -> NDArray[Any]:
    if groups is None:
        return np.full(n_rows, None)
    return check_names(groups, n_rows, "groups").astype(object)


def _group_starts(groups: NDArray[Any]) -> Integers:
    starts = run_starts(groups)
    ((name, n_runs),) = Counter(groups[starts].tolist()).most_common(1)
    if n_runs > 1:
        raise ValueError(f"the rows of the group {name!r} are not adjacent; sort the rows by group")
    return starts


def _count_unequal_pairs(values: Floats) -> float:
    counts = np.unique(values, return_counts=True)[1]
    return float(len(values) ** 2 - counts @ counts) / 2

"""The Perceptron under any norm (Grove, Littlestone and Schuurmans 2001; Gentile 2003).

Each member adds the rows that it gets wrong to θ, and scores with w = ∇½‖θ‖². They differ in
the parts of θ whose sizes the p-norm is taken of: coordinates, kernels or singular values.
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.checks import check_range
from parimutuel.core.jit import inlined, kernel
from parimutuel.online.base import OnlineClassifier
from parimutuel.online.guarantee import Guarantee, best_scale
from parimutuel.online.margins import hinge, margins
from parimutuel.online.rows import Rows, load


class Comparison(NamedTuple):
    """What the mistake bound needs to know of a comparator u and the rows that were added."""

    scores: Floats  # u's, on those rows.
    norm: float  # u's, in the dual norm.
    growth: float  # βX²: the most that one row can add to ‖θ‖².


class Perceptron(OnlineClassifier):
    """Counts the updates, and bounds their number."""

    n_updates_: int

    def _record_updates(self, updated: Mask) -> None:
        self._updated = updated
        self.n_updates_ = getattr(self, "n_updates_", 0) + int(np.count_nonzero(updated))

    def _guarantee(self, X: Any, y: Any, comparator: Any, **columns: Any) -> Guarantee:
        self._check_fitted()
        # Which rows were added is not kept, since a stream may be endless.
        replay = clone(self).partial_fit(X, y, self.classes_, **columns)
        same = (replay.n_updates_, replay.cumulative_loss_) == (
            self.n_updates_, self.cumulative_loss_,
        )  # fmt: skip
        self._check_whole_stream(replay.n_rounds_, same)
        added = np.flatnonzero(replay._updated)
        scores, norm, growth = self._compare(self._check_rows(X)[added], added, comparator, columns)
        leads = margins(scores, self._labels(y, self.n_rounds_)[added])

        def bound_at(scale: float) -> float:
            return mistake_bound(hinge(scale * leads).sum(), growth * (scale * norm) ** 2)

        scale = 1.0
        if comparator is None and growth * norm > 0:
            # Beyond this, the norm alone costs more than the zero comparator does.
            scale = best_scale(bound_at, np.sqrt(len(added) / growth) / norm)
        loss = float(hinge(scale * leads).sum())
        return Guarantee(self.cumulative_loss_, bound_at(scale), loss, "mistakes")

    def _compare(self, X: Any, added: Any, comparator: Any, columns: dict[str, Any]) -> Comparison:
        """X holds the rows that were added, and `added` their numbers."""
        raise NotImplementedError


def mistake_bound(loss: float, complexity: float) -> float:
    """Φ(L, C), for a comparator of hinge loss L, where C = βX²‖u‖²."""
    return float(loss + complexity + np.sqrt(loss * complexity))


def choose_p(p: Any, n_parts: int) -> float:
    """`"auto"` is the p that suits a comparator which uses few of the parts."""
    if isinstance(p, str) and p == "auto":
        return max(2.0, 2 * float(np.log(n_parts)))
    check_range(p, "p, unless it is 'auto',", 2, np.inf, "[)")
    return float(p)


def dual_exponent(p: float) -> float:
    return p / (p - 1)


@kernel
def p_norm(sizes: Any, p: float) -> float:
    top = total = 0.0
    for size in sizes:
        top = max(top, abs(size))
    if top == 0:
        return 0.0
    for size in sizes:
        total += (abs(size) / top) ** p
    return top * total ** (1 / p)


@kernel
def largest_norm(rows: Rows, p: float) -> float:
    largest = 0.0
    for t in range(rows.n_rows):
        largest = max(largest, p_norm(rows.x[: load(rows, t)], p))
    return largest


@inlined
def emphasis(size: float, norm: float, p: float) -> float:
    """What the link multiplies a part of θ by: 1 if p = 2, and more for the large parts."""
    return 1.0 if norm == 0 else (abs(size) / norm) ** (p - 2)


@kernel
def link(sizes: Any, p: float) -> Floats:
    """The emphasis on each part."""
    norm, factors = p_norm(sizes, p), np.empty(len(sizes))
    for j in range(len(sizes)):
        factors[j] = emphasis(sizes[j], norm, p)
    return factors

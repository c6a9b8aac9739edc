"""The Perceptron under any norm (Grove, Littlestone and Schuurmans 2001; Gentile 2003).

Each member adds the rows that it gets wrong to θ, and scores with w = ∇½‖θ‖². They differ in
the parts of θ whose sizes the p-norm is taken of: coordinates, kernels or singular values.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.checks import check_range
from parimutuel.core.jit import inlined, kernel
from parimutuel.online.base import OnlineClassifier
from parimutuel.online.guarantee import Guarantee, best_scale
from parimutuel.online.margins import hinge, margins
from parimutuel.online.rows import Rows, load


class BoundTerms(NamedTuple):
    """What the mistake bound needs to know of a comparator u and the rows."""

    scores: Floats  # u's, for each row.
    norm: float  # u's, in the dual norm.
    growth: float  # βX²: the most that one row can add to ‖θ‖².


class Perceptron(OnlineClassifier):
    """Counts the updates, and bounds their number."""

    n_updates_: int

    def _record_updates(self, updated: Mask) -> None:
        self.n_updates_ = getattr(self, "n_updates_", 0) + int(np.count_nonzero(updated))

    def _guarantee(self, y: Any, terms: BoundTerms, *, rescale: bool) -> Guarantee:
        """L is summed over all rows, not just those added, so the bound holds in any order."""
        scores, norm, growth = terms
        self._check_whole_stream(len(scores))
        leads = margins(scores, self._labels(y, len(scores)))
        bound, loss = mistake_bound(leads, growth * norm**2, rescale=rescale)
        return Guarantee(self.cumulative_loss_, bound, loss, "mistakes", baseline=len(leads))


def mistake_bound(leads: Floats, complexity: float, *, rescale: bool) -> tuple[float, float]:
    """Φ(L, C) and the hinge loss L, for a comparator with these margins and C = βX²‖u‖².

    If `rescale`, for its best multiple.
    """

    def terms(scale: float) -> tuple[float, float]:
        loss, cost = float(hinge(scale * leads).sum()), float(complexity * scale * scale)
        return loss + cost + math.sqrt(loss * cost), loss

    if not rescale or complexity == 0:
        return terms(1.0)
    # Beyond this, the norm alone costs more than the zero comparator does.
    most = math.sqrt(len(leads)) / math.sqrt(complexity)
    return terms(best_scale(lambda scale: terms(scale)[0], most))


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

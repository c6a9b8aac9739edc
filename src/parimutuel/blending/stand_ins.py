"""What a model would have predicted, on a row where it abstains.

With negative weights, or models on other scales, a plain mean of the rest is no stand-in.

Weights show how models add up only if those answered together. So on a row that more of them answer
than usually did in the fit, as when each had one fold, each is drawn toward its stand-in.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.averages import sum_of_others

_LEAST_ROWS = 5  # On fewer, a model is taken to be on the consensus's scale.


class StandIns(NamedTuple):
    """Lines, each an intercept and a slope, between each model and the models' consensus."""

    to_consensus: Floats  # (2, models)
    from_consensus: Floats
    shares: Floats
    n_together: int | None = None  # That answered in the fit, unless all of them did.

    @classmethod
    def fit(cls, x: Floats, consensus: Floats, shares: Floats) -> "StandIns":
        to_consensus = np.zeros((2, x.shape[1]))
        from_consensus = np.zeros((2, x.shape[1]))
        for i, own in enumerate(np.ascontiguousarray(x.T)):
            rows = ~np.isnan(own + consensus)
            to_consensus[:, i] = _line(own[rows], consensus[rows])
            from_consensus[:, i] = _line(consensus[rows], own[rows])
        # This ranks the models that have no weight.
        squared_correlation = to_consensus[1] * from_consensus[1]
        shares = shares + 1e-3 * squared_correlation**4
        return cls(to_consensus, from_consensus, shares, _count_together(x))

    def fill(self, x: Floats) -> Floats:
        gaps = np.isnan(x)
        if not gaps.any() and self.n_together is None:
            return x
        consensus = self._consensus(x, _sum_of_all)
        stand_ins = self.from_consensus[0] + self.from_consensus[1] * consensus
        kept = self._share_kept((~gaps).sum(axis=1, keepdims=True))
        return np.where(gaps, stand_ins, x + (1 - kept) * (stand_ins - x))

    def sums_without_each(self, x: Floats, weights: Floats) -> Floats:
        """`fill(x) @ weights` as it would be with a gap in each column in turn."""
        answers = (~np.isnan(x)).astype(float)
        consensus = self._consensus(x, sum_of_others)
        intercepts, slopes = weights * self.from_consensus
        of_stand_ins = intercepts.sum() + slopes.sum() * consensus
        departures = sum_of_others(np.nan_to_num(weights * x - intercepts))
        departures -= sum_of_others(answers * slopes) * consensus
        return np.asarray(of_stand_ins + self._share_kept(sum_of_others(answers)) * departures)

    def _consensus(self, x: Floats, add_up: Callable[[Floats], Floats]) -> Floats:
        shares = ~np.isnan(x) * self.shares
        votes = np.nan_to_num(self.to_consensus[0] + self.to_consensus[1] * x)
        total = add_up(shares)
        return add_up(shares * votes) / np.where(total > 0, total, np.nan)

    def _share_kept(self, n_answering: Floats) -> Floats | float:
        """Of each model's departure from its stand-in."""
        if self.n_together is None:
            return 1.0
        return self.n_together / np.maximum(n_answering, self.n_together)


def _count_together(x: Floats) -> int | None:
    """How many answer on a model's rows, on average, for the model that has the most company."""
    answers = ~np.isnan(x)
    company = answers.sum(axis=1) @ answers / np.maximum(answers.sum(axis=0), 1)
    most = int(np.ceil(company.max(initial=0)))
    return most if 0 < most < x.shape[1] else None


def _sum_of_all(values: Floats) -> Floats:
    return np.asarray(values.sum(axis=1, keepdims=True))


def _line(x: Floats, y: Floats) -> tuple[float, float]:
    if len(x) < _LEAST_ROWS:
        return 0, 1
    centred = x - x.mean()
    slope = centred @ (y - y.mean()) / (centred @ centred or np.inf)
    return y.mean() - slope * x.mean(), slope

"""What a model would have predicted, on a row where it abstains.

With negative weights, or models on other scales, a plain mean of the rest is no stand-in.
"""

from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.averages import sum_of_others
from parimutuel.experts.regression import fill_gaps

_LEAST_ROWS = 5  # On fewer, a model is taken to be on the consensus's scale.


class StandIns(NamedTuple):
    """Lines, each an intercept and a slope, between each model and the models' consensus."""

    to_consensus: Floats  # (2, models)
    from_consensus: Floats
    shares: Floats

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
        return cls(to_consensus, from_consensus, shares + 1e-3 * squared_correlation**4)

    def fill(self, x: Floats) -> Floats:
        gaps = np.isnan(x)
        if not gaps.any():
            return x
        consensus = fill_gaps(self.to_consensus[0] + self.to_consensus[1] * x, self.shares)
        return np.where(gaps, self.from_consensus[0] + self.from_consensus[1] * consensus, x)

    def sums_without_each(self, x: Floats, weights: Floats) -> Floats:
        """`fill(x) @ weights` as it would be with a gap in each column in turn."""
        gaps = np.isnan(x)
        shares = ~gaps * self.shares
        votes = np.nan_to_num(self.to_consensus[0] + self.to_consensus[1] * x)
        total = sum_of_others(shares)
        consensus = sum_of_others(shares * votes) / np.where(total > 0, total, np.nan)
        intercepts, slopes = weights * self.from_consensus
        fixed = sum_of_others(np.where(gaps, intercepts, weights * x)) + intercepts
        return fixed + (sum_of_others(gaps * slopes) + slopes) * consensus


def _line(x: Floats, y: Floats) -> tuple[float, float]:
    if len(x) < _LEAST_ROWS:
        return 0, 1
    centred = x - x.mean()
    slope = centred @ (y - y.mean()) / (centred @ centred or np.inf)
    return y.mean() - slope * x.mean(), slope

"""What a model would have predicted, on a row where it abstains.

With negative weights, or models on other scales, a plain mean of the rest is no stand-in.
"""

from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.experts.regression import fill_gaps


class StandIns(NamedTuple):
    """Lines, each an intercept and a slope, between each model and the models' consensus."""

    to_consensus: Floats  # (2, models)
    from_consensus: Floats
    shares: Floats

    @classmethod
    def fit(cls, x: Floats, consensus: Floats, shares: Floats) -> "StandIns":
        lines = np.zeros((2, 2, x.shape[1]))
        for i, own in enumerate(x.T):
            rows = ~np.isnan(own + consensus)
            lines[:, :, i] = _line(own[rows], consensus[rows]), _line(consensus[rows], own[rows])
        # The slopes' product is the squared correlation, which ranks the models of no weight.
        return cls(lines[0], lines[1], shares + 1e-3 * (lines[0, 1] * lines[1, 1]) ** 4)

    def fill(self, x: Floats) -> Floats:
        gaps = np.isnan(x)
        if not gaps.any():
            return x
        consensus = fill_gaps(self.to_consensus[0] + self.to_consensus[1] * x, self.shares)
        return np.where(gaps, self.from_consensus[0] + self.from_consensus[1] * consensus, x)


def _line(x: Floats, y: Floats) -> tuple[float, float]:
    if len(x) < 5:
        return 0, 1
    centred = x - x.mean()
    slope = centred @ (y - y.mean()) / (centred @ centred or np.inf)
    return y.mean() - slope * x.mean(), slope

"""The sums of the parts, round by round, and keeping totals to them after rounding."""

from collections.abc import Callable

import numpy as np

from parimutuel.combining.rounds import Rounds
from parimutuel.combining.totals.grid import lay_out
from parimutuel.combining.totals.hierarchy import Hierarchy, place_series
from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.averages import middle_quantile
from parimutuel.targets.target import Target


def points_of(forecasts: Floats, target: Target) -> Floats:
    """What is to add up."""
    return middle_quantile(forecasts, target.levels) if target.levels else forecasts


class Summing:
    """Which rounds are totals, and of which others."""

    def __init__(self, rounds: Rounds, hierarchy: Hierarchy) -> None:
        self._target = rounds.target
        self._summing = hierarchy.summing
        self._grids = list(lay_out(rounds, hierarchy))
        node = place_series(hierarchy, rounds.keys).node[rounds.series]
        self.is_total: Mask = (node >= 0) & (node < len(hierarchy.totals))

    def of_parts(self, values: Floats) -> Floats:
        """For each round. It is NaN unless that is a total, and all its parts have a value."""
        n_totals = self._summing.shape[0]
        sums = np.full(len(values), np.nan)
        for grid in self._grids:
            rows = grid.rounds[:, :n_totals]
            found = (self._summing @ grid.of(values)[:, n_totals:].T).T
            sums[rows[rows >= 0]] = found[rows >= 0]
        return sums

    def as_allowed(self, forecasts: Floats, nearest: Callable[[Floats], Floats]) -> Floats:
        """A hub may ask for whole numbers. The totals that added up then follow their parts."""
        exact = points_of(forecasts, self._target)
        adds_up = np.isclose(self.of_parts(exact), exact, rtol=1e-9, atol=1e-9)
        allowed = nearest(forecasts)
        points = points_of(allowed, self._target)
        shortfall = np.where(adds_up, self.of_parts(points) - points, 0)
        return nearest((allowed.T + shortfall).T)

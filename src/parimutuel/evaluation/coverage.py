"""How quantile forecasts have done as intervals."""

from operator import add
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.losses import pinball_loss


class Interval(NamedTuple):
    nominal: float
    coverage: float  # A truth on an end is covered.
    width: float
    interval_score: float  # The width, plus 2/α times the distance by which the truth is outside.
    rounds: int


class Coverage(NamedTuple):
    """Sums over the rounds with a forecast and a truth. Each array has an entry for each level."""

    n: int
    n_below: Floats  # Truths below the quantile.
    n_not_above: Floats
    excess: Floats  # Of the quantile over the truth.
    loss: Floats  # The pinball loss.

    @classmethod
    def of(cls, quantiles: Floats, y: Floats, levels: list[float]) -> "Coverage":
        is_scored = ~np.isnan(quantiles[:, 0] + y)
        errors = quantiles[is_scored] - y[is_scored, None]
        losses = pinball_loss(errors, np.zeros(1), np.array(levels))
        sums = (own.sum(axis=0) for own in (errors > 0, errors >= 0, errors, losses))
        return cls(len(errors), *sums)

    def plus(self, other: "Coverage") -> "Coverage":
        return Coverage(*map(add, self, other))

    @property
    def shares_below(self) -> tuple[Floats, Floats]:
        """For each level, the share of truths below its quantile, and the share not above it."""
        return self.n_below / self.n, self.n_not_above / self.n

    @property
    def wis(self) -> float:
        return float(2 * self.loss.mean() / self.n)

    def intervals(self, levels: list[float]) -> list[Interval]:
        """Every central one, from the narrowest."""
        place = {round(level, 9): d for d, level in enumerate(levels)}
        found = []
        for lower, tail in enumerate(levels):
            upper = place.get(round(1 - tail, 9))
            # The whole range has no interval score, since a miss would cost without limit.
            if self.n and upper is not None and 0 < tail < 0.5:
                interval = Interval(
                    nominal=round(1 - 2 * tail, 9),
                    coverage=(self.n_not_above[upper] - self.n_below[lower]) / self.n,
                    width=(self.excess[upper] - self.excess[lower]) / self.n,
                    interval_score=(self.loss[lower] + self.loss[upper]) / tail / self.n,
                    rounds=self.n,
                )
                found.append(interval)
        return found[::-1]

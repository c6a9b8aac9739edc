"""How one model's predictions follow the mean of some others', and depart from it.

Arrays have the shape (rows, outcomes), or for several models (rows, models, outcomes).
"""

from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers, answered
from parimutuel.core.averages import filled_with_mean, mean_of_given, sum_of_others

_TAIL = 0.01


class Estimate(NamedTuple):
    value: float
    standard_error: float


def unexplained(own: Floats, truths: Floats) -> tuple[float, float]:
    """The share of the truth's variance that the best rescaling leaves; and the correlation."""
    correlation = correlate(own, truths).value
    return max(1 - correlation**2, 0), correlation


class Answers(NamedTuple):
    """On the rows that the suspect and an ordinary model answer."""

    rows: Integers
    own: Floats
    ordinary: Floats  # With their consensus in any gap.

    @classmethod
    def of(cls, own: Floats, ordinary: Floats) -> "Answers":
        rows = np.flatnonzero(answered(own) & answered(mean_of_given(ordinary)))
        return cls(rows, own[rows], filled_with_mean(ordinary)[rows])

    def within(self, usual: "Answers") -> "Answers":
        """With the tails of the usual rows cut off, so that a few extremes settle nothing."""
        own, ordinary = (
            np.clip(values, *np.quantile(known, [_TAIL, 1 - _TAIL], axis=0))
            for values, known in [(self.own, usual.own), (self.ordinary, usual.ordinary)]
        )
        return Answers(self.rows, own, ordinary)

    @property
    def consensus(self) -> Floats:
        return self.ordinary.mean(axis=1)

    @property
    def departure(self) -> Estimate:
        """The variance of the suspect that the consensus does not explain."""
        squares = (_residuals(self.own, self.consensus) ** 2).sum(axis=1)
        return Estimate(float(squares.mean()), float(squares.std() / np.sqrt(len(squares))))

    @property
    def slope(self) -> float:
        return _slope(self.own, self.consensus)

    def share_of_signal(self, truths: Floats) -> float:
        """Of its departure: how much of it foretold what the consensus missed."""
        missed = _residuals(truths[self.rows], self.consensus)
        return correlate(_residuals(self.own, self.consensus), missed).value ** 2

    @property
    def ordinary_departure(self) -> float:
        """The median of the ordinary models' departures from the rest of them; 0 for one alone."""
        n_models = self.ordinary.shape[1]
        if n_models == 1:
            return 0.0
        rests = sum_of_others(self.ordinary).swapaxes(0, 1)
        pairs = zip(self.ordinary.swapaxes(0, 1), rests, strict=True)
        return float(np.median([spread_of(_residuals(*pair)) ** 2 for pair in pairs]))

    @property
    def mutual_correlation(self) -> float:
        """The ordinary models' mean correlation with one another."""
        n_models = self.ordinary.shape[1]
        pairs = zip(*np.triu_indices(n_models, 1), strict=True)
        found = [correlate(self.ordinary[:, i], self.ordinary[:, j]).value for i, j in pairs]
        return float(np.mean(found)) if found else 0.0


def _slope(values: Floats, given: Floats) -> float:
    given = given - given.mean(axis=0)
    return float(np.vdot(given, values) / (np.vdot(given, given) or np.inf))


def _residuals(values: Floats, given: Floats) -> Floats:
    """What a line through `given` leaves of them."""
    return values - values.mean(axis=0) - _slope(values, given) * (given - given.mean(axis=0))


def spread_of(values: Floats) -> float:
    return float(np.sqrt(values.var(axis=0).sum()))


def correlate(first: Floats, second: Floats) -> Estimate:
    """Pooled over the outcomes. Its error comes from each row's influence on it."""
    if not np.ptp(first, axis=0).any() or not np.ptp(second, axis=0).any():
        return Estimate(0.0, np.inf)
    a, b = ((own - own.mean(axis=0)) / (spread_of(own) or np.inf) for own in (first, second))
    products = np.einsum("tk,tk->t", a, b)
    value = products.mean()
    influences = products - value * np.einsum("tk->t", a**2 + b**2) / 2
    return Estimate(float(value), float(influences.std() / np.sqrt(len(a))))

"""What can be asked of some rows' prices, and the answers when every outcome is listed."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask, log_sum_exp, softmax

# A chunk usually holds this many numbers. To reach enough rows, it may grow to the largest.
_USUAL_CHUNK = 2 * 10**6
_LARGEST_CHUNK = 10**7
_ENOUGH_ROWS = 500


def rows_a_chunk(row_size: int) -> int:
    """Wide rows get larger chunks, since each chunk costs a step of Python for each variable."""
    usual = _USUAL_CHUNK // row_size
    enlarged = min(_ENOUGH_ROWS, _LARGEST_CHUNK // row_size)
    return max(usual, enlarged, 1)


class Prices(Protocol):
    """`allowed` marks the values that each variable may take; None allows all."""

    def log_mass(self, allowed: Mask | None) -> Floats:
        """Of the outcomes allowed, up to a constant for each row."""

    def marginals(self, allowed: Mask | None) -> Floats:
        """Shape (variables, values, rows)."""

    def likeliest(self, allowed: Mask | None) -> Integers:
        """Shape (rows, variables)."""

    def sample(self, allowed: Mask | None, n: int, random: np.random.Generator) -> Integers:
        """Shape (rows, n, variables)."""

    def listed(self) -> "ListedPrices": ...


@dataclass(frozen=True)
class ListedPrices:
    outcomes: Integers
    log_prices: Floats  # (outcomes, rows), up to a constant for each row
    width: int

    def log_mass(self, allowed: Mask | None, among: Mask | slice = slice(None)) -> Floats:
        within = self._within(allowed)[among]
        if not len(within):
            return np.full(within.shape[1], -np.inf)
        return log_sum_exp(within, 0)[0]

    def marginals(self, allowed: Mask | None) -> Floats:
        prices = softmax(self._within(allowed), 0)
        values = np.arange(self.width)[:, None]
        return np.array([(column == values) @ prices for column in self.outcomes.T])

    def likeliest(self, allowed: Mask | None) -> Integers:
        return self.outcomes[self._within(allowed).argmax(axis=0)]

    def sample(self, allowed: Mask | None, n: int, random: np.random.Generator) -> Integers:
        prices = softmax(self._within(allowed), 0)
        return self.outcomes[draw(prices, n, random)]

    def listed(self) -> "ListedPrices":
        return self

    def _within(self, allowed: Mask | None) -> Floats:
        is_in = np.ones(self.log_prices.shape, bool)
        if allowed is not None:
            for values, column in zip(allowed, self.outcomes.T, strict=True):
                is_in &= values[column]
        return np.where(is_in, self.log_prices, -np.inf)


def draw(weights: Floats, n: int, random: np.random.Generator) -> Integers:
    """Shape (rows, n), from weights of shape (choices, rows). A weight of 0 is never drawn."""
    totals = weights.cumsum(axis=0).T
    points = random.random((len(totals), n)) * totals[:, -1:]
    return np.array([np.searchsorted(totals[t], points[t], "right") for t in range(len(totals))])

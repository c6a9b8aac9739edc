"""What can be asked of some rows' prices, and the answers when every outcome is listed."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from parimutuel.core.arrays import Floats, Integers, Mask, log_sum_exp, softmax

_CHUNK, _LARGEST_CHUNK, _ENOUGH_ROWS = 2 * 10**6, 10**7, 500  # numbers, numbers, rows


def rows_a_chunk(row_size: int) -> int:
    """Wide rows get larger chunks, since each chunk costs a step of Python for each variable."""
    return max(_CHUNK // row_size, min(_ENOUGH_ROWS, _LARGEST_CHUNK // row_size), 1)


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

    def log_mass(self, allowed: Mask | None, among: Any = slice(None)) -> Floats:
        within = self._within(allowed)[among]
        return log_sum_exp(within, 0)[0] if len(within) else np.full(within.shape[1], -np.inf)

    def marginals(self, allowed: Mask | None) -> Floats:
        prices, values = softmax(self._within(allowed), 0), np.arange(self.width)[:, None]
        return np.array([(column == values) @ prices for column in self.outcomes.T])

    def likeliest(self, allowed: Mask | None) -> Integers:
        return self.outcomes[self._within(allowed).argmax(axis=0)]

    def sample(self, allowed: Mask | None, n: int, random: np.random.Generator) -> Integers:
        return self.outcomes[draw(softmax(self._within(allowed), 0), n, random)]

    def listed(self) -> "ListedPrices":
        return self

    def _within(self, allowed: Mask | None) -> Floats:
        is_in = np.ones(self.log_prices.shape, bool)
        for values, column in zip(
            [] if allowed is None else allowed, self.outcomes.T, strict=False
        ):
            is_in &= values[column]
        return np.where(is_in, self.log_prices, -np.inf)


def draw(weights: Floats, n: int, random: np.random.Generator) -> Integers:
    """Shape (rows, n), from weights of shape (choices, rows). A weight of 0 is never drawn."""
    totals = weights.cumsum(axis=0).T
    points = random.random((len(totals), n)) * totals[:, -1:]
    return np.array([np.searchsorted(*pair, "right") for pair in zip(totals, points, strict=True)])

"""Learners' regret, and the bound on it. Those of different series add up."""

import math
from typing import NamedTuple

from parimutuel.core.arrays import Floats


class Accounts(NamedTuple):
    regrets: Floats  # Against each expert, on the rounds that it attended.
    n_attended: Floats
    bound: float | str  # Or why there is none.

    @property
    def regret(self) -> float:
        """Against the expert whom we most regret not following."""
        regrets = self.regrets[self.n_attended > 0]
        return float(regrets.max()) if regrets.size else 0.0

    def plus(self, other: "Accounts") -> "Accounts":
        bound = add_bounds(self.bound, other.bound)
        return Accounts(self.regrets + other.regrets, self.n_attended + other.n_attended, bound)


def word_no_bound(reason: str) -> str:
    return f"No bound on the regret applies: {reason}."


def add_bounds(first: float | str, second: float | str) -> float | str:
    if isinstance(first, str):
        return first
    if isinstance(second, str):
        return second
    total = first + float(second)
    return total if math.isfinite(total) else "it is too large to hold"

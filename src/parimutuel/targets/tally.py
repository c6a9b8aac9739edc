"""Rows in the order of a score, to count those below any value. A row counts as its weight."""

from typing import NamedTuple, Self

import numpy as np

from parimutuel.blending.weights import Weights
from parimutuel.core.arrays import Floats, Integers


class Tally(NamedTuple):
    values: Floats  # In rising order.
    weight: Weights

    @classmethod
    def of(cls, values: Floats, weight: Weights) -> Self:
        if weight is None:
            return cls(np.sort(values), None)
        order = np.argsort(values)
        return cls(values[order], weight[order])

    @property
    def total(self) -> float:
        return len(self.values) if self.weight is None else float(self.weight.sum())

    def below(self, values: Floats) -> Floats | Integers:
        return self._of_first(np.searchsorted(self.values, values, "left"))

    def up_to(self, values: Floats) -> Floats | Integers:
        return self._of_first(np.searchsorted(self.values, values, "right"))

    def _of_first(self, n_rows: Integers) -> Floats | Integers:
        return n_rows if self.weight is None else np.append(0, self.weight.cumsum())[n_rows]

"""The rows of a job, worked through a batch at a time so that memory stays small."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.jit import frozen
from parimutuel.core.parallel import map_chunks, row_chunks
from parimutuel.market.agents import Names

_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Batch(NamedTuple):
    """Successive rows in memory. `numbers` and `names` are for messages."""

    beliefs: Floats
    numbers: Integers
    names: Names = None
    y: Any = None
    weight: Any = None
    features: Any = None

    def take(self, rows: Any) -> "Batch":
        per_row = (None if it is None else it[rows] for it in (self.y, self.weight, self.features))
        return Batch(self.beliefs[rows], self.numbers[rows], self.names, *per_row)


@dataclass(frozen=True)
class Rows:
    """Beliefs, with the position of each row's true class and its weight when fitting."""

    beliefs: Any
    names: Names = None
    y: Any = None
    weight: Any = None
    features: Any = None
    n_jobs: int | None = None
    share: float = 1.0

    def sample(self, n_rows: int) -> "Rows":
        """About this many of the rows, evenly spread, for `sum`."""
        return replace(self, share=min(self.share, n_rows / self.beliefs.shape[0]))

    def sum(self, function: Callable[[Batch], tuple[Any, ...]]) -> tuple[Any, ...]:
        """The sums over the batches of each of the function's results; lists are joined."""
        parts = map_chunks(lambda rows: function(self._batch(rows)), self._chunks(), self.n_jobs)
        return tuple(reduce(operator.add, column) for column in zip(*parts, strict=True))

    def stack(self, function: Callable[[Batch], Floats], shape: tuple[int, ...]) -> Floats:
        """The function's results, each of this shape a row, as one array."""
        stacked = np.empty((self.beliefs.shape[0], *shape))

        def fill(rows: slice) -> None:
            stacked[rows] = function(self._batch(rows))

        map_chunks(fill, self._chunks(), self.n_jobs)
        return stacked

    def __iter__(self) -> Iterator[Batch]:
        return map(self._batch, self._chunks())

    def _chunks(self) -> list[slice]:
        n_rows, n_agents, n_classes = self.beliefs.shape
        return row_chunks(n_rows, int(n_agents * n_classes * max(self.share, 0.1)))

    def _batch(self, rows: slice) -> Batch:
        per_row = (None if it is None else it[rows] for it in (self.y, self.weight, self.features))
        numbers = np.arange(rows.start, rows.stop)
        batch = Batch(self.beliefs[rows], numbers, self.names, *per_row)
        if self.share < 1:  # Steps of the golden ratio follow no period that the data may have.
            batch = batch.take(numbers * _GOLDEN_RATIO % 1 < self.share)
        return batch._replace(beliefs=frozen(batch.beliefs))

"""The rows of a job, worked through a batch at a time so that memory stays small."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import as_floats, check_sample_weight
from parimutuel.core.jit import frozen
from parimutuel.core.labels import as_labels, positions
from parimutuel.core.parallel import map_chunks, reduce_chunks, row_chunks
from parimutuel.market.agents import Names

State = TypeVar("State")
Sums = tuple[Any, ...]

_GOLDEN_RATIO = (1 + 5**0.5) / 2
_MOST_HELD = 2**23  # numbers
MANY_ROWS = 10_000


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
    """Beliefs, with the position of each row's true class and its weight when fitting.

    All work on rows goes through `sum`, `fold` and `stack`. On a cluster their functions are
    pickled, so these must not hold the rows; nor name a kernel in a closure, which would send
    it by value, to be compiled again.

    Beliefs are read by slices, or for a sample by an array of rows, if their `picks_rows` is true.
    """

    beliefs: Any
    names: Names = None
    y: Any = None
    weight: Any = None
    features: Any = None
    n_jobs: int | None = None
    share: float = 1.0
    first: int = 0  # The first row's number, where these are one block of a larger job.
    numbers: Any = None  # Each row's number, where these were picked from a larger job.

    @property
    def are_many(self) -> bool:
        """If so, a sum over them is dear, and averages away the errors of rough prices."""
        return bool(self.beliefs.shape[0] > MANY_ROWS)

    def labelled(self, y: Any, classes: Any, sample_weight: Any) -> Self:
        """With the user's labels and weights, checked."""
        y, n_rows = self._positions(y, classes), self.beliefs.shape[0]
        if len(y) != n_rows or not n_rows:
            raise ValueError(
                f"beliefs has {n_rows} rows and y {len(y)}; they must match and not be 0"
            )
        return replace(self, y=y, weight=self._weights(sample_weight))

    def sample(self, n_rows: int) -> Self:
        """About this many of the rows, evenly spread, for `sum`."""
        return replace(self, share=min(self.share, n_rows / self.beliefs.shape[0]))

    def held(self) -> "Rows":
        """A small sample copied into memory, so that a pass of `sum` reads nothing else."""
        n_cells = sum(np.prod(it.shape) for it in (self.beliefs, self.features) if it is not None)
        if self.share == 1 or self.share * n_cells > _MOST_HELD:
            return self
        (batches,) = self.sum(_as_list)
        beliefs, numbers, y, weight, features = (
            None if parts[0] is None else np.concatenate(parts)
            for parts in zip(*(it[:2] + it[3:] for it in batches), strict=True)
        )
        return Rows(beliefs, self.names, y, weight, features, self.n_jobs, numbers=numbers)

    def sum(self, function: Callable[[Batch], Sums]) -> Sums:
        """The sums over the batches of each of the function's results; lists are joined."""
        return reduce_chunks(
            lambda rows: function(self._batch(rows)), add_sums, self._chunks(), self.n_jobs
        )

    def fold(self, function: Callable[[State, Batch], State], state: State) -> State:
        """Carry a state through the batches in order. The function must not change it in place."""
        return reduce(function, self, state)

    def stack(
        self, function: Callable[[Batch], Any], shape: tuple[int, ...], dtype: Any = np.float64
    ) -> Any:
        """The function's results, each of this shape a row, as one array."""
        stacked = np.empty((self.beliefs.shape[0], *shape), dtype)

        def fill(rows: slice) -> None:
            stacked[rows] = function(self._batch(rows))

        map_chunks(fill, self._chunks(), self.n_jobs)
        return stacked

    def __iter__(self) -> Iterator[Batch]:
        return map(self._batch, self._chunks())

    def _positions(self, y: Any, classes: Any) -> Any:
        return positions(as_labels(y), classes)

    def _weights(self, sample_weight: Any) -> Any:
        return check_sample_weight(sample_weight, self.beliefs.shape[0])

    def _chunks(self) -> list[slice]:
        n_rows, n_agents, n_classes = self.beliefs.shape
        return row_chunks(n_rows, int(n_agents * n_classes * max(self.share, 0.1)))

    def _batch(self, rows: slice) -> Batch:
        places = np.arange(self.first + rows.start, self.first + rows.stop)
        numbers = places if self.numbers is None else self.numbers[rows]
        picked: Any = slice(None)
        if self.share < 1:  # Steps of the golden ratio follow no period that the data may have.
            picked = np.flatnonzero(places * _GOLDEN_RATIO % 1 < self.share)
        if self.share < 1 and getattr(self.beliefs, "picks_rows", False):
            beliefs = self.beliefs[rows.start + picked]
        else:
            beliefs = self.beliefs[rows][picked]
        others = self.y, self.weight, self.features
        per_row = (None if it is None else it[rows][picked] for it in others)
        return Batch(frozen(beliefs), numbers[picked], self.names, *per_row)


def _as_list(batch: Batch) -> tuple[list[Batch]]:
    if batch.features is not None:  # Joining masked arrays would lose their gaps.
        batch = batch._replace(features=as_floats(batch.features, "features"))
    return ([batch],)


def add_sums(left: Sums, right: Sums) -> Sums:
    return tuple(map(operator.add, left, right))

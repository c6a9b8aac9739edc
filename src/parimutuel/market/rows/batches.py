"""The rows of a job, worked through a batch at a time so that memory stays small."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from parimutuel.core.arrays import Floats, Integers, Mask
from parimutuel.core.checks import as_floats, check_sample_weight
from parimutuel.core.jit import frozen
from parimutuel.core.labels import as_labels, positions
from parimutuel.core.parallel import map_chunks, reduce_chunks, row_chunks
from parimutuel.market.agents import Names
from parimutuel.market.rows.array_types import LazyArray

State = TypeVar("State")
Sums = tuple[Any, ...]  # Numbers, arrays or lists: whatever `+` adds or joins.
Selection = slice | Integers | Mask

MANY_ROWS = 10_000
_MANY_BELIEFS = 300_000
_MOST_HELD = 2**23  # The most numbers of a sample that are copied into memory.
_GOLDEN_RATIO = (1 + 5**0.5) / 2
# A sample's chunks span more rows, since few are kept; but at most ten times as many.
_LEAST_SHARE_OF_CHUNK = 0.1


class Batch(NamedTuple):
    """Successive rows in memory. `numbers` and `names` are for messages.

    `y` and `weight` are None unless the rows are labelled, as they are for all that reads them.
    """

    beliefs: Floats
    numbers: Integers
    names: Names = None
    y: Integers = cast(Integers, None)
    weight: Floats = cast(Floats, None)
    features: Floats | None = None

    def take(self, rows: Selection) -> "Batch":
        return Batch(
            self.beliefs[rows],
            self.numbers[rows],
            self.names,
            y=_select(self.y, rows),
            weight=_select(self.weight, rows),
            features=_select(self.features, rows),
        )


@dataclass(frozen=True)
class Rows:
    """Beliefs, with the position of each row's true class and its weight when fitting.

    All work on rows goes through `sum`, `fold` and `stack`. On a cluster their functions are
    pickled, so these must not hold the rows; nor name a kernel in a closure, which would send
    it by value, to be compiled again.
    """

    beliefs: LazyArray
    names: Names = None
    y: LazyArray | None = None
    weight: LazyArray | None = None
    features: LazyArray | None = None
    n_jobs: int | None = None
    share: float = 1.0  # Of the rows, if only a sample is used.
    first: int = 0  # The first row's number, where these are one block of a larger job.
    numbers: Integers | None = None  # Each row's number, where these were picked from a larger job.

    @property
    def n_rows(self) -> int:
        """All of them, even if only a sample is used."""
        return self.beliefs.shape[0]

    @property
    def are_many(self) -> bool:
        return bool(self.n_rows > MANY_ROWS)

    @property
    def are_dear(self) -> bool:
        """If so, a sum over them takes long, and averages away the errors of rough prices."""
        return self.are_many or bool(np.prod(self.beliefs.shape) > _MANY_BELIEFS)

    def labelled(
        self, y: ArrayLike, classes: NDArray[Any], sample_weight: ArrayLike | None
    ) -> Self:
        """With the user's labels and weights, checked."""
        true_classes = self._positions(y, classes)
        n_labels = true_classes.shape[0]
        if n_labels != self.n_rows or not self.n_rows:
            raise ValueError(
                f"beliefs has {self.n_rows} rows and y {n_labels}; they must match and not be 0"
            )
        return replace(self, y=true_classes, weight=self._weights(sample_weight))

    def sample(self, n_rows: int) -> Self:
        """About this many of the rows, evenly spread, for `sum`."""
        return replace(self, share=min(self.share, n_rows / self.n_rows))

    def held(self) -> "Rows":
        """A small sample copied into memory, so that a pass of `sum` reads nothing else."""
        n_cells = np.prod(self.beliefs.shape)
        if self.features is not None:
            n_cells += np.prod(self.features.shape)
        if self.share == 1 or self.share * n_cells > _MOST_HELD:
            return self
        (batches,) = self.sum(_as_list)
        return Rows(
            np.concatenate([batch.beliefs for batch in batches]),
            self.names,
            y=_join([batch.y for batch in batches]),
            weight=_join([batch.weight for batch in batches]),
            features=_join([batch.features for batch in batches]),
            n_jobs=self.n_jobs,
            numbers=np.concatenate([batch.numbers for batch in batches]),
        )

    def sum(self, function: Callable[[Batch], Sums]) -> Sums:
        """The sums over the batches of each of the function's results; lists are joined."""
        return reduce_chunks(
            lambda rows: function(self._batch(rows)), add_sums, self._chunks(), self.n_jobs
        )

    def fold(self, function: Callable[[State, Batch], State], state: State) -> State:
        """Carry a state through the batches in order. The function must not change it in place."""
        return reduce(function, self, state)

    def stack(
        self,
        function: Callable[[Batch], NDArray[Any]],
        shape: tuple[int, ...],
        dtype: DTypeLike = np.float64,
    ) -> NDArray[Any]:
        """The function's results, each of this shape a row, as one array."""
        stacked = np.empty((self.n_rows, *shape), dtype)

        def fill(rows: slice) -> None:
            stacked[rows] = function(self._batch(rows))

        map_chunks(fill, self._chunks(), self.n_jobs)
        return stacked

    def __iter__(self) -> Iterator[Batch]:
        return map(self._batch, self._chunks())

    def _positions(self, y: ArrayLike, classes: NDArray[Any]) -> LazyArray:
        return positions(as_labels(y), classes)

    def _weights(self, sample_weight: ArrayLike | None) -> LazyArray:
        return check_sample_weight(sample_weight, self.n_rows)

    def _chunks(self) -> list[slice]:
        n_rows, n_agents, n_classes = self.beliefs.shape
        row_size = n_agents * n_classes * max(self.share, _LEAST_SHARE_OF_CHUNK)
        return row_chunks(n_rows, int(row_size))

    def _batch(self, rows: slice) -> Batch:
        places = np.arange(self.first + rows.start, self.first + rows.stop)
        numbers = places if self.numbers is None else self.numbers[rows]
        is_sample = self.share < 1
        picked: Selection = slice(None)
        if is_sample:  # Steps of the golden ratio follow no period that the data may have.
            picked = np.flatnonzero(places * _GOLDEN_RATIO % 1 < self.share)
        if is_sample and getattr(self.beliefs, "picks_rows", False):
            beliefs = self.beliefs[rows.start + picked]
        else:
            beliefs = self.beliefs[rows][picked]
        return Batch(
            frozen(beliefs),
            numbers[picked],
            self.names,
            y=_select(_select(self.y, rows), picked),
            weight=_select(_select(self.weight, rows), picked),
            features=_select(_select(self.features, rows), picked),
        )


def _select(column: LazyArray | None, rows: Selection) -> Any:
    return None if column is None else column[rows]


def _join(parts: list[NDArray[Any]]) -> NDArray[Any] | None:
    return None if parts[0] is None else np.concatenate(parts)


def _as_list(batch: Batch) -> tuple[list[Batch]]:
    if batch.features is not None:  # Joining masked arrays would lose their gaps.
        batch = batch._replace(features=as_floats(batch.features, "features"))
    return ([batch],)


def add_sums(left: Sums, right: Sums) -> Sums:
    return tuple(map(operator.add, left, right))

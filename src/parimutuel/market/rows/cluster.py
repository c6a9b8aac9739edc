"""Rows in Dask arrays: each block is a local `Rows` on the worker that holds it."""

from collections.abc import Callable, Hashable
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Self
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from dask.core import flatten, literal
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from numpy.typing import ArrayLike, DTypeLike, NDArray

from parimutuel.core.checks import as_weights, check_sample_weight
from parimutuel.core.labels import distinct, positions
from parimutuel.market.rows.array_types import DaskArray, LazyArray
from parimutuel.market.rows.batches import Batch, Rows, State, Sums, add_sums
from parimutuel.market.rows.beliefs import as_array
from parimutuel.market.rows.dask_arrays import check_dask, cut, is_dask

if TYPE_CHECKING:
    from distributed import Client

Task = tuple[Any, ...]  # As Dask takes it: a function, then its arguments or their keys.
Layer = dict[Hashable, Task]

# Sums are added on the workers, this many at a time and in a fixed order.
_FAN_IN = 16
_ARRAYS = ("beliefs", "y", "weight", "features")


class DaskRows(Rows):
    """The beliefs are a Dask array whose blocks hold whole rows."""

    beliefs: DaskArray

    def labelled(
        self, y: ArrayLike, classes: NDArray[Any], sample_weight: ArrayLike | None
    ) -> Self:
        rows = super().labelled(y, classes, sample_weight)
        arrays = rows._arrays
        # Learning makes many passes, and each would read or send the arrays again. Without
        # a cluster it must, since to persist would then be to load them whole.
        if _client():
            from distributed import wait

            (arrays,) = dask.persist(arrays)
            wait(arrays["beliefs"])
        if is_dask(sample_weight) and not arrays["weight"].any():
            check_sample_weight(0, 1)  # Refuses them in the usual words.
        return replace(rows, **arrays)

    def held(self) -> Rows:
        """Beliefs stay on their workers."""
        return self

    def sum(self, function: Callable[[Batch], Sums]) -> Sums:
        name = _new_name()
        sizes = self.beliefs.chunks[0]
        tasks = self._tasks(Rows.sum, function)
        layer: Layer = {(name, n): task for n, task in enumerate(tasks) if sizes[n]}
        keys = list(layer)
        while len(keys) > 1:
            key = (f"add-{name}", len(layer))
            layer[key] = (_add, *keys[:_FAN_IN])
            keys = [*keys[_FAN_IN:], key]
        return Delayed(keys[0], self._graph(name, layer), layer=name).compute()

    def fold(self, function: Callable[[State, Batch], State], state: State) -> State:
        name = _new_name()
        layer: Layer = {}
        # Each block is given the state: at first as it is, and then by the last block's key.
        carried: Task = (literal(state),)
        for n, task in enumerate(self._tasks(Rows.fold, function)):
            layer[name, n] = (*task, carried)
            carried = (name, n)
        return Delayed(carried, self._graph(name, layer), layer=name).compute()

    def stack(
        self,
        function: Callable[[Batch], NDArray[Any]],
        shape: tuple[int, ...],
        dtype: DTypeLike = np.float64,
    ) -> DaskArray:
        name = _new_name()
        tasks = self._tasks(Rows.stack, function, shape, dtype)
        other_axes = (0,) * len(shape)  # Each is one chunk.
        layer: Layer = {(name, n, *other_axes): task for n, task in enumerate(tasks)}
        chunks = (self.beliefs.chunks[0], *((size,) for size in shape))
        return da.Array(self._graph(name, layer), name, chunks, dtype)

    def _tasks(self, method: Callable[..., object], *arguments: object) -> list[Task]:
        """For each block, a call of this method of its local rows. The beliefs' key comes first."""
        arrays = self._arrays
        # One thread, since Dask has its own. Each block fills in the arrays.
        blank = Rows(np.empty((0, 0, 0)), self.names, n_jobs=1, share=self.share)
        work = partial(_on_block, blank, list(arrays), method, arguments)
        first_rows = accumulate(self.beliefs.chunks[0][:-1], initial=0)
        keys_by_array = [flatten(array.__dask_keys__()) for array in arrays.values()]
        keys_by_block = zip(*keys_by_array, strict=True)
        return [
            (partial(work, first), *keys)
            for first, keys in zip(first_rows, keys_by_block, strict=True)
        ]

    def _graph(self, name: str, layer: Layer) -> HighLevelGraph:
        """One layer for all the blocks: a `dask.delayed` for each would take quadratic time."""
        client = _client()
        holders = client.who_has(self.beliefs) if client else {}
        placement = nullcontext()
        if holders:
            # Each task goes to the worker that holds its beliefs, or Dask would as readily move
            # the beliefs to their labels. If that worker is lost, another will do.
            homes = {key: holders.get(task[1], ()) for key, task in layer.items()}
            placement = dask.annotate(workers=homes.get, allow_other_workers=True)
        with placement:
            return HighLevelGraph.from_collections(name, layer, list(self._arrays.values()))

    @cached_property
    def _arrays(self) -> dict[str, DaskArray]:
        """Those that were given, in the same blocks of rows as the beliefs."""
        sizes = self.beliefs.chunks[0]
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        return {name: cut(array, sizes) for name, array in arrays.items() if array is not None}

    def _positions(self, y: ArrayLike, classes: NDArray[Any]) -> LazyArray:
        if not is_dask(y):
            return super()._positions(y, classes)
        return _map_numbered(partial(positions, classes=classes), _as_column(y), np.intp)

    def _weights(self, sample_weight: ArrayLike | None) -> LazyArray:
        n_rows = self.n_rows
        if is_dask(sample_weight):
            shape = check_dask(sample_weight, "sample_weight").shape
            if shape != (n_rows,):
                raise ValueError(f"sample_weight has shape {shape}, but there are {n_rows} rows")
            return _map_numbered(as_weights, sample_weight, np.float64)
        if sample_weight is None or np.isscalar(sample_weight):
            (weight,) = check_sample_weight(sample_weight, 1)
            return da.full(n_rows, weight, chunks=self.beliefs.chunks[:1])
        return super()._weights(sample_weight)


def whole_rows(beliefs: DaskArray) -> DaskArray:
    """Join blocks that split the agents or classes; in fewer rows, if they would grow too big."""
    joined = beliefs.rechunk({1: -1, 2: -1})
    limit = dask.utils.parse_bytes(dask.config.get("array.chunk-size"))
    is_too_big = joined.itemsize * np.prod(joined.chunksize) > limit
    if is_too_big and joined.numblocks != beliefs.numblocks:
        return beliefs.rechunk({0: "auto", 1: -1, 2: -1})
    return joined


def distinct_labels(y: DaskArray) -> NDArray[Any]:
    """The labels that occur, found block by block."""
    blocks = _map_numbered(distinct, _as_column(y), y.dtype).to_delayed()
    return distinct(np.concatenate(dask.compute(*blocks)))


def _client() -> "Client | None":
    """The cluster's client, or None under Dask's local schedulers."""
    owner = getattr(dask.base.get_scheduler(), "__self__", None)
    return owner if hasattr(owner, "who_has") else None


def _new_name() -> str:
    return f"market-{uuid4().hex}"


def _on_block(
    blank: Rows,
    names: list[str],
    method: Callable[..., object],
    arguments: tuple[object, ...],
    first: int,
    *inputs: Any,
) -> object:
    """`inputs` are a block of each named array, then any further arguments."""
    blocks = dict(zip(names, inputs, strict=False))
    blocks["beliefs"] = as_array(blocks["beliefs"], "beliefs")  # A block may be masked.
    rows = replace(blank, first=first, **blocks)
    return method(rows, *arguments, *inputs[len(names) :])


def _add(*parts: Sums) -> Sums:
    return reduce(add_sums, parts)


def _as_column(y: DaskArray) -> DaskArray:
    if check_dask(y, "y").shape[1:] == (1,):
        return y[:, 0]
    if y.ndim != 1:
        raise ValueError(f"y must hold one label a row, but has shape {y.shape}")
    return y


def _map_numbered(
    check: Callable[..., NDArray[Any]], column: DaskArray, dtype: DTypeLike
) -> DaskArray:
    """Map a check over a column's blocks, telling it the number of each block's first row."""
    return column.map_blocks(partial(_numbered, check), meta=np.empty(0, dtype))


def _numbered(
    check: Callable[..., NDArray[Any]], block: NDArray[Any], block_info: Any = None
) -> NDArray[Any]:
    """Dask passes `block_info` to a function that has a parameter of that name."""
    ((first, _),) = block_info[0]["array-location"]
    return check(block, first_row=first)

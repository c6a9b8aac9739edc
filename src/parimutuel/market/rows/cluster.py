"""Rows in Dask arrays: each block is a local `Rows` on the worker that holds it."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import accumulate
from typing import Any, Self
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from dask.core import flatten, literal
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph

from parimutuel.core.checks import as_weights, check_sample_weight
from parimutuel.core.labels import distinct, positions
from parimutuel.market.rows.batches import Batch, Rows, State, Sums, add_sums
from parimutuel.market.rows.beliefs import as_array
from parimutuel.market.rows.dask_arrays import check_dask, cut, is_dask

Task = tuple[Any, ...]

# Sums are added on the workers, this many at a time and in a fixed order.
_FAN_IN = 16
_ARRAYS = ("beliefs", "y", "weight", "features")


class DaskRows(Rows):
    """The beliefs are a Dask array whose blocks hold whole rows."""

    def labelled(self, y: Any, classes: Any, sample_weight: Any) -> Self:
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
        name, sizes = _new_name(), self.beliefs.chunks[0]
        tasks = self._tasks(Rows.sum, function)
        layer = {(name, n): task for n, task in enumerate(tasks) if sizes[n]}
        keys = list(layer)
        while len(keys) > 1:
            key = (f"add-{name}", len(layer))
            layer[key] = (_add, *keys[:_FAN_IN])
            keys = [*keys[_FAN_IN:], key]
        return Delayed(keys[0], self._graph(name, layer), layer=name).compute()

    def fold(self, function: Callable[[State, Batch], State], state: State) -> State:
        name, layer = _new_name(), {}
        carried: Any = (literal(state),)
        for n, task in enumerate(self._tasks(Rows.fold, function)):
            layer[name, n], carried = (*task, carried), (name, n)
        return Delayed(carried, self._graph(name, layer), layer=name).compute()

    def stack(
        self, function: Callable[[Batch], Any], shape: tuple[int, ...], dtype: Any = np.float64
    ) -> Any:
        name, tasks = _new_name(), self._tasks(Rows.stack, function, shape, dtype)
        layer = {(name, n, *[0] * len(shape)): task for n, task in enumerate(tasks)}
        chunks = (self.beliefs.chunks[0], *((size,) for size in shape))
        return da.Array(self._graph(name, layer), name, chunks, dtype)

    def _tasks(self, method: Any, *arguments: Any) -> list[Task]:
        """For each block, a call of this method of its local rows. The beliefs' key comes first."""
        arrays = self._arrays
        blank = Rows(None, self.names, n_jobs=1, share=self.share)  # Dask has its own threads.
        work = partial(_on_block, blank, list(arrays), method, arguments)
        firsts = accumulate(self.beliefs.chunks[0][:-1], initial=0)
        keys = (flatten(it.__dask_keys__()) for it in arrays.values())
        return [(partial(work, first), *row) for first, *row in zip(firsts, *keys, strict=True)]

    def _graph(self, name: str, layer: dict[Any, Task]) -> Any:
        """One layer for all the blocks: a `dask.delayed` for each would take quadratic time."""
        held = client.who_has(self.beliefs) if (client := _client()) else {}
        homes = {key: held.get(task[1], ()) for key, task in layer.items()}
        # Else Dask as readily takes the beliefs to their labels. A lost home is no bar.
        with dask.annotate(workers=homes.get, allow_other_workers=True) if held else nullcontext():
            return HighLevelGraph.from_collections(name, layer, list(self._arrays.values()))

    @cached_property
    def _arrays(self) -> dict[str, Any]:
        given = {name: it for name in _ARRAYS if (it := getattr(self, name)) is not None}
        return {name: cut(it, self.beliefs.chunks[0]) for name, it in given.items()}

    def _positions(self, y: Any, classes: Any) -> Any:
        if not is_dask(y):
            return super()._positions(y, classes)
        return _map_numbered(partial(positions, classes=classes), _as_column(y), np.intp)

    def _weights(self, sample_weight: Any) -> Any:
        n_rows, sizes = self.beliefs.shape[0], self.beliefs.chunks[:1]
        if is_dask(sample_weight):
            if (shape := check_dask(sample_weight, "sample_weight").shape) != (n_rows,):
                raise ValueError(f"sample_weight has shape {shape}, but there are {n_rows} rows")
            return _map_numbered(as_weights, sample_weight, np.float64)
        if sample_weight is None or np.isscalar(sample_weight):
            return da.full(n_rows, check_sample_weight(sample_weight, 1)[0], chunks=sizes)
        return super()._weights(sample_weight)


def whole_rows(beliefs: Any) -> Any:
    """Join blocks that split the agents or classes; in fewer rows, if they would grow too big."""
    joined = beliefs.rechunk({1: -1, 2: -1})
    limit = dask.utils.parse_bytes(dask.config.get("array.chunk-size"))
    is_too_big = joined.itemsize * np.prod(joined.chunksize) > limit
    if is_too_big and joined.numblocks != beliefs.numblocks:
        return beliefs.rechunk({0: "auto", 1: -1, 2: -1})
    return joined


def distinct_labels(y: Any) -> Any:
    """The labels that occur, found block by block."""
    blocks = _map_numbered(distinct, _as_column(y), y.dtype).to_delayed()
    return distinct(np.concatenate(dask.compute(*blocks)))


def _client() -> Any:
    """The cluster's client, or None under Dask's local schedulers."""
    owner = getattr(dask.base.get_scheduler(), "__self__", None)
    return owner if hasattr(owner, "who_has") else None


def _new_name() -> str:
    return f"market-{uuid4().hex}"


def _on_block(
    blank: Rows, names: list[str], method: Any, arguments: Any, first: int, *inputs: Any
) -> Any:
    """`inputs` are a block of each named array, then any further arguments."""
    blocks = dict(zip(names, inputs, strict=False))
    blocks["beliefs"] = as_array(blocks["beliefs"], "beliefs")  # A block may be masked.
    return method(replace(blank, first=first, **blocks), *arguments, *inputs[len(names) :])


def _add(*parts: Sums) -> Sums:
    return reduce(add_sums, parts)


def _as_column(y: Any) -> Any:
    if check_dask(y, "y").shape[1:] == (1,):
        return y[:, 0]
    if y.ndim != 1:
        raise ValueError(f"y must hold one label a row, but has shape {y.shape}")
    return y


def _map_numbered(check: Callable[..., Any], column: Any, dtype: Any) -> Any:
    """Map a check over a column's blocks, telling it the number of each block's first row."""
    return column.map_blocks(partial(_numbered, check), meta=np.empty(0, dtype))


def _numbered(check: Callable[..., Any], block: Any, block_info: Any = None) -> Any:
    ((first, _),) = block_info[0]["array-location"]
    return check(block, first_row=first)

"""Telling Dask's arrays from others, and lining up their blocks. Dask is imported only on use."""

from typing import cast

import numpy as np

from parimutuel.market.rows.array_types import DaskArray, LazyArray


def is_dask(value: object) -> bool:
    """Whether this is a Dask collection, found without importing Dask."""
    return hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None


def check_dask(value: DaskArray, name: str) -> DaskArray:
    """Refuse Dask's other collections, and an array whose chunks have unknown sizes."""
    if not hasattr(value, "compute_chunk_sizes"):
        raise ValueError(
            f"{name} must be a Dask array, not a {type(value).__name__}; "
            "convert a Dask frame or series with to_dask_array(lengths=True)"
        )
    if np.isnan(value.shape).any():
        raise ValueError(f"the chunk sizes of {name} are unknown; call compute_chunk_sizes() first")
    return value


def cut(array: LazyArray, sizes: tuple[int, ...]) -> DaskArray:
    """A Dask array in blocks of whole rows, of these sizes."""
    import dask.array as da

    chunks = (sizes, *array.shape[1:])
    if is_dask(array):
        return cast(DaskArray, array).rechunk(chunks)
    return da.from_array(array, chunks, name=False)


def stack_tables(tables: dict[int, LazyArray], n_agents: int) -> DaskArray:
    """Beliefs from agents' tables, of which some are Dask arrays. The other agents abstain."""
    import dask.array as da

    template: DaskArray = next(filter(is_dask, tables.values()))
    abstention = da.full_like(template, np.nan, dtype=np.float32)
    sizes = template.chunks[0]
    return da.stack([cut(tables.get(i, abstention), sizes) for i in range(n_agents)], axis=1)

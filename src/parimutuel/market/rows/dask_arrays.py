"""Telling Dask's arrays from others, and lining up their blocks. Dask is imported only on use."""

from typing import Any

import numpy as np


def is_dask(value: Any) -> bool:
    """Whether this is a Dask collection, found without importing Dask."""
    return hasattr(value, "__dask_graph__") and value.__dask_graph__() is not None


def check_dask(value: Any, name: str) -> Any:
    if not hasattr(value, "compute_chunk_sizes"):
        raise ValueError(
            f"{name} must be a Dask array, not a {type(value).__name__}; "
            "convert a Dask frame or series with to_dask_array(lengths=True)"
        )
    if np.isnan(value.shape).any():
        raise ValueError(f"the chunk sizes of {name} are unknown; call compute_chunk_sizes() first")
    return value


def cut(array: Any, sizes: tuple[int, ...]) -> Any:
    """A Dask array in blocks of whole rows, of these sizes."""
    import dask.array as da

    chunks = (sizes, *array.shape[1:])
    return array.rechunk(chunks) if is_dask(array) else da.from_array(array, chunks, name=False)


def stack_tables(tables: dict[int, Any], n_agents: int) -> Any:
    """Beliefs from agents' tables, of which some are Dask arrays. The other agents abstain."""
    import dask.array as da

    model = next(filter(is_dask, tables.values()))
    absent = da.full_like(model, np.nan, dtype=np.float32)
    return da.stack([cut(tables.get(i, absent), model.chunks[0]) for i in range(n_agents)], axis=1)

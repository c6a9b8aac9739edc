"""Names for the arrays that rows come in, which need not be in memory."""

from typing import Any, Protocol

# Dask, pandas and the other libraries of frames are optional, or give no types to check against.
DaskArray = Any
Table = Any  # A pandas, Polars or Arrow frame, or anything that NumPy can make an array of.


class LazyArray(Protocol):
    """An array whose rows are read only when they are asked for, a slice at a time.

    It may be NumPy's, a memory map, Dask's, or a class such as `NamedBeliefs`. If it has a true
    attribute `picks_rows`, it can also be indexed by an array of rows.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: Any, /) -> Any: ...

"""Where a job runs: in this process, or where its Dask arrays are."""

from typing import cast

from parimutuel.market.agents import Names
from parimutuel.market.rows.array_types import DaskArray, LazyArray
from parimutuel.market.rows.batches import Rows
from parimutuel.market.rows.dask_arrays import is_dask


def open_rows(
    beliefs: LazyArray,
    names: Names = None,
    features: LazyArray | None = None,
    n_jobs: int | None = None,
) -> Rows:
    """The rows of checked beliefs. The job runs where the beliefs are."""
    if is_dask(beliefs):
        from parimutuel.market.rows.cluster import DaskRows, whole_rows

        return DaskRows(whole_rows(beliefs), names, features=features)
    if is_dask(features):
        features = cast(DaskArray, features).compute()
    return Rows(beliefs, names, features=features, n_jobs=n_jobs)

"""Matching rows by id. Ids are text, so `007` is not `7`."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Integers
from parimutuel.tables.names import name_key
from parimutuel.tables.table import Table

_SAMPLE = 100_000


def read_ids(table: Table, name: str, known: Any = None) -> Any:
    """The id column, which must have no gap and no repeat; `known` is one that has neither."""
    ids = table.filled(name).combine_chunks()
    if known is not None and ids.equals(known):
        return known
    first = np.asarray(pc.index_in(ids, ids))
    for row in np.flatnonzero(first != np.arange(len(ids)))[:1]:
        raise table.fault(row, name, f"is a duplicate of the id in line {table.lines[first[row]]}")
    return ids


def locate(table: Table, name: str, wanted: Any) -> Integers:
    """For each wanted id, its row in the table, or -1."""
    ids = read_ids(table, name, wanted)
    if ids is wanted:
        return np.arange(len(ids))
    rows = np.asarray(pc.fill_null(pc.index_in(wanted, ids), -1), dtype=np.intp)
    spare = np.setdiff1d(np.arange(len(ids)), rows)
    unfound = {name_key(it): it for it in wanted.filter(pa.array(rows < 0))[:_SAMPLE].to_pylist()}
    for row, given in zip(spare, ids.take(spare[:_SAMPLE]).to_pylist(), strict=False):
        if (twin := unfound.get(name_key(given))) is not None:
            raise table.fault(row, name, f"is spelled {twin!r} in another file; write ids alike")
    if (rows < 0).all():
        raise ValueError(
            f"{table.path} shares no id with the other files: "
            f"it has {ids[0].as_py()!r}, and they have {wanted[0].as_py()!r}"
        )
    return rows

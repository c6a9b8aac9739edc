"""Matching rows by id. Ids are text, so `007` is not `7`."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Integers
from parimutuel.inputs.names import name_key
from parimutuel.tables.table import Table

_SAMPLE = 100_000


def read_ids(table: Table, name: str, known: Any = None) -> Any:
    """The id column, which must have no gap and no repeat; `known` is one that has neither."""
    ids = table.filled(table.find(name, "id")).combine_chunks()
    if known is not None and ids.equals(known):
        return known
    first = np.asarray(pc.index_in(ids, ids))
    table.refuse(
        first != np.arange(len(ids)),
        name,
        lambda row: f"is a duplicate of the id in line {table.lines[first[row]]}",
    )
    return ids


def locate(table: Table, name: str, ids: Any, wanted: Any) -> Integers:
    """For each wanted id, its row among the table's `ids`, or -1."""
    if ids is wanted:
        return np.arange(len(ids))
    rows = np.asarray(pc.fill_null(pc.index_in(wanted, ids), -1), dtype=np.intp)
    spare = np.setdiff1d(np.arange(len(ids)), rows)[:_SAMPLE]
    unfound = {name_key(it): it for it in wanted.filter(pa.array(rows < 0))[:_SAMPLE].to_pylist()}
    is_misspelled = np.zeros(len(ids), bool)
    is_misspelled[spare] = [name_key(it) in unfound for it in ids.take(spare).to_pylist()]

    def twin(row: int) -> str:
        return unfound[name_key(ids[row].as_py())]

    table.refuse(
        is_misspelled,
        name,
        lambda row: f"is spelled {twin(row)!r} in another file; write ids alike",
    )
    if (rows < 0).all():
        raise table.fault(
            "the table shares no id with the other files: "
            f"it has {ids[0].as_py()!r}, and they have {wanted[0].as_py()!r}",
            column=table.find(name),
        )
    return rows

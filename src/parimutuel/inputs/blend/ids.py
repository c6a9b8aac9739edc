"""Matching rows by id. Ids are text, so `007` is not `7`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Integers
from parimutuel.tables.names import name_key
from parimutuel.tables.table import Table

_MOST_COMPARED = 100_000  # Of the ids that match nothing, in the search for other spellings.


def positions_in(ids: pa.Array, wanted: pa.Array) -> Integers:
    """For each wanted id, its first position among `ids`, or -1."""
    return np.asarray(pc.fill_null(pc.index_in(wanted, ids), -1), dtype=np.intp)


def read_ids(table: Table, name: str, known: pa.Array | None = None) -> pa.Array:
    """The id column, which must have no gap and no repeat; `known` is one that has neither."""
    ids = table.filled(table.find(name, "id")).combine_chunks()
    if known is not None and ids.equals(known):
        return known
    first = positions_in(ids, ids)
    table.refuse(
        first != np.arange(len(ids)),
        name,
        lambda row: f"is a duplicate of the id in line {table.lines[first[row]]}",
    )
    return ids


def locate(table: Table, name: str, ids: pa.Array, wanted: pa.Array) -> Integers:
    """For each wanted id, its row among the table's `ids`, or -1."""
    if ids is wanted:
        return np.arange(len(ids))
    rows = positions_in(ids, wanted)
    spare_rows = np.setdiff1d(np.arange(len(ids)), rows)
    _refuse_other_spellings(table, name, ids, spare_rows, wanted.filter(pa.array(rows < 0)))
    if (rows < 0).all():
        raise table.fault(
            "the table shares no id with the other files: "
            f"it has {ids[0].as_py()!r}, and they have {wanted[0].as_py()!r}",
            column=table.find(name),
        )
    return rows


def _refuse_other_spellings(
    table: Table, name: str, ids: pa.Array, spare_rows: Integers, unfound: pa.Array
) -> None:
    """An id that nobody wants may be one that was not found, written in another way."""
    spellings = {name_key(cell): cell for cell in unfound[:_MOST_COMPARED].to_pylist()}
    rows = spare_rows[:_MOST_COMPARED]
    is_misspelled = np.zeros(len(ids), bool)
    is_misspelled[rows] = [name_key(cell) in spellings for cell in ids.take(rows).to_pylist()]

    def reason(row: int) -> str:
        other_spelling = spellings[name_key(ids[row].as_py())]
        return f"is spelled {other_spelling!r} in another file; write ids alike"

    table.refuse(is_misspelled, name, reason)

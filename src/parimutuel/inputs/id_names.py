"""What the cells of id columns are called, such as Alabama for the location 01.

A table names the cells of `location` in a column `location_name`, as hubs' own tables do.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.inputs.questions import refuse_unfit_ids, respelled
from parimutuel.tables.table import Table
from parimutuel.tables.write import unescaped

Names = dict[str, dict[str, str]]  # By column, and then by cell.


def name_column(id_column: str) -> str:
    return f"{id_column}_name"


def read_column_names(
    table: Table, id_column: str, column: str, asked: list[str]
) -> dict[str, str]:
    """By cell, spelt as the `asked` are. A cell may be on many rows, and need have no name."""
    named = table.part(np.asarray(pc.not_equal(table.cells(column), "")))
    refuse_unfit_ids(named, id_column)
    refuse_unfit_ids(named, column)
    cells = unescaped(named.cells(id_column))
    names = unescaped(named.cells(column))
    first_rows = np.asarray(pc.index_in(cells, cells))

    def contradiction(row: int) -> str:
        first = first_rows[row]
        return f"is already called {named.quote(first, column)}, on line {named.lines[first]}"

    named.refuse(np.asarray(pc.not_equal(names, names.take(first_rows))), id_column, contradiction)
    ids = pa.table({id_column: cells})
    ids = respelled(ids, pa.table({id_column: pa.array(asked, pa.string())}))
    return dict(zip(ids[id_column].to_pylist(), names.to_pylist(), strict=True))

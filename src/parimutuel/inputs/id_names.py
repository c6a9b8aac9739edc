"""What the cells of id columns are called, such as Alabama for the location 01.

A table names the cells of `location` in a column `location_name`, as hubs' own tables do.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.checks import listed
from parimutuel.inputs.questions import refuse_unfit_ids, respelled
from parimutuel.inputs.value_column import find_value_column
from parimutuel.tables.table import Table
from parimutuel.tables.write import unescaped

Names = dict[str, dict[str, str]]  # By column, and then by cell.
Cells = dict[str, list[str]]  # For each id column, those that questions have.


def name_column(id_column: str) -> str:
    return f"{id_column}_name"


def read_name_table(table: Table, asked: Cells, column: str | None = None) -> Names:
    """A table that is meant to give names. If it has one id column, `column` may hold them."""
    keys = [key for key in asked if table.match(key)]
    if not keys:
        raise table.fault(f"the table needs an id column, one of {listed(list(asked))}")
    columns = {key: name_column(key) for key in keys if table.match(name_column(key))}
    if column or not columns:
        if len(keys) > 1:
            text = f"the names could be those of any of {listed(keys)}"
            raise table.fault(
                text, advice=f"call their column the likes of {name_column(keys[0])!r}"
            )
        columns = {keys[0]: column or find_value_column(table, keys, ["name"])}
    names = {key: _read_column(table, key, own, asked[key]) for key, own in columns.items()}
    for key, own in columns.items():
        if not names[key]:
            raise table.fault(f"the column {own!r} holds no name", column=own)
    return names


def names_beside(table: Table, asked: Cells) -> Names:
    """Any that a table of other things gives to the asked cells, as a hub's target data may."""
    found = {}
    for key, cells in asked.items():
        column = name_column(key)
        if column not in asked and table.match(key) and table.match(column):
            given = table.part(table.text(column) != "NA")  # As R writes one that is missing.
            names = _read_column(given, key, column, cells)
            if not names.keys().isdisjoint(cells):
                found[key] = names
    return found


def as_columns(names: Names) -> dict[str, list[str]]:
    """A table that reads back the same. Each row names one cell, and leaves the others empty."""
    rows = [
        {key: cell, name_column(key): name}
        for key, own in names.items()
        for cell, name in own.items()
    ]
    headers = [header for key in names for header in (key, name_column(key))]
    return {header: [row.get(header, "") for row in rows] for header in headers}


def _read_column(table: Table, key: str, column: str, asked: list[str]) -> dict[str, str]:
    """By cell, spelt as the asked are. A cell may be on many rows, and need have no name."""
    named = table.part(table.text(column) != "")
    if not len(named):
        return {}
    refuse_unfit_ids(named, key)
    refuse_unfit_ids(named, column)
    given = pa.table({key: unescaped(named.cells(key))})
    cells = respelled(given, pa.table({key: pa.array(asked, pa.string())}))[key]
    names = unescaped(named.cells(column))
    first_rows = np.asarray(pc.index_in(cells, cells))

    def contradiction(row: int) -> str:
        first = first_rows[row]
        return f"is already called {named.quote(first, column)}, on line {named.lines[first]}"

    named.refuse(np.asarray(pc.not_equal(names, names.take(first_rows))), key, contradiction)
    rows = np.unique(first_rows)
    return dict(zip(cells.take(rows).to_pylist(), names.take(rows).to_pylist(), strict=True))

"""The table that says which series are the sums of which."""

from parimutuel.combining.totals.hierarchy import Hierarchy
from parimutuel.core.errors import InputError, note_of
from parimutuel.tables.table import Table

COLUMNS = ["total", "part"]


def read_pairs(table: Table) -> list[tuple[str, str]]:
    totals, parts = (table.filled(table.find(name)).to_pylist() for name in COLUMNS)
    return list(zip(totals, parts, strict=True))


def read_hierarchy(table: Table) -> Hierarchy:
    pairs = read_pairs(table)
    try:
        return Hierarchy.of(pairs)
    except InputError as error:
        raise table.fault(note_of(error).text) from None

"""The table that says which series are the sums of which."""

from parimutuel.combining.totals.hierarchy import Hierarchy
from parimutuel.core.errors import InputError, note_of
from parimutuel.tables.table import Table

COLUMNS = ["total", "part"]
_KEY = "unique_id"


def read_pairs(table: Table) -> list[tuple[str, str]]:
    if _KEY in table.names and not table.match(COLUMNS[0]):
        return _read_matrix(table)
    totals, parts = (table.filled(table.find(name)).to_pylist() for name in COLUMNS)
    return list(zip(totals, parts, strict=True))


def _read_matrix(table: Table) -> list[tuple[str, str]]:
    """As hierarchicalforecast's: a row for each series, with 1 under each leaf that it holds."""
    totals = table.text(_KEY)
    pairs = []
    for leaf in table.names:
        if leaf != _KEY:
            marks = table.numbers(leaf)
            table.refuse((marks != 0) & (marks != 1), leaf, "is neither 0 nor 1")
            pairs += [(total, leaf) for total in totals[marks == 1] if total != leaf]
    return pairs


def read_hierarchy(table: Table) -> Hierarchy:
    pairs = read_pairs(table)
    try:
        return Hierarchy.of(pairs)
    except InputError as error:
        raise table.fault(note_of(error).text) from None

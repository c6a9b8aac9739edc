"""The column that holds what a table says of each id, such as its ceiling or its name."""

from parimutuel.core.checks import listed
from parimutuel.tables.table import Table


def find_value_column(table: Table, id_columns: list[str], usual_names: list[str]) -> str:
    """One with a usual name, or else the only one that is no id. The first name says what it is."""
    ids = [table.match(name) for name in id_columns]
    others = [name for name in table.names if name not in ids]
    usual = [found for name in usual_names if (found := table.match(name)) in others]
    if usual or len(others) == 1:
        return str((usual or others)[0])
    text = f"no column is called {' or '.join(map(repr, usual_names))}"
    if others:
        text += f"; say which of {listed(others)} holds the {usual_names[0]}s"
    raise table.fault(text)

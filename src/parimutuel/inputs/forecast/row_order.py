"""Times for a table that has none, and whose rows the user says are in order."""

import pandas as pd
import pyarrow as pa

from parimutuel.inputs.forecast.keys import read_series
from parimutuel.inputs.forecast.request import Request
from parimutuel.tables.table import Table


def with_row_numbers(table: Table, request: Request) -> tuple[Table, str]:
    """And the new column's name. Each series counts from 1, as does each expert of a long table."""
    apart = [*request.keys, *filter(None, [request.expert, request.level_column])]
    keys, groups = read_series(table, [table.find(name) for name in apart])
    by_group = pd.Series(groups).groupby(groups)
    lengths = by_group.size()
    if lengths.nunique() > 1:
        ends = [lengths.idxmin(), lengths.idxmax()]
        counts = " and ".join(f"{'/'.join(keys[end])!r} has {lengths[end]:,}" for end in ends)
        text = f"{counts} rows, so their order does not show which are of one time"
        raise table.fault(text, advice="add a column of times, and name it with {time}")
    name = "row"
    while table.match(name):
        name += "_"
    return table.with_column(name, pa.array(by_group.cumcount() + 1)), name

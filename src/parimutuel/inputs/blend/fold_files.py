"""One model's files for each fold, as one table."""

import numpy as np
import pyarrow as pa

from parimutuel.core.arrays import Floats
from parimutuel.inputs.blend.repeats import merged
from parimutuel.inputs.features import is_id_name
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table


def join_folds(sources: list[Source], id_names: list[str], options: ReadOptions) -> Source:
    """With ids the rows are put together, and those that repeat are averaged when they are read."""
    first, *others = tables = [read_table(source, id_names, options) for source in sources]
    name = f"{sources[0].name} and {len(others)} more"
    for table in others:
        if set(table.names) != set(first.names):
            raise table.fault(f"its columns are not those of {first.source.name}, another fold")
    guesses = [*map(first.match, id_names), *filter(is_id_name, first.names[:1])]
    id_name = next(filter(None, guesses), None)
    numeric = [name for name in first.names if name != id_name and not first.is_mostly_words(name)]
    if id_name:
        parts = [
            {
                column: table.numbers(column) if column in numeric else table.cells(column)
                for column in first.names
            }
            for table in tables
        ]
        return Source(name, pa.concat_tables(map(pa.table, parts)))

    for table in others:
        if len(table) != len(first):
            text = f"it has other rows than {first.source.name}, another fold, and no ids"
            raise table.fault(text, advice="add a column of ids, and name it with {id}")
    if len(numeric) < len(first.names):
        raise first.fault("with no ids, the files of a model's folds must hold only numbers")
    values = merged(np.stack([_numbers(table, numeric) for table in tables], axis=1))
    if first.is_numbered:
        return Source(name, values)
    return Source(name, pa.table(dict(zip(numeric, values.T, strict=True))))


def _numbers(table: Table, columns: list[str]) -> Floats:
    return np.column_stack([table.numbers(column) for column in columns])

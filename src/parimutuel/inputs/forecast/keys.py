"""The columns that tell a table's rounds apart: its keys and its times."""

import numpy as np
import pandas as pd
import pyarrow as pa

from parimutuel.core.arrays import Integers, Moments, as_numbers
from parimutuel.tables.names import read_names
from parimutuel.tables.table import Table
from parimutuel.tables.write import Column


def ranks(values: Moments) -> Integers:
    """Each value's position among the different ones. It is quick where those are few."""
    return np.asarray(pd.factorize(as_numbers(values), sort=True, use_na_sentinel=False)[0])


def first_rows(positions: Integers) -> Integers:
    """For each position from 0 up, the first row that has it."""
    firsts = np.full(positions.max() + 1, len(positions))
    np.minimum.at(firsts, positions, np.arange(len(positions)))
    return firsts


def read_series(table: Table, names: list[str]) -> tuple[list[tuple[str, ...]], Integers]:
    """The different keys, and each line's position among them."""
    if not names:
        return [()], np.zeros(len(table), np.intp)
    _, series = read_names(table, names[0])
    for name in names[1:]:
        values, codes = read_names(table, name)
        series = ranks(series * len(values) + codes)
    first_lines = first_rows(series)
    columns = [table.encoded(name).take(first_lines).to_pylist() for name in names]
    return list(zip(*columns, strict=True)), series


def key_column(table: Table, name: str, rows: Integers) -> Column:
    """On these rows. Each different cell is held only once."""
    text = table.encoded(name)
    given = text.dictionary
    if table.source.is_frame:
        given = table.typed(name).take(first_rows(np.asarray(text.indices)))
    return _column(table.find(name), given, text, rows)


def time_column(table: Table, name: str, rows: Integers) -> Column:
    """As `key_column`, for one whose times have been read."""
    text = table.encoded(name)
    firsts = first_rows(np.asarray(text.indices))
    return _column(table.find(name), table.typed_times(name, firsts), text, rows)


def _column(name: str, values: pa.Array, text: pa.DictionaryArray, rows: Integers) -> Column:
    codes = text.indices.take(rows)
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    arrays = (pa.DictionaryArray.from_arrays(codes, own) for own in (values, text.dictionary))
    return Column(name, *arrays)

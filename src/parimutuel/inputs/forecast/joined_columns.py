"""The columns of times and keys that several tables' rounds are written with."""

import numpy as np
import pyarrow as pa

from parimutuel.core.arrays import Integers
from parimutuel.inputs.forecast.sheet import Sheet
from parimutuel.tables.header import fold
from parimutuel.tables.write import Column


def common_column(sheets: list[Sheet], name: str, source: Integers) -> Column:
    """In the first sheet's type, or as text if another's cells do not fit it."""
    each = [_column_called(sheet, name) for sheet in sheets]
    text = _stacked([own.text for own in each])
    try:
        values = _stacked([own.values for own in each])
    except pa.ArrowException:
        values = text
    return Column(name, values.take(source), text.take(source))


def _column_called(sheet: Sheet, name: str) -> Column:
    """Empty, if the sheet has none."""
    for column in (*sheet.index, *sheet.carried):
        if fold(column.name) == fold(name):
            return column
    codes = np.zeros(len(sheet.rounds.y), np.int32)
    blanks = (pa.DictionaryArray.from_arrays(codes, own) for own in (pa.nulls(1), pa.array([""])))
    return Column(name, *blanks)


def _stacked(arrays: list[pa.DictionaryArray]) -> pa.DictionaryArray:
    kinds = [own.dictionary.type for own in arrays if own.dictionary.type != pa.null()]
    kind = next(filter(pa.types.is_timestamp, kinds), kinds[0])  # A date would lose the hours.
    offsets = np.cumsum([0, *(len(own.dictionary) for own in arrays)], dtype=np.int32)
    codes = [np.asarray(own.indices) + n for own, n in zip(arrays, offsets, strict=False)]
    cells = pa.concat_arrays([own.dictionary.cast(kind) for own in arrays])
    return pa.DictionaryArray.from_arrays(np.concatenate(codes), cells)

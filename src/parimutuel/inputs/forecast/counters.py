"""Columns that only number the rows, and so are no experts."""

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.inputs.features import is_id_name
from parimutuel.tables.header import fold
from parimutuel.tables.table import Table

_COUNTER_NAMES = {"#", "n", "x", "...1"}  # As spreadsheets and R head the rows' numbers.


def without_counters(table: Table, names: list[str], y: Floats | None) -> list[str]:
    """A column of 1, 2, 3... is an expert only if it is nearer the truth than its mean is."""
    kept = []
    for name in names:
        is_counter = table.is_counter(name)
        is_id = is_id_name(name) and _numbers_the_rows(table, name)
        if is_id or (is_counter and fold(name) in _COUNTER_NAMES):
            table.note(f"left out {name!r}, which numbers the rows.")
        elif is_counter and not _beats_the_mean(table.numbers(name), y):
            text = f"column {name!r} counts the rows, so it is no forecast"
            raise table.fault(text, column=name, advice="leave it out with {ignore}")
        else:
            kept.append(name)
    return kept


def _numbers_the_rows(table: Table, name: str) -> bool:
    """Whether the column holds whole numbers: no two alike, or counting afresh from 0 in parts."""
    cells = table.text(name)
    if len(cells) < 3 or not all(map(str.isdecimal, cells)):
        return False
    if len(set(cells)) == len(cells):
        return True
    counts = cells.astype(float)
    goes_on = np.diff(counts) == 1
    starts_afresh = counts[1:] == 0
    return bool((goes_on | starts_afresh).all())


def _beats_the_mean(forecast: Floats, y: Floats | None) -> bool:
    if y is None or np.isnan(y).all():
        return False
    known = y[~np.isnan(y)]
    own_error = np.nansum(abs(forecast - y))
    error_of_mean = abs(known - known.mean()).sum()
    return bool(own_error < error_of_mean)

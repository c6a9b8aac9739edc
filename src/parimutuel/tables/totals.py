"""Noticing a last row of totals."""

import re
from contextlib import suppress

import numpy as np
import pyarrow.compute as pc

from parimutuel.core.errors import InputError
from parimutuel.tables.table import Table

_LABEL = re.compile(
    r"(?i)((grand|sub) ?)?totals?(\b.*)?|(sum|summe|gesamt|average|avg|mean|all|overall)[:.]?"
)
_DATE = re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}")
_MOST_COLUMNS = 10
_LEAST_ROWS = 5  # In fewer, a row may be a sum by chance.


def refuse_total(table: Table) -> None:
    last = len(table) - 1
    if not last or not table.names or any(_repeats_a_date(table, name) for name in table.names):
        return
    labels = [name for name in table.names if _LABEL.fullmatch(str(table.cell(last, name)))]
    labels = [name for name in labels if _stands_alone(table, name)]
    if labels or _holds_sums(table):
        advice = "pass {skip_footer:1} to leave it out, or {skip_footer:0} to keep it"
        is_last = np.arange(len(table)) == last
        table.refuse(is_last, (labels or table.names)[0], "suggests a row of totals", advice)


def _repeats_a_date(table: Table, name: str) -> bool:
    """Then the last row is one more series of that date, even if it is called Total."""
    above, last = (table.cell(len(table) - back, name) for back in (2, 1))
    return above == last and bool(_DATE.match(str(last)))


def _stands_alone(table: Table, name: str) -> bool:
    cells = table.cells(name)
    return bool(pc.sum(pc.equal(cells, cells[-1])).as_py() == 1)


def _holds_sums(table: Table) -> bool:
    """Whether the last row alone has an empty or wordy first cell, and sums in two columns."""
    first, *others = table.names
    label = table.cell(len(table) - 1, first)
    if len(table) < _LEAST_ROWS or not isinstance(label, str):
        return False
    if re.search(r"\d", label) or not _stands_alone(table, first):
        return False
    n_sums = 0
    for name in others[:_MOST_COLUMNS]:
        with suppress(InputError):
            numbers = table.numbers(name)
            above = numbers[:-1]
            is_sum = np.isclose(np.nansum(above), numbers[-1], rtol=1e-3, atol=0)
            if is_sum and np.count_nonzero(above) > 1:
                n_sums += 1
    n_needed = 2 if len(others) >= 2 else 1
    return n_sums >= n_needed

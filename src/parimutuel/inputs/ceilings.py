"""The most that may be predicted for each series, such as the population of each place.

A table of ceilings has some of a contest's id columns, as text, and then the ceiling.
"""

import numpy as np
import pyarrow as pa

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed
from parimutuel.inputs.questions import positions_in, read_questions, respelled
from parimutuel.inputs.value_column import find_value_column
from parimutuel.tables.table import Table

_USUAL_NAMES = ["ceiling", "population"]


def read_ceilings(table: Table, id_columns: list[str], column: str | None = None) -> pa.Table:
    """`column` holds the ceilings. A series whose cell is empty has none."""
    column = table.find(column) if column else find_value_column(table, id_columns, _USUAL_NAMES)
    keys = [name for name in id_columns if table.match(name) not in {None, column}]
    if not keys:
        text = f"the table needs a column that names the series, one of {listed(id_columns)}"
        raise table.fault(text)
    series = read_questions(table, keys)
    values = table.numbers(column)
    if np.isnan(values).all():
        raise table.fault(f"the column {column!r} holds no ceiling", column=column)
    name = column if "ceiling" in keys else "ceiling"
    return series.append_column(name, pa.array(values)).filter(~np.isnan(values))


def series_columns(ceilings: pa.Table) -> list[str]:
    return list(ceilings.column_names[:-1])


def spelt_as(ceilings: pa.Table, questions: pa.Table) -> pa.Table:
    series = respelled(ceilings.select(series_columns(ceilings)), questions)
    return series.append_column(ceilings.column_names[-1], ceilings.columns[-1])


def ceilings_of(questions: pa.Table, ceilings: pa.Table) -> Floats:
    """For each question; infinite where its series has none."""
    keys = series_columns(ceilings)
    positions = positions_in(ceilings.select(keys), questions.select(keys))
    return np.where(positions < 0, np.inf, ceilings.columns[-1].to_numpy()[positions])


def refuse_above(table: Table, name: str, values: Floats, ceilings: Floats) -> None:
    """`values` were read from this column, and `ceilings` has one for each row too."""

    def reason(row: int) -> str:
        return f"is above {ceilings[row]:,.15g}, the ceiling for its series"

    table.refuse(values > ceilings, name, reason)

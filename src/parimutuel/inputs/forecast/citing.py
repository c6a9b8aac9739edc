"""Finding the cell that a round's truth or forecast came from, to quote it."""

import numpy as np

from parimutuel.core.arrays import Integers
from parimutuel.core.errors import Note
from parimutuel.inputs.forecast.request import Request
from parimutuel.tables.names import read_names
from parimutuel.tables.numbers import is_missing
from parimutuel.tables.table import Table
from parimutuel.targets.reading.experts import Columns
from parimutuel.targets.target import Target


def cite_cell(
    table: Table,
    request: Request,
    target: Target,
    columns: Columns,
    first_lines: Integers,
    round_of: Integers | None,
    round_number: int,
    expert: str | None,
) -> Note:
    """Of several numbers, the one farthest from the round's median, or the least probability."""
    rows = first_lines[[round_number]]
    if round_of is not None:
        rows = np.flatnonzero(round_of == round_number)
    lines = table.take(rows)
    if expert is None:
        return lines.cite(np.argmin(is_missing(lines.cells(request.target))), request.target)

    numbers = {name: lines.numbers(name) for names in columns.names for name in names if name}
    centre = np.nanmedian(list(numbers.values()))
    is_own = np.ones(len(rows), bool)
    if request.expert is None:
        names = columns.names[columns.experts.index(expert)]
    else:  # A long table has one expert on each line.
        names = columns.names[0]
        experts, expert_of = read_names(lines, request.expert)
        is_own = expert_of == experts.index(expert)
    names = [name for name in names if name]
    own = np.where(is_own, [numbers[name] for name in names], np.nan)
    gaps = -own if target.is_bounded else np.abs(own - centre)
    part, row = np.unravel_index(np.nanargmax(gaps), gaps.shape)
    return lines.cite(row, names[part])

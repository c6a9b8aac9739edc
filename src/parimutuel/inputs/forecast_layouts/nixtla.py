"""The frames of Nixtla's libraries: `unique_id`, `ds`, `y`, and from cross-validation `cutoff`."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from parimutuel.inputs.forecast.frames import CUTOFF, Names, free_columns, read_frame
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast.sheet import Sheet
from parimutuel.inputs.forecast.timing import is_stated
from parimutuel.inputs.forecast_layouts import Given
from parimutuel.tables.table import Table

_NAMES = Names(key="unique_id", date="ds", truth="y")
_STEPS = "h"  # How far ahead each of mlforecast's fitted values looks.
_MOST_STEPS = 100_000


def read(given: Given) -> Sheet | None:
    table = given.table
    request = given.request
    if "ds" not in table.names or {"unique_id", CUTOFF}.isdisjoint(table.names):
        return None
    if _STEPS in free_columns(table, request) and _holds_steps(table):
        table = _with_cutoffs(table, request)
        request = replace(request, ignored=[_STEPS, *request.ignored])
    return read_frame(table, request, _NAMES)


def _holds_steps(table: Table) -> bool:
    if table.is_mostly_words(_STEPS):
        return False
    steps = table.numbers(_STEPS)
    return bool(((steps >= 1) & (steps <= _MOST_STEPS) & (steps % 1 == 0)).all())


def _with_cutoffs(table: Table, request: Request) -> Table:
    """Each is `h` of the table's dates before its line's, unless the timing is known otherwise."""
    if CUTOFF in table.names or request.time or is_stated(request):
        return table
    steps = table.numbers(_STEPS).astype(np.intp)
    dates, position = np.unique(table.known_times("ds").values, return_inverse=True)
    if len(dates) < 2:
        return table
    earlier = dates[0] - (dates[1] - dates[0]) * np.arange(steps.max(), 0, -1)
    cutoffs = np.append(earlier, dates)[position + len(earlier) - steps]
    table.note(
        f"took {_STEPS!r} for the steps ahead, and worked out each line's {CUTOFF!r} from it. If "
        "these are fitted values, the models have seen their truths, and every score is too good."
    )
    return table.with_column(CUTOFF, pa.array(cutoffs))

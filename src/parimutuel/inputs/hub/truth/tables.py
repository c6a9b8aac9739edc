"""One table of truths, in the hubverse's standard or as an agency publishes it."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from parimutuel.core.checks import listed
from parimutuel.inputs.hub.config import Hub
from parimutuel.inputs.hub.submissions import encode
from parimutuel.inputs.hub.truth import AS_OF, DATE, VALUE
from parimutuel.inputs.rewritten_ids import are_dates
from parimutuel.tables.table import Table

ORACLE_VALUE = "oracle_value"
OUTPUT_COLUMNS = ("output_type", "output_type_id")
_VALUE_NAMES = (ORACLE_VALUE, "observation", "truth", "value")
_DATE_NAMES = ("target_end_date", "target_date", "date", "time_idx", "truth_date", "time")


def as_frame(hub: Hub, table: Table, from_path: dict[str, str]) -> pd.DataFrame:
    """One of a `Truth`'s frames. `from_path` holds what the file's path says of other columns."""
    from_path = {name: cell for name, cell in from_path.items() if name not in table.names}
    date_column = find_hub_date(hub, table, from_path)
    kept_as_text = {*hub.values, *OUTPUT_COLUMNS}
    value_column = find_value_column(table, {*kept_as_text, date_column})
    frame = pd.DataFrame({VALUE: table.numbers(value_column)})
    for name in [*table.names, *from_path]:
        if name in {date_column, "as_of"}:
            days = np.resize(read_days(table, name, from_path.get(name)), len(frame))
            frame[DATE if name == date_column else AS_OF] = days.astype("M8[us]")
        elif name in from_path:
            frame[name] = hub.spell(name, from_path[name])
        elif name in kept_as_text:
            texts, codes = encode(table, name, partial(hub.spell, name))
            frame[name] = pd.Categorical.from_codes(codes, texts)
    return frame


def find_value_column(table: Table, others: Collection[str | None]) -> str:
    """By its name, or as the only column of numbers. `others` are those that have another use."""
    free = [name for name in table.names if name not in others and name != "as_of"]
    for name in _VALUE_NAMES:
        if (column := table.match(name)) and column in free:
            return column
    numeric = [
        name
        for name in free
        if not (table.is_empty(name) or table.is_mostly_words(name) or _holds_dates(table, name))
    ]
    if len(numeric) == 1:
        table.note(f"took the column {numeric[0]!r} as the truth.")
        return numeric[0]
    text = "the table has no column 'observation' or 'value'"
    if numeric:
        text += f", and the truth could be any of {listed(numeric)}"
    raise table.fault(text, advice="give the truth's column one of those names")


def find_hub_date(hub: Hub, table: Table, from_path: Collection[str] = ()) -> str | None:
    """The column of the date that was observed."""
    own_names = [hub.truth_date, hub.target_date]
    if in_path := [name for name in (*own_names, *_DATE_NAMES) if name in from_path]:
        return in_path[0]
    # Beside a horizon, or a date forecast, a round's date means the round.
    has_rounds = "horizon" in [*table.names, *from_path] or hub.target_date is not None
    return find_date_column(table, own_names, hub.origin_columns if has_rounds else ())


def find_date_column(
    table: Table, own_names: Iterable[str | None], others: Collection[str]
) -> str | None:
    """By its name, or as the only column of dates. `others` are those that have another use."""
    free = [name for name in table.names if name not in {*others, "as_of", "output_type_id"}]
    for name in filter(None, [*own_names, *_DATE_NAMES]):
        if (column := table.match(name)) and (column in free or name not in _DATE_NAMES):
            return column
    dated = [name for name in free if _holds_dates(table, name)]
    return dated[0] if len(dated) == 1 else None


def _holds_dates(table: Table, name: str) -> bool:
    return are_dates(table.cells(name, 1).to_pylist())


def read_days(
    table: Table, name: str, from_path: str | None = None
) -> NDArray[np.datetime64] | np.datetime64:
    """A column's dates, or the one that the file's path gives it."""
    if from_path is not None:
        with suppress(ValueError):
            return np.datetime64(from_path, "D")
    else:
        times = table.times(name).values
        if times.dtype.kind == "M":
            return times.astype("M8[D]")
        if np.isnan(times).all():
            return np.datetime64("NaT", "D")
    raise table.fault(f"{name!r} must hold dates such as 2024-01-31", column=name)

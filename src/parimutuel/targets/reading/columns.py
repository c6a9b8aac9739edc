"""Which columns of one model's table hold its predictions."""

import re
from itertools import count, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import listed, plural
from parimutuel.tables.header import fold
from parimutuel.tables.names import find_name
from parimutuel.tables.numbers import is_missing
from parimutuel.tables.table import Table
from parimutuel.targets.reading.affixes import is_bookkeeping, is_truth_name, pairing_key
from parimutuel.targets.reading.schema import Schema

_FEW_VALUES = 20  # A column of no more whole numbers than this may be a code, such as a fold.
_INSPECTED_ROWS = 1000
_INFINITIES = [
    sign + word for sign in ("", "+", "-") for word in ("inf", "Inf", "INF", "Infinity", "∞")
]


def only_candidates(table: Table, schema: Schema, columns: list[str]) -> Schema:
    """The schema, ignoring all but these columns and the truth's."""
    kept = {*columns, table.match(schema.truth)}
    return schema.ignoring([name for name in table.names if name not in kept])


def offered_columns(table: Table, schema: Schema) -> list[str]:
    """All that an entrant's table has, besides the ids."""
    return [name for name in table.names if name not in {schema.id, *schema.ignored}]


def candidates(table: Table, schema: Schema) -> list[str]:
    """The columns that may be predictions. Folds and truths are, only if nothing else is."""
    taken = {fold(name) for name in (schema.id, *schema.ignored)}
    names = [name for name in table.names if fold(name) not in taken]
    names = [name for name in names if not is_old_index(table, name)]
    outcomes = schema.target.outcomes

    def is_copy_of_truth(name: str) -> bool:
        return is_truth_name(name) and fold(name) != fold(schema.truth)

    def is_outcome(name: str) -> bool:
        return find_name(name, outcomes) is not None

    for is_spare in (is_bookkeeping, is_copy_of_truth):
        rest = [name for name in names if not is_spare(name) or is_outcome(name)]
        names = rest or names
    return names


def choose_columns(table: Table, schema: Schema, usual_column: str | None) -> list[str]:
    """A column named after the truth is the prediction only if no other column can be."""
    taken = {fold(name) for name in (schema.id, schema.truth, *schema.ignored)}
    columns = [name for name in table.names if fold(name) not in taken]
    remarks = table.remarks(columns)
    columns = [name for name in columns if name not in remarks and not is_old_index(table, name)]
    if schema.target.outcomes and len(columns) > 1:
        return columns

    usual = table.match(usual_column) if usual_column else None
    if usual:
        return [usual]

    truth_column = table.match(schema.truth)
    if truth_column and _may_be_prediction(table, truth_column, columns, schema):
        columns.append(truth_column)
    if not columns:
        raise table.fault("the table has no column of predictions")
    if len(columns) > 1:
        text = f"there must be one column of predictions, not {listed(columns)}"
        raise table.fault(text, advice="leave the others out with {ignore}")
    return columns


def is_old_index(table: Table, name: str) -> bool:
    """What pandas' `reset_index` and Polars' `with_row_index` leave behind."""
    return name in {"index", "level_0"} and table.is_counter(name)


def _may_be_prediction(table: Table, truth_column: str, others: list[str], schema: Schema) -> bool:
    """Whether the column named after the truth may hold predictions, beside these others."""
    if fold(truth_column) in map(fold, schema.ignored):
        return False
    if is_missing(table.cells(truth_column)).all():
        return False
    return len(others) != 1 or not _could_be_truth(table, truth_column, others[0], schema)


def _could_be_truth(table: Table, truth_column: str, other: str, schema: Schema) -> bool:
    """Whether these look like a truth and its prediction, not like a prediction and its fold."""
    if is_bookkeeping(other):
        return False
    truth_cells = _first_distinct_cells(table, truth_column)
    classes = schema.target.outcomes
    if classes:
        return all(find_name(cell, classes) is not None for cell in truth_cells if cell)
    other_cells = _first_distinct_cells(table, other)
    other_is_code = len(other_cells) <= _FEW_VALUES and all(map(str.isdecimal, other_cells))
    return not other_is_code or len(truth_cells) <= _FEW_VALUES


def _first_distinct_cells(table: Table, name: str) -> list[str]:
    cells = table.cells(name, _INSPECTED_ROWS)
    return list(cells.filter(~is_missing(cells)).unique().to_pylist())


def name_numbered_columns(table: Table, schema: Schema) -> tuple[Table, list[str]]:
    """The table with numbered columns named after the outcomes; and the candidates."""
    columns = candidates(table, schema)
    outcomes = schema.target.array_order
    numbered = _numbered_run(columns)
    numbers = [str(k) for k in range(len(numbered))]
    if len(numbered) < 2 or _are_all_among(outcomes, numbers):
        return table, columns
    if len(numbered) != len(outcomes):
        if table.is_numbered:
            text = f"the array has {len(columns)} columns, but should have one for each of"
            raise table.fault(f"{text} {listed(outcomes)}")
        return table, columns
    if _are_all_among(outcomes, columns):  # The classes themselves are called so.
        return table, columns

    table.note(f"took the numbered columns for {listed(outcomes)}, in that order.")
    unchanged = {name: name for name in table.names if name not in numbered}
    renamed = dict(zip(outcomes, numbered, strict=True))
    other_columns = [name for name in columns if name not in numbered]
    return table.select(unchanged | renamed), [*other_columns, *outcomes]


def _are_all_among(wanted: list[str], names: list[str]) -> bool:
    return all(find_name(name, names) is not None for name in wanted)


def _numbered_run(columns: list[str]) -> list[str]:
    """The likes of `pred_0`, `pred_1`, ..., in order, if there is one such run."""
    prefixes = [name[:-1] for name in columns if re.fullmatch(r"(.*\D)?0", name)]
    if len(prefixes) != 1:
        return []
    run = (f"{prefixes[0]}{k}" for k in count())
    return list(takewhile(lambda name: name in columns, run))


def columns_for(target: str, columns: list[str]) -> list[str]:
    """Beside `height_pred`, `height` is the truth."""
    alike = [name for name in columns if pairing_key(name) == pairing_key(target)]
    with_affix = [name for name in alike if fold(name) != fold(target)]
    return with_affix or alike


def finite_numbers(table: Table, column: str) -> Floats:
    """NaN in place of an infinity, which `Table.numbers` would refuse."""
    cells = table.typed(column)
    if pa.types.is_floating(cells.type):
        is_infinite = pc.is_inf(pc.cast(cells, pa.float64()))
    elif pa.types.is_string(cells.type):
        is_infinite = pc.is_in(cells, pa.array(_INFINITIES))
    else:
        return table.numbers(column)
    n_infinite = pc.sum(is_infinite).as_py()
    if n_infinite:
        first_row = pc.index(is_infinite, True).as_py()
        table.note(f"left out {plural(n_infinite, 'infinite value')}.", first_row, column=column)
        table = table.with_columns({column: pc.if_else(is_infinite, None, cells)})
    return table.numbers(column)


def read_each(table: Table, outcomes: list[str], columns: list[str]) -> tuple[Floats, list[str]]:
    """A number for each outcome, from the one column that is named after it; and those columns."""
    used = []
    for outcome in outcomes:
        alike = columns_for(outcome, columns)
        if len(alike) != 1:
            text = f"there must be one column for {outcome!r}, among {listed(columns)}"
            raise table.fault(text, column=outcome)
        used.append(alike[0])
    values = np.column_stack([finite_numbers(table, name) for name in used])
    return without_partial_rows(table, values), used


def without_partial_rows(table: Table, values: Floats) -> Floats:
    gaps = np.isnan(values)
    is_partial = np.asarray(gaps.any(axis=1) & ~gaps.all(axis=1))
    if is_partial.any():
        text = f"left out {plural(is_partial.sum(), 'row')} with only some of the numbers."
        table.note(text, is_partial.argmax())
    return np.where(is_partial[:, None], np.nan, values)


def refuse_partial_rows(table: Table, values: Floats, columns: list[str]) -> None:
    gaps = np.isnan(values)
    abstains = gaps.all(axis=1)
    for name, is_gap in zip(columns, gaps.T, strict=True):
        table.refuse(is_gap & ~abstains, name, "is missing; to abstain, leave the whole row empty")

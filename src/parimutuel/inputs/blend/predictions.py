"""One table of predictions, read against a schema.

Whether it is accepted depends on the table and the schema alone: not on any other model's table,
and not on any row's truth.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import find_improbable, is_improbable, listed
from parimutuel.core.errors import InputError, raise_together
from parimutuel.inputs.blend.affixes import is_bookkeeping
from parimutuel.inputs.labels import UNNAMED_COLUMN, find_named, find_yes, without_prefix
from parimutuel.inputs.names import find_name, is_word, name_key
from parimutuel.tables.header import fold
from parimutuel.tables.numbers import is_missing
from parimutuel.tables.table import Table

_FEW_VALUES = 20  # A column of no more whole numbers than this may be a code, such as a fold.
_INSPECTED_ROWS = 1000


@dataclass(frozen=True)
class Schema:
    """What a table of predictions holds: probabilities of `classes`, or else one number a row.

    If `is_open`, a table may add classes of its own. `n_known` counts those that came before any
    table did; if there are two, a single column is for one of them.
    """

    id: str
    target: str
    classes: list[str] | None = None
    positive: str | None = None
    ignored: list[str] = field(default_factory=list)
    is_open: bool = False
    n_known: int | None = None
    targets: list[str] = field(default_factory=list)  # If there are several, each a number.
    # Each variable's values, or None for a label, if `targets` are their columns of probabilities.
    variables: dict[str, list[str] | None] | None = None
    grades: list[int] | None = None  # Each class's rank, if a number may stand for a class.

    @property
    def known_classes(self) -> list[str]:
        """Those that came before any table added its own."""
        return (self.classes or [])[: self.n_known]

    @property
    def is_binary(self) -> bool:
        return len(self.known_classes) == 2


class Predictions(NamedTuple):
    """`values` has a row for each of the table's, and a column for each of `classes`, if any."""

    values: Floats
    classes: list[str] | None
    columns: list[str]


def read_predictions(table: Table, schema: Schema, usual_column: str | None = None) -> Predictions:
    """`usual_column` is where the same model's predictions were in an earlier table."""
    columns = choose_columns(table, schema, usual_column)
    if schema.classes is None:
        return Predictions(table.numbers(columns[0]), None, columns)
    if len(columns) == 1 and schema.is_binary:
        return _read_lone_probability(table, columns[0], schema)
    return _read_classes(table, columns, schema)


def array_order(schema: Schema) -> list[str]:
    """What numbered columns stand for: the classes as scikit-learn sorts them, or the targets."""
    if not schema.classes:
        return schema.targets
    if any(map(is_word, schema.classes)):
        return sorted(schema.classes)
    return sorted(schema.classes, key=name_key)


def choose_columns(table: Table, schema: Schema, usual_column: str | None) -> list[str]:
    """A column named after the target is the prediction only if no other column can be."""
    taken = {fold(name) for name in (schema.id, schema.target, *schema.ignored)}
    columns = [name for name in table.names if fold(name) not in taken]
    remarks = table.remarks(columns)
    columns = [name for name in columns if name not in remarks and not is_old_index(table, name)]
    if schema.classes and len(columns) > 1:
        return columns

    usual = table.match(usual_column) if usual_column else None
    if usual:
        return [usual]

    target_column = table.match(schema.target)
    if target_column and _may_be_prediction(table, target_column, columns, schema):
        columns.append(target_column)
    if not columns:
        raise table.fault("the table has no column of predictions")
    if len(columns) > 1:
        text = f"there must be one column of predictions, not {listed(columns)}"
        raise table.fault(text, advice="leave the others out with {ignore}")
    return columns


def is_old_index(table: Table, name: str) -> bool:
    """What pandas' `reset_index` and Polars' `with_row_index` leave behind."""
    return name in {"index", "level_0"} and table.is_counter(name)


def _may_be_prediction(table: Table, target_column: str, others: list[str], schema: Schema) -> bool:
    """Whether the column named after the target may hold predictions, beside these others."""
    if fold(target_column) in map(fold, schema.ignored):
        return False
    if is_missing(table.cells(target_column)).all():
        return False
    return len(others) != 1 or not _could_be_truth(table, target_column, others[0], schema)


def _could_be_truth(table: Table, target_column: str, other: str, schema: Schema) -> bool:
    """Whether these look like a truth and its prediction, not like a prediction and its fold."""
    if is_bookkeeping(other):
        return False
    target_cells = _first_distinct_cells(table, target_column)
    if schema.classes:
        return all(find_name(cell, schema.classes) is not None for cell in target_cells if cell)
    other_cells = _first_distinct_cells(table, other)
    other_is_code = len(other_cells) <= _FEW_VALUES and all(map(str.isdecimal, other_cells))
    return not other_is_code or len(target_cells) <= _FEW_VALUES


def _first_distinct_cells(table: Table, name: str) -> list[str]:
    cells = table.cells(name, _INSPECTED_ROWS)
    return list(cells.filter(~is_missing(cells)).unique().to_pylist())


def _read_lone_probability(table: Table, column: str, schema: Schema) -> Predictions:
    """One column for two classes: the other class has the rest."""
    own_class = _class_of_lone_column(table, column, schema)
    probabilities = table.numbers(column)
    is_outside = (probabilities < 0) | (probabilities > 1)
    table.refuse(is_outside, column, "is not a probability (are these logits?)")

    values = np.zeros((len(table), len(schema.classes or [])))
    values[:, own_class] = probabilities
    values[:, 1 - own_class] = 1 - probabilities
    values[np.isnan(probabilities)] = np.nan
    return Predictions(values, schema.classes, [column])


def _class_of_lone_column(table: Table, column: str, schema: Schema) -> int:
    """The class whose probability a single column holds."""
    classes = schema.known_classes
    named = find_named(column, classes)
    positive = None if schema.positive is None else find_name(schema.positive, classes)
    if named is not None and column != UNNAMED_COLUMN:
        if positive is not None and positive != named:
            text = f"the column {column!r} is not for the class {schema.positive!r}"
            raise table.fault(text, column=column, advice="see {positive}")
        return named
    if positive is not None:
        return positive
    # The header 0 may be no name, or that of the class 0. Only the caller can settle which.
    yes = find_name(find_yes(classes) or "", classes)
    if named is None and yes is not None:
        return yes
    raise table.fault(
        f"there is one column of probabilities, {column!r}, for the classes {listed(classes)}",
        column=column,
        advice="say with {positive} which class it is for",
    )


def _read_classes(table: Table, columns: list[str], schema: Schema) -> Predictions:
    """A column for each class."""
    classes = _with_own_classes(table, columns, schema)
    places = _places(table, columns, classes)
    # Column by column in memory, since checks along short rows are slow otherwise.
    values = np.zeros((len(table), len(classes)), order="F")
    for name, k in zip(columns, places, strict=True):
        values[:, k] = table.numbers(name)

    missing = np.isnan(values)[:, places]
    abstains = missing.all(axis=1)
    for name, gaps in zip(columns, missing.T, strict=True):
        table.refuse(gaps & ~abstains, name, "is missing; to abstain, leave the whole row empty")
    values[abstains] = np.nan

    absent = [label for k, label in enumerate(classes) if k not in places]
    _refuse_improbable(table, values, dict(zip(columns, places, strict=True)), absent)
    if absent:
        table.note(f"no column for {listed(absent)}, taken as probability 0.")
    totals = values.sum(axis=1)[:, None]
    return Predictions(np.divide(values, totals, order="C"), classes, columns)


def _refuse_improbable(
    table: Table, values: Floats, places: dict[str, int], absent: list[str]
) -> None:
    """`places` gives each column's class, and `absent` the classes that have no column."""

    def fault(row: int) -> InputError:
        _, reason = find_improbable(values[row : row + 1]) or ((), "")
        hint = _likely_cause(values[row], absent)
        outside = [name for name, k in places.items() if not 0 <= values[row, k] <= 1]
        column = outside[0] if outside else None
        return table.fault(f"the probabilities {reason}{hint}", row, column=column)

    raise_together(fault(int(row)) for row in np.flatnonzero(is_improbable(values)))


def _likely_cause(row: Floats, absent: list[str]) -> str:
    """The end of the message about a row that is not one of probabilities."""
    if absent:
        return f"; there is no column for {listed(absent)}"
    if not (row >= 0).all():
        return ""
    return " (are they logits or scores?)" if row.any() else " (was a fold left at zero?)"


def _with_own_classes(table: Table, columns: list[str], schema: Schema) -> list[str]:
    """Further columns are classes if, with those of all the known ones, they add up to 1."""
    classes = schema.classes or []
    labels = without_prefix(columns, classes)
    own = [label for label in labels if find_name(label, classes) is None]
    has_all_known = all(find_name(label, labels) is not None for label in schema.known_classes)
    if not (schema.is_open and own and has_all_known):
        return classes
    values = np.column_stack([table.numbers(name) for name in columns])
    return classes if find_improbable(values) else classes + own


def _places(table: Table, columns: list[str], classes: list[str]) -> list[int]:
    """Each column's class."""
    places = [find_name(name, classes) for name in without_prefix(columns, classes)]
    unknown = [name for name, k in zip(columns, places, strict=True) if k is None]
    if unknown:
        raise table.fault(
            f"unknown class {listed(unknown)}; the classes are {listed(classes)}.",
            column=unknown[0],
            advice="Leave other columns out with {ignore}",
        )
    if len(set(places)) < len(places):
        raise table.fault(f"two of the columns {listed(columns)} are the same class")
    return [k for k in places if k is not None]

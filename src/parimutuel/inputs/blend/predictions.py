"""One table of predictions, read against a schema.

Whether it is accepted depends on the table and the schema alone: not on any other model's table,
and not on any row's truth.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import find_improbable, is_improbable, listed
from parimutuel.core.errors import InputError, raise_together
from parimutuel.inputs.blend.affixes import is_bookkeeping
from parimutuel.inputs.labels import find_named, find_yes, without_prefix
from parimutuel.inputs.names import find_name, name_key
from parimutuel.tables.header import fold
from parimutuel.tables.numbers import is_missing
from parimutuel.tables.table import Table

_FEW_VALUES = 20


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
    variables: dict[str, Any] | None = None  # If `targets` are their columns of probabilities.
    grades: list[int] | None = None  # Each class's rank, if a number may stand for a class.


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
    known = schema.classes[: schema.n_known]
    if len(columns) > 1 or len(known) != 2:
        return _read_classes(table, columns, schema)
    values, k = np.zeros((len(table), len(schema.classes))), _positive(table, columns[0], schema)
    values[:, k] = table.numbers(columns[0])
    values[:, 1 - k] = 1 - values[:, k]
    values[np.isnan(values[:, k])] = np.nan
    is_outside = (values[:, k] < 0) | (values[:, k] > 1)
    table.refuse(is_outside, columns[0], "is not a probability (are these logits?)")
    return Predictions(values, schema.classes, columns)


def array_order(schema: Schema) -> list[str]:
    """What numbered columns stand for: the classes as scikit-learn sorts them, or the targets."""
    classes = schema.classes or []
    if any(isinstance(name_key(it), str) for it in classes):
        return sorted(classes)
    return sorted(classes, key=name_key) or schema.targets


def choose_columns(table: Table, schema: Schema, usual_column: str | None) -> list[str]:
    """A column named after the target is the prediction only if no other column can be."""
    ignored = set(map(fold, schema.ignored))
    taken = {fold(schema.id), fold(schema.target), *ignored}
    columns = [name for name in table.names if fold(name) not in taken]
    remarks = table.remarks(columns) + [name for name in columns if is_old_index(table, name)]
    columns = [name for name in columns if name not in remarks]
    if schema.classes and len(columns) > 1:
        return columns
    if usual_column and (found := table.match(usual_column)):
        return [found]
    namesake = table.match(schema.target)
    is_given = namesake and fold(namesake) not in ignored
    if namesake and is_given and not is_missing(table.cells(namesake)).all():  # noqa: SIM102
        if len(columns) != 1 or not _could_be_truth(table, namesake, columns[0], schema):
            columns.append(namesake)
    if not columns:
        raise table.fault("the table has no column of predictions")
    if len(columns) > 1:
        text = f"there must be one column of predictions, not {listed(columns)}"
        raise table.fault(text, advice="leave the others out with {ignore}")
    return columns


def is_old_index(table: Table, name: str) -> bool:
    """What pandas' `reset_index` and Polars' `with_row_index` leave behind."""
    return name in {"index", "level_0"} and table.is_counter(name)


def _could_be_truth(table: Table, namesake: str, other: str, schema: Schema) -> bool:
    """Whether these look like a truth and its prediction, not like a prediction and its fold."""
    if is_bookkeeping(other):
        return False
    spellings = _first_spellings(table, namesake)
    if schema.classes:
        return all(find_name(it, schema.classes) is not None for it in spellings if it)
    others = _first_spellings(table, other)
    is_code = len(others) <= _FEW_VALUES and all(it.isdecimal() for it in others)
    return not is_code or len(spellings) <= _FEW_VALUES


def _first_spellings(table: Table, name: str) -> list[Any]:
    cells = table.cells(name, 1000)
    return list(cells.filter(~is_missing(cells)).unique().to_pylist())


def _read_classes(table: Table, columns: list[str], schema: Schema) -> Predictions:
    classes = _with_own_classes(table, columns, schema)
    places = _places(table, columns, classes)
    values = np.zeros((len(table), len(classes)), order="F")  # Checks of short rows are slow in C.
    for name, k in zip(columns, places, strict=True):
        values[:, k] = table.numbers(name)
    missing = np.isnan(values)[:, places]
    abstains = missing.all(axis=1)
    for name, gaps in zip(columns, missing.T, strict=True):
        table.refuse(gaps & ~abstains, name, "is missing; to abstain, leave the whole row empty")
    values[abstains] = np.nan
    absent = [label for k, label in enumerate(classes) if k not in places]

    def fault(row: Any) -> InputError:
        _, reason = find_improbable(values[row : row + 1]) or ((), "")
        outside = [
            name for name, k in zip(columns, places, strict=True) if not 0 <= values[row, k] <= 1
        ]
        hint = f"; there is no column for {listed(absent)}" if absent else ""
        if not absent and (values[row] >= 0).all():
            is_zero = not values[row].any()
            hint = " (was a fold left at zero?)" if is_zero else " (are they logits or scores?)"
        return table.fault(
            f"the probabilities {reason}{hint}", row, column=next(iter(outside), None)
        )

    raise_together(map(fault, np.flatnonzero(is_improbable(values))))
    if absent:
        table.note(f"no column for {listed(absent)}, taken as probability 0.")
    return Predictions(np.divide(values, values.sum(axis=1)[:, None], order="C"), classes, columns)


def _with_own_classes(table: Table, columns: list[str], schema: Schema) -> list[str]:
    """Further columns are classes if, with those of all the known ones, they add up to 1."""
    classes = schema.classes or []
    labels = without_prefix(columns, classes)
    own = [label for label in labels if find_name(label, classes) is None]
    has_known = all(find_name(label, labels) is not None for label in classes[: schema.n_known])
    if not (schema.is_open and own and has_known):
        return classes
    values = np.column_stack([table.numbers(name) for name in columns])
    return classes if find_improbable(values) else classes + own


def _places(table: Table, columns: list[str], classes: list[str]) -> list[int]:
    """Each column's class."""
    places = [find_name(name, classes) for name in without_prefix(columns, classes)]
    if unknown := [name for name, k in zip(columns, places, strict=True) if k is None]:
        raise table.fault(
            f"unknown class {listed(unknown)}; the classes are {listed(classes)}.",
            column=unknown[0],
            advice="Leave other columns out with {ignore}",
        )
    if len(set(places)) < len(places):
        raise table.fault(f"two of the columns {listed(columns)} are the same class")
    return [k for k in places if k is not None]


def _positive(table: Table, column: str, schema: Schema) -> int:
    """The class whose probability a single column holds."""
    classes = (schema.classes or [])[:2]
    named = find_named(column, classes)
    given = None if schema.positive is None else find_name(schema.positive, classes)
    # A frame of one unnamed column is saved under the header 0, whatever it holds.
    if named is not None and column != "0":
        if given not in {None, named}:
            text = f"the column {column!r} is not for the class {schema.positive!r}"
            raise table.fault(text, column=column, advice="see {positive}")
        return named
    if given is not None:
        return given
    usual = find_name(find_yes(classes) or "", classes)
    if named is None and usual is not None:
        return usual
    raise table.fault(
        f"there is one column of probabilities, {column!r}, for the classes {listed(classes)}",
        column=column,
        advice="say with {positive} which class it is for",
    )

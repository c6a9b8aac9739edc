"""One table of class probabilities: a column for each class, or one column for two."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import find_improbable, is_improbable, listed
from parimutuel.core.errors import InputError, raise_together
from parimutuel.tables.labels import UNNAMED_COLUMN, find_named, find_yes, without_prefix
from parimutuel.tables.names import find_name
from parimutuel.tables.table import Table
from parimutuel.targets.reading.columns import choose_columns, refuse_partial_rows
from parimutuel.targets.reading.schema import ModelTable, Reading, Schema

if TYPE_CHECKING:
    from parimutuel.targets.kinds.classes import Classes


def read_probabilities(
    target: "Classes", table: Table, schema: Schema, usual_column: str | None = None
) -> ModelTable:
    """`usual_column` is where the same model's predictions were in an earlier table."""
    columns = choose_columns(table, schema, usual_column)
    if len(columns) == 1 and target.is_binary:
        return _read_lone_probability(table, columns[0], target)
    return _read_each_class(table, columns, target, schema)


def _read_lone_probability(table: Table, column: str, target: "Classes") -> ModelTable:
    """One column for two classes: the other class has the rest."""
    own_class = _class_of_lone_column(table, column, target)
    probabilities = table.numbers(column)
    is_outside = (probabilities < 0) | (probabilities > 1)
    table.refuse(is_outside, column, "is not a probability (are these logits, ranks or sums?)")

    values = np.zeros((len(table), len(target.classes)))
    values[:, own_class] = probabilities
    values[:, 1 - own_class] = 1 - probabilities
    values[np.isnan(probabilities)] = np.nan
    return ModelTable(values, [column], Reading(column, "probabilities"))


def _class_of_lone_column(table: Table, column: str, target: "Classes") -> int:
    """The class whose probability a single column holds."""
    classes = target.known_classes
    named = find_named(column, classes)
    positive = None if target.positive is None else find_name(target.positive, classes)
    if named is not None and column != UNNAMED_COLUMN:
        if positive is not None and positive != named:
            text = f"the column {column!r} is not for the class {target.positive!r}"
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


def _read_each_class(
    table: Table, columns: list[str], target: "Classes", schema: Schema
) -> ModelTable:
    """A column for each class."""
    classes = _with_own_classes(table, columns, target) if schema.is_held_out else target.classes
    places = _places(table, columns, classes)
    # Column by column in memory, since checks along short rows are slow otherwise.
    values = np.zeros((len(table), len(classes)), order="F")
    for name, k in zip(columns, places, strict=True):
        values[:, k] = table.numbers(name)

    if np.isnan(values).any():
        refuse_partial_rows(table, values[:, places], columns)
        values[np.isnan(values[:, places[0]])] = np.nan

    absent = [label for k, label in enumerate(classes) if k not in places]
    _refuse_improbable(table, values, dict(zip(columns, places, strict=True)), absent)
    if absent:
        table.note(f"no column for {listed(absent)}, taken as probability 0.")
    totals = values.sum(axis=1)[:, None]
    probabilities = np.divide(values, totals, order="C")
    reading = Reading(None, "probabilities")
    in_class_order = [name for _, name in sorted(zip(places, columns, strict=True))]
    return ModelTable(probabilities, in_class_order, reading, replace(target, classes=classes))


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


def _with_own_classes(table: Table, columns: list[str], target: "Classes") -> list[str]:
    """Further columns are classes if, with those of all the known ones, they add up to 1."""
    classes = target.classes
    labels = without_prefix(columns, classes)
    own = [label for label in labels if find_name(label, classes) is None]
    has_all_known = all(find_name(label, labels) is not None for label in target.known_classes)
    if not (own and has_all_known):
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

"""An entrant's table of classes: the template, however much of it was filled in."""

from dataclasses import replace
from typing import TYPE_CHECKING

from parimutuel.core.checks import listed
from parimutuel.tables.labels import without_prefix
from parimutuel.tables.names import find_name
from parimutuel.tables.table import Table
from parimutuel.targets.kinds.classes import forms
from parimutuel.targets.kinds.classes.columns import read_probabilities
from parimutuel.targets.reading.columns import offered_columns
from parimutuel.targets.reading.schema import ModelTable, Schema

if TYPE_CHECKING:
    from parimutuel.targets.kinds.classes import Classes


def read_entrant_classes(target: "Classes", table: Table, schema: Schema) -> ModelTable:
    offered = offered_columns(table, schema)
    filled = [name for name in offered if not table.is_empty(name)]
    if len(filled) != 1:
        return read_probabilities(target, table, schema)

    (column,) = filled
    own_class = _class_in_template(column, offered, target.classes)
    if target.holds_labels(table, column):
        are_also_probabilities = forms.are_zero_and_one(table, column)
        if schema.takes_labels and not (own_class and are_also_probabilities):
            return forms.read_labels(table, column, target.classes)
        is_for_a_class = target.is_binary or find_name(column, target.classes) is not None
        if not (are_also_probabilities and is_for_a_class):
            text = (
                f"the column {column!r} holds classes, but this contest scores probabilities; "
                f"give the probability of each of {listed(target.classes)} in a column of that name"
            )
            raise table.fault(text, column=column)
        table.note(
            f"took the 0s and 1s in {column!r} as certainties, since probabilities are scored."
        )

    if own_class and target.is_binary:  # The column that was left empty has the rest.
        target = replace(target, positive=own_class)
        schema = schema.ignoring([name for name in offered if name != column])
    return read_probabilities(target, table, schema)


def _class_in_template(column: str, offered: list[str], classes: list[str]) -> str | None:
    """The class that a column is for, if it is one of several that are all named for classes."""
    places = [find_name(name, classes) for name in without_prefix(offered, classes)]
    place = places[offered.index(column)]
    if place is None or None in places or len(offered) == 1:
        return None
    return classes[place]

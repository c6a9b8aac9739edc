"""Experts' probabilities in a table of forecasts: of each class, or of one event."""

from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import SUM_TOLERANCE, find_improbable, listed
from parimutuel.tables.labels import (
    UNNAMED_COLUMN,
    find_named,
    find_yes,
    read_labels,
    without_prefix,
)
from parimutuel.tables.names import find_name
from parimutuel.tables.table import Table
from parimutuel.targets.reading.experts import (
    Columns,
    Forecasts,
    arrange,
    one_each,
    read_forecasts,
    refuse_forecasts,
    refuse_partial_forecasts,
    require_all_parts,
    split_off,
)


class ClassForecasts(NamedTuple):
    """An event has one column for each expert, and two classes, of which it is the second."""

    values: Floats
    y: Floats
    columns: Columns


def read_class_forecasts(given: Forecasts) -> ClassForecasts:
    table = given.table
    labels, positions = read_labels(table, given.truth)
    columns: Columns | None = None
    if not given.is_long:
        columns = _by_class(table, given.names, labels)
    elif len(given.names) > 1:
        columns = Columns([""], given.names, [given.names])

    # A line with no truth has the position -1, and so takes the last entry of each array below.
    if columns is None:
        columns = one_each(given.names)
        event = _find_event(given, labels)
        outcomes = [int(k == event) for k in range(len(labels))]
    else:
        classes = without_prefix(columns.parts, labels)
        places = [find_name(label, classes) for label in labels]
        is_unknown = np.array([*(k is None for k in places), False])[positions]
        table.refuse(is_unknown, given.truth, f"is not one of the classes {listed(classes)}")
        outcomes = [k for k in places if k is not None]
    y = np.array([*outcomes, np.nan])[positions]
    return ClassForecasts(_read_probabilities(given, columns), y, columns)


def _read_probabilities(given: Forecasts, columns: Columns) -> Floats:
    table = given.table
    values = read_forecasts(given, columns)
    refuse_partial_forecasts(table, values, columns)
    refuse_forecasts(table, columns, (values < 0) | (values > 1), "is not a probability")
    if len(columns.parts) == 1:
        return np.concatenate([1 - values, values], axis=2)
    if improbable := find_improbable(values):
        (row, expert), reason = improbable
        raise table.fault(f"{listed(columns.names[expert])} {reason}", row)
    return values / values.sum(axis=2, keepdims=True)


def _by_class(table: Table, names: list[str], labels: list[str]) -> Columns | None:
    """Columns named `expert_CLASS` in a wide table; None unless that is how they are named."""
    splits = [split_off(name, labels) for name in names]
    owners = [owner for owner, _ in splits]
    parts = [part for _, part in splits]
    if not any(owners):
        return None
    # In model_0 and model_1 the numbers name experts, unless the columns add up to 1.
    of_first_owner = [name for name, owner in zip(names, owners, strict=True) if owner == owners[0]]
    if len(labels) <= 2 and not _add_up_to_one(table, of_first_owner):
        return None

    unowned = [name for name, owner in zip(names, owners, strict=True) if not owner]
    if unowned:
        raise table.fault(
            f"{listed(unowned)} must be named expert_CLASS, for the classes {listed(labels)}",
            column=unowned[0],
            advice="leave other columns out with {ignore}",
        )
    classes = list(dict.fromkeys(parts))
    columns = arrange(table, names, owners, parts, classes)
    require_all_parts(table, columns)
    return columns


def _add_up_to_one(table: Table, names: list[str]) -> bool:
    """Whether there are several columns, which do so on every line that has no gap."""
    totals = np.sum([table.numbers(name) for name in names], axis=0)
    is_off = np.abs(totals - 1) > SUM_TOLERANCE
    return len(names) > 1 and not is_off.any()


def _find_event(given: Forecasts, labels: list[str]) -> int | None:
    """The position of the label that means that the event happened, if it ever has."""
    if len(labels) > 2:
        raise given.table.fault(
            f"a single probability is for two classes, but {given.truth!r} has "
            f"{listed(labels)}; give each class a column",
            column=given.truth,
        )
    yes = given.positive or _implied_event(given.names, labels)
    event = None if yes is None else find_name(yes, labels)
    if yes is None or (event is None and len(labels) == 2):
        raise given.table.fault(
            f"the classes are {listed(labels)}",
            column=given.truth,
            advice="say with {positive} which is forecast",
        )
    if given.positive and event is None and labels:
        given.table.note(f"{given.truth!r} is never {yes!r}.")
    return event


def _implied_event(names: list[str], labels: list[str]) -> str | None:
    """The label that a lone column is named after, or else the usual word for yes."""
    if len(names) == 1 and names[0] != UNNAMED_COLUMN:
        named = find_named(names[0], labels)
        if named is not None:
            return labels[named]
    return find_yes(labels)

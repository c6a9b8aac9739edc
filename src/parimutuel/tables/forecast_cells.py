"""The forecasts and the truth on each line of a table, checked cell by cell."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.checks import find_improbable, listed
from parimutuel.tables.forecast_columns import (
    Layout,
    by_class,
    by_level,
    find_levels,
    name_levels,
    one_each,
    without_counters,
)
from parimutuel.tables.labels import find_named, find_yes, read_labels, without_prefix
from parimutuel.tables.names import find_name
from parimutuel.tables.table import Table


@dataclass(frozen=True)
class Request:
    """What the user has said about the table. Each field is the option of the same name."""

    target: str
    time: str
    keys: list[str] = field(default_factory=list)
    expert: str | None = None
    known_at: str | None = None
    ignored: list[str] = field(default_factory=list)
    loss: str | None = None
    level: float | None = None  # --quantile, if it is a number,
    level_column: str | None = None  # and if it is not.
    positive: str | None = None
    bounds: tuple[float, float] | None = None

    @property
    def named(self) -> list[str]:
        roles = self.target, self.time, *self.keys, self.expert, self.known_at, self.level_column
        return [name for name in roles if name]


class Cells(NamedTuple):
    values: Floats  # (lines, experts, parts), with one expert a line in a long table
    y: Floats
    layout: Layout
    loss: str


def read_cells(table: Table, names: list[str], request: Request) -> Cells:
    """`names` are the columns that have no other role."""
    long, is_probability = request.expert is not None, request.loss in {"log", "brier"}
    hint = "To forecast classes, pass --loss log or --loss brier."
    y = None if is_probability else _numbers(table, request.target, hint)
    names = without_counters(table, names, y)
    if not names:
        raise ValueError(f"{table.path} has no column of forecasts")
    at_one_level = request.level is not None or request.level_column is not None
    has_levels = at_one_level or (long and len(names) > 1 and find_levels(names) is not None)
    loss = request.loss or ("pinball" if has_levels else "square")
    if request.loss is None and not has_levels and name_levels(names):
        table.notes.append(
            "Each column is an expert. To read them as quantiles, pass --loss pinball."
        )

    if y is None:
        layout, y = _classes(table, names, request)
    elif loss == "pinball" and not at_one_level:
        layout = by_level(table, names, long=long)
    else:
        layout = one_each(names)._replace(quantiles=[request.level] if request.level else None)
    if long and len(layout.columns) > 1:
        raise ValueError(
            f"{table.path}: with --expert there must be one column of forecasts, or one for each "
            f"quantile level or class, not {listed(names)}; name the others with --key or --ignore"
        )
    hint = "If that column holds no forecasts, name it with --key, --expert or --ignore."
    values = np.empty((len(table), len(layout.columns), len(layout.parts)))
    for i, d in np.ndindex(values.shape[1:]):
        values[:, i, d] = _numbers(table, layout.columns[i][d], hint)
    cells = Cells(values, y, layout, loss)
    _check(table, cells, request)
    return cells


def _numbers(table: Table, name: str, hint: str) -> Floats:
    try:
        return table.numbers(name)
    except ValueError as error:
        if table.is_mostly_words(name):
            raise ValueError(f"{error}. {hint}") from None
        raise


def _classes(table: Table, names: list[str], request: Request) -> tuple[Layout, Floats]:
    """The layout of probabilities, and each line's class: 1 or 0 for an event."""
    labels, codes = read_labels(table, request.target)
    layout: Layout | None = None
    if request.expert is None:
        layout = by_class(table, names, labels)
    elif len(names) > 1:
        layout = Layout([""], names, [names])
    if layout is None:
        layout, yes = one_each(names), _event(table, names, labels, request)
        places = [int(k == yes) for k in range(len(labels))]
    else:
        classes = without_prefix(layout.parts, labels)
        found = [find_name(label, classes) for label in labels]
        if None in found:
            row = np.argmax(codes == found.index(None))
            raise table.fault(row, request.target, f"is not one of the classes {listed(classes)}")
        places = [k for k in found if k is not None]
    return layout, np.array([*places, np.nan])[codes]


def _event(table: Table, names: list[str], labels: list[str], request: Request) -> int | None:
    """The position of the label that means that the event happened, if it ever has."""
    if len(labels) > 2:
        raise ValueError(
            f"{table.path}: a single probability is for two classes, but {request.target!r} has "
            f"{listed(labels)}; give each class a column"
        )
    named = find_named(names[0], labels) if len(names) == 1 and names[0] != "0" else None
    yes = request.positive or (find_yes(labels) if named is None else labels[named])
    if yes is None or (len(labels) == 2 and find_name(yes, labels) is None):
        raise ValueError(
            f"{table.path}: say with --positive which of the classes {listed(labels)} "
            "the probabilities are for"
        )
    if request.positive and find_name(yes, labels) is None:
        table.notes.append(f"{table.path}: {request.target!r} is never {yes!r}.")
    return find_name(yes, labels)


def _check(table: Table, cells: Cells, request: Request) -> None:
    values, y, layout, loss = cells

    def refuse(faulty: Mask, reason: str) -> None:
        for row, i, d in np.argwhere(faulty)[:1]:
            raise table.fault(row, layout.columns[i][d], reason)

    missing = np.isnan(values)
    refuse(missing & ~missing.all(axis=2, keepdims=True), "is missing from a forecast")
    if loss in {"log", "brier"}:
        refuse((values < 0) | (values > 1), "is not a probability")
        if len(layout.parts) > 1 and (fault := find_improbable(values)):
            (row, i), reason = fault
            raise ValueError(f"{table.place(row)}: {listed(layout.columns[i])} {reason}")
    elif request.bounds:
        low, high = request.bounds
        reason = f"is outside the bounds {low:g} to {high:g}; pass --bounds LOW HIGH to hold it"
        refuse((values < low) | (values > high), reason)
        for row in np.flatnonzero((y < low) | (y > high))[:1]:
            raise table.fault(row, request.target, reason)
    for row in np.flatnonzero((y == 0) & (loss == "percentage"))[:1]:
        raise table.fault(row, request.target, "is zero, so it has no percentage error")

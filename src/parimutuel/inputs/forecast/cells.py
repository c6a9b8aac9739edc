"""The forecasts and the truth on each line of a table, checked cell by cell."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.checks import find_improbable, listed
from parimutuel.core.errors import InputError, advised
from parimutuel.inputs.forecast.columns import (
    Columns,
    by_class,
    by_level,
    find_levels,
    is_bound,
    mixes_points_and_quantiles,
    name_levels,
    one_each,
    owner_of,
    without_counters,
)
from parimutuel.inputs.labels import find_named, find_yes, read_labels, without_prefix
from parimutuel.inputs.names import find_name
from parimutuel.tables.table import Table


@dataclass(frozen=True)
class Request:
    """What the user has said about the table. Each field is the option of the same name."""

    target: str = ""  # Empty where a layout is left to say, as is `time`.
    time: str = ""
    keys: list[str] = field(default_factory=list)
    expert: str | None = None
    known_at: str | None = None
    ignored: list[str] = field(default_factory=list)
    loss: str | None = None
    level: float | None = None  # `quantile`, if it is a number,
    level_column: str | None = None  # and if it is not.
    positive: str | None = None
    bounds: tuple[float, float] | None = None
    known_option: str = "known_at"  # Or "known_by", if that is what named `known_at`.
    delay: int | None = None
    benchmarks: list[str] = field(default_factory=list)
    round: str | None = None

    @property
    def roles(self) -> list[tuple[str, str]]:
        """Each column that is named, and the option that names it."""
        named = [(self.target, "target"), (self.time, "time"), *((it, "key") for it in self.keys)]
        others = (
            (self.expert, "expert"),
            (self.known_at, self.known_option),
            (self.level_column, "quantile"),
        )
        return [(name, option) for name, option in [*named, *others] if name]

    @property
    def named(self) -> list[str]:
        return [name for name, _ in self.roles]


class Cells(NamedTuple):
    values: Floats  # (lines, experts, parts), with one expert a line in a long table
    y: Floats
    columns: Columns
    loss: str
    has_points: bool = False  # Whether quantiles were found beside point forecasts, unasked.


def read_cells(table: Table, names: list[str], request: Request) -> Cells:
    """`names` are the columns that have no other role."""
    long, is_probability = request.expert is not None, request.loss in {"log", "brier"}
    hint = "to forecast classes, pass {loss:log} or {loss:brier}"
    y = None if is_probability else _numbers(table, request.target, hint)
    names = without_counters(table, names, y)
    if not names:
        raise table.fault("the table has no column of forecasts")
    at_one_level = request.level is not None or request.level_column is not None
    has_levels = at_one_level or (long and len(names) > 1 and find_levels(names) is not None)
    loss = request.loss or ("pinball" if has_levels else "square")
    used = [name for name in names if not {name, owner_of(name)} & set(request.benchmarks)]
    has_points = not (long or has_levels or request.loss) and mixes_points_and_quantiles(used)
    if has_points:
        loss = "pinball"
        advice = "To combine point forecasts, pass {loss:square} or {loss:absolute}."
        table.note("read the columns as quantiles, and point forecasts as medians.", advice=advice)
    elif loss != "pinball" and not long and (bounds := list(filter(is_bound, names))):
        names = [name for name in names if name not in bounds]
        if not names:
            raise table.fault("the table has only intervals", advice="pass {loss:pinball}")
        table.note(f"left out {listed(bounds, 4)}, which are ends of intervals.")
    elif request.loss is None and not has_levels and name_levels(used):
        table.note("each column is an expert.", advice="For quantiles, pass {loss:pinball}.")

    if y is None:
        columns, y = _classes(table, names, request)
    elif loss == "pinball" and not at_one_level:
        columns = by_level(table, names, long=long)
    else:
        columns = one_each(names)._replace(quantiles=[request.level] if request.level else None)
    if long and len(columns.names) > 1:
        raise table.fault(
            "a long table must have one column of forecasts, or one for each quantile level or "
            f"class, not {listed(names)}",
            advice="name the others with {key} or {ignore}",
        )
    hint = "if that column holds no forecasts, name it with {key}, {expert} or {ignore}"
    values = np.full((len(table), len(columns.names), len(columns.parts)), np.nan)
    for i, d in np.ndindex(values.shape[1:]):
        if columns.names[i][d]:
            values[:, i, d] = _numbers(table, columns.names[i][d], hint)
    cells = Cells(values, y, columns, loss, has_points)
    _check(table, cells, request)
    return cells


def _numbers(table: Table, name: str, hint: str) -> Floats:
    try:
        return table.numbers(name)
    except InputError as error:
        if table.is_mostly_words(name):
            raise advised(error, hint) from None
        raise


def _classes(table: Table, names: list[str], request: Request) -> tuple[Columns, Floats]:
    """The columns of probabilities, and each line's class: 1 or 0 for an event."""
    labels, codes = read_labels(table, request.target)
    columns: Columns | None = None
    if request.expert is None:
        columns = by_class(table, names, labels)
    elif len(names) > 1:
        columns = Columns([""], names, [names])
    if columns is None:
        columns, yes = one_each(names), _event(table, names, labels, request)
        places = [int(k == yes) for k in range(len(labels))]
    else:
        classes = without_prefix(columns.parts, labels)
        found = [find_name(label, classes) for label in labels]
        is_unknown = np.array([*(k is None for k in found), False])[codes]
        table.refuse(is_unknown, request.target, f"is not one of the classes {listed(classes)}")
        places = [k for k in found if k is not None]
    return columns, np.array([*places, np.nan])[codes]


def _event(table: Table, names: list[str], labels: list[str], request: Request) -> int | None:
    """The position of the label that means that the event happened, if it ever has."""
    if len(labels) > 2:
        raise table.fault(
            f"a single probability is for two classes, but {request.target!r} has "
            f"{listed(labels)}; give each class a column",
            column=request.target,
        )
    named = find_named(names[0], labels) if len(names) == 1 and names[0] != "0" else None
    yes = request.positive or (find_yes(labels) if named is None else labels[named])
    if yes is None or (len(labels) == 2 and find_name(yes, labels) is None):
        text, advice = f"the classes are {listed(labels)}", "say with {positive} which is forecast"
        raise table.fault(text, column=request.target, advice=advice)
    if request.positive and find_name(yes, labels) is None:
        table.note(f"{request.target!r} is never {yes!r}.")
    return find_name(yes, labels)


def _check(table: Table, cells: Cells, request: Request) -> None:
    values, y, columns, loss, _ = cells

    def refuse(faulty: Mask, reason: str, advice: str = "") -> None:
        for i, d in np.argwhere(faulty.any(axis=0)):
            table.refuse(faulty[:, i, d], columns.names[i][d], reason, advice)

    if loss in {"log", "brier"}:
        missing = np.isnan(values)
        refuse(missing & ~missing.all(axis=2, keepdims=True), "is missing from a forecast")
        refuse((values < 0) | (values > 1), "is not a probability")
        if len(columns.parts) > 1 and (fault := find_improbable(values)):
            (row, i), reason = fault
            raise table.fault(f"{listed(columns.names[i])} {reason}", row)
    elif request.bounds:
        low, high = request.bounds
        outside = f"is outside the bounds {low:g} to {high:g}", "pass {bounds} that hold it"
        refuse((values < low) | (values > high), *outside)
        table.refuse((y < low) | (y > high), request.target, *outside)
    if loss == "percentage":
        table.refuse(y == 0, request.target, "is zero, so it has no percentage error")

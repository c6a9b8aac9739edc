"""The forecasts and the truth on each line of a table, checked cell by cell."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.checks import find_improbable, listed
from parimutuel.core.errors import InputError, advised
from parimutuel.inputs.forecast.columns import (
    Columns,
    all_end_in_levels,
    by_class,
    by_level,
    find_levels,
    is_bound,
    mixes_points_and_quantiles,
    one_each,
    owner_of,
    without_counters,
)
from parimutuel.inputs.labels import (
    UNNAMED_COLUMN,
    find_named,
    find_yes,
    read_labels,
    without_prefix,
)
from parimutuel.inputs.names import find_name
from parimutuel.tables.table import Table

_LOSSES_OF_PROBABILITIES = {"log", "brier"}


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
    level: float | None = None  # `quantile`, if it is a number.
    level_column: str | None = None  # `quantile`, if it names a column.
    positive: str | None = None
    bounds: tuple[float, float] | None = None
    known_option: str = "known_at"  # Or "known_by", if that is what named `known_at`.
    delay: int | None = None
    benchmarks: list[str] = field(default_factory=list)
    round: str | None = None

    @property
    def roles(self) -> list[tuple[str, str]]:
        """Each column that is named, and the option that names it."""
        roles = [
            (self.target, "target"),
            (self.time, "time"),
            *((key, "key") for key in self.keys),
            (self.expert, "expert"),
            (self.known_at, self.known_option),
            (self.level_column, "quantile"),
        ]
        return [(name, option) for name, option in roles if name]

    @property
    def is_long(self) -> bool:
        """Whether each line is one expert's."""
        return self.expert is not None

    @property
    def has_one_level_a_line(self) -> bool:
        return self.level is not None or self.level_column is not None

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
    y = None  # A truth of classes is read with the columns, which must name the same classes.
    if request.loss not in _LOSSES_OF_PROBABILITIES:
        hint = "to forecast classes, pass {loss:log} or {loss:brier}"
        y = _numbers(table, request.target, hint)
    names = without_counters(table, names, y)
    if not names:
        raise table.fault("the table has no column of forecasts")

    loss, has_points = _choose_loss(table, names, request)
    if loss != "pinball" and not request.is_long:
        names = _without_bounds(table, names)

    if y is None:
        columns, y = _read_classes(table, names, request)
    elif loss == "pinball" and not request.has_one_level_a_line:
        columns = by_level(table, names, long=request.is_long)
    else:
        quantiles = [request.level] if request.level else None
        columns = one_each(names)._replace(quantiles=quantiles)
    if request.is_long and len(columns.names) > 1:
        raise table.fault(
            "a long table must have one column of forecasts, or one for each quantile level or "
            f"class, not {listed(names)}",
            advice="name the others with {key} or {ignore}",
        )

    cells = Cells(_read_forecasts(table, columns), y, columns, loss, has_points)
    _check(table, cells, request)
    return cells


def _choose_loss(table: Table, names: list[str], request: Request) -> tuple[str, bool]:
    """The loss, and whether quantiles were found beside point forecasts."""
    if request.loss:
        return request.loss, False
    has_column_per_level = request.is_long and len(names) > 1 and find_levels(names) is not None
    if request.has_one_level_a_line or has_column_per_level:
        return "pinball", False

    benchmarks = set(request.benchmarks)
    combined = [name for name in names if benchmarks.isdisjoint({name, owner_of(name)})]
    if not request.is_long and mixes_points_and_quantiles(combined):
        advice = "To combine point forecasts, pass {loss:square} or {loss:absolute}."
        table.note("read the columns as quantiles, and point forecasts as medians.", advice=advice)
        return "pinball", True
    has_bounds_to_leave_out = not request.is_long and any(map(is_bound, names))
    if all_end_in_levels(combined) and not has_bounds_to_leave_out:
        table.note("each column is an expert.", advice="For quantiles, pass {loss:pinball}.")
    return "square", False


def _without_bounds(table: Table, names: list[str]) -> list[str]:
    bounds = [name for name in names if is_bound(name)]
    others = [name for name in names if name not in bounds]
    if not others:
        raise table.fault("the table has only intervals", advice="pass {loss:pinball}")
    if bounds:
        table.note(f"left out {listed(bounds, 4)}, which are ends of intervals.")
    return others


def _read_forecasts(table: Table, columns: Columns) -> Floats:
    hint = "if that column holds no forecasts, name it with {key}, {expert} or {ignore}"
    values = np.full((len(table), len(columns.names), len(columns.parts)), np.nan)
    for expert, part in np.ndindex(values.shape[1:]):
        name = columns.names[expert][part]
        if name:
            values[:, expert, part] = _numbers(table, name, hint)
    return values


def _numbers(table: Table, name: str, hint: str) -> Floats:
    """`hint` is the advice for a column that holds words."""
    try:
        return table.numbers(name)
    except InputError as error:
        if table.is_mostly_words(name):
            raise advised(error, hint) from None
        raise


def _read_classes(table: Table, names: list[str], request: Request) -> tuple[Columns, Floats]:
    """The columns of probabilities, and each line's class: 1 or 0 for an event."""
    labels, positions = read_labels(table, request.target)
    columns: Columns | None = None
    if not request.is_long:
        columns = by_class(table, names, labels)
    elif len(names) > 1:
        columns = Columns([""], names, [names])

    # A line with no truth has the position -1, and so takes the last entry of each array below.
    if columns is None:
        columns = one_each(names)
        event = _find_event(table, names, labels, request)
        outcomes = [int(k == event) for k in range(len(labels))]
    else:
        classes = without_prefix(columns.parts, labels)
        places = [find_name(label, classes) for label in labels]
        is_unknown = np.array([*(k is None for k in places), False])[positions]
        table.refuse(is_unknown, request.target, f"is not one of the classes {listed(classes)}")
        outcomes = [k for k in places if k is not None]
    return columns, np.array([*outcomes, np.nan])[positions]


def _find_event(table: Table, names: list[str], labels: list[str], request: Request) -> int | None:
    """The position of the label that means that the event happened, if it ever has."""
    if len(labels) > 2:
        raise table.fault(
            f"a single probability is for two classes, but {request.target!r} has "
            f"{listed(labels)}; give each class a column",
            column=request.target,
        )
    yes = request.positive or _implied_event(names, labels)
    event = None if yes is None else find_name(yes, labels)
    if yes is None or (event is None and len(labels) == 2):
        raise table.fault(
            f"the classes are {listed(labels)}",
            column=request.target,
            advice="say with {positive} which is forecast",
        )
    if request.positive and event is None:
        table.note(f"{request.target!r} is never {yes!r}.")
    return event


def _implied_event(names: list[str], labels: list[str]) -> str | None:
    """The label that a lone column is named after, or else the usual word for yes."""
    if len(names) == 1 and names[0] != UNNAMED_COLUMN:
        named = find_named(names[0], labels)
        if named is not None:
            return labels[named]
    return find_yes(labels)


def _check(table: Table, cells: Cells, request: Request) -> None:
    if cells.loss in _LOSSES_OF_PROBABILITIES:
        _check_probabilities(table, cells.values, cells.columns)
    elif request.bounds:
        low, high = request.bounds
        reason = f"is outside the bounds {low:g} to {high:g}"
        advice = "pass {bounds} that hold it"
        is_outside = (cells.values < low) | (cells.values > high)
        _refuse_forecasts(table, cells.columns, is_outside, reason, advice)
        table.refuse((cells.y < low) | (cells.y > high), request.target, reason, advice)
    if cells.loss == "percentage":
        table.refuse(cells.y == 0, request.target, "is zero, so it has no percentage error")


def _check_probabilities(table: Table, values: Floats, columns: Columns) -> None:
    missing = np.isnan(values)
    abstains = missing.all(axis=2, keepdims=True)
    _refuse_forecasts(table, columns, missing & ~abstains, "is missing from a forecast")
    _refuse_forecasts(table, columns, (values < 0) | (values > 1), "is not a probability")
    improbable = find_improbable(values) if len(columns.parts) > 1 else None
    if improbable:
        (row, expert), reason = improbable
        raise table.fault(f"{listed(columns.names[expert])} {reason}", row)


def _refuse_forecasts(
    table: Table, columns: Columns, faulty: Mask, reason: str, advice: str = ""
) -> None:
    """`faulty` has the shape (lines, experts, parts)."""
    for expert, part in np.argwhere(faulty.any(axis=0)):
        table.refuse(faulty[:, expert, part], columns.names[expert][part], reason, advice)

"""A table of forecasts, in which each expert has its own columns or its own lines."""

import re
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from parimutuel.core.arrays import Floats, Mask
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError, advised
from parimutuel.core.progress import counted
from parimutuel.tables.names import find_name
from parimutuel.tables.table import Table

if TYPE_CHECKING:
    from parimutuel.targets.target import Target


class Forecasts(NamedTuple):
    """A table of forecasts that is yet to be read, and what the user has said about it."""

    table: Table
    names: list[str]  # The columns of forecasts.
    truth: str
    is_long: bool  # Whether each line is one expert's.
    positive: str | None = None
    level: float | None = None  # If each line has one quantile: its level, or NaN if that varies.


class Columns(NamedTuple):
    """`names[i][d]` is expert i's column for `parts[d]`. A long table has one such row.

    The name is "" for a quantile level that the expert has no column for.
    """

    experts: list[str]
    parts: list[str]
    names: list[list[str]]


class Cells(NamedTuple):
    """What each line of the table holds."""

    target: "Target"
    values: Floats  # (lines, experts, parts), with one expert a line in a long table
    y: Floats
    columns: Columns


def one_each(names: list[str]) -> Columns:
    return Columns(names, ["forecast"], [[name] for name in names])


def by_part(given: Forecasts, parts: list[str]) -> Columns:
    """Columns named after the parts in a long table, and `expert_PART` in a wide one."""
    splits = [("", name) if given.is_long else split_off(name, parts) for name in given.names]
    places = [find_name(part, parts) for _, part in splits]
    unknown = [name for name, place in zip(given.names, places, strict=True) if place is None]
    if unknown:
        text = f"{listed(unknown)} must end in one of {listed(parts)}"
        raise given.table.fault(text, column=unknown[0], advice="leave others out with {ignore}")
    owners = [owner for owner, _ in splits]
    spelled = [parts[place] for place in places if place is not None]
    columns = arrange(given.table, given.names, owners, spelled, parts)
    require_all_parts(given.table, columns)
    return columns


def require_all_parts(table: Table, columns: Columns) -> None:
    for owner, names in zip(columns.experts, columns.names, strict=True):
        absent = [part for part, name in zip(columns.parts, names, strict=True) if not name]
        if absent:
            whose = repr(owner) if owner else "the table"
            raise table.fault(f"{whose} has no column for {listed(absent)}")


def split_off(name: str, parts: list[str]) -> tuple[str, str]:
    """An expert and a part: at the gap that a known part follows, or else at the last one."""
    splits = [(name[: gap.start()], name[gap.end() :]) for gap in re.finditer("[ _.:]", name)]
    for owner, ending in splits:
        if find_name(ending, parts) is not None:
            return owner, ending
    return splits[-1] if splits else ("", name)


def arrange(
    table: Table, names: list[str], owners: list[str], parts: list[str], order: list[str]
) -> Columns:
    """From each column's owner and part to each expert's columns, with the parts in `order`."""
    found: dict[tuple[str, str], str] = {}
    for name, owner, part in zip(names, owners, parts, strict=True):
        twin = found.setdefault((owner, part), name)
        if twin != name:
            raise table.fault(f"the columns {twin!r} and {name!r} mean the same", column=name)
    experts = list(dict.fromkeys(owners))
    grid = [[found.get((owner, part), "") for part in order] for owner in experts]
    return Columns(experts, order, grid)


def read_forecasts(given: Forecasts, columns: Columns) -> Floats:
    """Of shape (lines, experts, parts)."""
    if given.is_long and len(columns.names) > 1:
        raise given.table.fault(
            "a long table must have one column of forecasts, or one for each quantile level or "
            f"class, not {listed(given.names)}",
            advice="for classes, pass {loss:log} or {loss:brier}; else name the others with {key} "
            "or {ignore}",
        )
    hint = "if that column holds no forecasts, name it with {key}, {expert} or {ignore}"
    values = np.empty((len(given.table), len(columns.names), len(columns.parts)))
    places = list(np.ndindex(values.shape[1:]))
    for expert, part in counted(places, "Reading", len(places)):
        name = columns.names[expert][part]
        values[:, expert, part] = _numbers(given.table, name, hint) if name else np.nan
    return values


def read_numeric_truth(given: Forecasts) -> Floats:
    hint = "to forecast classes, pass {loss:log} or {loss:brier}"
    return _numbers(given.table, given.truth, hint)


def refuse_partial_forecasts(table: Table, values: Floats, columns: Columns) -> None:
    missing = np.isnan(values)
    abstains = missing.all(axis=2, keepdims=True)
    refuse_forecasts(table, columns, missing & ~abstains, "is missing from a forecast")


def refuse_forecasts(
    table: Table, columns: Columns, faulty: Mask, reason: str, advice: str = ""
) -> None:
    """`faulty` has the shape (lines, experts, parts)."""
    for expert, part in np.argwhere(faulty.any(axis=0)):
        table.refuse(faulty[:, expert, part], columns.names[expert][part], reason, advice)


def _numbers(table: Table, name: str, hint: str) -> Floats:
    """`hint` is the advice for a column that holds words."""
    try:
        return table.numbers(name)
    except InputError as error:
        if table.is_mostly_words(name):
            raise advised(error, hint) from None
        raise

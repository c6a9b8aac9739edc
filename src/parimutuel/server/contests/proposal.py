"""A contest's columns and classes, proposed from an example of its predictions or its truth."""

from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.checks import SUM_TOLERANCE
from parimutuel.core.errors import InputError
from parimutuel.inputs.forecast.columns import find_levels
from parimutuel.inputs.labels import read_labels
from parimutuel.inputs.questions import joined
from parimutuel.server import limits
from parimutuel.tables.numbers import is_missing
from parimutuel.tables.table import Table

_FEW_VALUES, _SAMPLE = 20, 50_000


def propose(table: Table) -> dict[str, Any]:
    """`kind`, `id`, and any `classes` or `levels`, for the organiser to confirm."""
    table.keep(np.arange(min(len(table), _SAMPLE)))
    names = table.names
    if len(names) < 2:
        raise table.fault("the example needs a column of ids, and predictions or a truth")
    if len(names) > limits.PARTS + limits.ID_COLUMNS:
        raise table.fault(f"the example has more than {limits.PARTS:,} columns of predictions")
    truth = table.match("truth")
    quantiles = (
        []
        if truth
        else [name for name in names[1:] if not name.isdecimal() and find_levels([name])]
    )
    if len(quantiles) > 1 and (levels := find_levels(quantiles)):
        taken, target = quantiles, {"kind": "quantiles", "levels": levels}
    elif not truth and (classes := _columns_of_classes(table)):
        taken, target = classes, {"kind": "classes", "classes": classes}
    elif not truth and (labels := _columns_of_labels(table)):
        taken, target = labels, {"kind": "labels", "labels": labels}
    else:
        taken, target = [truth or names[-1]], _from_truth(table, truth or names[-1])
    return target | {"id": _ids(table, [name for name in names if name not in taken])}


def _columns_of_classes(table: Table) -> list[str]:
    """The most of the last columns that sum to 1, or that are empty, as in a template."""
    found, total, is_empty = [], np.zeros(len(table)), True
    with suppress(InputError):
        for j in range(len(table.names) - 1, 0, -1):
            values = table.numbers(table.names[j])
            total, is_empty = (
                total + np.nan_to_num(values),
                is_empty and bool(np.isnan(values).all()),
            )
            if is_empty or ((np.abs(total - 1) < SUM_TOLERANCE) | np.isnan(values)).all():
                found = table.names[j:]
    return found if len(found) > 1 else []


def _columns_of_labels(table: Table) -> list[str]:
    """The last columns, if two or more lie between 0 and 1."""
    found: list[str] = []
    with suppress(InputError):
        for name in table.names[:0:-1]:
            if (np.abs(table.numbers(name) - 0.5) > 0.5).any():
                break
            found.insert(0, name)
    return found if len(found) > 1 else []


def _from_truth(table: Table, name: str) -> dict[str, Any]:
    cells = table.cells(name)
    values = cells.filter(~is_missing(cells)).unique().to_pylist()
    is_code = 1 < len(values) <= min(_FEW_VALUES, len(table) / 2) and all(
        it.lstrip("-").isdecimal() for it in values
    )
    if is_code or table.is_mostly_words(name):
        return {"kind": "classes", "classes": read_labels(table, name)[0]}
    return {"kind": "number"}


def _ids(table: Table, names: list[str]) -> list[str]:
    """As many of the first columns as it takes to tell the rows apart."""
    names = names[: limits.ID_COLUMNS]
    for n in range(1, len(names) + 1):
        keys = joined(pa.table([table.cells(name) for name in names[:n]], names=names[:n]))
        if pc.count_distinct(keys).as_py() == len(table):
            return names[:n]
    return names

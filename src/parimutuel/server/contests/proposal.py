"""A contest's columns and classes, proposed from an example of its predictions or its truth."""

from contextlib import suppress
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.checks import SUM_TOLERANCE
from parimutuel.core.errors import InputError
from parimutuel.inputs.questions import joined
from parimutuel.server import limits
from parimutuel.tables.labels import read_labels
from parimutuel.tables.numbers import is_missing
from parimutuel.tables.table import Table
from parimutuel.targets.kinds.quantiles.columns import find_levels

_SAMPLE_ROWS = 50_000
_MOST_CLASS_CODES = 20  # A truth with more different whole numbers is taken as a number.


class Proposal(TypedDict, total=False):
    """`kind` and `id`, and whichever of the others that kind needs."""

    kind: str
    id: list[str]
    classes: list[str]
    labels: list[str]
    levels: list[float]


def propose(table: Table) -> Proposal:
    """For the organiser to confirm."""
    table.keep(np.arange(min(len(table), _SAMPLE_ROWS)))
    if len(table.names) < 2:
        raise table.fault("the example needs a column of ids, and predictions or a truth")
    if len(table.names) > limits.PARTS + limits.ID_COLUMNS:
        raise table.fault(f"the example has more than {limits.PARTS:,} columns of predictions")
    proposal, target_columns = _find_target(table)
    others = [name for name in table.names if name not in target_columns]
    proposal["id"] = _find_ids(table, others)
    return proposal


def _find_target(table: Table) -> tuple[Proposal, list[str]]:
    """What is predicted, and the columns that hold it."""
    if truth := table.match("truth"):
        return _from_truth(table, truth), [truth]

    quantiles = _columns_of_quantiles(table)
    levels = find_levels(quantiles) if quantiles else None
    if levels:
        return {"kind": "quantiles", "levels": levels}, quantiles
    if classes := _columns_of_classes(table):
        return {"kind": "classes", "classes": classes}, classes
    if labels := _columns_of_labels(table):
        return {"kind": "labels", "labels": labels}, labels

    last = table.names[-1]
    return _from_truth(table, last), [last]


def _columns_of_quantiles(table: Table) -> list[str]:
    """Those that are named for a level, if there are two or more."""
    found = [name for name in table.names[1:] if not name.isdecimal() and find_levels([name])]
    return found if len(found) > 1 else []


def _columns_of_classes(table: Table) -> list[str]:
    """The longest run of last columns that sum to 1, or that are empty, as in a template."""
    found = []
    total = np.zeros(len(table))
    are_all_empty = True
    with suppress(InputError):  # A column of text ends the run.
        for start in reversed(range(1, len(table.names))):
            values = table.numbers(table.names[start])
            is_empty = np.isnan(values)
            total += np.nan_to_num(values)
            sums_to_one = np.abs(total - 1) < SUM_TOLERANCE
            are_all_empty = are_all_empty and bool(is_empty.all())
            if are_all_empty or (sums_to_one | is_empty).all():
                found = table.names[start:]
    return found if len(found) > 1 else []


def _columns_of_labels(table: Table) -> list[str]:
    """The last columns, if two or more lie between 0 and 1."""
    found: list[str] = []
    with suppress(InputError):  # A column of text ends the run.
        for name in reversed(table.names[1:]):
            is_out_of_range = np.abs(table.numbers(name) - 0.5) > 0.5
            if is_out_of_range.any():
                break
            found.insert(0, name)
    return found if len(found) > 1 else []


def _from_truth(table: Table, name: str) -> Proposal:
    if _holds_class_codes(table, name) or table.is_mostly_words(name):
        return {"kind": "classes", "classes": read_labels(table, name)[0]}
    return {"kind": "number"}


def _holds_class_codes(table: Table, name: str) -> bool:
    """Whether the column has a few whole numbers, which repeat."""
    cells = table.cells(name)
    values = cells.filter(~is_missing(cells)).unique().to_pylist()
    most_codes = min(_MOST_CLASS_CODES, len(table) / 2)
    are_few = 2 <= len(values) <= most_codes
    return are_few and all(value.lstrip("-").isdecimal() for value in values)


def _find_ids(table: Table, candidates: list[str]) -> list[str]:
    """As many of the first columns as it takes to tell the rows apart."""
    candidates = candidates[: limits.ID_COLUMNS]
    for n_columns in range(1, len(candidates) + 1):
        names = candidates[:n_columns]
        keys = joined(pa.table([table.cells(name) for name in names], names=names))
        if pc.count_distinct(keys).as_py() == len(table):
            return names
    return candidates

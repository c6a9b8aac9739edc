"""A truth of several labels a row: a column for each target, or one column of lists."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.blending.variables import Variables
from parimutuel.core.arrays import Floats
from parimutuel.inputs.blend.affixes import pairing_key
from parimutuel.inputs.labels import MAX_CLASSES, find_yes, read_labels
from parimutuel.inputs.names import find_name, in_order
from parimutuel.tables.table import Table

_SEPARATORS = "|;, "
# As Python and JSON write a list.
_BRACKETS = r"""^[\[({]|[\])}]$|['"]"""


class LabelSets(NamedTuple):
    variables: Variables
    y: Floats  # A column for each of the variables'; NaN in a row with a gap.
    separator: str | None = None  # Of the lists, if the truth has those.


def read_label_sets(table: Table, targets: list[str]) -> LabelSets:
    if len(targets) == 1:
        return _read_lists(table, table.find(targets[0], "target"))
    values: dict[str, list[str] | None] = {}
    columns = []
    for name in (table.find(it, "target") for it in targets):
        classes, y = read_labels(table, name, "if the targets are numbers, pass {metric:rmse}")
        if (yes := find_yes(classes)) is not None:
            y = np.where(y < 0, -1, y == find_name(yes, classes))
        values[name] = None if yes else classes
        columns.append(y)
    variables, positions = Variables(values), np.column_stack(columns)
    has_gap = (positions < 0).any(axis=1, keepdims=True)
    return LabelSets(variables, np.where(has_gap, np.nan, variables.indicators(positions)))


def may_hold_lists(table: Table, name: str) -> bool:
    if pa.types.is_nested(table.typed(name).type):
        return True
    return bool(pc.any(pc.match_substring_regex(table.cells(name), f"[{_SEPARATORS}]")).as_py())


def lists_match(table: Table, name: str, columns: Collection[str]) -> bool:
    """Whether a model with these columns predicts the cells' items, and not the whole cells."""
    keys, (lists, separator) = set(map(pairing_key, columns)), _split(table, name)
    items = {pairing_key(it) for row in lists for it in row}
    wholes = {pairing_key(separator.join(row)) for row in lists if len(row) > 1}
    return bool(wholes) and not wholes & keys and len(items & keys) > len(items) / 2


def _read_lists(table: Table, name: str) -> LabelSets:
    """An empty cell is a row with no label."""
    lists, separator = _split(table, name)
    labels = in_order({it for row in lists for it in row})
    if not 1 < len(labels) <= MAX_CLASSES:
        text = f"column {name!r} has {len(labels):,} labels, but needs from 2 to {MAX_CLASSES:,}"
        raise table.fault(text, column=name)
    y, place = np.zeros((len(table), len(labels))), {label: j for j, label in enumerate(labels)}
    rows = np.repeat(np.arange(len(lists)), list(map(len, lists)))
    y[rows, [place[it] for row in lists for it in row]] = 1
    table.note(f"read {name!r} as lists of {len(labels):,} labels, parted by {separator!r}.")
    return LabelSets(Variables(dict.fromkeys(labels)), y, separator)


def _split(table: Table, name: str) -> tuple[list[list[str]], str]:
    """At the first of the separators that any cell has."""
    if pa.types.is_nested((column := table.typed(name)).type):
        return [list(map(str, row or [])) for row in column.to_pylist()], " "
    cells = (
        pc.replace_substring_regex(table.cells(name), _BRACKETS, "")
        if _is_bracketed(table, name)
        else table.cells(name)
    )
    separator = next(
        (it for it in _SEPARATORS if pc.any(pc.match_substring(cells, it)).as_py()), " "
    )
    return [
        [it.strip() for it in row.split(separator) if it.strip()] for row in cells.to_pylist()
    ], separator


def _is_bracketed(table: Table, name: str) -> bool:
    return all(re.fullmatch(r"([\[({].*[\])}])?", it) for it in table.cells(name, 1000).to_pylist())

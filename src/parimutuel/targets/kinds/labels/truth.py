"""A truth of several labels a row: a column for each target, or one column of lists."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.blending.variables import Variables
from parimutuel.core.arrays import Floats
from parimutuel.tables.header import fold
from parimutuel.tables.labels import MAX_CLASSES, find_yes, read_labels
from parimutuel.tables.names import Names, find_name, in_order, name_key
from parimutuel.tables.numbers import MISSING
from parimutuel.tables.table import Table
from parimutuel.targets.reading.affixes import pairing_key

_SEPARATORS = "|;, "
# As Python and JSON write a list.
_BRACKETS = r"""^[\[({]|[\])}]$|['"]"""
_BRACKETED_OR_EMPTY = re.compile(r"([\[({].*[\])}])?")
_INSPECTED_ROWS = 1000
_OUTCOMES = {name_key("0"): 0, "no": 0, name_key("1"): 1, "yes": 1}


class LabelSets(NamedTuple):
    variables: Variables
    y: Floats  # A column for each of the variables'; NaN in a row with a gap.
    separator: str | None = None  # Of the lists, if the truth has those.


def read_label_sets(table: Table, targets: list[str]) -> LabelSets:
    if len(targets) == 1:
        return _read_lists(table, table.find(targets[0], "target"))
    return _read_columns(table, targets)


def read_known_labels(table: Table, columns: list[str]) -> Floats:
    """A column of 0 and 1 for each label. A row has all of them or none."""
    y = np.empty((len(table), len(columns)))
    for j, column in enumerate(columns):
        given = Names(table, column)
        outcomes = [
            np.nan if fold(cell) in MISSING else _OUTCOMES.get(name_key(cell), -1)
            for cell in given.names
        ]
        y[:, j] = np.array(outcomes)[given.positions]
        table.refuse(y[:, j] < 0, column, "is not 0 or 1")
    gaps = np.isnan(y) & ~np.isnan(y).all(axis=1, keepdims=True)
    for column, is_gap in zip(columns, gaps.T, strict=True):
        table.refuse(is_gap, column, "is missing; give all of a question's labels, or none")
    return y


def may_hold_lists(table: Table, name: str) -> bool:
    if pa.types.is_nested(table.typed(name).type):
        return True
    has_separator = pc.match_substring_regex(table.cells(name), f"[{_SEPARATORS}]")
    return bool(pc.any(has_separator).as_py())


def lists_match(table: Table, name: str, columns: Collection[str]) -> bool:
    """Whether a model with these columns predicts the cells' items, and not the whole cells."""
    predicted = set(map(pairing_key, columns))
    lists, separator = _split_cells(table, name)
    items = {pairing_key(label) for row in lists for label in row}
    whole_cells = {pairing_key(separator.join(row)) for row in lists if len(row) > 1}
    if not whole_cells or whole_cells & predicted:
        return False
    return len(items & predicted) > len(items) / 2


def _read_columns(table: Table, targets: list[str]) -> LabelSets:
    """A column of no and yes is one label. Any other is a variable with several values."""
    values: dict[str, list[str] | None] = {}
    columns = []
    for target in targets:
        name = table.find(target, "target")
        classes, y = read_labels(table, name, "if the targets are numbers, pass {metric:rmse}")
        yes = find_yes(classes)
        if yes is None:
            values[name] = classes
            columns.append(y)
        else:
            values[name] = None
            columns.append(np.where(y < 0, -1, y == find_name(yes, classes)))
    variables = Variables(values)
    positions = np.column_stack(columns)
    has_gap = (positions < 0).any(axis=1, keepdims=True)
    return LabelSets(variables, np.where(has_gap, np.nan, variables.indicators(positions)))


def _read_lists(table: Table, name: str) -> LabelSets:
    """An empty cell is a row with no label."""
    lists, separator = _split_cells(table, name)
    labels = in_order({label for row in lists for label in row})
    if len(labels) < 2 or len(labels) > MAX_CLASSES:
        text = f"column {name!r} has {len(labels):,} labels, but needs from 2 to {MAX_CLASSES:,}"
        raise table.fault(text, column=name)

    place = {label: j for j, label in enumerate(labels)}
    rows = np.repeat(np.arange(len(lists)), [len(row) for row in lists])
    columns = [place[label] for row in lists for label in row]
    y = np.zeros((len(table), len(labels)))
    y[rows, columns] = 1
    table.note(f"read {name!r} as lists of {len(labels):,} labels, parted by {separator!r}.")
    return LabelSets(Variables(dict.fromkeys(labels)), y, separator)


def _split_cells(table: Table, name: str) -> tuple[list[list[str]], str]:
    """Each row's labels, and the separator between them."""
    column = table.typed(name)
    if pa.types.is_nested(column.type):
        return [list(map(str, row or [])) for row in column.to_pylist()], " "
    cells = table.cells(name)
    if _is_bracketed(table, name):
        cells = pc.replace_substring_regex(cells, _BRACKETS, "")
    separator = _find_separator(cells)
    return [_split(cell, separator) for cell in cells.to_pylist()], separator


def _find_separator(cells: pa.ChunkedArray) -> str:
    """The first of the separators that any cell has."""
    for separator in _SEPARATORS:
        if pc.any(pc.match_substring(cells, separator)).as_py():
            return separator
    return " "


def _split(cell: str, separator: str) -> list[str]:
    labels = (part.strip() for part in cell.split(separator))
    return [label for label in labels if label]


def _is_bracketed(table: Table, name: str) -> bool:
    cells = table.cells(name, _INSPECTED_ROWS).to_pylist()
    return all(map(_BRACKETED_OR_EMPTY.fullmatch, cells))

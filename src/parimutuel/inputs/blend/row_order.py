"""The rows that tables of predictions follow: by id where they have one, else by position."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from parimutuel.core.arrays import Floats, Integers, answered
from parimutuel.inputs.blend.affixes import is_bookkeeping
from parimutuel.inputs.blend.ids import read_ids
from parimutuel.tables.numbers import looks_numeric
from parimutuel.tables.table import Table


class RowOrder(NamedTuple):
    """Some of the rows of the table called `source`, which has `n_rows` in all."""

    source: str
    n_rows: int
    places: Integers
    ids: Any = None

    @classmethod
    def of(cls, table: Table, id_name: str | None, rows: Any = slice(None)) -> "RowOrder":
        ids = read_ids(table, id_name) if id_name else None
        ids = ids if ids is None or isinstance(rows, slice) else ids.take(rows)
        if table.is_text:  # An empty line is no row, though a frame's empty row is.
            return cls(table.source.name, len(table), np.arange(len(table))[rows], ids)
        return cls(table.source.name, table.n_lines, table.places[rows], ids)

    def by_position(self, table: Table) -> Integers:
        """For each of these rows, its row in a table that has no ids, or -1."""
        if not table.is_in_order:
            text = "the table has no ids, and its unnamed index shows that its rows were reordered"
            raise table.fault(f"{text}; give that column the id's name")
        if len(table) == self.n_rows:
            return self.places
        if table.n_lines != self.n_rows:
            is_headless = table.is_text and len(table) + 1 == self.n_rows
            is_headless = is_headless and all(looks_numeric(pc.cast(table.names, "string")))
            raise table.fault(
                f"with no ids, rows are matched by position; but the table has {len(table):,} "
                f"and {self.source} has {self.n_rows:,}" + " (is its header missing?)" * is_headless
            )
        rows = np.full(self.n_rows, -1)
        rows[table.places] = np.arange(len(table))
        return rows[self.places]


def first_rows(table: Table, name: str) -> Integers | None:
    """Each row's first with the same id, if all ids occur equally often and more than once."""
    ids = table.filled(name).combine_chunks()
    first = np.asarray(pc.index_in(ids, ids))
    counts = np.bincount(first)[first]
    return first if counts.min() == counts.max() > 1 else None


def merge_repeats(table: Table, name: str, values: Floats, used: list[str]) -> Floats:
    """Average the rows of repeated cross-validation. The table keeps one row for each id."""
    first = first_rows(table, name)
    if first is None:
        return values
    for other in set(table.names) - {name, *used}:
        if not is_bookkeeping(other) and table.is_mostly_words(other):
            cells = table.cells(other)
            if not cells.equals(cells.take(first)):  # Such as a row for each class.
                return values
    order = np.argsort(first, kind="stable").reshape(len(np.unique(first)), -1)
    present = answered(values)[order].sum(axis=1).reshape(-1, *[1] * (values.ndim - 1))
    table.note(f"each id occurs {order.shape[1]} times, so its predictions were averaged.")
    table.keep(order[:, 0])
    return np.nansum(values[order], axis=1) / np.where(present, present, np.nan)

"""What a table calls its rows: its ids, or an unnamed index, which may or may not hold ids.

pandas writes an index whether or not it means anything. It may count the rows, hold their ids, or
be left over from a larger table. Only a comparison with another table's labels can tell which.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Floats, Integers
from parimutuel.tables.table import Table
from parimutuel.tables.write import Column
from parimutuel.targets.reading.columns import is_old_index

EVERY_ROW = slice(None)


@dataclass(frozen=True, eq=False)
class RowLabels:
    """`column` has a label for each of the table's rows, and `places` are the rows that count."""

    table: Table
    column: pa.Array
    places: Integers
    is_index: bool

    @cached_property
    def text(self) -> pa.Array:
        return self.table.as_text("index", self.column)

    @cached_property
    def of_rows(self) -> pa.Array:
        """The labels of the rows that count, as text."""
        return self.text.take(self.places)

    @cached_property
    def distinct(self) -> pa.Array:
        return self.text.unique()

    @cached_property
    def numbers(self) -> Floats | None:
        """The labels as numbers, if they all are numbers or times."""
        column = self.column
        try:
            if pa.types.is_timestamp(column.type):
                column = pc.cast(column, pa.int64())
            return np.asarray(pc.cast(column, pa.float64(), safe=False))
        except pa.ArrowException:
            return None

    @cached_property
    def counts_rows(self) -> bool:
        """Whether this is the index that a table gets by default, and so names nothing."""
        if not self.is_index or self.numbers is None:
            return False
        starts = (0, 1) if self.table.is_text else (0,)  # R counts from 1.
        return any(_count_from(start, self.numbers) for start in starts)

    @cached_property
    def are_unique(self) -> bool:
        return len(self.of_rows.unique()) == len(self.of_rows)

    @property
    def rise(self) -> bool:
        return self.numbers is not None and bool((np.diff(self.numbers) > 0).all())

    def with_empty_rows(self) -> "RowLabels":
        """Every row that has a label, even if it has nothing else."""
        has_label = pc.not_equal(self.text, "").fill_null(False)
        return replace(self, places=np.flatnonzero(has_label))

    def are_shuffled_count(self, start: float = 0) -> bool:
        """Whether these are the numbers from `start` upwards, but in another order."""
        if self.numbers is None or self.rise:
            return False
        return _count_from(start, np.sort(self.numbers))

    def are_same_set(self, other: "RowLabels") -> bool:
        return len(self.distinct) == len(other.distinct) and self.are_among(other)

    def are_among(self, other: "RowLabels") -> bool:
        return bool(pc.all(pc.is_in(self.distinct, other.distinct)).as_py())

    def overlap(self, other: "RowLabels") -> bool:
        """Whether the two share a label, even one that is spelled `007` here and `7` there."""
        if self.numbers is not None and other.numbers is not None:
            return bool(np.isin(self.numbers, other.numbers).any())
        return bool(pc.any(pc.is_in(self.distinct, other.distinct)).as_py())

    def run_parallel(self, other: "RowLabels") -> bool:
        """Whether they differ by the same amount on every row, as row numbers and ids often do."""
        if self.numbers is None or other.numbers is None or len(self.column) != len(other.column):
            return False
        return bool(np.ptp(self.numbers - other.numbers) == 0)


def _count_from(start: float, numbers: Floats) -> bool:
    return np.array_equal(numbers, start + np.arange(len(numbers)))


def id_labels(table: Table, ids: pa.Array, rows: Integers | slice = EVERY_ROW) -> RowLabels:
    return RowLabels(table, ids, np.arange(len(ids))[rows], is_index=False)


def read_indexes(table: Table, rows: Integers | slice = EVERY_ROW) -> list[RowLabels]:
    """Usually one or none. An index with several levels gives one for each."""
    found = []
    for index in table.indexes:
        if table.is_text:  # An empty line is no row, though a frame's empty row is.
            column = index.take(table.places)
            places = np.arange(len(table))
        else:
            column = index
            places = table.places
        found.append(RowLabels(table, column.combine_chunks(), places[rows], is_index=True))
    for name in table.names:
        if is_old_index(table, name):  # It has a name, but only the one that pandas gave it.
            column = table.typed(name).combine_chunks()
            found.append(RowLabels(table, column, np.arange(len(table))[rows], is_index=True))
    return found


def naming_index(table: Table) -> RowLabels | None:
    """An index that gives each row a name of its own, if the table has one."""
    for index in read_indexes(table):
        if not index.counts_rows and index.are_unique:
            return index
    return None


def index_column(index: RowLabels, beside: Collection[str]) -> Column:
    """An index as a column of the output, under a name that is none of those beside it."""
    name = "index"
    while name in beside:
        name += "_"
    as_given = index.column.take(index.places) if index.table.source.is_frame else index.of_rows
    return Column(name, as_given, index.of_rows)

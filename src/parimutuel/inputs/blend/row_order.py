"""The rows that tables of predictions follow: by name where they have one, else by position."""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Floats, Integers, answered
from parimutuel.core.errors import InputError
from parimutuel.inputs.blend.ids import locate, positions_in, read_ids
from parimutuel.inputs.blend.row_labels import (
    EVERY_ROW,
    RowLabels,
    id_labels,
    naming_index,
    read_indexes,
)
from parimutuel.tables.numbers import looks_numeric
from parimutuel.tables.table import Table
from parimutuel.targets.reading.affixes import is_bookkeeping

ON_EMPTY_LINES = "Remove them, or write NA where a value is missing."
_HOW_TO_SETTLE = (
    "If an index holds ids, name it as the other tables name their ids. If the rows are already "
    "in the same order, drop it: save with index=False, or pass an array."
)


class Match(NamedTuple):
    rows: Integers  # For each row that is wanted, its row in the table, or -1.
    is_by_position: bool = False


@dataclass(frozen=True, eq=False)
class RowOrder:
    """Some of the rows of the table called `source`, which has `n_rows` in all."""

    source: str
    n_rows: int
    places: Integers
    ids: pa.Array | None  # Of these rows, if the table has a column of them.
    labels: list[RowLabels]  # That column, and then any unnamed index.
    among_blanks: Integers | None = None  # Its rows' places, if empty lines may be rows too.

    @classmethod
    def of(
        cls, table: Table, id_name: str | None, rows: Integers | slice = EVERY_ROW
    ) -> "RowOrder":
        ids = None
        labels = read_indexes(table, rows)
        if id_name:
            all_ids = read_ids(table, id_name)
            ids = all_ids[rows] if isinstance(rows, slice) else all_ids.take(rows)
            labels.insert(0, id_labels(table, all_ids, rows))
        name = table.source.name
        if table.is_text:  # An empty line is no row, though a frame's empty row is.
            among_blanks = None if labels else _places_among_blanks(table)
            return cls(name, len(table), np.arange(len(table))[rows], ids, labels, among_blanks)
        return cls(name, table.n_lines, table.places[rows], ids, labels)

    @classmethod
    def of_test(cls, table: Table, id_name: str | None) -> "RowOrder":
        """With no column of ids, a frame's empty row is an abstention, and stays."""
        order = cls.of(table, id_name)
        if id_name:
            return order
        index = naming_index(table)
        places = index.with_empty_rows().places if index else np.arange(order.n_rows)
        labels = [replace(own, places=places) for own in order.labels]
        return replace(order, places=places, labels=labels)

    def match(self, table: Table, id_name: str | None) -> Match:
        """Find these rows in another table: by id, else by an unnamed index, else by position."""
        if id_name and self.ids is not None:
            ids = read_ids(table, id_name, self.ids)
            return Match(locate(table, id_name, ids, self.ids))

        if not id_name:
            given = read_indexes(table)
        elif self.labels:
            given = [id_labels(table, table.cells(id_name).combine_chunks())]
        else:
            given = []
        rows = self._by_labels(table, given)
        if rows is None:
            self._refuse_doubtful_positions(table, given)
            return Match(self.by_position(table), is_by_position=True)

        if id_name:
            table.note(f"matched its ids to the unnamed index of {self.source}.")
        else:
            table.withdraw_index_notes()
            table.note(f"matched its rows to {self.source} by the ids in its unnamed index.")
        return Match(rows)

    def _by_labels(self, table: Table, given: list[RowLabels]) -> Integers | None:
        """None unless the table's labels are plainly the same names as these rows have."""
        pairs = _fitting_pairs(_names_among(given), _names_among(self.labels))
        if not pairs:
            return None
        readings = [positions_in(own.of_rows, wanted.of_rows) for own, wanted in pairs]
        if not any(own.text.equals(wanted.text) for own, wanted in pairs):
            readings += _by_row_numbers(*pairs[0])
        if not all(np.array_equal(reading, readings[0]) for reading in readings):
            raise _doubt(
                table,
                "an unnamed index may hold ids or old row numbers, which match the rows to "
                f"{self.source} differently",
            )
        return readings[0]

    def _refuse_doubtful_positions(self, table: Table, given: list[RowLabels]) -> None:
        """Labels that cannot match the rows may still show that positions would mislead."""
        own_names = _names_among(given)
        pairs = list(product(own_names, _names_among(self.labels)))
        if any(own.text.equals(wanted.text) or own.run_parallel(wanted) for own, wanted in pairs):
            return  # The labels bear the positions out.

        for own, wanted in pairs:
            # An index that shares no label with the other table may be only left over.
            if own.overlap(wanted) or not own.is_index:
                what = "unnamed index" if own.is_index else "ids"
                whose = "unnamed index" if wanted.is_index else "ids"
                text = f"the table's {what} cannot all be matched to the {whose} of {self.source}"
                raise _doubt(table, text)
        if any(own.is_index and not own.rise for own in own_names):
            raise _doubt(
                table,
                "the table's unnamed index shows that its rows have names or were reordered, "
                f"but {self.source} has no such ids",
            )
        # Beside a column of ids, an index is only left over.
        main_labels = self.labels if self.ids is None else self.labels[:1]
        for own, wanted in product(given, main_labels):
            if _counts_in_another_order(own, wanted) or _counts_in_another_order(wanted, own):
                raise _doubt(
                    table,
                    f"this table and {self.source} number their rows alike but in different "
                    "orders, and an unnamed index may hold ids or only count the rows",
                )

    def by_position(self, table: Table) -> Integers:
        if len(table) == self.n_rows:
            self._refuse_other_blanks(table)
            return self.places
        if table.n_lines != self.n_rows:
            text = (
                f"with no ids, rows are matched by position; but the table has {len(table):,} "
                f"and {self.source} has {self.n_rows:,}"
            )
            is_one_short = table.is_text and len(table) + 1 == self.n_rows
            if is_one_short and all(looks_numeric(pc.cast(table.names, "string"))):
                text += " (is its header missing?)"
            elif self.among_blanks is not None:
                text += ", besides empty lines; write NA where a value is missing"
            raise table.fault(text)
        rows = np.full(self.n_rows, -1)  # The table's empty rows were left out.
        rows[table.places] = np.arange(len(table))
        return rows[self.places]

    def _refuse_other_blanks(self, table: Table) -> None:
        """As abstentions, the empty lines would pair the rows otherwise."""
        own = _places_among_blanks(table)
        if own is None or self.among_blanks is None or np.array_equal(own, self.among_blanks):
            return
        text = f"with no ids, rows are matched by position; but this table and {self.source}"
        raise table.fault(f"{text} have empty lines in different places.", advice=ON_EMPTY_LINES)


def has_blanks_above_rows(table: Table) -> bool:
    """Whether a text's empty lines, if they were rows, would move any of the others down."""
    places = _places_among_blanks(table)
    return places is not None and not np.array_equal(places, np.arange(len(table)))


def _places_among_blanks(table: Table) -> Integers | None:
    """Of a text's rows, if it has empty lines and is not just double-spaced."""
    if not table.is_text or table.n_lines == len(table):
        return None
    is_double_spaced = (np.diff(table.places, prepend=-1) > 1).all()
    return None if is_double_spaced else table.places


def _doubt(table: Table, text: str) -> InputError:
    return table.fault(f"{text}.", advice=_HOW_TO_SETTLE)


def _names_among(labels: list[RowLabels]) -> list[RowLabels]:
    return [candidate for candidate in labels if not candidate.counts_rows]


def _fitting_pairs(
    given: list[RowLabels], wanted: list[RowLabels]
) -> list[tuple[RowLabels, RowLabels]]:
    """Those that hold the same names; or failing that, where one holds some of the other's."""
    pairs = [pair for pair in product(given, wanted) if pair[0].are_unique and pair[1].are_unique]
    whole = [(own, other) for own, other in pairs if own.are_same_set(other)]
    return whole or [(own, other) for own, other in pairs if _one_is_part(own, other)]


def _one_is_part(first: RowLabels, second: RowLabels) -> bool:
    # A table's own row numbers, shuffled, may lie within any ids that are small numbers.
    if any(labels.is_index and labels.are_shuffled_count() for labels in (first, second)):
        return False
    return first.are_among(second) or second.are_among(first)


def _by_row_numbers(own: RowLabels, wanted: RowLabels) -> list[Integers]:
    """The other reading of an index that fits a column of ids, if there is one.

    The index may number the rows of the table that has the ids.
    """
    if own.is_index == wanted.is_index:
        return []
    index, ids = (own, wanted) if own.is_index else (wanted, own)
    if index.numbers is None or _names_among(read_indexes(ids.table)):
        return []
    if not np.isin(index.numbers, np.arange(len(ids.column))).all():
        return []
    numbers = pa.array(index.numbers[index.places].astype(np.intp))
    if own.is_index:
        return [positions_in(numbers, pa.array(ids.places))]
    return [positions_in(pa.array(ids.places), numbers)]


def _counts_in_another_order(index: RowLabels, other: RowLabels) -> bool:
    """Whether `index` counts the rows, and `other` holds the same numbers shuffled."""
    if not index.counts_rows or index.numbers is None or len(index.column) != len(other.column):
        return False
    return other.are_shuffled_count(start=index.numbers[0])


def first_rows(ids: pa.Array) -> Integers | None:
    """Each row's first with the same id, if all ids occur equally often and more than once."""
    first = positions_in(ids, ids)
    counts = np.bincount(first)[first]
    are_even_repeats = counts.min() > 1 and counts.min() == counts.max()
    return first if are_even_repeats else None


def merge_repeats(table: Table, ids: pa.Array, values: Floats, used: list[str]) -> Floats:
    """Average the rows of repeated cross-validation. The table keeps one row for each id.

    `used` are the columns of the ids and the predictions.
    """
    first = first_rows(ids)
    if first is None:
        return values
    for name in set(table.names) - set(used):
        if not is_bookkeeping(name) and table.is_mostly_words(name):
            cells = table.cells(name)
            if not cells.equals(cells.take(first)):  # Such as a row for each class.
                return values

    n_ids = len(np.unique(first))
    rows_by_id = np.argsort(first, kind="stable").reshape(n_ids, -1)
    totals = np.nansum(values[rows_by_id], axis=1)
    n_answers = answered(values)[rows_by_id].sum(axis=1)
    if totals.ndim > 1:
        n_answers = n_answers[:, None]
    table.note(f"each id occurs {rows_by_id.shape[1]} times, so its predictions were averaged.")
    table.keep(rows_by_id[:, 0])
    return totals / np.where(n_answers, n_answers, np.nan)

"""A user's table, whose columns are converted only when asked for."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from copy import copy
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from parimutuel.core.arrays import Floats, Integers, Mask, Moments
from parimutuel.core.checks import listed
from parimutuel.core.errors import InputError, Note, raise_together
from parimutuel.core.positions import narrowed
from parimutuel.tables.cells import CellError, refuse_cells
from parimutuel.tables.dates import Times, parse_dates
from parimutuel.tables.header import fold
from parimutuel.tables.numbers import decimal_mark, is_missing, looks_numeric, parse_numbers
from parimutuel.tables.numeric_dates import parse_numeric_times
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source

Row = int | np.integer  # A position among a table's rows.
MOST_COLUMNS_LISTED = 12
_LONGEST_QUOTE = 60
_FIRST_CELLS = 100
_LEAST_COUNTED = 5  # Fewer numbers may be successive by chance.


class Table:
    """Named columns of trimmed text, or of the types that a frame or a Parquet file gives them."""

    def __init__(
        self,
        source: Source,
        columns: dict[str, pa.ChunkedArray],
        lines: Integers,
        separator: str | None,
        options: ReadOptions,
        places: Integers | None = None,
    ) -> None:
        self.source = source
        self.lines = lines
        self._columns = columns
        # Each with the column that it was made from.
        self._encodings: dict[str, tuple[pa.ChunkedArray, pa.DictionaryArray]] = {}
        self._times_read: dict[str, tuple[Times, Integers]] = {}  # As `_different_times` gave them.
        self._separator = separator
        self._options = options
        self.notes: list[Note] = []
        self.short_lines: list[int] = []  # Those whose last cells were taken to be empty.
        self.index_notes: list[Note] = []  # Those that say that a nameless column was left out.
        self._whole: Table | None = None  # If this is a part of one.
        self.is_numbered = False  # Whether its columns are an array's, which have no names.
        # Each level of an unnamed index, which is no column. A row's label is at its place.
        self.indexes: list[pa.ChunkedArray] = []
        # Both of these count the empty rows too, which were left out.
        self.n_lines = len(lines)
        self.places = np.arange(len(lines)) if places is None else places

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    @property
    def is_text(self) -> bool:
        return self._separator is not None

    def with_columns(self, columns: dict[str, pa.ChunkedArray]) -> "Table":
        """The same rows with these columns of Arrow values. The two share their notes."""
        other = copy(self)
        other._whole = self._whole or self
        other._columns = columns
        return other

    def with_column(self, name: str, cells: pa.Array | pa.ChunkedArray) -> "Table":
        return self.with_columns(self._columns | {name: pa.chunked_array(cells)})

    def select(self, names: dict[str, str]) -> "Table":
        """From each new name to the column that it stands for."""
        return self.with_columns({new: self._columns[old] for new, old in names.items()})

    def typed(self, name: str) -> pa.ChunkedArray:
        """The column as it is held."""
        return self._columns[self.find(name)]

    def keep(self, rows: Integers) -> None:
        self.lines = self.lines[rows]
        self.places = self.places[rows]
        # Arrow would first join all of a column's chunks, even for one row.
        start, stop = (rows.min(), rows.max() + 1) if len(rows) else (0, 0)
        columns = self._columns.items()
        self._columns = {name: column[start:stop].take(rows - start) for name, column in columns}

    def part(self, is_kept: Mask) -> "Table":
        """Some of the rows, with notes of their own."""
        return self.take(np.flatnonzero(is_kept))

    def take(self, rows: Integers) -> "Table":
        other = self.with_columns(self._columns)
        other.keep(rows)
        other.notes = []
        return other

    def forget(self, names: Collection[str]) -> None:
        """Free these columns, of which only quotations from the others are still needed."""
        self._columns = {name: own for name, own in self._columns.items() if name not in names}
        self._encodings, self._times_read = {}, {}
        self.lines, self.places = narrowed(self.lines), narrowed(self.places)

    def rename(self, names: dict[str, str]) -> None:
        self._columns = {names.get(name, name): column for name, column in self._columns.items()}

    def match(self, name: str) -> str | None:
        """The column of this name, whatever its case and spacing."""
        if name in self._columns:
            return name
        alike = [other for other in self._columns if fold(other) == fold(name)]
        if len(alike) > 1:
            raise self.fault(f"{name!r} could be any of the columns {listed(alike)}", column=name)
        return alike[0] if alike else None

    def find(self, name: str, option: str | None = None) -> str:
        """As `match`, for a column that must be there; `option` is the one that named it."""
        found = self.match(name)
        if found is None:
            nameless = ", and one with no name" if self.index_notes else ""
            columns = listed(self.names, MOST_COLUMNS_LISTED)
            text = f"the table has no column {name!r}, only {columns}{nameless}"
            raise self.fault(text, column=name, advice=f"see {{{option}}}" if option else "")
        return found

    def cells(self, name: str, most: int | None = None) -> pa.ChunkedArray:
        """The column, or its first cells, as Arrow text, with "" where it is empty."""
        return self.as_text(name, self._columns[self.find(name)][:most])

    def as_text(self, name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """`name` is what a message calls these cells."""
        if pa.types.is_string(column.type) and not column.null_count:
            return column
        if pa.types.is_floating(column.type):
            column = pc.cast(column, pa.float32()) if column.type == pa.float16() else column
            column = pc.if_else(pc.is_nan(column), None, column)
            with suppress(pa.ArrowInvalid):  # Whole numbers in full, since they may be ids.
                column = pc.cast(column, pa.int64())
        try:
            text = pc.fill_null(pc.cast(column, pa.string()), "")
        except pa.ArrowException:
            raise self.fault(f"column {name!r} holds {column.type}", column=name) from None
        if pa.types.is_timestamp(column.type):  # As it would be written in a text file.
            return pc.replace_substring_regex(text, r"( 00:00:00)?(\.0+)?$", "")
        return text

    def encoded(self, name: str) -> pa.DictionaryArray:
        """As `cells`, with each different one held once, in the order in which they first come."""
        column = self._columns[self.find(name)]
        known, encoded = self._encodings.get(name, (None, None))
        if known is not column:
            is_exact = pa.types.is_temporal(column.type) or pa.types.is_integer(column.type)
            cells = column if is_exact else self.cells(name)
            codes = pc.dictionary_encode(cells, null_encoding="encode").combine_chunks()
            text = self.as_text(name, pa.chunked_array([codes.dictionary])).combine_chunks()
            encoded = pa.DictionaryArray.from_arrays(codes.indices, text)
            self._encodings = self._encodings | {name: (column, encoded)}
        return encoded

    def distinct(self, name: str) -> tuple[list[str], Integers]:
        """The column's different cells as text, and each row's position among them."""
        column = self._columns[self.find(name)]
        if not pa.types.is_dictionary(column.type):
            column = pc.dictionary_encode(self.cells(name))
        column = column.combine_chunks()
        return column.dictionary.to_pylist(), column.indices.to_numpy().astype(np.intp)

    def as_given(self, name: str) -> pa.ChunkedArray:
        """A frame's column in its own type, so that results can be joined to it; else text."""
        return self._columns[self.find(name)] if self.source.is_frame else self.cells(name)

    def cell(self, row: int, name: str) -> object:
        return self._columns[name][row].as_py()

    def text(self, name: str) -> NDArray[np.object_]:
        """The column as an array of Python strings."""
        return np.asarray(self.cells(name), dtype=object)

    def filled(self, name: str) -> pa.ChunkedArray:
        """As `cells`, for a column that may have no gaps."""
        cells = self.cells(name)
        self.refuse(np.asarray(pc.equal(cells, "")), name, "is empty")
        return cells

    def numbers(self, name: str) -> Floats:
        """NaN where a cell is empty or says that it is missing."""
        column = self._columns[self.find(name)]
        with self._placing(name):
            if not _is_number(column.type):
                return parse_numbers(
                    self.cells(name), self._options.decimal, lambda: (self._whole or self)._decimal
                )
            values = np.asarray(pc.cast(column, pa.float64(), safe=False))
            refuse_cells(np.isinf(values), "is not a finite number")
            return values

    def times(self, name: str, near: Moments | None = None) -> Times:
        """Dates, or numbers where the column has nothing else; NaT or NaN where missing.

        `near` holds times of the same kind, which settle what these cells leave open.
        """
        times, codes = self._different_times(name, near)
        return times._replace(values=times.values[codes])

    def known_times(self, name: str, near: Moments | None = None) -> Times:
        """As `times`, for a column that may have no gaps."""
        times = self.times(name, near)
        self.refuse(np.isnan(times.values), name, "gives no time")
        return times

    def has_zone(self, name: str) -> bool:
        """For a column whose times have been read."""
        return self._times_read[self.find(name)][0].has_zone

    def typed_times(self, name: str, rows: Integers) -> pa.Array:
        """These cells of a column whose times have been read, as a frame should hold them."""
        column = self._columns[self.find(name)]
        if self.source.is_frame or pa.types.is_temporal(column.type):
            return column.take(rows).combine_chunks()
        times, codes = self._times_read[self.find(name)]
        values = times.values[codes[rows]]
        if values.dtype.kind == "M":
            return pa.array(values, pa.timestamp("us", "UTC" if times.has_zone else None))
        with suppress(pa.ArrowInvalid):
            return pc.cast(pa.array(values, from_pandas=True), pa.int64())
        return pa.array(values)

    def _different_times(self, name: str, near: Moments | None) -> tuple[Times, Integers]:
        """The times, and each row's position among them."""
        order = self._options.date_order
        encoded = self.encoded(name)
        codes = np.asarray(encoded.indices)
        cells = pa.chunked_array([encoded.dictionary])
        missing = is_missing(cells)
        cells = pc.if_else(pa.array(missing), "", cells)
        with self._placing(name, codes):
            if all(
                looks_numeric(own)[~missing[: len(own)]].all()
                for own in (cells[:_FIRST_CELLS], cells)
            ):
                numbers = partial(self._different_numbers, name, codes)
                times = parse_numeric_times(cells, codes, numbers, order, near)
            else:
                times = parse_dates(cells, order, near)
        self._times_read[self.find(name)] = times, codes
        if times.remark:
            self.note(f"column {name!r} {times.remark}", column=name)
        return times, codes

    def _different_numbers(self, name: str, codes: Integers) -> Floats:
        numbers = np.empty(codes.max() + 1)
        numbers[codes] = self.numbers(name)
        return numbers

    def is_counter(self, name: str) -> bool:
        """Whether the column holds successive whole numbers, in any order."""
        if len(self) < _LEAST_COUNTED:
            return False
        if not all(cell.isdecimal() for cell in self.cells(name, _LEAST_COUNTED).to_pylist()):
            return False
        try:
            values = np.sort(self.numbers(name))
        except InputError:
            return False
        return bool((np.diff(values) == 1).all())

    def is_empty(self, name: str) -> bool:
        """Whether no cell of the column holds anything. Its first cells usually settle it."""
        parts = (self.cells(name, most) for most in (_FIRST_CELLS, None))
        return all(pc.all(pc.equal(cells, "")).as_py() for cells in parts)

    def is_mostly_words(self, name: str) -> bool:
        cells = self.cells(name)
        return bool(2 * looks_numeric(cells).sum() < (~is_missing(cells)).sum())

    def remarks(self, names: list[str]) -> list[str]:
        """Those of these columns that hold durations, or words and no digit, to be left out."""

        def has_digit(cells: pa.ChunkedArray) -> bool:
            return bool(pc.any(pc.match_substring_regex(cells, r"\pN")).as_py())

        def is_remark(name: str) -> bool:
            column = self._columns[name]
            if not pa.types.is_string(column.type):
                return bool(pa.types.is_duration(column.type) or pa.types.is_boolean(column.type))
            if has_digit(column[:100]) or has_digit(column):  # The first cells usually settle it.
                return False
            return self.is_mostly_words(name)

        found = [name for name in names if is_remark(name)]
        if found:
            self.note(f"left out {listed(found)}, with no numbers.")
        return found

    def fault(self, text: str, row: Row | None = None, **where: Any) -> InputError:
        return InputError(text, **self._place(row), **where)

    def note(self, text: str, row: Row | None = None, **where: Any) -> None:
        self.notes.append(Note(text, **self._place(row), **where))

    def withdraw_index_notes(self) -> None:
        """For a caller that has found a use for the unnamed index."""
        self.notes[:] = [note for note in self.notes if note not in self.index_notes]

    def point_at(self, row: int) -> Note:
        """A note with no text, at this row."""
        return Note(**self._place(row))

    def cite(self, row: Row, name: str) -> Note:
        """A note that only quotes a cell, for the caller to add to."""
        return Note(self.quote(row, name), **self._place(row), column=self.find(name))

    def quote(self, row: Row, name: str) -> str:
        cell = self.as_text(name, self._columns[self.find(name)].slice(row, 1))[0].as_py()
        return repr(cell[:_LONGEST_QUOTE]) if cell else "the cell"

    def refuse(
        self, faulty: Mask, name: str, reason: str | Callable[[int], str], advice: str = ""
    ) -> None:
        """Quote the first faulty cell of a column, if any. `reason` may depend on its row."""

        def fault(row: Row) -> InputError:
            why = reason(int(row)) if callable(reason) else reason
            text = f"{self.quote(row, name)} {why}"
            return self.fault(text, row, column=self.find(name), advice=advice)

        raise_together(map(fault, np.flatnonzero(faulty)))

    def _place(self, row: Row | None) -> dict[str, Any]:
        line = None if row is None else int(self.lines[row])
        return {
            "source": self.source.name,
            "line": line,
            "unit": "line" if self._separator else "row",
        }

    @contextmanager
    def _placing(self, name: str, codes: Integers | slice = slice(None)) -> Iterator[None]:
        """Turn a parser's `CellError` into an error that names the source, line and column.

        If the parser has only the different cells, `codes` gives each row's position among them.
        """
        try:
            yield
            return
        except CellError as error:
            fault = error.faulty[codes], name, error.reason, error.advice
        self.refuse(*fault)

    @cached_property
    def _decimal(self) -> str | None:
        text = (
            pc.fill_null(column, "")
            for column in self._columns.values()
            if column.type == pa.string()
        )
        return decimal_mark(text, self._separator)


def _is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)

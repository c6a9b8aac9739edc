"""The one reader: a user's table, whose columns are converted only when asked for."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Floats, Integers
from parimutuel.core.checks import listed
from parimutuel.tables.dates import parse_dates, undisguised
from parimutuel.tables.formats import Grid, read_grid
from parimutuel.tables.header import fold
from parimutuel.tables.numbers import decimal_evidence, is_missing, looks_numeric, parse_numbers
from parimutuel.tables.options import CellError, ReadOptions
from parimutuel.tables.totals import refuse_total


class Table:
    """Named columns of trimmed text, or of the types that a Parquet file gives them.

    `expected` holds names that the header should have, by which it is found below any title.
    """

    def __init__(self, path: Path, expected: Collection[str], options: ReadOptions) -> None:
        self.path, self._options = path, options
        self.notes: list[str] = []
        grid = read_grid(path, expected, options)
        self._separator, self._has_nameless = grid.separator, False
        columns = [_trimmed(column) for column in grid.columns]
        rows = self._data_rows(grid, columns)
        self.lines = grid.lines[rows]
        if len(rows) < len(grid.lines):
            columns = [column.take(rows) for column in columns]
        self._columns = self._name(grid.header, columns)
        if options.skip_footer is None:
            refuse_total(self)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        return list(self._columns)

    def keep(self, rows: Integers) -> None:
        self.lines = self.lines[rows]
        self._columns = {name: column.take(rows) for name, column in self._columns.items()}

    def match(self, name: str) -> str | None:
        """The column of this name, whatever its case and spacing."""
        if name in self._columns:
            return name
        alike = [other for other in self._columns if fold(other) == fold(name)]
        if len(alike) > 1:
            raise ValueError(f"{self.path}: {name!r} could be any of the columns {listed(alike)}")
        return alike[0] if alike else None

    def find(self, name: str) -> str:
        found = self.match(name)
        if found is None:
            nameless = ", and one with no name" * self._has_nameless
            raise ValueError(
                f"{self.path} has no column {name!r}, only {listed(self.names, 12)}{nameless}"
            )
        return found

    def cells(self, name: str, most: int | None = None) -> Any:
        """The column, or its first cells, as Arrow text, with "" where it is empty."""
        column = self._columns[self.find(name)][:most]
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.is_nan(column), None, column)
            with suppress(pa.ArrowInvalid):  # Whole numbers in full, since they may be ids.
                column = pc.cast(column, pa.int64())
        try:
            text = pc.fill_null(pc.cast(column, pa.string()), "")
        except pa.ArrowException:
            raise ValueError(f"{self.path}: column {name!r} holds {column.type}") from None
        if pa.types.is_timestamp(column.type):  # As it would be written in a text file.
            return pc.replace_substring_regex(text, r"( 00:00:00)?(\.0+)?$", "")
        return text

    def cell(self, row: int, name: str) -> Any:
        return self._columns[name][row].as_py()

    def text(self, name: str) -> Any:
        """The column as an array of Python strings."""
        return np.asarray(self.cells(name), dtype=object)

    def filled(self, name: str) -> Any:
        """As `cells`, for a column that may have no gaps."""
        cells = self.cells(name)
        for row in np.flatnonzero(np.asarray(pc.equal(cells, "")))[:1]:
            raise self.fault(row, name, "is empty")
        return cells

    def numbers(self, name: str) -> Floats:
        """NaN where a cell is empty or says that it is missing."""
        column = self._columns[self.find(name)]
        with self._placing(name):
            if not _is_number(column.type):
                return parse_numbers(self.cells(name), self._options.decimal, lambda: self._decimal)
            values = np.asarray(pc.cast(column, pa.float64(), safe=False))
            for row in np.flatnonzero(np.isinf(values))[:1]:
                raise CellError(row, "is not a finite number")
            return values

    def times(self, name: str) -> Any:
        """Dates, or numbers where the column has nothing else; NaT or NaN where missing."""
        cells = self.cells(name)
        missing = is_missing(cells)
        cells = pc.if_else(pa.array(missing), "", cells)
        if (looks_numeric(cells) | missing).all() and (cells := undisguised(cells)) is None:
            return self.numbers(name)
        with self._placing(name):
            return parse_dates(cells, self._options.date_order)

    def known_times(self, name: str) -> Any:
        """As `times`, for a column that may have no gaps."""
        times = self.times(name)
        for row in np.flatnonzero(np.isnan(times))[:1]:
            raise self.fault(row, name, "gives no time")
        return times

    def is_counter(self, name: str) -> bool:
        """Whether the column holds successive whole numbers, in any order."""
        if len(self) < 5 or not all(cell.isdecimal() for cell in self.cells(name, 5).to_pylist()):
            return False
        try:
            values = np.sort(self.numbers(name))
        except ValueError:
            return False
        return bool((np.diff(values) == 1).all())

    def is_mostly_words(self, name: str) -> bool:
        cells = self.cells(name)
        return bool(2 * looks_numeric(cells).sum() < (~is_missing(cells)).sum())

    def remarks(self, names: list[str]) -> list[str]:
        """Those of these columns that hold durations, or words and no digit, to be left out."""

        def has_digit(cells: Any) -> bool:
            return bool(pc.any(pc.match_substring_regex(cells, r"\pN")).as_py())

        def is_remark(name: str) -> bool:
            column = self._columns[name]
            if not pa.types.is_string(column.type):
                return bool(pa.types.is_duration(column.type) or pa.types.is_boolean(column.type))
            return not (has_digit(column[:100]) or has_digit(column)) and self.is_mostly_words(name)

        if found := list(filter(is_remark, names)):
            self.notes.append(f"{self.path}: left out {listed(found)}, with no numbers.")
        return found

    def fault(self, row: int | np.integer[Any], name: str, reason: str) -> ValueError:
        cell = self.cells(name)[int(row)].as_py()
        shown = repr(cell[:60]) if cell else "the cell"
        return ValueError(f"{self.place(row)}, column {self.find(name)!r}: {shown} {reason}")

    def place(self, row: int | np.integer[Any]) -> str:
        return f"{self.path}, {'line' if self._separator else 'row'} {self.lines[row]}"

    @contextmanager
    def _placing(self, name: str) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            raise self.fault(error.row, name, str(error)) from None

    @cached_property
    def _decimal(self) -> str | None:
        """The decimal mark that the table as a whole shows, if it shows one."""
        shown: Counter[str] = Counter()
        has_comma = False
        for name in self.names:
            cells = self.cells(name)
            shown.update(decimal_evidence(cells))
            has_comma |= pc.any(pc.match_substring_regex(cells, r"^[-+]?\d+,\d")).as_py()
        if bool(shown["."]) != bool(shown[","]):
            return "." if shown["."] else ","
        return None if has_comma or self._separator == ";" else "."

    def _data_rows(self, grid: Grid, columns: list[Any]) -> Integers:
        """The rows that are neither empty nor in the footer."""
        filled = np.zeros(len(grid.lines), bool)
        for column in columns:
            filled |= ~_is_empty(column)
        end = np.inf
        if self._options.skip_footer:
            lines = np.sort([*grid.lines[filled], *(line for line, _ in grid.misfits)])
            end = lines[-self._options.skip_footer :].min(initial=np.iinfo(int).max)
        for line, n_cells in grid.misfits:
            if line < end:
                hint = (
                    "; --skip-footer leaves out closing lines"
                    if line > grid.lines.max(initial=0)
                    else ""
                )
                raise ValueError(
                    f"{self.path}, line {line}: the other rows have {len(columns)} cells, "
                    f"but this one has {n_cells}{hint}"
                )
        rows = np.flatnonzero(filled & (grid.lines < end))
        if not rows.size:
            raise ValueError(f"{self.path} has no rows of data")
        return rows

    def _name(self, header: list[str], columns: list[Any]) -> dict[str, Any]:
        names = [name.strip() for name in header]
        if any(names[len(columns) :]):
            raise ValueError(
                f"{self.place(0)}: {len(columns)} cells, but the header names {len(names)} columns"
            )
        if len(names) + 1 == len(columns) and _counts_up(columns[0]):
            names = ["", *names]  # As R's write.table has it.
        names = (names + [""] * len(columns))[: len(columns)]
        named: dict[str, Any] = {}
        for j, (name, column) in enumerate(zip(names, columns, strict=True)):
            if name in named:
                raise ValueError(f"{self.path}: two columns are named {name!r}")
            if name and not re.fullmatch(r"Unnamed: \d+", name):
                named[name] = column
            elif _is_empty(column).all():
                continue
            elif not named or (self._separator is None and pa.types.is_integer(column.type)):
                self.notes.append(f"{self.path}: left out column {j + 1}, which has no name.")
                self._has_nameless = True
            else:
                raise ValueError(f"{self.path}: column {j + 1} has data but no name in the header")
        return named


def _counts_up(column: Any) -> bool:
    counts = [str(n) for n in range(len(column) + 1)]
    return column.to_pylist() in (counts[:-1], counts[1:])


def _is_number(kind: Any) -> bool:
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def _trimmed(column: Any) -> Any:
    if pa.types.is_dictionary(column.type):
        column = pc.cast(column, column.type.value_type)
    if pa.types.is_large_string(column.type) or pa.types.is_string_view(column.type):
        column = pc.cast(column, pa.string())
    if not pa.types.is_string(column.type):
        return column
    trimmed = pc.utf8_trim_whitespace(column)
    # The parser keeps quotes that follow a space, as in `1, "yes"`.
    if pc.any(pc.starts_with(column, ' "')).as_py():
        return pc.replace_substring_regex(trimmed, '^"(.*)"$', r"\1")
    return trimmed


def _is_empty(column: Any) -> Any:
    if pa.types.is_string(column.type):
        return np.asarray(pc.fill_null(pc.equal(column, ""), True))
    return np.asarray(pc.is_null(column))

"""Text with separators: finding the separator and the header, and splitting the rest."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv

from parimutuel.core.arrays import Integers
from parimutuel.tables.decoding import as_utf8
from parimutuel.tables.header import SEARCHED_ROWS, find_header
from parimutuel.tables.source import Grid, Source

_SEPARATORS = ",;\t|"
_MOST_MISFITS = 100_000
_MOST_BLANK_CELLS = 5_000_000
_MOST_COLUMNS = 100_000


class _Merit(NamedTuple):
    """How well a separator fits. The earlier fields count for more."""

    n_names_found: int
    rows_fit_header: bool
    n_columns: int


class _Layout(NamedTuple):
    merit: _Merit
    separator: str
    header: list[str]
    n_lines: int  # up to and including the header
    width: int


def read_text(source: Source, data: bytes, expected: Collection[str], encoding: str | None) -> Grid:
    data = as_utf8(source, data, encoding)
    top = list(islice(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), 2 * SEARCHED_ROWS))
    layout = _best_layout(source, top, expected)
    start = sum(len(line.encode()) for line in top[: layout.n_lines])
    body = memoryview(data)[start:]
    if not re.search(rb"\S", body):
        return Grid(layout.header, [], np.arange(0))
    # The parser makes a whole row of cells from an empty line.
    n_lines = data.count(b"\n", start) or data.count(b"\r", start)
    if n_lines * layout.width > max(4 * len(body), _MOST_BLANK_CELLS):
        raise source.fault(f"most of the file's {n_lines:,} lines are empty; remove them")

    table, odd = _split(source, body, layout)
    lines = np.delete(np.arange(1, table.num_rows + len(odd) + 1), [number - 1 for number in odd])
    misfits = tuple(
        (number + layout.n_lines, _cells(text, layout.separator))
        for number, text in odd.items()
        if text.strip(f'{layout.separator} \t\r\n"\x1a')
    )
    _check_quotes(source, data, table, lines + layout.n_lines)
    return Grid(layout.header, table.columns, lines + layout.n_lines, layout.separator, misfits)


def _best_layout(source: Source, top: list[str], expected: Collection[str]) -> _Layout:
    long_lines = [line for line in top if len(line) > _MOST_COLUMNS]
    if any(line.count(sep) > _MOST_COLUMNS for line in long_lines for sep in _SEPARATORS):
        raise source.fault(f"the table has more than {_MOST_COLUMNS:,} columns, which is the limit")
    # Separators that the lines do not hold all give the same, so one of them is tried.
    absent = [sep for sep in _SEPARATORS if sep not in "".join(top)]
    layouts = (_layout(top, sep, expected) for sep in _SEPARATORS if sep not in absent[1:])
    return max(layouts, key=lambda layout: layout.merit)


def _split(source: Source, body: memoryview, layout: _Layout) -> tuple[pa.Table, dict[int, str]]:
    """The rows of the usual width, and the others' text by their numbers."""
    odd: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd[row.number] = row.text
        return "skip" if len(odd) <= _MOST_MISFITS else "error"

    names = [str(j) for j in range(layout.width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        if len(odd) <= _MOST_MISFITS:
            raise
        text = f"the first rows have {layout.width} cells, but this one and many more do not"
        raise source.fault(text, line=min(odd) + layout.n_lines) from None
    return table, odd


def _cells(text: str, separator: str) -> list[str]:
    try:
        return next(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
    except csv.Error:  # An unclosed quote has made one huge cell.
        return [text]


def _check_quotes(source: Source, data: bytes, table: pa.Table, lines: Integers) -> None:
    """A quote that is never closed swallows the rest of the file into the last cell."""
    last = table.columns[-1][-1].as_py() if table.num_rows else ""
    if "\n" in last.strip() and not data.rstrip().endswith(b'"'):
        raise source.fault("a quotation mark is never closed", line=int(lines[-1]))


def _layout(top: list[str], separator: str, expected: Collection[str]) -> _Layout:
    """How the first lines split at this separator."""
    # Spaces before an opening quote are harmless in a header; a tab separator must stay.
    reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
    rows = []
    ends = []  # The line on which each row ends.
    try:
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:  # A line too long to be one cell: this is not its separator.
        pass
    if not rows:
        return _Layout(_Merit(0, False, 0), separator, [], 0, 0)
    start, found = find_header(rows[:SEARCHED_ROWS], expected)
    header = rows[start]
    widths = Counter(len(row) for row in rows[start + 1 :] if any(map(str.strip, row)))
    width = widths.most_common(1)[0][0] if widths else len(header)
    if width < len(header) and widths[len(header)]:  # The others are short, however many.
        width = len(header)
    rows_fit_header = width > 1 and abs(width - len(header)) <= 1
    merit = _Merit(found, rows_fit_header, len(header))
    return _Layout(merit, separator, header, ends[start], width)

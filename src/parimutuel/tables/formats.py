"""Each file format as a header and columns of cells. Nothing here guesses a type."""

import csv
import io
from collections import Counter
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from python_calamine import CalamineError

from parimutuel.core.arrays import Integers
from parimutuel.core.checks import listed
from parimutuel.tables.header import SEARCHED_ROWS, find_header
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.workbooks import read_sheets

_SEPARATORS = ",;\t|"
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}
TEXT = {".csv", ".tsv", ".txt", ".gz"}
SUFFIXES = {*TEXT, *_WORKBOOKS, *PARQUET}


class Grid(NamedTuple):
    """`lines` numbers the rows as a spreadsheet would show them."""

    header: list[str]
    columns: list[Any]
    lines: Integers
    separator: str | None = None
    misfits: tuple[tuple[int, int], ...] = ()  # (line, cells) of rows with another width


def read_grid(path: Path, expected: Collection[str], options: ReadOptions) -> Grid:
    if not path.is_file():
        raise ValueError(f"{path}: " + ("not a file" if path.exists() else "no such file"))
    try:
        if path.suffix.lower() in PARQUET:
            return _read_parquet(path)
        if path.suffix.lower() in _WORKBOOKS:
            return _read_workbook(path, expected, options.sheet)
        return _read_text(path, expected, options.encoding)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {options.encoding or 'UTF-8'} text ({error}); name its encoding, "
            "as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except (pa.ArrowException, CalamineError, csv.Error, OSError, KeyError, ParseError) as error:
        raise ValueError(f"{path} cannot be read: {error}") from None


def _read_parquet(path: Path) -> Grid:
    table = pyarrow.parquet.ParquetFile(path).read()
    about = table.schema.pandas_metadata or {}
    for column in about.get("columns", []):  # pandas stores a period as a count of periods,
        kind, name = column["numpy_type"], column["field_name"]
        if kind.startswith("period[") and name in table.column_names:
            periods = table[name].combine_chunks()
            counts = getattr(periods, "storage", periods).fill_null(pd.NaT.value).to_numpy()
            starts = pd.PeriodIndex.from_ordinals(counts, freq=kind[7:-1]).to_timestamp()
            table = table.set_column(table.column_names.index(name), name, pa.array(starts))
    for index in about.get("index_columns", []):  # and an evenly spaced index as a range.
        if isinstance(index, dict) and index["name"] not in {None, *table.column_names}:
            values = np.arange(index["start"], index["stop"], index["step"])
            table = table.add_column(0, str(index["name"]), pa.array(values))
    header = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    return Grid(header, table.columns, np.arange(1, table.num_rows + 1))


def _read_workbook(path: Path, expected: Collection[str], sheet: str | None) -> Grid:
    sheets = read_sheets(path, sheet)
    names = list(sheets)
    headers = {name: find_header(sheets[name][:SEARCHED_ROWS], expected) for name in names}
    most = max(found for _, found in headers.values())
    fitting = [name for name in names if headers[name][1] == most]
    if most and len(fitting) > 1:
        raise ValueError(f"{path}: the sheets {listed(fitting)} all fit; choose one with --sheet")
    start = headers[fitting[0]][0]
    header, *rows = sheets[fitting[0]][start:] or [[]]
    columns = [
        pa.chunked_array([[row[j] for row in rows]], pa.string()) for j in range(len(header))
    ]
    return Grid(header, columns, np.arange(len(rows)) + start + 2)


def _read_text(path: Path, expected: Collection[str], encoding: str | None) -> Grid:
    compression = "gzip" if path.suffix.lower() == ".gz" else None
    with pa.input_stream(path, compression=compression) as stream:
        try:
            data = stream.read().decode(encoding or "utf-8-sig").encode()
        except LookupError:
            raise ValueError(f"--encoding {encoding} is not a known encoding") from None
    if b"\0" in data:
        raise UnicodeError("it holds zero bytes")
    top = list(islice(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), 2 * SEARCHED_ROWS))
    layout = max((_layout(top, sep, expected) for sep in _SEPARATORS), key=lambda it: it.merit)
    body = data[sum(len(line.encode()) for line in top[: layout.n_lines]) :]
    if not body.strip():
        return Grid(layout.header, [], np.arange(0))

    odd: dict[int, Any] = {}
    names = [str(j) for j in range(layout.width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(body),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=layout.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: odd.setdefault(row.number, row) and "skip",
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    lines = np.setdiff1d(np.arange(1, table.num_rows + len(odd) + 1), list(odd), assume_unique=True)
    misfits = tuple(
        (number + layout.n_lines, row.actual_columns)
        for number, row in odd.items()
        if row.text.strip(f'{layout.separator} \t\r\n"\x1a')
    )
    _check_quotes(path, body, table, lines + layout.n_lines)
    return Grid(layout.header, table.columns, lines + layout.n_lines, layout.separator, misfits)


def _check_quotes(path: Path, body: bytes, table: Any, lines: Integers) -> None:
    """A quote that is never closed swallows the rest of the file into the last cell."""
    last = table.columns[-1][-1].as_py() if table.num_rows else ""
    if "\n" in last.strip() and not body.rstrip().endswith(b'"'):
        raise ValueError(f"{path}, line {lines[-1]}: a quotation mark is never closed")


class _Layout(NamedTuple):
    merit: tuple[int, bool, int]
    separator: str
    header: list[str]
    n_lines: int  # up to and including the header
    width: int


def _layout(top: list[str], separator: str, expected: Collection[str]) -> _Layout:
    """How the first lines split at this separator."""
    # Spaces before an opening quote are harmless in a header; a tab separator must stay.
    reader = csv.reader(top, delimiter=separator, skipinitialspace=True)
    rows, ends = [], []
    try:
        for row in reader:
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:  # A line too long to be one cell: this is not its separator.
        pass
    if not rows:
        return _Layout((0, False, 0), separator, [], 0, 0)
    start, found = find_header(rows[:SEARCHED_ROWS], expected)
    header = rows[start]
    widths = Counter(len(row) for row in rows[start + 1 :] if any(map(str.strip, row)))
    width = widths.most_common(1)[0][0] if widths else len(header)
    merit = (found, width > 1 and abs(width - len(header)) <= 1, len(header))
    return _Layout(merit, separator, header, ends[start], width)

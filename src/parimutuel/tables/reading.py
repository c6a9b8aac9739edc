"""The one reader: from a source to a table of named columns, with only the rows that are data."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.core.arrays import Mask
from parimutuel.core.errors import InputError, Note, raise_together
from parimutuel.tables.formats import read_grid
from parimutuel.tables.header import fold
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Grid, Source
from parimutuel.tables.split_numbers import advice_on_split_number, refuse_split_numbers
from parimutuel.tables.table import Table
from parimutuel.tables.totals import refuse_total

# What pandas and Dask call an index that has no name.
_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")
_NAMELESS = re.compile(r"|Unnamed: \d+(\.\d+)?")


def read_table(
    source: Source, expected: Collection[str], options: ReadOptions, awaited: Collection[str] = ()
) -> Table:
    """`expected` holds names that the header should have, by which it is found below any title.

    A line may stop short of the last columns, if those are all `awaited`.
    """
    if isinstance(source.content, Table):  # A part of a larger one, already read.
        return source.content
    grid = read_grid(source, expected, options)
    grid, short = _with_short_lines(grid, awaited)
    columns = [_trimmed(column) for column in grid.columns]
    is_data, misfits = _find_data(grid, columns, options.skip_footer)
    rows = np.flatnonzero(is_data)
    data = columns
    if len(rows) < len(grid.lines):
        data = [column.take(rows) for column in columns]
    lines = grid.lines[rows] if data is not columns else grid.lines
    kept = grid._replace(columns=data, lines=lines)
    # With a counter for its id, `1,12,5` has the very look of R's row names.
    if options.is_upload or not _has_row_names(kept):
        refuse_split_numbers(source, kept)
    raise_together(_misfit(source, grid, line, cells) for line, cells in misfits)
    if not rows.size:
        raise source.fault("the table has no rows of data")
    named, nameless = _name(source, kept)
    table = Table(source, named, lines, grid.separator, options, rows)
    table.short_lines = short
    table.n_lines = int(rows[-1]) + 1 if options.skip_footer else len(grid.lines)
    table.is_numbered = grid.is_numbered
    table.indexes = [*map(_trimmed, grid.indexes), *(columns[j] for j in nameless)]
    table.index_notes = [
        Note(f"left out column {j + 1}, which has no name.", source.name) for j in nameless
    ]
    table.notes += table.index_notes
    if options.skip_footer is None:
        refuse_total(table)
    return table


def _with_short_lines(grid: Grid, awaited: Collection[str]) -> tuple[Grid, list[int]]:
    """Put back the lines that lack only awaited cells."""
    width = len(grid.columns)
    optional = {"", *map(fold, awaited)}
    least = width  # The fewest cells that a line may have.
    while 1 < least <= len(grid.header) and fold(grid.header[least - 1]) in optional:
        least -= 1
    short = {line: cells for line, cells in grid.misfits if least <= len(cells) < width}
    if not short:
        return grid, []
    lines = np.append(grid.lines, list(short))
    order = np.argsort(lines)
    padded = zip(*(cells + [""] * (width - len(cells)) for cells in short.values()), strict=True)
    columns = [
        pa.chunked_array([*column.chunks, pa.array(more)], pa.string()).take(order)
        for column, more in zip(grid.columns, padded, strict=True)
    ]
    misfits = tuple((line, cells) for line, cells in grid.misfits if line not in short)
    return grid._replace(columns=columns, lines=lines[order], misfits=misfits), list(short)


def _find_data(
    grid: Grid, columns: list[pa.ChunkedArray], skip_footer: int | None
) -> tuple[Mask, list[tuple[int, list[str]]]]:
    """The rows that are neither empty nor in the footer; and the misfits above the footer."""
    filled = np.zeros(len(grid.lines), bool)
    for column in columns:
        filled |= ~_is_empty(column)
        if filled.all():
            break
    end = np.inf
    if skip_footer:
        lines = np.sort(np.append(grid.lines[filled], [line for line, _ in grid.misfits]))
        end = lines[-skip_footer:].min() if lines.size else end
    misfits = [(line, cells) for line, cells in grid.misfits if line < end]
    return filled & (grid.lines < end), misfits


def _misfit(source: Source, grid: Grid, line: int, cells: list[str]) -> InputError:
    text = f"the other rows have {len(grid.columns)} cells, but this one has {len(cells)}"
    if len(cells) > len(grid.columns):
        text += advice_on_split_number(cells, grid.separator)
    has_numbers = any(re.fullmatch(r"\s*[-+]?[\d.,]+\s*", cell) for cell in cells[1:])
    advice = "write a separator for each empty cell" if len(cells) < len(grid.columns) else ""
    if line > grid.lines.max(initial=0) and not has_numbers:
        advice = "{skip_footer} leaves out closing remarks"
    return source.fault(text, line=line, advice=advice)


def _name(source: Source, grid: Grid) -> tuple[dict[str, pa.ChunkedArray], list[int]]:
    """The columns by name, and the positions of those that are an unnamed index."""
    names = [name.strip() for name in grid.header]
    columns = grid.columns
    if any(names[len(columns) :]):
        text = f"{len(columns)} cells, but the header names {len(names)} columns"
        raise source.fault(text, line=int(grid.lines[0]))
    if _has_row_names(grid):
        names = ["", *names]
    names = (names + [""] * len(columns))[: len(columns)]
    named: dict[str, pa.ChunkedArray] = {}
    nameless = []
    for j, (name, column) in enumerate(zip(names, columns, strict=True)):
        if name in named:
            raise source.fault(f"two columns are named {name!r}", column=name)
        is_index = bool(_INDEX.fullmatch(name))
        if not is_index and not _NAMELESS.fullmatch(name):
            named[name] = column
        elif _is_empty(column).all():
            continue
        elif is_index or not named or pa.types.is_integer(column.type):
            nameless.append(j)
        else:
            raise source.fault(f"column {j + 1} has data but no name in the header")
    return named, nameless


def _has_row_names(grid: Grid) -> bool:
    """As R's write.table has them: a counter, with no cell in the header."""
    if len(grid.header) + 1 != len(grid.columns) or _is_empty(grid.columns[-1]).all():
        return False
    counts = [str(n) for n in range(len(grid.lines) + 1)]
    return grid.columns[0].to_pylist() in (counts[:-1], counts[1:])


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        plain = column.type.value_type
        plain = pa.string() if pa.types.is_string_view(plain) else plain
        chunks = [pc.cast(chunk.dictionary, plain).take(chunk.indices) for chunk in column.chunks]
        column = pa.chunked_array(chunks, plain)
    if pa.types.is_large_string(column.type) or pa.types.is_string_view(column.type):
        column = pc.cast(column, pa.string())
    if not pa.types.is_string(column.type) or not _may_hold_spaces(column):
        return column
    trimmed = pc.utf8_trim_whitespace(column)
    # The parser keeps quotes that follow a space, as in `1, "yes"`.
    if pc.any(pc.starts_with(column, ' "')).as_py():
        return pc.replace_substring_regex(trimmed, '^"(.*)"$', r"\1")
    return trimmed


def _may_hold_spaces(column: pa.ChunkedArray) -> bool:
    """As signed bytes, all that are beyond ASCII are below the space too."""
    texts = (chunk.buffers()[2] for chunk in column.chunks)
    return any(np.frombuffer(text, np.int8).min() <= ord(" ") for text in texts if text)


def _is_empty(column: pa.ChunkedArray) -> Mask:
    if pa.types.is_string(column.type):
        return np.asarray(pc.fill_null(pc.equal(column, ""), True))
    return np.asarray(pc.is_null(column))

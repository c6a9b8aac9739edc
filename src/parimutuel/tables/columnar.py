"""Tables whose columns have types: data frames, Parquet and Feather."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet
from numpy.typing import NDArray

from parimutuel.tables.options import ReadOptions
from parimutuel.tables.packing import Allowance
from parimutuel.tables.source import Grid, Source, parquet_parts

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"  # A subfolder's value for an empty cell.
_LEAST_CELL_BYTES = 4


def read_frame(source: Source) -> Grid:
    if hasattr(source.content, "iloc"):
        return _read_pandas(source)
    frame = source.content
    if hasattr(frame, "collect"):  # A lazy frame.
        frame = frame.collect()
    if hasattr(frame, "to_frame"):  # A series.
        frame = frame.to_frame()
    return _grid(pa.table(frame))


def _read_pandas(source: Source) -> Grid:
    """Also for Dask's frames. A named index becomes a column."""
    frame = source.content
    is_in_parts = hasattr(frame, "compute")
    if is_in_parts:
        frame = frame.compute()
    if frame.ndim == 1:
        frame = frame.to_frame()
    if frame.columns.nlevels > 1:
        raise source.fault("the columns have several levels of names; join them into one")
    index = [
        (name, frame.index.get_level_values(n).to_series())
        for n, name in enumerate(frame.index.names)
        if name is not None and name not in frame.columns
    ]
    unnamed = [
        frame.index.get_level_values(n).to_series()
        for n, name in enumerate(frame.index.names)
        if name is None
    ]
    if frame.index.names == [None] and frame.index.inferred_type.startswith(("date", "period")):
        index = [("", unnamed.pop())]  # So that a message can say why it has no times.
    elif is_in_parts and not frame.index.is_unique:  # Dask counts each part's rows afresh.
        unnamed = []
    pairs = [*index, *frame.items()]
    columns = [_from_pandas(column) for _, column in pairs]
    grid = _grid(pa.table(columns, names=[str(name) for name, _ in pairs]))
    levels = pa.table([_from_pandas(level) for level in unnamed], names=[""] * len(unnamed))
    return grid._replace(indexes=tuple(levels.columns))


def _from_pandas(column: pd.Series) -> pa.Array | pa.ChunkedArray:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    elif isinstance(getattr(column.dtype, "categories", column).dtype, pd.IntervalDtype):
        column = column.astype(object).map(str, na_action="ignore")
    elif isinstance(column.dtype, pd.SparseDtype):
        column = column.sparse.to_dense()
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # Cells of several types are read as text is.
        return pa.array(column.astype(object).map(str, na_action="ignore"), from_pandas=True)


def read_parquet(source: Source, data: bytes, allowance: Allowance) -> Grid:
    return _grid_of_parts([_parquet_table(data, allowance)])


def read_feather(source: Source, data: bytes, allowance: Allowance) -> Grid:
    file = pa.ipc.open_file(data)
    batches = []
    size = 0
    for n in range(file.num_record_batches):
        batch = file.get_batch(n)
        size += batch.nbytes
        allowance.check(size)
        batches.append(batch)
    table = pa.Table.from_batches(batches, file.schema)
    allowance.check(sum(map(_decoded_size, table.columns)))
    return _grid_of_parts([_with_pandas_columns(table)])


def read_parts(source: Source, folder: Path, options: ReadOptions) -> Grid:
    """A subfolder named `place=06` gives its rows that column, as text."""
    paths = parquet_parts(folder)
    if not paths:
        raise source.fault("not a file, nor a folder of Parquet parts")
    tables: list[pa.Table] = []
    for path in paths:
        part = Source(str(path), path)
        table = _parquet_table(path.read_bytes(), Allowance(part, path.stat().st_size, options))
        for level in path.relative_to(folder).parts[:-1]:
            name, is_key, value = map(unquote, level.partition("="))
            if is_key and name not in table.column_names:
                value = "" if value == _NULL_PARTITION else value
                table = table.append_column(name, pa.repeat(value, len(table)))
        if tables and set(table.column_names) != set(tables[0].column_names):
            raise part.fault(f"its columns are not those of {paths[0].name}, in the same folder")
        tables.append(table)
    return _grid_of_parts(tables)


def _parquet_table(data: bytes, allowance: Allowance) -> pa.Table:
    about = pyarrow.parquet.read_metadata(pa.BufferReader(data))
    groups = [about.row_group(n) for n in range(about.num_row_groups)]
    chunks = [group.column(j) for group in groups for j in range(group.num_columns)]
    sizes = [
        max(_LEAST_CELL_BYTES * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks
    ]
    allowance.check(sum(sizes))
    # Text is held as a dictionary until it is known how long it is when written out.
    text = {chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"}
    file = pyarrow.parquet.ParquetFile(pa.BufferReader(data), read_dictionary=list(text))
    table = file.read(use_threads=False)  # Each thread would keep memory of its own.
    allowance.check(sum(map(_decoded_size, table.columns)))
    return _with_pandas_columns(table)


def _decoded_size(column: pa.ChunkedArray) -> int:
    if not pa.types.is_dictionary(column.type) or pa.types.is_primitive(column.type.value_type):
        return 0
    size = 0
    for chunk in column.chunks:
        lengths = pc.binary_length(pc.cast(chunk.dictionary, pa.large_binary()))
        size += pc.sum(lengths.take(chunk.indices)).as_py() or 0
    return size


def _with_pandas_columns(table: pa.Table) -> pa.Table:
    """pandas stores a period as a count of periods, and an evenly spaced index as a range."""
    about = table.schema.pandas_metadata or {}
    for column in about.get("columns", []):
        kind = str(column["numpy_type"])
        name = column["field_name"]
        if kind.startswith("period[") and name in table.column_names:
            periods = table[name].combine_chunks()
            counts = getattr(periods, "storage", periods).fill_null(pd.NaT.value).to_numpy()
            frequency = kind[len("period[") : -1]
            starts = pd.PeriodIndex.from_ordinals(counts, freq=frequency).to_timestamp()
            table = table.set_column(table.column_names.index(name), name, pa.array(starts))
    for index in about.get("index_columns", []):
        if isinstance(index, dict) and index["name"] not in {None, *table.column_names}:
            values = range(index["start"], index["stop"], index["step"])
            if len(values) == len(table):
                table = table.add_column(0, str(index["name"]), pa.array(np.array(values)))
    return table


def _grid_of_parts(tables: list[pa.Table]) -> Grid:
    """With the unnamed index that pandas stores as a range, and not as a column."""
    is_whole = len(tables) == 1
    grid = _grid(tables[0] if is_whole else pa.concat_tables(tables, promote_options="permissive"))
    labels = np.concatenate([_unnamed_range(table) for table in tables])
    if len(labels) != len(grid.lines):
        return grid
    if not is_whole and len(np.unique(labels)) < len(labels):  # Each part counts its own rows.
        return grid
    return grid._replace(indexes=(pa.chunked_array([labels]),))


def _unnamed_range(table: pa.Table) -> NDArray[np.int64]:
    """Empty if there is none, or if it no longer fits the table."""
    about = table.schema.pandas_metadata or {}
    for index in about.get("index_columns", []):
        if isinstance(index, dict) and index.get("name") is None:
            with suppress(TypeError, ValueError, OverflowError):  # A damaged range names nothing.
                labels = range(index["start"], index["stop"], index["step"])
                if len(labels) == len(table):
                    return labels.start + labels.step * np.arange(len(labels), dtype=np.int64)
    return np.zeros(0, np.int64)


def _grid(table: pa.Table) -> Grid:
    return Grid(table.column_names, table.columns, np.arange(1, table.num_rows + 1))

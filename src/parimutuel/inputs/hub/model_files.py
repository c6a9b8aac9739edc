"""A model's file as the hubverse's own tools read it, which is strictly."""

import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.feather
import pyarrow.parquet

from parimutuel.inputs.hub.config.column_types import as_typed
from parimutuel.tables.write import parquet_bytes

FORMATS = ("parquet", "csv", "arrow")  # The best to write comes first.


class ModelFile(NamedTuple):
    rows: pa.Table  # With the hub's columns, in the hub's types.
    file_format: str
    is_exact: bool  # Whether the file has just those columns and types.


def read_model_file(name: str, data: bytes, schema: pa.Schema) -> ModelFile | None:
    """None if it cannot be put in the types of `schema`."""
    file_format = Path(name).suffix.lower().removeprefix(".")
    if file_format not in FORMATS:
        return None
    try:
        table = _read(file_format, data, schema)
        if not set(schema.names) <= set(table.column_names):
            return None
        rows = as_typed(table.select(schema.names), schema)
    except (pa.ArrowException, OSError, KeyError, UnicodeError):  # The third, for a repeated name.
        return None
    is_exact = table.num_columns == len(schema) and all(
        _is_alike(table[field.name].type, field.type) for field in schema
    )
    return ModelFile(rows, file_format, is_exact)


def _is_alike(given: pa.DataType, wanted: pa.DataType) -> bool:
    return given == wanted or (given == pa.large_string() and wanted == pa.string())


def _read(file_format: str, data: bytes, schema: pa.Schema) -> pa.Table:
    if file_format == "parquet":
        return pyarrow.parquet.ParquetFile(pa.BufferReader(data)).read()
    if file_format == "arrow":
        return pyarrow.feather.read_table(pa.BufferReader(data))
    with suppress(pa.ArrowInvalid):  # Such as 1.0 for a whole number.
        return _read_csv(data, schema)
    return _read_csv(data, pa.schema(dict.fromkeys(schema.names, pa.string())))


def _read_csv(data: bytes, schema: pa.Schema) -> pa.Table:
    options = pyarrow.csv.ConvertOptions(column_types=schema)
    return pyarrow.csv.read_csv(pa.BufferReader(data), convert_options=options)


def write_model_file(rows: pa.Table, file_formats: Sequence[str]) -> tuple[str, bytes]:
    """In the best of the formats that the hub takes. Also returns which."""
    file_format = next((name for name in FORMATS if name in file_formats), FORMATS[0])
    if file_format == "parquet":
        return file_format, parquet_bytes(_with_null_ids(rows))
    file = io.BytesIO()
    if file_format == "arrow":
        pyarrow.feather.write_feather(_with_null_ids(rows), file)
    else:
        cells = [column.cast(pa.string()).fill_null("NA") for column in rows.columns]
        needs_quotes = any(
            pc.any(pc.match_substring_regex(own, '[",\r\n]')).as_py() for own in cells
        )
        options = pyarrow.csv.WriteOptions(quoting_style="needed" if needs_quotes else "none")
        pyarrow.csv.write_csv(pa.table(cells, names=rows.column_names), file, options)
    return file_format, file.getvalue()


def _with_null_ids(rows: pa.Table) -> pa.Table:
    """A mean's id is text when it comes from a CSV file."""
    ids = rows["output_type_id"]
    if ids.type != pa.string():
        return rows
    is_point = pc.is_in(rows["output_type"], pa.array(["mean", "median"]))
    position = rows.column_names.index("output_type_id")
    return rows.set_column(position, "output_type_id", pc.if_else(is_point, None, ids))

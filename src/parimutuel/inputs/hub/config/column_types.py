"""The types that the hubverse's tools expect of a hub's columns, which follow from `tasks.json`."""

from collections import defaultdict
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from parimutuel.inputs.hub.config import is_date, listed_values

# By the names that `tasks.json` gives them, which are R's.
TYPES = {
    "character": pa.string(),
    "double": pa.float64(),
    "integer": pa.int32(),
    "logical": pa.bool_(),
    "Date": pa.date32(),
}


def schema_of(config: dict[str, Any]) -> pa.Schema:
    """Of a model's file. Each column has the simplest type that holds all that is listed for it."""
    found: defaultdict[str, set[pa.DataType]] = defaultdict(set)
    id_types = set()
    value_types = set()
    for entry in config["rounds"]:
        for task in entry["model_tasks"]:
            for name, listing in task["task_ids"].items():
                found[name] |= _types_in(listing)
            for output in task["output_type"].values():
                id_types |= _types_in(output.get("output_type_id") or {})
                if samples := output.get("output_type_id_params"):
                    id_types.add(TYPES.get(samples.get("type"), pa.int32()))
                is_whole = (output.get("value") or {}).get("type") == "integer"
                value_types.add(pa.int32() if is_whole else pa.float64())

    types = {name: _simplest(own) for name, own in found.items()}
    types["output_type"] = pa.string()
    fixed_id_type = config.get("output_type_id_datatype", "auto")
    types["output_type_id"] = TYPES.get(fixed_id_type, _simplest(id_types))
    types["value"] = _simplest(value_types)
    return pa.schema(types)


def as_typed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Columns that the schema lacks stay as they are. Raises `pa.ArrowException` for a misfit."""
    columns = [
        _as_type(cells, schema.field(name).type) if name in schema.names else cells
        for name, cells in zip(table.column_names, table.columns, strict=True)
    ]
    return pa.table(columns, names=table.column_names)


def _as_type(cells: pa.ChunkedArray, wanted: pa.DataType) -> pa.ChunkedArray:
    if cells.type == pa.string() and wanted != pa.string():
        is_blank = pc.is_in(cells, pa.array(["", "NA"]))
        cells = pc.if_else(is_blank, None, cells)
        if wanted == pa.int32():  # So that 1.0 is read.
            cells = cells.cast(pa.float64())
    return cells.cast(wanted)


def _types_in(listing: dict[str, Any]) -> set[pa.DataType]:
    return {_type_of(value) for value in listed_values(listing) if value not in (None, "NA")}


def _type_of(value: object) -> pa.DataType:
    if isinstance(value, bool):
        return pa.bool_()
    if isinstance(value, int):
        return pa.int32()
    if isinstance(value, float):
        return pa.float64()
    return pa.date32() if is_date(str(value)) else pa.string()


def _simplest(types: set[pa.DataType]) -> pa.DataType:
    if types == {pa.int32(), pa.float64()}:
        return pa.float64()
    return next(iter(types)) if len(types) == 1 else pa.string()

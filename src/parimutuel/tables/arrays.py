"""NumPy's arrays as tables. Nothing is ever unpickled."""

import io
import math
from collections.abc import Collection
from tokenize import TokenError
from typing import Any
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from parimutuel.core.checks import listed
from parimutuel.tables.packing import Allowance
from parimutuel.tables.source import Grid, Source

ARRAYS = {".npy", ".npz"}
_MOST_COLUMNS = 100_000


def load_array(source: Source, data: bytes) -> Any:
    try:
        stream = io.BytesIO(data)
        is_first = npy.read_magic(stream) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(
            stream
        )
        if not dtype.hasobject and math.prod(shape) * max(dtype.itemsize, 1) > len(data):
            raise ValueError("it is cut short")  # Found before any memory is set aside.
        return npy.read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, TokenError) as error:
        if b"'|O'" in data[:200]:
            text = "the array holds Python objects, which are not safe to load"
            raise source.fault(f"{text}; save it after astype(float) or astype(str)") from None
        raise source.fault(f"the array cannot be read: {error}") from None


def load_archive(source: Source, data: bytes, allowance: Allowance) -> dict[str, Any]:
    with ZipFile(io.BytesIO(data)) as archive:
        allowance.check(sum(it.file_size for it in archive.infolist()))
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        return {name[:-4]: load_array(source, archive.read(name)) for name in names}


def read_archive(source: Source, arrays: dict[str, Any], expected: Collection[str]) -> Grid:
    """The arrays that have the expected names are its columns; or else it holds just one."""
    if named := {name: it.ravel() for name, it in arrays.items() if name in expected}:
        if len({len(it) for it in named.values()}) > 1:
            raise source.fault(f"the arrays {listed(list(named))} differ in length")
        return _grid(source, named)
    if len(arrays) != 1:
        held = listed(list(arrays), 12) or "nothing"
        raise source.fault(f"the archive has no array {listed(list(expected))}, only {held}")
    return read_array(source, *arrays.values())


def read_array(source: Source, array: Any) -> Grid:
    """Columns with no names are numbered from 0, as pandas numbers them."""
    if array.dtype.names:
        return _grid(source, {name: array[name].ravel() for name in array.dtype.names})
    columns = array[:, None] if array.ndim == 1 else array
    if columns.ndim != 2 or not 0 < columns.shape[1] <= _MOST_COLUMNS:
        raise source.fault(f"an array of shape {array.shape} is not a table of rows and columns")
    grid = _grid(source, {str(j): column for j, column in enumerate(columns.T)})
    return grid._replace(is_numbered=True)


def as_column(source: Source, values: Any) -> Any:
    if values.dtype.kind not in "biufUSMO":
        raise source.fault(f"the array holds {values.dtype}, and not numbers or text")
    plain = {"S": str, "f": float if values.itemsize > 8 else None}.get(values.dtype.kind)
    return pa.chunked_array([pa.array(values.astype(plain or values.dtype.newbyteorder("=")))])


def _grid(source: Source, columns: dict[str, Any]) -> Grid:
    cells = [as_column(source, it) for it in columns.values()]
    return Grid(list(columns), cells, np.arange(1, len(cells[0]) + 1))

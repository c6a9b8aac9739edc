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
from numpy.typing import NDArray

from parimutuel.core.checks import listed
from parimutuel.tables.packing import Allowance
from parimutuel.tables.source import Grid, Source

ARRAYS = {".npy", ".npz"}
_MOST_COLUMNS = 100_000

Array = NDArray[Any]  # Of whatever type the file holds.


def load_array(source: Source, data: bytes) -> Array:
    try:
        shape, dtype = _read_header(data)
        if not dtype.hasobject and math.prod(shape) * max(dtype.itemsize, 1) > len(data):
            raise ValueError("it is cut short")  # Found before any memory is set aside.
        return npy.read_array(io.BytesIO(data), allow_pickle=False)
    except (ValueError, TokenError) as error:
        if b"'|O'" in data[:200]:
            text = "the array holds Python objects, which are not safe to load"
            raise source.fault(f"{text}; save it after astype(float) or astype(str)") from None
        raise source.fault(f"the array cannot be read: {error}") from None


def _read_header(data: bytes) -> tuple[tuple[int, ...], np.dtype[np.generic]]:
    stream = io.BytesIO(data)
    if npy.read_magic(stream) == (1, 0):
        shape, _, dtype = npy.read_array_header_1_0(stream)
    else:
        shape, _, dtype = npy.read_array_header_2_0(stream)
    return shape, dtype


def load_archive(source: Source, data: bytes, allowance: Allowance) -> dict[str, Array]:
    with ZipFile(io.BytesIO(data)) as archive:
        allowance.check(sum(member.file_size for member in archive.infolist()))
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        return {name.removesuffix(".npy"): load_array(source, archive.read(name)) for name in names}


def read_archive(source: Source, arrays: dict[str, Array], expected: Collection[str]) -> Grid:
    """The arrays that have the expected names are its columns; or else it holds just one."""
    named = {name: array.ravel() for name, array in arrays.items() if name in expected}
    if named:
        if len({len(array) for array in named.values()}) > 1:
            raise source.fault(f"the arrays {listed(list(named))} differ in length")
        return _grid(source, named)
    if len(arrays) != 1:
        held = listed(list(arrays), 12) or "nothing"
        raise source.fault(f"the archive has no array {listed(list(expected))}, only {held}")
    return read_array(source, *arrays.values())


def read_array(source: Source, array: Array) -> Grid:
    """Columns with no names are numbered from 0, as pandas numbers them."""
    if array.dtype.names:
        return _grid(source, {name: array[name].ravel() for name in array.dtype.names})
    columns = array[:, None] if array.ndim == 1 else array
    if columns.ndim != 2 or not 0 < columns.shape[1] <= _MOST_COLUMNS:
        raise source.fault(f"an array of shape {array.shape} is not a table of rows and columns")
    grid = _grid(source, {str(j): column for j, column in enumerate(columns.T)})
    return grid._replace(is_numbered=True)


def as_column(source: Source, values: Array) -> pa.ChunkedArray:
    if values.dtype.kind not in "biufUSMO":
        raise source.fault(f"the array holds {values.dtype}, and not numbers or text")
    # Arrow takes neither long doubles nor another machine's byte order.
    if values.dtype.kind == "S":
        plain = values.astype(str)
    elif values.dtype.kind == "f" and values.itemsize > 8:
        plain = values.astype(float)
    else:
        plain = values.astype(values.dtype.newbyteorder("="))
    return pa.chunked_array([pa.array(plain)])


def _grid(source: Source, columns: dict[str, Array]) -> Grid:
    cells = [as_column(source, values) for values in columns.values()]
    return Grid(list(columns), cells, np.arange(1, len(cells[0]) + 1))


def has_named_columns(source: Source) -> bool:
    """As any table has but an array."""
    is_array_file = source.path is not None and source.path.suffix.lower() in ARRAYS
    return not is_array_file and not isinstance(source.content, np.ndarray)

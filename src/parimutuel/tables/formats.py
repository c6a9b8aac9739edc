"""From a source to its cells, by the format that its name shows. Nothing here guesses a type."""

import csv
import lzma
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError

from parimutuel.tables.arrays import (
    ARRAYS,
    load_archive,
    load_array,
    read_archive,
    read_array,
)
from parimutuel.tables.columnar import read_feather, read_frame, read_parquet, read_parts
from parimutuel.tables.delimited import read_text
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.packing import PACKED, Allowance, unpack
from parimutuel.tables.source import PARQUET, Grid, Source
from parimutuel.tables.workbooks import read_workbook

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_COLUMNAR = dict.fromkeys(PARQUET, read_parquet)
_COLUMNAR |= dict.fromkeys([".feather", ".arrow", ".ipc", ".ftr"], read_feather)
TEXT = {".csv", ".tsv", ".txt"}
SUFFIXES = {*TEXT, *PACKED, *_WORKBOOKS, *_COLUMNAR, *ARRAYS}
_DAMAGE = (
    BadZipFile,
    CalamineError,
    csv.Error,
    EOFError,
    KeyError,
    lzma.LZMAError,
    NotImplementedError,
    OSError,
    pa.ArrowException,
    ParseError,
    UnicodeError,
    zlib.error,
)


def read_grid(source: Source, expected: Collection[str], options: ReadOptions) -> Grid:
    """`expected` holds names that the header should have, by which it is found below any title."""
    with _reading(source):
        if isinstance(source.content, np.ndarray):
            return read_array(source, source.content)
        if source.is_frame:
            return read_frame(source)
        if source.path and source.path.is_dir():
            return read_parts(source, source.path, options)
        return _read_file(source, expected, options)


def _read_file(source: Source, expected: Collection[str], options: ReadOptions) -> Grid:
    suffix, data, allowance = _unpacked(source, options)
    if suffix == ".npy":
        return read_array(source, load_array(source, data))
    if suffix == ".npz":
        return read_archive(source, load_archive(source, data, allowance), expected)
    if suffix in _COLUMNAR:
        return _COLUMNAR[suffix](source, data, allowance)
    if suffix in _WORKBOOKS:
        return read_workbook(source, data, allowance, expected, options.sheet)
    return read_text(source, data, expected, options.encoding)


def load_arrays(source: Source, options: ReadOptions) -> Any:
    """The array of an .npy, or those of an .npz by name."""
    with _reading(source):
        suffix, data, allowance = _unpacked(source, options)
        if suffix == ".npy":
            return load_array(source, data)
        return load_archive(source, data, allowance)


def _unpacked(source: Source, options: ReadOptions) -> tuple[str, bytes, Allowance]:
    path = source.path
    size = path.stat().st_size if path else len(source.content)
    allowance = Allowance(source, size, options)  # Refuses a large file before it is read.
    packed = path.read_bytes() if path else source.content
    suffix, data = unpack(source, packed, allowance)
    return suffix, data, allowance


@contextmanager
def _reading(source: Source) -> Iterator[None]:
    path = source.path
    if path and not path.is_file() and not path.is_dir():
        raise source.fault("not a file" if path.exists() else "no such file")
    try:
        yield
    except MemoryError:  # Arrow's is one of its own exceptions too.
        raise
    except _DAMAGE as error:
        raise source.fault(f"the file cannot be read: {error}") from None

"""From a source to its cells, by the format that its name shows. Nothing here guesses a type."""

import csv
import lzma
import zlib
from collections.abc import Collection
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pyarrow as pa
from python_calamine import CalamineError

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
SUFFIXES = {*TEXT, *PACKED, *_WORKBOOKS, *_COLUMNAR}
_DAMAGE = (
    *(BadZipFile, EOFError, lzma.LZMAError, zlib.error, NotImplementedError, OSError),
    *(pa.ArrowException, CalamineError, csv.Error, KeyError, ParseError, UnicodeError),
)


def read_grid(source: Source, expected: Collection[str], options: ReadOptions) -> Grid:
    """`expected` holds names that the header should have, by which it is found below any title."""
    path = source.path
    if path and not path.is_file() and not path.is_dir():
        raise source.fault("not a file" if path.exists() else "no such file")
    try:
        if source.is_frame:
            return read_frame(source)
        if path and path.is_dir():
            return read_parts(source, path, options)
        allowance = Allowance(source, path.stat().st_size if path else len(source.content), options)
        suffix, data = unpack(source, path.read_bytes() if path else source.content, allowance)
        if suffix in _COLUMNAR:
            return _COLUMNAR[suffix](source, data, allowance)
        if suffix in _WORKBOOKS:
            return read_workbook(source, data, allowance, expected, options.sheet)
        return read_text(source, data, expected, options.encoding)
    except MemoryError:  # Arrow's is one of its own exceptions too.
        raise
    except _DAMAGE as error:
        raise source.fault(f"the file cannot be read: {error}") from None

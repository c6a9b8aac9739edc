"""The table that says which of a contest's series are the sums of which."""

import json

import pyarrow as pa

from parimutuel.core.checks import plural
from parimutuel.inputs.forecast.totals import COLUMNS, read_hierarchy
from parimutuel.inputs.questions import refuse_unfit_ids
from parimutuel.server import limits
from parimutuel.server.models import Blob, read_bytes
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table
from parimutuel.tables.write import Column, csv_bytes, unescaped
from parimutuel.workflows.contest.totals.fitting import Pairs

FILE_NAME = "totals.csv"  # In an export.


def read_file(source: Source) -> Pairs:
    """A last row that is called "Total" is no footer here."""
    return read_pairs(read_table(source, COLUMNS, ReadOptions(skip_footer=0)))


def read_pairs(table: Table) -> Pairs:
    """Sorted, so that the same totals are always stored alike."""
    columns = list(map(table.find, COLUMNS))
    for column in columns:
        refuse_unfit_ids(table, column)
    totals, parts = (unescaped(table.cells(column)).to_pylist() for column in columns)
    if len(table) > limits.ROWS_OF_TOTALS:
        raise table.fault(f"the table has more than {limits.ROWS_OF_TOTALS:,} rows, the limit")
    if len(set(totals)) > limits.TOTALS:
        raise table.fault(f"the table has more than {limits.TOTALS:,} totals, the limit")
    read_hierarchy(table)  # It refuses a total that is among its own parts.
    return sorted(set(zip(totals, parts, strict=True)))


def as_blob(pairs: Pairs) -> Blob:
    return Blob.of(json.dumps(sorted(pairs)).encode())


def stored_in(sha256: str) -> Pairs:
    return [(total, part) for total, part in json.loads(read_bytes(sha256))]


def as_csv(sha256: str) -> bytes:
    columns = map(pa.array, zip(*stored_in(sha256), strict=True))
    return csv_bytes(list(map(Column, COLUMNS, columns)))


def describe(pairs: Pairs) -> str:
    totals = {total for total, _ in pairs}
    parts = {part for _, part in pairs}
    return f"{plural(len(totals), 'total')} of {plural(len(parts), 'part')}"

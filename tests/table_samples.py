"""Small tables, written to the working directory and read back."""

from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal

from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import as_source

CLEAN = "id,date,load\n007,2024-01-13,1234.5\ncafé,2024-02-01,\n1.0,2024-02-02,-0.25\n"
DATES = np.array(["2024-01-13", "2024-02-01", "2024-02-02"], "datetime64[us]")


def opened(table, expected=("id", "date"), **options):
    return read_table(as_source(table, "frame"), expected, ReadOptions(**options))


def table_of(content, name="t.csv", expected=("id", "date"), **options):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return opened(name, expected, **options)


def column_of(*cells, **options):
    lines = [f"{row};{cell}" for row, cell in enumerate(cells)]
    return table_of("\n".join(["id;x", *lines]), **options)


def assert_clean(table):
    assert [name.lower() for name in table.names] == ["id", "date", "load"]
    assert list(table.text("id")) == ["007", "café", "1.0"]
    assert_array_equal(table.times("date").values, DATES)
    assert_array_equal(table.numbers("load"), [1234.5, np.nan, -0.25])

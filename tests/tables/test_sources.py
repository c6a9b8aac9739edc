"""Tables from packed files, folders, bytes and frames, and small files that stand for huge ones."""

import bz2
import gzip
import io
import lzma
import zipfile
from pathlib import Path

import dask.dataframe as dd
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from table_samples import CLEAN, DATES, assert_clean, opened, table_of

from parimutuel import InputError
from parimutuel.tables.source import Source

pytestmark = pytest.mark.usefixtures("folder")

FRAME = pd.DataFrame({"id": ["007", "café", "1.0"], "date": DATES, "load": [1234.5, None, -0.25]})


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


PACKERS = {
    "t.csv.gz": gzip.compress,
    "t.csv.bz2": bz2.compress,
    "t.csv.xz": lambda data: lzma.compress(data, preset=0),
    "t.csv.zst": lambda data: pa.compress(data, "zstd", asbytes=True),
    "t.zip": lambda data: zipped({"t.csv": data, "__MACOSX/._t.csv": b"\0"}),
}


@pytest.mark.parametrize("name", PACKERS)
def test_packed_bytes_are_read_up_to_a_limit(name):
    assert_clean(opened(Source(name, PACKERS[name](CLEAN.encode())), max_bytes=10_000))
    with pytest.raises(InputError, match="unpacks to more than"):
        opened(Source(name, PACKERS[name](b"id,date\n" * 10_000)), max_bytes=10_000)


def test_an_archive_of_several_tables_is_not_guessed_at():
    with pytest.raises(InputError, match=r"holds 'a\.csv', 'b\.csv'"):
        table_of(zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "t.zip")


def test_feather_and_folders_of_parts():
    FRAME.to_feather("t.feather")
    dd.from_pandas(FRAME, npartitions=2).to_parquet("parts")
    assert_clean(opened("t.feather"))
    assert_clean(opened("parts"))
    FRAME.assign(place=["06", "06", "US"]).to_parquet("places", partition_cols=["place"])
    assert list(opened("places").text("place")) == ["06", "06", "US"]


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME.set_index(["id", "date"]),
        FRAME.convert_dtypes().set_axis([4, 4, 1]),
        FRAME.astype({"id": "category"}).assign(load=["1,234.5", None, -0.25]),
        pl.from_pandas(FRAME),
        pl.from_pandas(FRAME).cast({"id": pl.Categorical, "date": pl.Date}).lazy(),
    ],
)
def test_frames(frame):
    assert_clean(opened(frame))


@pytest.mark.parametrize(
    ("write", "message"), [(pd.DataFrame.to_parquet, ".parquet"), (pd.DataFrame.to_excel, ".xlsx")]
)
def test_a_binary_file_under_the_wrong_name(write, message):
    write(FRAME, data := io.BytesIO())
    with pytest.raises(InputError, match=f"not text.*{message}") as raised:
        table_of(data.getvalue())
    assert raised.value.option is None


def test_a_stray_cell_far_from_the_table():
    book = openpyxl.Workbook()
    book.active.append(["id", "date"])
    book.active["XFD1048576"] = "x"
    book.save("t.xlsx")
    with pytest.raises(InputError, match="row 1,048,576 and column 16,384"):
        opened("t.xlsx")


def test_a_small_file_may_not_stand_for_a_huge_one():
    Path("t.csv.gz").write_bytes(gzip.compress(b"0,1\n" * 2**20) * 500)
    text = pa.DictionaryArray.from_arrays([0] * 100_000, ["x" * 100_000])
    pyarrow.parquet.write_table(pa.table({"id": text}), "t.parquet", store_schema=False)
    for name in ("t.csv.gz", "t.parquet"):
        with pytest.raises(InputError, match="unpacks to more than"):
            opened(name)
    with pytest.raises(InputError, match="lines are empty"):
        table_of(",".join(f"c{j}" for j in range(5000)) + "\n" + "1," * 4999 + "1" + "\n" * 100_000)

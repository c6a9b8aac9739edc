"""Writing results, in the format that the file's name asks for."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from parimutuel.core.checks import listed, plural
from parimutuel.core.files import replacing
from parimutuel.tables.formats import PARQUET, TEXT

_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?%?$|^[+-]$"


def check_outputs(
    table: Path | None, others: Iterable[Path | None], inputs: Iterable[Path | None]
) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace other files."""
    if table and table.suffix.lower() not in {"", *TEXT, *PARQUET}:
        raise ValueError(f"cannot write {table}: end its name in .csv, .tsv, .csv.gz or .parquet")
    sources = [path for path in inputs if path and path.exists()]
    targets = [path for path in (table, *others) if path]
    for n, path in enumerate(targets):
        if path.is_dir():
            raise ValueError(f"cannot write {path}: it is a folder")
        if not path.resolve().parent.is_dir():
            raise ValueError(f"cannot write {path}: the folder {path.parent} does not exist")
        if path.exists() and any(path.samefile(source) for source in sources):
            raise ValueError(f"will not write {path}: it is also an input")
        if path.resolve() in {other.resolve() for other in targets[:n]}:
            raise ValueError(f"will not write {path} twice; give each output its own name")


def write_table(path: Path, names: Sequence[str], columns: Sequence[Any]) -> list[str]:
    """Write the columns, with NaN as an empty cell; return notes for the user."""
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise ValueError(f"cannot write {path}: two columns would be named {listed(repeated)}")
    arrays = [
        column
        if isinstance(column, pa.Array | pa.ChunkedArray)
        else pa.array(column, from_pandas=True)
        for column in columns
    ]
    with replacing(path) as draft:
        if path.suffix.lower() in PARQUET:
            pyarrow.parquet.write_table(pa.table(arrays, names=list(names)), draft)
            return []
        n_escaped = _write_text(draft, path, names, arrays)
    if not n_escaped:
        return []
    return [
        f"{path}: put ' before {plural(n_escaped, 'cell')} that a spreadsheet would run. "
        "A .parquet file keeps them as they are."
    ]


def _write_text(draft: Path, path: Path, names: Sequence[str], arrays: list[Any]) -> int:
    suffixes = [suffix.lower() for suffix in path.suffixes]
    separator = "\t" if ".tsv" in suffixes[-2:] else ","
    escaped = [_escape(array) for array in [pa.array(names, pa.string()), *arrays]]
    header, *cells = (array for array, _ in escaped)
    needs_quotes = any(
        pc.any(pc.match_substring_regex(array, f'["\r\n{separator}]')).as_py()
        for array in cells
        if pa.types.is_string(array.type)
    )
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(header.to_pylist())
    options = pyarrow.csv.WriteOptions(
        include_header=False,
        delimiter=separator,
        quoting_style="needed" if needs_quotes else "none",
    )
    with (
        draft.open("wb") as file,
        pa.output_stream(file, compression="gzip" if suffixes[-1:] == [".gz"] else None) as stream,
    ):
        stream.write(line.getvalue().removesuffix("\r\n").encode() + b"\n")
        pyarrow.csv.write_csv(pa.table(cells, names=list(names)), stream, options)
    return sum(count for _, count in escaped)


def _escape(array: Any) -> tuple[Any, int]:
    if pa.types.is_large_string(array.type):
        array = pc.cast(array, pa.string())
    if not pa.types.is_string(array.type):
        return array, 0
    risky = pc.and_not(
        pc.match_substring_regex(array, _FORMULA), pc.match_substring_regex(array, _NUMBER)
    )
    count = pc.sum(risky).as_py() or 0
    return pc.if_else(risky, pc.binary_join_element_wise("'", array, ""), array), count

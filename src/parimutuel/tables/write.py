"""Writing results, in the format that the file's name asks for."""

import codecs
import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from parimutuel.core.arrays import Integers
from parimutuel.core.checks import listed, plural
from parimutuel.core.errors import InputError, Note
from parimutuel.core.files import replacing
from parimutuel.tables.formats import TEXT
from parimutuel.tables.source import PARQUET

WRITABLE = {*TEXT, ".gz", *PARQUET}
_ROWS_AT_ONCE = 2**18
_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?%?$|^[+-]$"


class Column(NamedTuple):
    """`text` is how the user wrote the values, for a text file, where that is known."""

    name: str
    values: pa.Array | pa.ChunkedArray | NDArray[Any] | Sequence[Any]
    text: Any = None  # Arrow text, or None.

    def take(self, rows: Integers) -> "Column":
        """Of one whose values are an array."""
        text = None if self.text is None else self.text.take(rows)
        return Column(self.name, self.values.take(rows), text)  # type: ignore[union-attr]


def check_outputs(
    table: Path | None, others: Iterable[Path | None], inputs: Iterable[Path | None]
) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace other files."""

    def refuse(path: Path, reason: str) -> None:
        raise InputError(f"cannot write there: {reason}", source=str(path))

    if table and table.suffix.lower() not in {"", *WRITABLE}:
        refuse(table, "end its name in .csv, .tsv, .csv.gz or .parquet")
    sources = [path for path in inputs if path and path.exists()]
    folders = [path for path in sources if path.is_dir()]
    sources += [path for folder in folders for path in folder.rglob("*") if path.exists()]
    targets = [path for path in (table, *others) if path]
    for n, path in enumerate(targets):
        if path.is_dir():
            refuse(path, "it is a folder")
        if not path.resolve().parent.is_dir():
            refuse(path, f"the folder {path.parent} does not exist")
        if path.exists() and any(path.samefile(source) for source in sources):
            refuse(path, "it is also an input")
        if path.resolve() in {other.resolve() for other in targets[:n]}:
            refuse(path, "it would be written twice; give each output its own name")


def as_arrow(columns: Sequence[Column], *, as_text: bool = False) -> pa.Table:
    """With NaN as an empty cell."""
    return _decoded(_as_encoded(columns, as_text=as_text))


def _decoded(table: pa.Table) -> pa.Table:
    columns = [
        own.cast(own.type.value_type) if pa.types.is_dictionary(own.type) else own
        for own in table.columns
    ]
    return pa.table(columns, names=table.column_names)


def _as_encoded(columns: Sequence[Column], *, as_text: bool) -> pa.Table:
    """A column that holds each of its different cells only once stays so."""
    names = [column.name for column in columns]
    repeated = sorted({name for name in names if names.count(name) > 1})
    if repeated:
        text = f"two columns of the predictions would be named {listed(repeated)}; rename one"
        raise InputError(text, column=repeated[0])
    return pa.table([_array(column, as_text=as_text) for column in columns], names=names)


def _array(column: Column, *, as_text: bool) -> pa.Array | pa.ChunkedArray:
    cells = column.text if as_text and column.text is not None else column.values
    if isinstance(cells, pa.Array | pa.ChunkedArray):
        return cells
    return pa.array(cells, from_pandas=True)


def write_table(path: Path, columns: Sequence[Column]) -> list[Note]:
    is_parquet = path.suffix.lower() in PARQUET
    table = _as_encoded(columns, as_text=not is_parquet)
    with replacing(path) as draft:
        if is_parquet:
            with pyarrow.parquet.ParquetWriter(draft, _decoded(table[:0]).schema) as writer:
                for start in range(0, len(table), _ROWS_AT_ONCE):
                    writer.write_table(_decoded(table[start : start + _ROWS_AT_ONCE]))
            return []
        suffixes = [suffix.lower() for suffix in path.suffixes]
        packing = "gzip" if suffixes[-1:] == [".gz"] else None
        with draft.open("wb") as file, pa.output_stream(file, compression=packing) as stream:
            n_escaped = _write_text(stream, table, "\t" if ".tsv" in suffixes[-2:] else ",")
    text = (
        f"put ' before {plural(n_escaped, 'cell')} that a spreadsheet would run. "
        "A .parquet file keeps them as they are."
    )
    return [Note(text, str(path))] if n_escaped else []


def csv_bytes(columns: Sequence[Column]) -> bytes:
    stream = pa.BufferOutputStream()
    _write_text(stream, as_arrow(columns, as_text=True), ",")
    return bytes(stream.getvalue())


def marked_as_utf8(text: bytes) -> bytes:
    """Without a byte-order mark, Excel garbles every letter that is not ASCII."""
    return text if text.isascii() else codecs.BOM_UTF8 + text


def parquet_bytes(table: pa.Table) -> bytes:
    file = io.BytesIO()
    pyarrow.parquet.write_table(table, file)
    return file.getvalue()


def unescaped(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Text without the mark that a text file gets before what a spreadsheet would run."""
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, f"^'({_FORMULA[1:]})", r"\1")


def unescaped_names(names: list[str]) -> dict[str, str]:
    """From each column's name that has such a mark, to the name without it."""
    bare = unescaped(pa.array(names, pa.string())).to_pylist()
    return {name: plain for name, plain in zip(names, bare, strict=True) if plain not in names}


def _write_text(stream: pa.NativeFile, table: pa.Table, separator: str) -> int:
    names = table.column_names
    escaped = [_escape(array) for array in [pa.array(names, pa.string()), *table.columns]]
    header, *cells = (array for array, _ in escaped)
    needs_quotes = any(
        pc.any(pc.match_substring_regex(array, f'["\r\n{separator}]')).as_py()
        for array in (getattr(own, "dictionary", own) for own in cells)
        if pa.types.is_string(array.type)
    )
    line = io.StringIO()
    csv.writer(line, delimiter=separator).writerow(header.to_pylist())
    options = pyarrow.csv.WriteOptions(
        include_header=False,
        delimiter=separator,
        quoting_style="needed" if needs_quotes else "none",
    )
    stream.write(line.getvalue().removesuffix("\r\n").encode() + b"\n")
    pyarrow.csv.write_csv(pa.table(cells, names=names), stream, options)
    return sum(count for _, count in escaped)


def _escape(array: pa.Array | pa.ChunkedArray) -> tuple[pa.Array | pa.ChunkedArray, int]:
    if pa.types.is_dictionary(array.type):
        encoded = pa.chunked_array(array).combine_chunks()
        cells, _ = _escape(encoded.dictionary)
        is_changed = pc.not_equal(cells, encoded.dictionary).take(encoded.indices)
        return pa.DictionaryArray.from_arrays(encoded.indices, cells), pc.sum(
            is_changed
        ).as_py() or 0
    if pa.types.is_large_string(array.type):
        array = pc.cast(array, pa.string())
    if not pa.types.is_string(array.type):
        return array, 0
    risky = pc.and_not(
        pc.match_substring_regex(array, _FORMULA), pc.match_substring_regex(array, _NUMBER)
    )
    count = pc.sum(risky).as_py() or 0
    return pc.if_else(risky, pc.binary_join_element_wise("'", array, ""), array), count

"""Where a table comes from: a path, bytes with a file's name, or a data frame."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from parimutuel.core.arrays import Integers
from parimutuel.core.errors import InputError

PARQUET = {".parquet", ".pq"}
# A frame has one of these: Arrow's protocol, pandas' indexer, or a lazy Polars frame's schema.
_FRAME_ATTRIBUTES = ("__arrow_c_stream__", "iloc", "collect_schema")


@dataclass(frozen=True, eq=False)
class Source:
    """`name` is what messages call it; for a path or bytes, its ending gives the format."""

    name: str
    content: Any
    is_found: bool = False  # In a folder or by a pattern, and not named by the user.

    @property
    def path(self) -> Path | None:
        return self.content if isinstance(self.content, Path) else None

    @property
    def title(self) -> str:
        return self.path.name if self.path else self.name

    @property
    def stem(self) -> str:
        """Its name without a folder or any ending."""
        return PurePath(self.name).name.partition(".")[0]

    @property
    def is_frame(self) -> bool:
        return not isinstance(self.content, Path | bytes)

    @property
    def is_dask(self) -> bool:
        return hasattr(self.content, "__dask_graph__")

    def fault(self, text: str, **where: Any) -> InputError:
        return InputError(text, source=self.name, **where)


class Grid(NamedTuple):
    """A header and columns of cells. `lines` numbers the rows as a spreadsheet would show them."""

    header: list[str]
    columns: list[pa.ChunkedArray]
    lines: Integers
    separator: str | None = None
    misfits: tuple[tuple[int, list[str]], ...] = ()  # The line and cells of rows of another width.
    is_numbered: bool = False  # Whether the columns had no names, and were given 0, 1, 2, ...
    indexes: tuple[pa.ChunkedArray, ...] = ()  # Unnamed ones, which are not among the columns.


def as_source(table: object, name: str) -> Source:
    """`name` stands for a table that has no path."""
    if isinstance(table, Source):
        return table
    if isinstance(table, str | os.PathLike):
        return Source(str(table), Path(table).expanduser())
    is_frame = any(hasattr(table, attribute) for attribute in _FRAME_ATTRIBUTES)
    if not is_frame and not isinstance(table, np.ndarray):
        kind = type(table).__name__
        raise InputError(f"a table is a path, a frame or an array, not {kind}", source=name)
    return Source(name, table)


def parquet_parts(folder: Path) -> list[Path]:
    """The Parquet files below a folder, with part 2 before part 10."""
    parts = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in PARQUET
        and path.is_file()
        and not any(name[0] in "._" for name in path.relative_to(folder).parts)
    ]
    return sorted(parts, key=_with_padded_numbers)


def _with_padded_numbers(path: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))


def is_one_table(folder: Path) -> bool:
    """Whether a folder is one table in parts, as Dask, Spark and Arrow write them."""
    if folder.suffix.lower() in PARQUET:
        return True
    names = [path.name for path in folder.iterdir() if path.name[0] not in "._"]
    return bool(names) and all(re.match(r"part[-._].*\.parquet$|[^.=]+=", name) for name in names)

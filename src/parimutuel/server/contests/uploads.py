"""An uploaded file as a table, with all its faults found in one go."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from parimutuel.core.errors import MOST_FAULTS, InputError, Note, faults_of
from parimutuel.server import limits
from parimutuel.server.naming import file_name
from parimutuel.server.refusal import Fault, Refusal
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.reading import read_table
from parimutuel.tables.source import Source
from parimutuel.tables.table import Table
from parimutuel.tables.write import unescaped_names

Read = TypeVar("Read")

# An upload has no options, so each doubt is settled by changing the file.
_IN_PLACE_OF = {
    "decimal": "write numbers with a decimal point, and no thousands separator",
    "encoding": "save it as UTF-8",
    "ignore": "remove any column that is not in the template",
    "positive": "give each class a column",
    "sheet": "keep only one",
    "skip_footer": "remove any closing remarks",
}
_MOST_PASSES = 8
# Reading takes several times a file's size in memory.
_readers = threading.BoundedSemaphore(2)


class Upload(NamedTuple):
    name: str
    data: bytes

    @classmethod
    def of(cls, file: Any) -> "Upload":
        """From Django's uploaded file."""
        require_size(file.size, limits.UPLOAD_BYTES)
        return cls(file_name(file.name), file.read())


def require_size(n_bytes: int, most: int) -> None:
    if n_bytes > most:
        raise Refusal(413, f"The file is larger than the limit of {most / 1e6:,.0f} MB.", "file")


def read_upload(
    upload: Upload, ids: Collection[str], read: Callable[[Table], Read]
) -> tuple[Read, list[str]]:
    """What `read` makes of the table, and the notes."""
    with opened_upload(upload, ids) as table:
        return read_past_faults(table, read), notes_on(table)


@contextmanager
def opened_upload(
    upload: Upload, ids: Collection[str], most_bytes: int = limits.EXPANDED_BYTES
) -> Iterator[Table]:
    """Faults in the table become a `Refusal` that lists them."""
    require_size(len(upload.data), most_bytes)
    with _readers:
        try:
            options = ReadOptions(skip_footer=0, max_bytes=most_bytes)
            table = read_table(Source(upload.name, upload.data), ids, options)
            if len(table) > limits.ROWS:
                raise Refusal(413, f"The file has more than {limits.ROWS:,} rows.", "file")
            table.rename(unescaped_names(table.names))
            yield table
        except InputError as error:
            raise _refusal(faults_of(error)) from None


def notes_on(table: Table) -> list[str]:
    return [str(_worded(note)) for note in table.notes]


def read_past_faults(table: Table, read: Callable[[Table], Read]) -> Read:
    """A reader stops at the first check that fails; without those lines, it finds the next."""
    faults: list[Note] = []
    for _ in range(_MOST_PASSES):
        try:
            result = read(table)
        except InputError as error:
            # A column that was passed over may be why the table as a whole falls short.
            faults += faults_of(error) + ([] if error.line or error.column else table.notes)
            sound = np.flatnonzero(~np.isin(table.lines, [it.line or 0 for it in faults]))
            if len(faults) >= MOST_FAULTS or len(sound) in {0, len(table)}:
                break
            table.keep(sound)
        else:
            if faults:
                break
            return result
    raise _refusal(faults)


def _refusal(notes: list[Note]) -> Refusal:
    notes = sorted(notes, key=lambda it: it.line or 0)[:MOST_FAULTS]
    return Refusal(422, [_worded(note) for note in notes], "file")


def _worded(note: Note) -> Fault:
    advice = _IN_PLACE_OF.get(note.option, "") if note.option else note.advice
    bare = replace(note, text=note.text.rstrip(".") if advice else note.text, advice=advice)
    return Fault(replace(bare, source=None, line=None, column=None).word(), note.line, note.column)

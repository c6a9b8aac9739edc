"""An uploaded file as a table, with all its faults found in one go."""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
from django.core.files.uploadedfile import UploadedFile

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
_ADVICE_IN_PLACE_OF_OPTION = {
    "decimal": (
        "save the file as .xlsx, or with commas between the cells, decimal points and no "
        "thousands separator"
    ),
    "encoding": "save it as CSV in UTF-8, or as .xlsx",
    "ignore": "remove any column that is not in the template",
    "positive": "give each class a column",
    "sheet": "keep only one",
    "skip_footer": "remove any closing remarks",
}
_MOST_PASSES = 8
# Only two files are read at once, since each takes several times its size in memory.
_readers = threading.BoundedSemaphore(2)


class Upload(NamedTuple):
    name: str
    data: bytes

    @classmethod
    def of(cls, file: UploadedFile) -> "Upload":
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
        result = read_past_faults(table, read)
        return result, notes_on(table)


@contextmanager
def opened_upload(
    upload: Upload,
    ids: Collection[str],
    most_bytes: int = limits.EXPANDED_BYTES,
    advice: Mapping[str, str] | None = None,
) -> Iterator[Table]:
    """Faults in the table become a `Refusal` that lists them. `advice` replaces the usual."""
    require_size(len(upload.data), most_bytes)
    with _readers:
        try:
            options = ReadOptions(skip_footer=0, max_bytes=most_bytes, is_upload=True)
            table = read_table(Source(upload.name, upload.data), ids, options)
            if len(table) > limits.ROWS:
                raise Refusal(413, f"The file has more than {limits.ROWS:,} rows.", "file")
            table.rename(unescaped_names(table.names))
            yield table
        except InputError as error:
            raise _refusal(faults_of(error), advice) from None


def notes_on(table: Table) -> list[str]:
    return [str(_worded(note)) for note in table.notes]


def read_past_faults(table: Table, read: Callable[[Table], Read]) -> Read:
    """A reader stops at the first check that fails; without those lines, it finds the next."""
    faults: list[Note] = []
    for _ in range(_MOST_PASSES):
        try:
            result = read(table)
        except InputError as error:
            faults += faults_of(error)
            is_about_whole_table = not (error.line or error.column)
            if is_about_whole_table:  # A column that was passed over may be the reason.
                faults += table.notes
            faulty_lines = [fault.line or 0 for fault in faults]
            sound_rows = np.flatnonzero(~np.isin(table.lines, faulty_lines))
            can_find_more = 0 < len(sound_rows) < len(table)
            if len(faults) > MOST_FAULTS or not can_find_more:
                break
            table.keep(sound_rows)
        else:
            if faults:
                break
            return result
    raise _refusal(faults)


def _refusal(faults: list[Note], advice: Mapping[str, str] | None = None) -> Refusal:
    first = sorted(faults, key=lambda fault: fault.line or 0)[:MOST_FAULTS]
    worded = [_worded(fault, advice) for fault in first]
    if len(faults) > MOST_FAULTS:
        text = f"there are more faults than these {MOST_FAULTS}; mend them and check the file again"
        worded.append(Fault(text))
    return Refusal(422, worded, "file")


def _worded(note: Note, own_advice: Mapping[str, str] | None = None) -> Fault:
    """For someone who can change only the file. Its place is kept apart from its message."""
    by_option = {**_ADVICE_IN_PLACE_OF_OPTION, **(own_advice or {})}
    advice = by_option.get(note.option, "") if note.option else note.advice
    text = note.text.rstrip(".") if advice else note.text
    unplaced = replace(note, text=text, advice=advice, source=None, line=None, column=None)
    return Fault(unplaced.word(), note.line, note.column)

"""Entrants' answers in a temporary file, from which some of the rows can be read cheaply."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from parimutuel.core.arrays import Floats


class Spool:
    def __init__(self, file: IO[bytes], answers: Iterable[tuple[int, Floats]]) -> None:
        self._file = file
        self._layout = []  # Each entrant's place, where its rows start, and the bytes of a row.
        for place, values in answers:
            own = np.ascontiguousarray(values, float)
            self._layout.append((place, file.tell(), own[0].nbytes))
            file.write(own.data)
        file.flush()

    def read(self, first_row: int, n_rows: int) -> Iterator[tuple[int, Floats]]:
        for place, start, row_bytes in self._layout:
            self._file.seek(start + first_row * row_bytes)
            yield place, np.frombuffer(self._file.read(n_rows * row_bytes)).reshape(n_rows, -1)


@contextmanager
def spooling(answers: Iterable[tuple[int, Floats]]) -> Iterator[Spool | None]:
    """None if the file cannot be written, as on a full disk. The caller must then do without."""
    spool = None
    try:
        with ExitStack() as on_failure:
            spool = Spool(on_failure.enter_context(TemporaryFile()), answers)
            closing = on_failure.pop_all()
    except OSError:
        closing = ExitStack()
    with closing:
        yield spool

"""Where a request's body waits for its turn.

waitress keeps a file open for each large one, which would halve the connections that fit within
the system's limit on open files. These files are open only while they are written or read.
"""

import io
import secrets
import shutil
import weakref
from pathlib import Path
from typing import BinaryIO

_MOST_IN_MEMORY = 2**19  # bytes


def emptied(folder: Path) -> Path:
    """Whatever a killed server left there never had a receipt."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


class Body:
    """It has the methods that waitress asks of a buffer."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path: Path | None = None
        self._unwritten = bytearray()
        self._size = 0
        self._reader: BinaryIO | None = None

    def __len__(self) -> int:
        return self._size

    def append(self, data: bytes) -> None:
        self._unwritten += data
        self._size += len(data)
        if self._size > _MOST_IN_MEMORY:
            self._write()

    def getfile(self) -> BinaryIO:
        if not self._reader:
            self._reader = self._path.open("rb") if self._path else io.BytesIO(self._unwritten)
        return self._reader

    def close(self) -> None:
        if self._reader:
            self._reader.close()
        if self._path:
            self._remove_file()

    def _write(self) -> None:
        if not self._path:
            self._path = self._folder / secrets.token_hex()
            # A request whose client hangs up is never closed, only dropped.
            self._remove_file = weakref.finalize(self, self._path.unlink, missing_ok=True)
        with self._path.open("ab") as file:
            file.write(self._unwritten)
        self._unwritten.clear()

"""A file's bytes, unpacked within a limit, since a small file can stand for a huge one."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable
from pathlib import PurePath
from typing import IO
from zipfile import ZipFile, ZipInfo

import pyarrow as pa

from parimutuel.core.checks import listed
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import Source

_MOST_GROWTH = 100  # Real tables seldom shrink to less than a thirtieth.
_ALWAYS_ALLOWED = 64 * 10**6
_PIECE = 2**22
_ENCRYPTED = 1  # Among a zip member's flags.
_OPENERS: dict[str, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda file: pa.CompressedInputStream(file, "zstd"),
}
PACKED = {*_OPENERS, ".zip"}


class Allowance:
    """How many bytes a source of this size may unpack to."""

    def __init__(self, source: Source, size: int, options: ReadOptions) -> None:
        self._source = source
        self._is_set = options.max_bytes is not None
        self.most = options.max_bytes or max(_ALWAYS_ALLOWED, _MOST_GROWTH * size)
        if size > self.most:
            raise source.fault(f"the file is larger than the limit of {self.most / 1e6:,.6g} MB")

    def check(self, n_bytes: float) -> None:
        if n_bytes > self.most:
            text = f"the file unpacks to more than {self.most / 1e6:,.0f} MB, which is the limit"
            if not self._is_set:
                text += " for one of its size; if it is meant to, save it as plain CSV"
            raise self._source.fault(text)

    def read(self, stream: IO[bytes] | io.BufferedIOBase) -> bytes:
        """In pieces, since one large read would set aside the whole allowance."""
        whole = io.BytesIO()
        while piece := stream.read(_PIECE):
            self.check(whole.tell() + len(piece))
            whole.write(piece)
        return whole.getvalue()


def unpack(source: Source, data: bytes, allowance: Allowance) -> tuple[str, bytes]:
    """The ending that gives the table's format, and its bytes."""
    name = PurePath(source.name.lower())
    if name.suffix in _OPENERS:
        with _OPENERS[name.suffix](io.BytesIO(data)) as stream:
            return PurePath(name.stem).suffix, allowance.read(stream)
    if name.suffix != ".zip":
        return name.suffix, data
    with ZipFile(io.BytesIO(data)) as archive:
        files = [member for member in archive.infolist() if _is_visible_file(member)]
        if len(files) != 1:
            held = listed([member.filename for member in files]) or "nothing"
            raise source.fault(f"the archive must hold one table, but holds {held}; unpack it")
        if files[0].flag_bits & _ENCRYPTED:
            raise source.fault("the archive needs a password; unpack it")
        with archive.open(files[0]) as stream:
            return PurePath(files[0].filename.lower()).suffix, allowance.read(stream)


def _is_visible_file(member: ZipInfo) -> bool:
    is_hidden = "__MACOSX" in member.filename or "/." in f"/{member.filename}"
    return not member.is_dir() and not is_hidden

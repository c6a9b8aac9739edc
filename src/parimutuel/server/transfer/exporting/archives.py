"""Files as a zip archive that is sent as it is made, so that none is held whole."""

import io
import json
import zipfile
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class File(NamedTuple):
    path: str
    parts: Iterable[bytes]


def json_file(path: str, data: object) -> File:
    return File(path, [json.dumps(data, indent=2, ensure_ascii=False).encode()])


def archive(name: str, files: Iterable[File]) -> StreamingHttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=f"{name}.zip")
    return StreamingHttpResponse(
        _zipped(files), content_type="application/zip", headers={"Content-Disposition": disposition}
    )


class _Pipe(io.RawIOBase):
    """Holds what is written to it, until it is drained."""

    def __init__(self) -> None:
        self._held: list[bytes] = []

    def write(self, data: "ReadableBuffer") -> int:
        written = bytes(data)
        self._held.append(written)
        return len(written)

    def drain(self) -> bytes:
        data = b"".join(self._held)
        self._held.clear()
        return data


def _zipped(files: Iterable[File]) -> Iterator[bytes]:
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        for file in files:
            with packed.open(file.path, "w", force_zip64=True) as member:
                for part in file.parts:
                    member.write(part)
                    yield pipe.drain()
    yield pipe.drain()

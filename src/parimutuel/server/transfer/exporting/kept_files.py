"""A hub's kept files, on their way into an export. Each goes in once, in its place or aside."""

import json
from collections.abc import Iterator
from contextlib import suppress

from parimutuel.inputs.hub.archive_record import ORIGINALS
from parimutuel.inputs.hub.models import NOT_FORECASTS
from parimutuel.server.hubs import model_metadata
from parimutuel.server.models import DamagedError, Hub, read_bytes
from parimutuel.server.transfer.exporting.archives import File


class KeptFiles:
    """With no hub, there are none. A damaged file is read as if it were not there."""

    def __init__(self, hub: Hub | None) -> None:
        self._hub = hub
        self._hashes: dict[str, str] = dict(hub.files.values_list("path", "file")) if hub else {}
        self._taken: set[str] = set()

    def left(self, prefix: str = "") -> list[str]:
        """The paths that start so, and have not been taken."""
        return [
            path for path in self._hashes if path.startswith(prefix) and path not in self._taken
        ]

    def read(self, path: str) -> bytes | None:
        if path in self._hashes:
            with suppress(DamagedError):
                return read_bytes(self._hashes[path])
        return None

    def take(self, path: str) -> bytes | None:
        data = self.read(path)
        if data is not None:
            self._taken.add(path)
        return data

    def moved(self, path: str, new_path: str) -> File:
        data = self.read(path)
        self._taken.add(path)
        if data is None:
            text = f"{path} is damaged in the server's database.\n"
            return File(f"{ORIGINALS}/{path}.damaged.txt", [text.encode()])
        return File(new_path, [data])

    def replaced_by(self, file: File) -> Iterator[File]:
        """The kept JSON file of that path if it says the same; else this, with that one aside."""
        written = b"".join(file.parts)
        original = self.take(file.path)
        if original is not None and _is_same_json(original, written):
            yield File(file.path, [original])
            return
        yield File(file.path, [written])
        if original is not None:
            yield set_aside(file.path, original)

    def metadata_path(self, name: str, model_id: str) -> str | None:
        return model_metadata.stored_path(self._hub, name, model_id) if self._hub else None

    def licences(self, name: str, model_id: str) -> Iterator[File]:
        """A model's own licence, and other such files beside its forecasts."""
        by_name = {
            path.rpartition("/")[2]: path
            for folder in (name, model_id)
            for path in self.left(f"model-output/{folder}/")
        }
        for file_name, path in by_name.items():
            if file_name.lower().startswith(NOT_FORECASTS):
                yield self.moved(path, f"model-output/{model_id}/{file_name}")


def set_aside(path: str, data: bytes) -> File:
    return File(f"{ORIGINALS}/{path}", [data])


def _is_same_json(one: bytes, other: bytes) -> bool:
    """Not if one has comments, which few readers take."""
    try:
        return bool(json.loads(one) == json.loads(other))
    except ValueError:
        return False

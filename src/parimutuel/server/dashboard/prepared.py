"""Arrays that span a contest's rounds, which the worker stores so that no page waits for them.

They are only a cache. A page that finds none under the present key makes them itself.
"""

import hashlib
import io
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa
from django.db import transaction
from django.db.models import QuerySet

from parimutuel import __version__
from parimutuel.server.memory import remembered
from parimutuel.server.models import Contest, Prepared

# A named tuple, each of whose fields is an array or can be written as JSON.
Arrays = TypeVar("Arrays", bound=tuple[Any, ...])

_COMPRESSION = "zstd"
_OTHER_FIELDS = "other fields"
_MOST_BYTES = 100 * 10**6  # Well within one message to the database.


@dataclass(frozen=True)
class Recipe(Generic[Arrays]):
    contest: Contest
    name: str
    inputs: object  # All that the result depends on, with a `repr` that says it all.
    type: Callable[..., Arrays]
    make: Callable[[], Arrays]

    @property
    def key(self) -> str:
        inputs = __version__, self.contest.pk, self.contest.created, self.name, self.inputs
        return hashlib.sha256(repr(inputs).encode()).hexdigest()

    def read(self) -> Arrays:
        """The caller must not change them."""
        return remembered(self.key, lambda: self._read_stored() or self.make())

    def store(self) -> None:
        if self._stored().exists():
            return
        packed = _pack(self.read())
        if len(packed) > _MOST_BYTES:
            return
        with transaction.atomic():
            self.contest.lock()
            if Contest.objects.filter(pk=self.contest.pk).exists():
                self.contest.prepared.filter(name=self.name).delete()
                self.contest.prepared.create(name=self.name, key=self.key, packed=packed)

    def _stored(self) -> QuerySet[Prepared]:
        return self.contest.prepared.filter(name=self.name, key=self.key)

    def _read_stored(self) -> Arrays | None:
        if packed := self._stored().values_list("packed", flat=True).first():
            with suppress(Exception):  # Unpacking what is damaged can raise anything.
                return self.type(**_unpack(packed))
        return None


def _pack(arrays: Any) -> bytes:
    fields = arrays._asdict()
    others = {name: value for name, value in fields.items() if not isinstance(value, np.ndarray)}
    saved = {name: value for name, value in fields.items() if name not in others}
    saved[_OTHER_FIELDS] = np.frombuffer(json.dumps(others).encode(), np.uint8)
    file = io.BytesIO()
    np.savez(file, **saved)
    return pa.compress(file.getbuffer(), _COMPRESSION, asbytes=True)


def _unpack(packed: bytes) -> dict[str, Any]:
    data = pa.input_stream(pa.py_buffer(packed), compression=_COMPRESSION).read()
    fields = dict(np.load(io.BytesIO(data), allow_pickle=False))
    others = json.loads(fields.pop(_OTHER_FIELDS).tobytes())
    return fields | others

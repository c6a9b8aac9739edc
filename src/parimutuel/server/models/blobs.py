"""Files and arrays, compressed and named by their hash."""

import hashlib
import io
import logging
from collections.abc import Iterable
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from django.db import DEFAULT_DB_ALIAS, connections, models, transaction
from django.db.models import PROTECT, UniqueConstraint
from numpy.typing import ArrayLike

from parimutuel.server.refusal import Refusal

_COMPRESSION = "zstd"
# A message to PostgreSQL holds under 1 GB, in which bytes take twice their room.
_PART_BYTES = 16 * 10**6
_PARTS_A_MESSAGE = 10

logger = logging.getLogger(__name__)


class DamagedError(Refusal):
    """The database answered, but not with the bytes that it was given."""

    def __init__(self, what: str) -> None:
        super().__init__(410, f"{what} is damaged in the server's database, and cannot be read.")


class Blob(models.Model):
    """Bytes, kept in the database so that they are committed with the row that points to them."""

    sha256 = models.CharField(max_length=64, primary_key=True)
    packed = models.BinaryField()

    @classmethod
    def of(cls, data: bytes) -> "Blob":
        """Not yet stored, so that it can be compressed before a lock is taken."""
        sha256 = hashlib.sha256(data).hexdigest()
        packed = pa.compress(data, _COMPRESSION, asbytes=True)
        return cls(sha256=sha256, packed=packed)

    @classmethod
    def of_arrays(cls, **arrays: ArrayLike) -> "Blob":
        file = io.BytesIO()
        np.savez(file, **arrays)  # type: ignore[arg-type]
        return cls.of(file.getvalue())

    @classmethod
    def store_all(cls, blobs: Iterable["Blob"]) -> None:
        """As `store`, in fewer queries."""
        by_hash = {blob.pk: blob for blob in blobs}
        stored = set(cls.objects.filter(pk__in=by_hash).values_list("pk", flat=True))
        new = []
        for sha256, blob in by_hash.items():
            if sha256 in stored or len(blob.packed) > _PART_BYTES:
                blob.store()
            else:
                new.append(blob)
        cls.objects.bulk_create(new, _PARTS_A_MESSAGE, ignore_conflicts=True)

    def store(self, database: str = DEFAULT_DB_ALIAS) -> "Blob":
        """If it is there already but damaged, this mends it, so that a new receipt holds."""
        packed = memoryview(self.packed)
        first_part = packed[:_PART_BYTES]
        blobs = Blob.objects.using(database).only("pk")
        later_parts = BlobPart.objects.using(database)
        with transaction.atomic(database):
            _, is_new = blobs.get_or_create(pk=self.pk, defaults={"packed": first_part})
            if not is_new:
                if _read_if_whole(self.pk, database) is not None:
                    return self
                blobs.filter(pk=self.pk).update(packed=first_part)
                later_parts.filter(blob=self.pk).delete()
            for number, start in enumerate(range(_PART_BYTES, len(packed), _PART_BYTES), 1):
                part = packed[start : start + _PART_BYTES]
                later_parts.create(blob_id=self.pk, number=number, packed=part)
        return self


class BlobPart(models.Model):
    """More of a blob's packed bytes, where one message to the database could not hold them all."""

    blob = models.ForeignKey(Blob, PROTECT, related_name="later_parts")
    number = models.PositiveIntegerField()
    packed = models.BinaryField()

    class Meta:
        constraints: ClassVar = [UniqueConstraint(fields=["blob", "number"], name="one_part")]


def read_packed(sha256: str, database: str = DEFAULT_DB_ALIAS) -> bytes:
    """A blob's parts, joined, and neither unpacked nor checked."""
    connection = connections[database]
    # SQLite lets a damaged value be of any type.
    as_bytes = f"CAST(packed AS {models.BinaryField().db_type(connection)})"
    # A season has thousands of blobs, and building each query would take longer than running it.
    query = (
        f"SELECT 0, {as_bytes} FROM {Blob._meta.db_table} WHERE sha256 = %s UNION ALL "
        f"SELECT number, {as_bytes} FROM {BlobPart._meta.db_table} WHERE blob_id = %s"
    )
    with connection.cursor() as cursor:
        cursor.execute(query, [sha256, sha256])
        parts = dict(cursor.fetchall())
    return b"".join(parts[number] or b"" for number in sorted(parts))


def _read_if_whole(sha256: str, database: str = DEFAULT_DB_ALIAS) -> bytes | None:
    """A fault of the database or its disk is raised, since it says nothing of the blob."""
    packed = pa.py_buffer(read_packed(sha256, database))
    try:
        data: bytes = pa.input_stream(packed, compression=_COMPRESSION).read()
    except OSError:  # Arrow's word for bytes that do not unpack. No disk has a part in this.
        return None
    return data if hashlib.sha256(data).hexdigest() == sha256 else None


def read_bytes(sha256: str) -> bytes:
    data = _read_if_whole(sha256)
    if data is None:  # They may have been spoilt only on their way here.
        data = _read_if_whole(sha256)
    if data is None:
        logger.error("The stored file %s does not match its hash", sha256)
        raise DamagedError(f"The file {sha256}")
    return data


def read_arrays(sha256: str) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(read_bytes(sha256)), allow_pickle=False))


def read_ids(sha256: str) -> pa.Table:
    return pyarrow.parquet.ParquetFile(pa.BufferReader(read_bytes(sha256))).read()

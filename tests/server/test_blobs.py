"""Stored files: in parts that any database can take, and checked against their hashes."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from django.db import connection
from hosted import CLASSES, Hosted, answers_to, truth_of
from release.recorded import WITH_A_SERVER, unpack_server
from sklearn import metrics

from parimutuel.server.dashboard import prepared
from parimutuel.server.models import Blob, BlobPart, DamagedError, blobs, read_bytes, read_packed
from parimutuel.server.runtime import backups

PART_BYTES = 500
DATA = np.random.default_rng(0).integers(0, 16, 4000, np.uint8).tobytes()


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr(blobs, "_PART_BYTES", PART_BYTES)
    # The pages' cache is not stored in parts, so it must pass over what is too large.
    monkeypatch.setattr(prepared, "_MOST_BYTES", PART_BYTES)


def largest_part():
    return max(len(row.packed) for model in (Blob, BlobPart) for row in model.objects.all())


@pytest.mark.parametrize("spare", [-1, 0, 1])
@pytest.mark.parametrize("n_parts", [1, 2])
def test_a_blob_comes_back_wherever_its_last_part_ends(n_parts, spare, monkeypatch):
    part_bytes = len(Blob.of(DATA).packed) // n_parts + spare
    monkeypatch.setattr(blobs, "_PART_BYTES", part_bytes)
    for _ in range(2):
        blob = Blob.of(DATA).store()
        assert read_bytes(blob.pk) == DATA
        assert largest_part() <= part_bytes


def test_an_empty_file_is_stored():
    assert read_bytes(Blob.of(b"").store().pk) == b""


@pytest.mark.usefixtures("small_parts")
def test_a_blob_that_was_stored_whole_stays_whole():
    Blob.of(DATA).save()
    assert read_bytes(Blob.of(DATA).store().pk) == DATA
    assert not BlobPart.objects.exists()


@pytest.mark.usefixtures("small_parts")
def test_no_statement_of_a_contest_carries_more_than_a_part():
    sizes = []

    def measuring(execute, sql, parameters, *rest):
        # psycopg wraps bytes, and keeps them as `obj`.
        values = [
            value.obj if type(value).__name__ == "Binary" else value for value in parameters or []
        ]
        sizes.extend(len(value) for value in values if isinstance(value, bytes | memoryview))
        return execute(sql, parameters, *rest)

    hosted = Hosted()
    truth = truth_of("classes", 200)
    answers = answers_to(truth, "classes", 1, 0)
    with connection.execute_wrapper(measuring):
        hosted.play("r1", truth, {"a": answers})
    assert max(sizes) == PART_BYTES
    assert len(hosted.market("r1").dropna()) == len(truth)
    log_loss = metrics.log_loss(truth.truth, answers[CLASSES])
    assert hosted.standings()["entrants"]["a"]["score"] == pytest.approx(log_loss, rel=0.02)


@pytest.mark.usefixtures("small_parts")
def test_a_restore_parts_the_blobs_that_a_backup_holds_whole(tmp_path):
    file = unpack_server(WITH_A_SERVER[-1], tmp_path) / "backup.sqlite3"
    with closing(sqlite3.connect(file)) as backup:
        whole = dict(backup.execute("SELECT sha256, packed FROM server_blob"))
    backups.restore(file, tmp_path)
    assert largest_part() == PART_BYTES
    assert {sha256: read_packed(sha256) for sha256 in whole} == whole


def test_no_changed_byte_goes_unnoticed():
    blob = Blob.of(DATA[:300]).store()
    n_noticed = 0
    for place in range(len(blob.packed)):
        changed = bytearray(blob.packed)
        changed[place] ^= 0x55
        Blob.objects.update(packed=changed)
        try:
            assert read_bytes(blob.pk) == DATA[:300]  # A few bits of the header mean nothing.
        except DamagedError:
            n_noticed += 1
    assert n_noticed > 0.95 * len(blob.packed)


@pytest.mark.usefixtures("small_parts")
@pytest.mark.parametrize("number", [1, 4])
def test_a_lost_part_is_damage_which_storing_the_same_bytes_mends(number):
    blob = Blob.of(DATA).store()
    BlobPart.objects.get(number=number).delete()
    with pytest.raises(DamagedError, match=blob.pk):
        read_bytes(blob.pk)
    assert read_bytes(Blob.of(DATA).store().pk) == DATA

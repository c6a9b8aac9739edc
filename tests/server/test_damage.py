"""A stored upload that is damaged is named and left out, and its contest goes on."""

import io
import zipfile

import numpy as np
import pandas as pd
import pytest
from django.db import OperationalError, connection
from django.utils import timezone
from hosted import Hosted, answers_to, as_file, browser, content, person, truth_of
from pandas.testing import assert_frame_equal

import parimutuel
from parimutuel.server import memory
from parimutuel.server.models import Blob, Contest, Submission, blobs
from parimutuel.server.worker import loop

TRUTH = truth_of("number", 20)
ANSWERS = {who: answers_to(TRUTH, "number", 1, seed) for seed, who in enumerate("abc")}
DAMAGES = {
    "emptied": lambda packed: b"",
    "cut short": lambda packed: packed[: len(packed) // 2],
    "overwritten": lambda packed: b"no frame of zstd",
    # This unpacks and loads, so that only the hash can tell.
    "swapped": lambda packed: Blob.of_arrays(rows=[0], values=[[1.0]]).packed,
}


def with_uploads(name="pets", entrants="abc", **options):
    hosted = Hosted("number", name, **options)
    hosted.open("r1", TRUTH[["id"]])
    for who in entrants:
        hosted.submit(who, "r1", ANSWERS[who])
    return hosted


def upload_of(hosted, who):
    return hosted.entrant(who).submissions.last()


def spoil(sha256, damage="overwritten"):
    blob = Blob.objects.get(pk=sha256)
    blob.packed = DAMAGES[damage](bytes(blob.packed))
    blob.save()
    return blob.packed


def finish(hosted):
    hosted.close("r1")
    hosted.truth("r1", TRUTH)
    hosted.work()


def scores(hosted):
    standings = hosted.standings()
    assert standings["current"]
    return {name: row["score"] for name, row in standings["entrants"].items()}


def logged(hosted):
    return [entry.text for entry in hosted.contest.entries.filter(text__contains="damaged")]


def exported(hosted, name):
    return zipfile.ZipFile(io.BytesIO(hosted.ask("get", name).getvalue()))


@pytest.mark.parametrize("damage", DAMAGES)
def test_the_round_is_published_and_scored_as_if_it_had_not_been_sent(damage):
    without = with_uploads("without", "ac")
    finish(without)
    hosted = with_uploads()
    upload = upload_of(hosted, "b")
    spoilt = spoil(upload.answers_id, damage)
    finish(hosted)

    assert_frame_equal(hosted.market("r1"), without.market("r1"))
    assert scores(hosted) == scores(without)
    (entry,) = logged(hosted)
    assert "by 'b' to 'r1' is damaged" in entry
    assert hosted.contest.entries.filter(text__contains="from 2 of the entrants").exists()
    notice = f"by b to r1, with the receipt {upload.receipt}"
    assert notice in content(browser(hosted.organiser).get(hosted.page + "manage/"))
    assert ">damaged<" in content(browser(hosted.organiser).get(hosted.page + "rounds/r1/"))
    assert "damaged" not in content(browser(without.organiser).get(without.page + "manage/"))
    assert len(hosted.must("get", "rounds/r1/submissions")) == 3
    assert bytes(Blob.objects.get(pk=upload.answers_id).packed) == spoilt


def test_a_round_with_no_other_upload_is_published_empty():
    hosted = with_uploads(entrants="b")
    spoil(upload_of(hosted, "b").answers_id)
    finish(hosted)
    assert hosted.market("r1").prediction.isna().all()
    assert scores(hosted) == dict.fromkeys("abc")


def test_damage_after_the_close_leaves_what_was_published_and_blocks_no_later_round():
    hosted = with_uploads()
    finish(hosted)
    published = hosted.market("r1")
    spoil(upload_of(hosted, "b").answers_id)
    memory._kept.clear()  # As a restart does. Until then the worker has the sound copy.
    truth = truth_of("number", 20, 1)
    hosted.play("r2", truth, {who: answers_to(truth, "number", 1, ord(who)) for who in "abc"})
    assert_frame_equal(hosted.market("r1"), published)
    coverage = {name: row["coverage"] for name, row in hosted.standings()["entrants"].items()}
    assert coverage == {"a": 1, "b": 0.5, "c": 1}


def test_damage_that_a_download_finds_is_left_out_of_scores_that_were_remembered():
    hosted = with_uploads()
    finish(hosted)
    truth = truth_of("number", 20, 1)
    hosted.play("r2", truth, {who: answers_to(truth, "number", 1, ord(who)) for who in "abc"})
    upload = upload_of(hosted, "b")
    spoil(upload.answers_id)
    path = f"rounds/r2/submissions/{upload.receipt}.csv"
    for response in (hosted.ask("get", path), browser(hosted.organiser).get(hosted.page + path)):
        assert response.status_code == 410
        assert "That upload is damaged" in content(response)
    hosted.work()
    assert hosted.standings()["entrants"]["b"]["coverage"] == 0.5
    assert len(logged(hosted)) == 1


def test_the_public_scores_of_a_fixed_test_set_go_on():
    hosted = with_uploads(fixed=True)
    choice = {"receipt": str(upload_of(hosted, "b").receipt)}
    hosted.must("post", "rounds/r1/choose", "b", json=choice)
    spoil(upload_of(hosted, "b").answers_id)
    hosted.truth("r1", TRUTH.assign(usage=np.tile(["public", "private"], 10)))
    for _ in range(2):
        hosted.work()
    assert [name for name, score in sorted(scores(hosted).items()) if score] == ["a", "c"]
    assert not hosted.contest.rounds.get().entries.filter(text__contains="damaged").exists()
    assert hosted.ask("post", "rounds/r1/choose", "b", json=choice).status_code == 410
    owner = person("bea")
    hosted.contest.members.add(owner)
    hosted.contest.entrants.filter(name="b").update(owner=owner)
    own_page = browser(owner).get(hosted.entrant("b").get_absolute_url() + "submit/")
    assert "damaged, and left out" in content(own_page)

    hosted.submit("b", "r1", ANSWERS["b"])  # The same bytes, which the damage must not swallow.
    hosted.work()
    assert all(scores(hosted).values())
    hosted.close("r1")
    assert all(scores(hosted).values())


def test_each_upload_that_shares_the_damaged_bytes_is_named():
    hosted = with_uploads(entrants="ab")
    hosted.submit("c", "r1", ANSWERS["b"])
    spoil(upload_of(hosted, "b").answers_id)
    finish(hosted)
    assert sorted(entry.split("'")[1] for entry in logged(hosted)) == ["b", "c"]


@pytest.mark.parametrize(("name", "tables"), [("export.zip", ""), ("hub.zip", "auxiliary-data/")])
def test_an_export_says_so_and_replays_what_was_published(name, tables, tmp_path):
    hosted = with_uploads()
    spoil(upload_of(hosted, "b").answers_id)
    finish(hosted)
    archive = exported(hosted, name)
    receipts = pd.read_csv(archive.open(f"{tables}receipts.csv"))
    assert receipts.entrant[receipts.damaged].tolist() == ["b"]
    archive.extractall(tmp_path)
    assert parimutuel.forecast(tmp_path).summary["reproduced"]


def test_an_export_that_is_the_first_to_find_damage_is_whole(tmp_path):
    hosted = with_uploads()
    finish(hosted)
    hosted.manage("manage/settings/", do="attach", file=as_file("x\n1\n", "train.csv"))
    spoil(hosted.contest.attachments.get().file_id)
    spoil(upload_of(hosted, "b").answers_id)
    archive = exported(hosted, "export.zip")
    assert set(pd.read_csv(archive.open("predictions.csv")).entrant) == {"a", "c"}
    assert b"by 'b' to 'r1' is damaged" in archive.read("log.csv")
    assert b"is damaged" in archive.read("files/train.csv.damaged.txt")
    archive.extractall(tmp_path)
    replayed = parimutuel.forecast(tmp_path)
    assert not replayed.summary["reproduced"]
    assert "lacks uploads that were damaged" in str(replayed)


@pytest.mark.parametrize("fault", [OperationalError("it is gone"), OSError("I/O"), MemoryError()])
def test_a_passing_fault_is_no_damage(fault):
    hosted = with_uploads()
    sha256 = upload_of(hosted, "b").answers_id

    def failing(execute, sql, parameters, *rest):
        if "server_blob" in sql and sha256 in (parameters or []):
            raise fault
        return execute(sql, parameters, *rest)

    hosted.must("post", "rounds/r1/close")
    with connection.execute_wrapper(failing):
        loop.work()
    assert type(fault).__name__ in hosted.contest.failure
    Contest.objects.update(retry_at=timezone.now())
    finish(hosted)
    assert not Submission.objects.filter(is_damaged=True).exists()
    assert all(scores(hosted).values())


def test_one_wrong_reading_is_no_damage(monkeypatch):
    hosted = with_uploads()
    read_packed = blobs.read_packed
    once = {upload_of(hosted, "b").answers_id: b"spoilt on the way"}
    monkeypatch.setattr(
        blobs, "read_packed", lambda key, *rest: once.pop(key, None) or read_packed(key, *rest)
    )
    finish(hosted)
    assert not once
    assert not logged(hosted)
    assert all(scores(hosted).values())

"""A round's questions and times can be put right, alone or with the rest of its season."""

import io
import zipfile

import pandas as pd
import pytest
from django.utils import timezone
from hosted import Hosted, as_file, browser, content, frame, hidden_fields, in_hours

from parimutuel.server.contests import submissions
from parimutuel.server.contests.truth import truth_uploads
from parimutuel.server.contests.uploads import Upload
from parimutuel.server.models import Round
from parimutuel.server.people.access import Caller, Scope
from parimutuel.server.refusal import Refusal
from parimutuel.server.scoring import standings

MISSPELT = "place,day\nLeeds,2130-03-18\nYrok,2130-03-18\n"
MENDED = MISSPELT.replace("Yrok", "York")
ANSWERS = "place,day,x\nLeeds,2130-03-18,1\n"


@pytest.fixture
def season():
    """The first of its four rounds is open. The clocks change before the third closes."""
    hosted = Hosted("number", id=["place", "day"], zone="Europe/London", public=True)
    fields = {"name": "w1", "closes": "2130-03-13T05:00Z", "repeat": 4}
    hosted.must("post", "rounds", file=as_file(MISSPELT), **fields)
    return hosted


def questions(hosted, round):
    return content(hosted.ask("get", f"rounds/{round}/questions.csv"))


def times(hosted, key):
    return [round[key][5:16] for round in hosted.must("get", "rounds")]


def names(hosted):
    return [round["name"] for round in hosted.must("get", "rounds")]


def replace(hosted, round, table, **fields):
    return hosted.ask("post", f"rounds/{round}/questions", file=as_file(table), **fields)


def move(hosted, round, closes, **fields):
    return hosted.ask("post", f"rounds/{round}/extend", json={"closes": closes} | fields)


def test_one_rounds_questions_are_replaced_and_that_is_shown(season):
    assert replace(season, "w1", MENDED + "Hull,2130-03-18\n").json()["questions"] == 3
    assert "Yrok" in questions(season, "w2")
    page = content(browser().get(season.page + "rounds/w1/"))
    assert "2 added, 1 removed" in page
    assert "Yrok" not in page
    season.submit("a", "w1", "place,day,x\nYork,2130-03-18,1\n")
    assert replace(season, "w1", MENDED).status_code == 409


def test_the_rest_of_a_season_keeps_its_dates_though_a_deadline_has_moved(season):
    season.open("bonus", "place,day\nHull,2130-03-18\n", hours=24 * 365 * 200)
    move(season, "w3", "2130-03-29T05:00Z")
    assert replace(season, "w2", MENDED.replace("-18", "-25"), rest=True).status_code == 200
    assert questions(season, "w1") == MISSPELT
    assert questions(season, "w3") == MENDED.replace("03-18", "04-01")
    assert questions(season, "w4") == MENDED.replace("03-18", "04-08")
    assert questions(season, "bonus") == "place,day\nHull,2130-03-18\n"


def test_nothing_changes_if_a_later_round_has_uploads(season):
    Round.objects.filter(name="w2").update(opens=timezone.now())
    season.submit("a", "w2", ANSWERS.replace("-18", "-25"))
    before = season.must("get", "rounds")
    for refused in (
        replace(season, "w1", MENDED, rest=True),
        move(season, "w1", "2130-03-13T04:00Z", rest=True),
        season.ask("post", "rounds/w1/cancel?rest=true"),
    ):
        assert refused.status_code == 409
        assert "'w2' has uploads" in content(refused)
    assert (season.must("get", "rounds"), questions(season, "w1")) == (before, MISSPELT)


def test_every_version_of_the_truth_stays_with_its_question():
    hosted = Hosted("number", public=True)
    hosted.open("r1", "id\na\nb\nc\n")
    hosted.truth("r1", "id,truth\na,1\nb,2\nc,3\n", status="provisional")
    hosted.truth("r1", "id,truth\nc,4\n")
    notes = replace(hosted, "r1", "id\nc\nd\ne\na\n").json()["notes"]
    assert "Dropped the truth of 1 removed question" in notes[0]
    assert "Dropped" not in content(browser().get(hosted.page + "rounds/r1/"))
    truth = content(hosted.ask("get", "rounds/r1/truth.csv"))
    assert truth == "id,truth,status\nc,4,final\nd,,\ne,,\na,1,provisional\n"
    archive = zipfile.ZipFile(io.BytesIO(hosted.ask("get", "export.zip").getvalue()))
    versions = pd.read_csv(archive.open("truth.csv"))
    assert versions[["id", "truth"]].to_numpy().tolist() == [["c", 3], ["a", 1], ["c", 4]]

    hosted.submit("a", "r1", "id,x\na,2\nc,5\n")
    hosted.close("r1")
    assert hosted.standings()["entrants"]["a"]["score"] == 1


def test_a_new_row_of_a_fixed_test_set_is_private():
    hosted = Hosted("number", fixed=True)
    hosted.open("test", "id\na\nb\n")
    hosted.truth("test", "id,truth,usage\na,1,public\nb,2,private\n")
    replace(hosted, "test", "\n".join(["id", *map(str, range(50)), "b", "a"]))
    truth = frame(hosted.ask("get", "rounds/test/truth.csv"))
    assert truth[truth.usage == "public"].id.tolist() == ["a"]


def test_a_file_that_was_matched_with_the_old_questions_is_refused():
    hosted = Hosted("number")
    hosted.open("r1", "id\na\nb\n")
    stale = [hosted.contest.rounds.get() for _ in range(2)]
    replace(hosted, "r1", "id\nb\na\n")
    with pytest.raises(Refusal, match="just been replaced"):
        submissions.submit(hosted.entrant("a"), stale[0], as_file("id,x\na,1\n"), timezone.now())
    scope = Scope(Caller(hosted.organiser), hosted.contest, stale[1])
    with pytest.raises(Refusal, match="just been replaced"):
        truth_uploads.record(scope, Upload("t.csv", b"id,truth\na,1\n"))


def test_a_closed_round_keeps_its_questions(season):
    season.close("w1")
    assert replace(season, "w1", MENDED).status_code == 409


def test_a_deadline_comes_forward_only_until_the_first_upload(season):
    assert move(season, "w1", "2130-03-12T05:00Z").status_code == 200
    assert times(season, "closes")[:2] == ["03-12T05:00", "03-20T05:00"]
    assert "Brought forward" in content(browser().get(season.page + "rounds/w1/"))
    season.submit("a", "w1", ANSWERS)
    assert move(season, "w1", "2130-03-11T05:00Z").status_code == 409
    assert move(season, "w1", "2130-03-14T05:00Z").status_code == 200


def test_the_rest_of_a_season_takes_the_new_hour_and_opens_in_step(season):
    assert move(season, "w1", "2130-03-13T17:00Z", rest=True).status_code == 200
    closes = times(season, "closes")
    assert closes == ["03-13T17:00", "03-20T17:00", "03-27T16:00", "04-03T16:00"]
    assert times(season, "opens")[1:] == closes[:-1]
    for round in season.contest.rounds.all():
        assert round.entries.filter(text__startswith="Extended").count() == 1


def test_an_opening_moves_until_the_round_has_opened(season):
    assert move(season, "w2", "2130-03-12T05:00Z").status_code == 422
    move(season, "w2", "2130-03-14T05:00Z", opens="2130-03-10T09:00Z", rest=True)
    assert times(season, "opens")[1:] == ["03-10T09:00", "03-17T09:00", "03-24T09:00"]
    assert move(season, "w1", "2130-03-13T05:00Z", opens=in_hours(1)).status_code == 409


def test_a_deadline_in_the_past_is_refused(season):
    past = {"name": "past", "closes": in_hours(-1), "file": as_file(MENDED)}
    for refused in (season.ask("post", "rounds", **past), move(season, "w1", in_hours(-1))):
        assert (refused.status_code, refused.json()["errors"][0]["field"]) == (422, "closes")


def test_rounds_are_cancelled_until_they_have_uploads(season):
    season.must("post", "rounds/w3/cancel?rest=true")
    assert names(season) == ["w1", "w2"]
    season.must("post", "rounds/w1/cancel")
    assert names(season) == ["w2"]
    season.open("w1", MENDED)
    season.submit("a", "w1", ANSWERS)
    assert season.ask("post", "rounds/w1/cancel").status_code == 409
    assert season.contest.entries.filter(text__startswith="Cancelled").count() == 3


def test_a_closed_round_is_cancelled_unless_a_later_prediction_was_made_from_it():
    hosted = Hosted("number")
    for name in ("before", "used", "after"):
        hosted.open(name, "id\np\n")
        if name == "used":
            hosted.submit("a", name, "id,x\np,1\n")
        hosted.truth(name, "id,truth\np,1\n")
        hosted.close(name)
    assert hosted.ask("post", "rounds/before/cancel").status_code == 409
    hosted.must("post", "rounds/after/cancel")
    hosted.work()
    assert names(hosted) == ["before", "used"]
    assert "after" not in standings.read(hosted.contest)["rounds"]


SEASON = {"do": "open", "name": "w1", "closes": "2130-01-08T17:00", "repeat": 10}


def test_a_season_is_previewed_and_made_from_one_upload():
    hosted = Hosted("number")
    asked = hosted.manage("manage/", 422, file=as_file("id\n09/01/2130\n"), **SEASON)
    assert "The day first" in content(asked)
    fields = SEASON | {"date_order": "dmy"}
    preview = hosted.manage("manage/", 200, **hidden_fields(asked) | fields)
    assert "13/03/2130" in content(preview)

    fields["repeat"] = 3  # What has not been seen is not made.
    preview = hosted.manage("manage/", 200, **hidden_fields(preview) | fields)
    assert not names(hosted)
    hosted.manage("manage/", **hidden_fields(preview) | fields)
    assert names(hosted) == ["w1", "w2", "w3"]
    assert questions(hosted, "w3") == "id\n23/01/2130\n"


def test_a_held_file_is_of_no_use_in_another_contest():
    preview = Hosted("number").manage("manage/", 200, file=as_file("id\nsecret\n"), **SEASON)
    other = Hosted("number", name="other")
    assert "secret" not in content(other.manage("manage/", 422, **hidden_fields(preview) | SEASON))


def test_the_rest_of_a_season_is_mended_and_cancelled_in_the_browser(season):
    season.truth("w1", "place,day,truth\nYrok,2130-03-18,5\n")
    fields = {"do": "questions", "rest": "yes"}
    preview = content(season.manage("rounds/w1/manage/", 200, file=as_file(MENDED), **fields))
    assert "York, 2130-04-08" in preview
    assert "drops 1 truth" in preview
    assert questions(season, "w1") == MISSPELT
    season.confirm("rounds/w1/manage/", file=as_file(MENDED), **fields)
    assert questions(season, "w4") == MENDED.replace("03-18", "04-08")
    season.manage("rounds/w2/manage/", do="cancel", rest="yes")
    assert names(season) == ["w1"]

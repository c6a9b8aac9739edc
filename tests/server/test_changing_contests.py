"""A contest's settings, and its terms and its being there until the first upload."""

import pytest
from hosted import Hosted, as_file, browser, content, hidden_fields

from parimutuel.server.models import Contest

SETTINGS = {"title": "pets", "access": "private", "zone": "UTC", "daily_quota": 100}
SETTINGS |= {"models_each": 3, "least_coverage": 0.5}
TERMS = {"name": "pets", "style": "rolling", "kind": "classes", "id": "id"}
TERMS |= {"classes": "cat\r\ndog\r\nfox"}


def opened(hosted, path, fields):
    """What a browser would send from the page as it is now, if nothing were typed."""
    return hidden_fields(browser(hosted.organiser).get(hosted.page + path)) | fields


def edit(hosted, expecting=302, **typed):
    return hosted.manage("manage/terms/", expecting, **TERMS | {"do": "terms"} | typed)


def test_a_stale_page_saves_only_what_was_changed_on_it():
    hosted = Hosted(description="One\nTwo")
    stale = opened(hosted, "manage/settings/", SETTINGS | {"description": "One\r\nTwo"})
    hosted.manage("manage/settings/", **stale | {"description": "The rules"})
    hosted.manage("manage/settings/", **stale | {"title": "Pets"})
    assert (hosted.contest.title, hosted.contest.description) == ("Pets", "The rules")


def test_two_edits_of_one_text_are_both_shown_before_either_is_lost():
    hosted = Hosted()
    stale = opened(hosted, "manage/settings/", SETTINGS)
    hosted.manage("manage/settings/", **stale | {"description": "Hers", "zone": "Asia/Tokyo"})
    clash = hosted.manage("manage/settings/", 409, **stale | {"description": "Mine"})
    assert "changed to:\nHers" in content(clash)
    assert "Mine</textarea>" in content(clash)
    assert hosted.contest.description == "Hers"
    assert '"Asia/Tokyo" selected' in content(clash)
    again = stale | hidden_fields(clash) | {"description": "Both", "zone": "Asia/Tokyo"}
    hosted.manage("manage/settings/", **again)
    assert (hosted.contest.description, hosted.contest.zone_name) == ("Both", "Asia/Tokyo")


def test_no_button_discards_a_typed_description_or_a_chosen_file():
    hosted = Hosted()
    path = "manage/settings/"
    hosted.manage(path, **opened(hosted, path, SETTINGS), description="A", file=as_file("x\n1\n"))
    assert hosted.contest.description == "A"
    file = hosted.contest.attachments.get()
    hosted.manage(path, **opened(hosted, path, SETTINGS), description="B", withdraw=file.pk)
    assert hosted.contest.description == "B"
    assert hosted.contest.attachments.get().is_withdrawn
    hosted.manage(path, 422, **opened(hosted, path, SETTINGS), description="C", attach=1)
    assert hosted.contest.description == "C"


def test_the_share_to_answer_is_set_at_first_or_later_and_outdates_the_standings():
    assert Hosted(name="usual").must("get", "/api/contests/usual")["least_coverage"] == 0.5
    hosted = Hosted(least_coverage=0)
    assert hosted.contest.least_coverage == 0
    hosted.work()
    assert hosted.standings()["current"]
    hosted.manage("manage/settings/", do="settings", **SETTINGS | {"least_coverage": 0.8})
    assert hosted.contest.least_coverage == 0.8
    assert not hosted.standings()["current"]


@pytest.mark.parametrize("share", [-0.1, 50, float("nan")])
def test_a_share_outside_0_to_1_is_refused(share):
    made = {"name": "new", "kind": "number", "id": ["id"], "least_coverage": share}
    refused = Hosted().ask("post", "/api/contests", json=made)
    assert (refused.status_code, refused.json()["errors"][0]["field"]) == (422, "least_coverage")


def test_the_terms_change_and_the_rounds_and_tokens_carry_on():
    hosted = Hosted(id=["plcae", "day"])
    hosted.open("r1", "plcae,day\nYork,1\n")
    changed = edit(hosted, name="load", kind="quantiles", levels="0.1 0.9", id="day\r\nplace")
    assert changed["Location"] == "/contests/load/manage/terms/"
    hosted.name = "load"
    template = content(hosted.ask("get", "rounds/r1/template.csv"))
    assert template.splitlines()[1] == "1,York,,"
    hosted.submit("a", "r1", "place,day,0.1,0.9\nYork,1,3,4\n")
    assert hosted.contest.title == "load"
    assert hosted.contest.entries.filter(text="Changed the kind to 'quantiles'.").exists()


def test_saving_the_page_as_it_is_changes_nothing():
    hosted = Hosted("number", score="pinball@0.9")
    edit(hosted, kind="number", score="pinball@0.9")
    assert not hosted.contest.entries.filter(text__startswith="Changed").exists()


def test_truth_is_dropped_only_if_it_no_longer_fits_and_the_organiser_agrees():
    hosted = Hosted()
    hosted.open("r1", "id\np\n")
    hosted.truth("r1", "id,truth\np,dog\n")
    edit(hosted, score="brier")
    assert "p,dog" in content(hosted.ask("get", "rounds/r1/truth.csv"))
    assert "would no longer fit" in content(edit(hosted, 409, classes="dog\ncat"))
    assert hosted.contest.parts == ["cat", "dog", "fox"]
    edit(hosted, classes="dog\ncat", truth="drop")
    assert hosted.ask("get", "rounds/r1/truth.csv").status_code == 404


def test_a_score_that_the_truth_rules_out_is_not_taken_silently():
    hosted = Hosted("number")
    hosted.open("r1", "id\np\n")
    hosted.truth("r1", "id,truth\np,-5\n")
    edit(hosted, 409, kind="number", score="rmsle")


@pytest.mark.parametrize("typed", [{"id": "id\nday"}, {"style": "fixed"}, {"name": "Other"}])
def test_a_change_that_cannot_be_made_changes_nothing(typed):
    hosted = Hosted()
    Hosted(name="other")
    hosted.open("r1", "id\np\n")
    hosted.open("r2", "id\np\n")
    before = hosted.must("get", "/api/contests/pets")
    assert "/contests/pets/manage/" in content(edit(hosted, 409, score="brier", **typed))
    assert hosted.must("get", "/api/contests/pets") == before


def test_a_contest_is_deleted_with_all_that_it_holds():
    hosted = Hosted()
    other = Hosted(name="other")
    hosted.open("r1", "id\np\n")
    hosted.truth("r1", "id,truth\np,dog\n")
    hosted.close("r1")
    hosted.manage("manage/settings/", file=as_file("x\n1\n"))
    hosted.manage("manage/people/", 200, do="invite")
    hosted.manage("manage/terms/", do="delete")
    assert list(Contest.objects.all()) == [other.contest]
    assert hosted.ask("get", "/api/contests", "a").status_code == 401
    assert Hosted(organiser=hosted.organiser).contest.entries.count() == 4


def test_after_an_upload_it_is_neither_edited_nor_deleted():
    hosted = Hosted()
    hosted.open("r1", "id\np\n")
    hosted.submit("a", "r1", "id,cat,dog,fox\np,1,0,0\n")
    edit(hosted, 409, score="brier")
    hosted.manage("manage/terms/", 409, do="delete")
    assert hosted.contest.score == "log"

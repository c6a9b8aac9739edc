"""A hub's contests share their deadlines and their settings."""

import pytest
from hosted import browser, content, in_hours
from hosted_hub import COMING, OPEN, HostedHub, import_hub

from parimutuel.server.models import Round

CASES, TREND = "/api/contests/flu-cases/rounds/", "/api/contests/flu-trend/rounds/"

pytestmark = pytest.mark.usefixtures("folder")


def times(name):
    return list(Round.objects.filter(name=name).values_list("opens", "closes"))


def test_closing_one_contests_round_closes_the_hubs_and_may_be_repeated():
    hosted = HostedHub()
    hosted.enrol("a-good")
    hosted.must("post", f"{TREND}{OPEN}/close")
    assert hosted.send("a-good", hosted.contests[0]).status_code == 409
    first, second = times(OPEN)
    assert first == second
    hosted.must("post", f"{CASES}{OPEN}/close")
    hosted.work()
    assert hosted.must("post", f"{CASES}{OPEN}/close")["state"] == "closed"
    assert times(OPEN) == [first, second]


def test_a_round_moves_in_every_contest():
    hosted = HostedHub()
    before, _ = times(COMING)
    wanted = {"opens": in_hours(300), "closes": in_hours(400)}
    hosted.must("post", f"{CASES}{COMING}/extend", json=wanted)
    hosted.must("post", f"{TREND}{COMING}/extend", json=wanted)
    first, second = times(COMING)
    assert first == second != before
    for contest in hosted.contests:
        entries = contest.rounds.get(name=COMING).entries
        assert entries.filter(text__contains="Extended").count() == 1


def test_an_upload_for_one_target_keeps_the_round_as_it_is_for_all():
    hosted = HostedHub()
    hosted.enrol("a-good")
    hosted.send("a-good", hosted.contests[1])
    before = times(OPEN)
    sooner = hosted.ask("post", f"{CASES}{OPEN}/extend", json={"closes": in_hours(1)})
    assert sooner.status_code == 409
    assert hosted.ask("post", f"{CASES}{OPEN}/cancel").status_code == 409
    assert times(OPEN) == before


def test_a_round_that_has_closed_for_one_target_reopens_for_none():
    hosted = HostedHub()
    hosted.must("post", f"{CASES}{OPEN}/close")
    hosted.contest.rounds.filter(name=OPEN).update(is_frozen=True)  # The worker is half way.
    later = hosted.ask("post", f"{TREND}{OPEN}/extend", json={"closes": in_hours(1)})
    assert later.status_code == 409


def test_the_hubs_page_for_a_round_moves_closes_and_cancels_it():
    hosted = HostedHub()
    hosted.manage(f"rounds/{OPEN}/manage/", do="extend", closes="2900-01-01T12:00")
    assert {closes.year for _, closes in times(OPEN)} == {2900}
    hosted.manage(f"rounds/{OPEN}/manage/", do="close")
    assert {round.state for round in Round.objects.filter(name=OPEN)} == {"closing"}
    assert hosted.manage(f"rounds/{COMING}/manage/", do="cancel").url == "/hubs/flu/manage/"
    assert times(COMING) == []


def test_the_hubs_page_finds_a_round_that_its_first_contest_lacks():
    hosted = HostedHub()
    hosted.contests[1].rounds.filter(name=OPEN).update(name="extra")
    hosted.enrol("a-good")
    page = browser(hosted.organiser).get("/hubs/flu/rounds/extra/manage/")
    assert "Nothing from: a-good" in content(page)
    assert browser(hosted.organiser).get("/hubs/flu/rounds/none/manage/").status_code == 404


def test_a_contest_that_is_added_later_takes_the_hubs_deadlines_and_settings():
    hosted = HostedHub(target="cases")
    rounds = "/api/contests/flu/rounds/"
    hosted.must("post", f"{rounds}{OPEN}/close")
    hosted.must("post", f"{rounds}{COMING}/extend", json={"closes": in_hours(900)})
    hosted.hub.contests.update(daily_quota=7)
    summary = import_hub(public=True)
    for name in (OPEN, COMING):
        first, second = times(name)
        assert first == second
    assert {(contest.is_public, contest.daily_quota) for contest in hosted.contests} == {(False, 7)}
    assert any("stays private" in note.word() for note in summary.notes)


def test_a_shared_setting_holds_for_the_hub_wherever_it_is_changed():
    hosted = HostedHub()
    fields = {"do": "settings", "access": "open", "zone": "Asia/Tokyo", "models_each": 2}
    own = {"title": "Trends", "least_coverage": 0.9}
    hosted.press(hosted.organiser, "/contests/flu-trend/manage/settings/", **fields, **own)
    cases, _ = hosted.contests
    assert (cases.has_open_sign_up, cases.zone_name, cases.models_each) == (True, "Asia/Tokyo", 2)
    assert (cases.title, cases.least_coverage) == ("hub: cases", 0.5)

    fields |= {"access": "private", "title": "Influenza", "description": "*Weekly*"}
    hosted.manage("manage/settings/", **fields)
    assert [contest.is_public for contest in hosted.contests] == [False, False]
    assert [contest.title for contest in hosted.contests] == ["hub: cases", "Trends"]
    assert hosted.contests[1].least_coverage == 0.9
    page = content(browser(hosted.organiser).get(hosted.page))
    assert ">Influenza</h1>" in page
    assert "<em>Weekly</em>" in page

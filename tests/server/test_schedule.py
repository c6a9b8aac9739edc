"""Rounds that open later, and rounds that repeat."""

from datetime import timedelta

import pytest
from django.utils import timezone
from hosted import Hosted, as_file, browser, content, frame, in_hours


def schedule(hosted, name, questions="id\nsecret\n", **fields):
    fields = {"opens": in_hours(1), "closes": in_hours(2)} | fields
    given = {key: it for key, it in fields.items() if it}
    return hosted.ask("post", "rounds", name=name, file=as_file(questions), **given)


def test_a_round_is_hidden_and_takes_nothing_until_it_opens():
    hosted = Hosted("number", public=True)
    assert schedule(hosted, "r1").json()["state"] == "scheduled"
    for path in ("questions.csv", "template.csv", "market.csv"):
        assert hosted.ask("get", f"rounds/r1/{path}", "a").status_code == 409
    for page in ("", "rounds/", "rounds/r1/"):
        assert "secret" not in content(browser().get(hosted.page + page))
    assert "secret" in content(browser(hosted.organiser).get(hosted.page + "rounds/r1/"))
    assert "not opened" in content(hosted.try_to_submit("a", "r1", "id,x\nwrong,1\n"))
    assert hosted.ask("post", "rounds/r1/close").status_code == 409

    hosted.contest.rounds.update(opens=timezone.now() - timedelta(seconds=1))
    assert hosted.submit("a", "r1", "id,x\nsecret,1\n").status_code == 201
    assert hosted.ask("post", "rounds/r1/cancel").status_code == 409


def test_repeats_move_their_dates_and_keep_the_time_of_day():
    hosted = Hosted("number", id=["place", "date"], zone="Europe/London")
    times = {"opens": "2130-03-13T09:00Z", "closes": "2130-03-20T17:00Z"}
    questions = "place,date\n1234-56-78,2130-03-21\nb,2130-03-22 12:00\n"
    assert schedule(hosted, "2130-03-20", questions, repeat=3, **times).status_code == 201
    assert [(it["name"], it["opens"], it["closes"]) for it in hosted.must("get", "rounds")] == [
        ("2130-03-20", "2130-03-13T09:00:00Z", "2130-03-20T17:00:00Z"),
        ("2130-03-27", "2130-03-20T09:00:00Z", "2130-03-27T16:00:00Z"),
        ("2130-04-03", "2130-03-27T08:00:00Z", "2130-04-03T16:00:00Z"),
    ]
    assert frame(hosted.ask("get", "rounds/2130-04-03/questions.csv")).to_numpy().tolist() == [
        ["1234-56-78", "2130-04-04"],
        ["b", "2130-04-05 12:00"],
    ]


@pytest.mark.parametrize(
    ("names", "days"),
    [
        (["2026-W52", "2026-W53", "2027-W01"], 7),
        (["flu-2027-W50", "flu-2027-W52", "flu-2028-W02"], 14),
        (["2027-W77", "2027-W78", "2027-W79"], 7),
        ([f"2027-W{n}" for n in range(10, 18)], 1),
    ],
)
def test_a_week_in_the_name_follows_the_calendar(names, days):
    hosted = Hosted("number")
    assert schedule(hosted, names[0], repeat=len(names), every_days=days).status_code == 201
    assert [it["name"] for it in hosted.must("get", "rounds")] == names


@pytest.mark.parametrize(("first", "second"), [("week-09", "week-10"), ("load", "load-2")])
def test_with_no_opening_each_opens_as_the_one_before_closes(first, second):
    hosted = Hosted("number")
    assert schedule(hosted, first, opens=None, repeat=2, every_days=1).status_code == 201
    now, later = hosted.must("get", "rounds")
    assert (now["state"], later["name"], later["opens"]) == ("open", second, now["closes"])


@pytest.mark.parametrize(
    "fields",
    [
        {"opens": in_hours(3)},
        {"opens": "2030-01-01T00:00"},
        {"repeat": -1},
        {"repeat": 401},
        {"every_days": 10**12},
        {"name": "r1", "repeat": 3},  # Whose third is taken.
    ],
)
def test_a_faulty_schedule_opens_nothing(fields):
    hosted = Hosted("number")
    hosted.open("r3", "id\np\n")
    assert schedule(hosted, **{"name": "new"} | fields).status_code in {409, 422}
    assert [it["name"] for it in hosted.must("get", "rounds")] == ["r3"]


def test_scheduling_and_cancelling_in_the_browser():
    hosted = Hosted("number")
    times = {"opens": "2130-01-01T09:00", "closes": "2130-01-02T09:00"}
    hosted.confirm("manage/", do="open", name="r1", repeat=2, file=as_file("id\np\n"), **times)
    hosted.truth("r1", "id,truth\np,1\n")
    assert "Cancel the round" in content(hosted.manage("rounds/r1/manage/", expecting=200))
    hosted.manage("rounds/r1/manage/", do="cancel")
    hosted.work()
    assert [it["name"] for it in hosted.must("get", "rounds")] == ["r2"]
    assert hosted.contest.entries.first().text == "Cancelled 'r1'."

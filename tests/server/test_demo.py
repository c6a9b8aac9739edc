"""The demo's contest about time. A browser's test starts the whole demo."""

from datetime import date
from threading import Event

import pytest
from hosted import as_file, browser, content, frame
from pandas.testing import assert_frame_equal

from parimutuel.server.models import Contest
from parimutuel.server.runtime.demo import forecasters, season
from parimutuel.server.runtime.demo.epidemic import Epidemic
from parimutuel.server.runtime.demo.people import People
from parimutuel.server.runtime.demo.season_folder import SeasonFolder

PAGE = "/contests/admissions/"
API = "/api/contests/admissions/"


@pytest.mark.usefixtures("importing")
def test_a_newcomer_finds_a_season_under_way_and_can_submit():
    people = People()
    season.play(people)
    visitor = browser()
    page = content(visitor.get(PAGE))
    for words in ("Simulated admissions to hospital: All regions", "Patients, by week", "Islands"):
        assert words in page
    assert "These data are simulated" in content(visitor.get(PAGE + "about/"))

    *past, coming = visitor.get(API + "rounds").json()
    assert {round["state"] for round in past} == {"closed"}
    assert coming["state"] == "open"
    truth = frame(visitor.get(f"{API}rounds/{past[-4]['name']}/truth.csv"))
    statuses = truth.dropna(subset="truth").groupby("horizon").status.agg(set)
    assert statuses.to_dict() == {1: {"final"}, 2: {"provisional"}, 3: {"provisional"}}
    assert "Known then" in content(visitor.get(PAGE + "forecast/", {"round": past[5]["name"]}))
    assert "Known now" not in content(visitor.get(PAGE + "forecast/all/"))
    assert "Known now" in content(visitor.get(PAGE + "forecast/all/", {"round": past[5]["name"]}))

    standings = visitor.get(API + "standings").json()
    assert standings["current"]
    assert not standings["held"]
    assert [row["name"] for row in standings["entrants"] if row["benchmark"]] == ["flat-baseline"]
    scores = frame(visitor.get(API + "scores.csv", {"by": "horizon"}))
    best = scores.sort_values("score").groupby("horizon").entrant.first()
    assert best[1] != best[4]

    contest = Contest.objects.get(name="admissions")
    example = visitor.get(f"{PAGE}files/{contest.attachments.get(name='example.csv').pk}")
    own = people.entrant.entrants.get()
    address = f"/hubs/admissions/entrants/{own.pk}/submit/"
    browser(people.entrant).post(address, {"do": "submit", "file": as_file(content(example))})
    assert own.submissions.get(round__name=coming["name"]).n_answered == coming["questions"]


@pytest.mark.parametrize("path", ["/", PAGE])
def test_a_visitor_who_comes_early_is_asked_to_wait(path, monkeypatch):
    filling = Event()
    monkeypatch.setattr("parimutuel.server.api.health.filling_demo", filling)
    assert "Refresh" not in browser().get(path)
    filling.set()
    response = browser().get(path)
    assert "The demo is being prepared" in content(response)
    assert "Refresh" in response
    assert browser().get("/account/").status_code == 302


def test_no_model_sees_a_later_report(monkeypatch):
    week = 70
    today = date(2030, 1, 1)
    honest = SeasonFolder(today)
    as_reported = Epidemic.as_reported

    def with_another_future(epidemic, latest):
        return as_reported(epidemic, latest) * (2 if latest > week else 1)

    monkeypatch.setattr(Epidemic, "as_reported", with_another_future)
    other = SeasonFolder(today)
    for model in forecasters.MODELS:
        assert_frame_equal(honest.forecast(model, week), other.forecast(model, week))
        assert not honest.forecast(model, week + 1).equals(other.forecast(model, week + 1))

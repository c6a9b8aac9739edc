"""One file of observations reaches every round and horizon that asks for it."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hosted import Hosted, as_file, browser, content, frame
from hubs import TRUTH, WEEKS
from imported import known_at

IDS = ["location", "horizon", "target_end_date"]
PLACES = ["06", "US"]
SERIES = TRUTH[TRUTH.location != "NA"].reset_index(drop=True)


def questions(week):
    rows = [(place, ahead, WEEKS[week + ahead]) for place, ahead in product(PLACES, (0, 1))]
    return pd.DataFrame(rows, columns=IDS)


def expected(week, series=SERIES):
    return questions(week).merge(series, how="left").observation.tolist()


class Weekly(Hosted):
    def __init__(self, n_rounds=2, change=lambda table: table, **options):
        super().__init__(**{"kind": "number", "id": list(change(questions(0)))} | options)
        for week in range(n_rounds):
            self.open(f"r{week}", change(questions(week)))

    def observe(self, table, **fields):
        return self.must("post", "truth", file=as_file(table), **fields)

    def refusal(self, table):
        response = self.ask("post", "truth", file=as_file(table))
        assert response.status_code == 422, content(response)
        assert not self.contest.observations.exists()
        return response.json()["errors"]

    def truths(self, week):
        return frame(self.ask("get", f"rounds/r{week}/truth.csv")).truth.tolist()

    def forecast(self, week):
        for who, error in zip("abc", (-2, 1, 3), strict=True):
            self.submit(
                who, f"r{week}", questions(week).assign(guess=np.add(expected(week), error))
            )
        self.close(f"r{week}")


def test_an_agencys_file_is_scored_in_every_round_and_horizon():
    hosted = Weekly()
    hosted.forecast(0)
    hosted.forecast(1)
    published = TRUTH.rename(columns={"target_end_date": "date", "observation": "value"})
    published = published.assign(name="Somewhere", rate=0.5).replace({"location": {"NA": "72"}})
    told = hosted.observe(published)
    assert told["changed"] == "Recorded 24 observations. In 2 rounds: 8 rows new and final."
    assert [hosted.truths(0), hosted.truths(1)] == [expected(0), expected(1)]
    hosted.work()
    assert hosted.standings()["entrants"]["b"]["score"] == pytest.approx(1)
    assert hosted.contest.entries.filter(text__contains="truth of 'r1' from observations").exists()

    again = hosted.observe(published)
    assert again["changed"] == "No observation is new. No round's truth changed."
    assert hosted.contest.rounds.get(name="r0").truths.count() == 1


def test_the_latest_version_counts_and_an_older_file_overrules_nothing():
    hosted = Weekly()
    first = SERIES.assign(as_of="2024-03-01", observation=SERIES.observation + 1)
    hosted.observe(pd.concat([SERIES.assign(as_of="2024-03-15"), first]))
    assert hosted.truths(0) == expected(0)
    told = hosted.observe(first.assign(as_of="2024-03-08", observation=7))
    assert hosted.truths(0) == expected(0)
    assert "8 rows that a later version" in told["notes"][0]
    assert set(known_at(hosted.contest, "2024-03-09").truth) == {7}

    hosted.observe(SERIES.assign(observation=77))
    assert set(hosted.truths(0)) == {77}
    hosted.observe(SERIES.assign(as_of="2024-03-22"))
    assert hosted.truths(0) == expected(0)


def test_what_was_voided_stays_and_a_correction_lasts_until_a_revision():
    hosted = Weekly()
    hosted.observe(SERIES, status="provisional")
    hosted.truth("r0", questions(0)[:1], status="void")
    hosted.truth("r0", questions(0)[1:2].assign(truth=5))
    told = hosted.observe(SERIES)
    assert "6 rows made final" in told["changed"]
    assert hosted.truths(0)[1:] == [5, *expected(0)[2:]]
    hosted.observe(SERIES.assign(observation=77))
    np.testing.assert_equal(hosted.truths(0), [np.nan, 77, 77, 77])


@pytest.mark.parametrize("n_rounds", [0, 1])
def test_later_rounds_and_questions_get_the_truths_already_known(n_rounds):
    hosted = Weekly(n_rounds)
    hosted.observe(SERIES)
    assert "Gave 4 questions" in hosted.open("r3", questions(3))["notes"][0]
    assert hosted.truths(3) == expected(3)
    hosted.must("post", "rounds/r3/questions", file=as_file(questions(4)))
    assert hosted.truths(3) == expected(4)
    assert hosted.ask("get", "rounds/r3/truth.csv", "a").status_code != 200


@pytest.mark.parametrize(
    ("table", "column"),
    [
        (SERIES[SERIES.location == "US"].drop(columns="location"), "location"),
        (questions(0).drop(columns="target_end_date").assign(value=1), "target_end_date"),
        (SERIES.replace({"location": {"06": "CA", "US": "USA"}}), "location"),
        (SERIES.replace({WEEKS[7]: "soon"}), "target_end_date"),
    ],
)
def test_ids_that_leave_a_doubt_are_refused_by_name(table, column):
    assert Weekly().refusal(table)[0]["column"] == column


def test_a_file_with_two_truths_for_one_question_is_refused():
    hosted = Weekly()
    (fault,) = hosted.refusal(pd.concat([SERIES, SERIES[:1].assign(observation=1)]))
    assert fault["line"] == len(SERIES) + 2
    assert "line 2" in fault["message"]
    unnamed = SERIES.rename(columns={"observation": "cases"})
    assert "'cases', 'deaths'" in hosted.refusal(unnamed.assign(deaths=1))[0]["message"]
    hosted.observe(pd.concat([unnamed, unnamed[-1:].assign(cases=1)]))
    assert hosted.truths(0) == expected(0)


def test_a_round_s_own_date_and_a_horizon_of_any_name_may_be_left_out():
    def change(table):
        return table.rename(columns={"horizon": "step"}).assign(made=table.target_end_date[0])

    hosted = Weekly(change=change)
    hosted.observe(SERIES.rename(columns={"target_end_date": "date"}))
    assert hosted.truths(1) == expected(1)


def test_ids_are_matched_however_a_spreadsheet_spelled_them():
    def change(table):
        dates = pd.to_datetime(table.target_end_date).dt.strftime("%d/%m/%Y")
        return table.assign(target_end_date=dates, location=table.location.replace("US", "12"))

    hosted = Weekly(change=change)
    hosted.observe(SERIES.replace({"location": {"06": "6", "US": "12"}}))
    assert hosted.truths(1) == expected(1)


def test_a_file_for_the_only_series_reaches_no_other_that_comes_later():
    hosted = Weekly(1, change=lambda table: table[table.location == "US"])
    hosted.observe(SERIES[SERIES.location == "US"].drop(columns="location"))
    hosted.open("r1", questions(1))
    np.testing.assert_equal(hosted.truths(1), [np.nan, np.nan, *expected(1)[2:]])


def test_the_organiser_says_which_columns_are_the_date_and_the_horizon():
    def change(table):
        weeks = table.target_end_date.map(WEEKS.index)
        return pd.DataFrame({"location": table.location, "k": table.horizon, "week": weeks})

    hosted = Weekly(change=change)
    series = change(SERIES.assign(horizon=0)).drop(columns="k").assign(n=SERIES.observation)
    assert "under Settings" in hosted.refusal(series)[0]["message"]
    settings = {"do": "settings", "access": "private", "zone": "UTC", "models_each": 3}
    hosted.manage("manage/settings/", 422, **settings, date_column="month")
    hosted.manage("manage/settings/", **settings, date_column="Week", horizon_column="k")
    hosted.manage("manage/", do="observations", status="final", file=as_file(series))
    assert hosted.truths(1) == expected(1)
    assert "Upload the series" in content(browser(hosted.organiser).get(hosted.page + "manage/"))

    terms = {"name": "pets", "style": "rolling", "kind": "number", "id": "place\nk\nt"}
    hosted.manage("manage/terms/", do="terms", **terms)
    assert hosted.must("get", "/api/contests/pets")["date_column"] == "t"
    hosted.open("r2", change(questions(2)).set_axis(["place", "k", "t"], axis=1))
    assert hosted.truths(2) == expected(2)
    hosted.manage("manage/terms/", do="delete")


def test_classes_are_observed_too():
    hosted = Weekly(kind="classes", date_column="target_end_date")
    hosted.observe(SERIES.assign(observation=SERIES.location.map({"06": "fox", "US": "cat"})))
    assert hosted.truths(1) == ["fox", "fox", "cat", "cat"]


@pytest.mark.parametrize("factor", [10, 0.001])
def test_other_units_are_refused_unless_confirmed(factor):
    hosted = Weekly()
    hosted.forecast(0)
    scaled = SERIES.assign(observation=SERIES.observation * factor)
    assert "other units" in hosted.refusal(scaled)[0]["message"]
    hosted.observe(scaled, status="confirmed")
    hosted.work()
    assert hosted.standings()["held"] == 0


def test_an_absurd_value_is_only_held_and_stays_so():
    hosted = Weekly()
    hosted.forecast(0)
    absurd = SERIES.assign(observation=[100_000, *SERIES.observation[1:]])
    for _ in range(2):
        hosted.observe(absurd)
        hosted.work()
        assert hosted.standings()["held"] == 1


def test_the_date_on_which_a_forecast_is_made_is_not_taken_for_the_date_observed():
    def change(table):
        return table.assign(made=table.target_end_date[0]).drop(columns="target_end_date")

    hosted = Weekly(change=change)
    dated = SERIES.rename(columns={"target_end_date": "date"})
    assert "under Settings" in hosted.refusal(dated)[0]["message"]
    assert hosted.refusal(dated.rename(columns={"date": "made"}))[0]["column"] == "horizon"
    hosted.observe(change(questions(1)).assign(value=expected(1)))
    assert hosted.truths(1) == expected(1)


def test_hours_of_one_day_are_different_observations():
    hosted = Hosted("number", id=["hour"], score="mape")
    hosted.open("r0", pd.DataFrame({"hour": ["2030-01-31 13:00", "2030-01-31 14:00"]}))
    times = [f"2030-01-31T{hour}:00:00" for hour in (12, 13, 14)]
    load = pd.DataFrame({"time": times, "load": [0, 5, 6]})
    refused = hosted.ask("post", "truth", file=as_file(load.assign(load=[1, 0, 6])))
    assert refused.json()["errors"][0]["line"] == 3  # MAPE cannot score a truth of 0.
    hosted.must("post", "truth", file=as_file(load))
    assert frame(hosted.ask("get", "rounds/r0/truth.csv")).truth.tolist() == [5, 6]

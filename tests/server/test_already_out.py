"""Questions whose truth was out at the deadline count in no standing."""

from datetime import date, timedelta
from pathlib import Path

import pandas as pd
import pytest
from hosted import Hosted, as_file, browser, content
from hubs import TRUTH, add_past_week, write, write_hub
from imported import SERIES, Imported, bring_in

import parimutuel
from parimutuel.server.models import Hub


@pytest.mark.usefixtures("importing")
def test_a_negative_horizon_is_out_of_scores_answered_and_credit():
    write_hub()
    write(SERIES, TRUTH)
    add_past_week("b-fair")
    bring_in()
    hosted = Imported("flu")
    standings = hosted.standings()
    summary = parimutuel.forecast("hub").summary
    assert standings["already_out"] == 12
    assert standings["mean"]["score"] == pytest.approx(summary["mean"]["score"])
    for name, row in standings["entrants"].items():
        assert row["coverage"] == 1
        assert row["score"] == pytest.approx(summary["experts"][name]["score"])
        assert row["credit"] == pytest.approx(summary["credit"]["shares"][name], abs=0.02)
    assert "leave out 12 questions" in content(browser().get(hosted.page + "standings/"))
    assert "In the whole contest, scores" in content(browser().get(hosted.page + "scores/"))
    market = hosted.market("2024-01-13").query("horizon == -1")
    assert (market.iloc[:, -1] > market.iloc[:, -3]).all()


@pytest.mark.usefixtures("importing")
def test_an_import_in_other_units_stores_nothing():
    write_hub()
    write(SERIES, TRUTH.assign(observation=TRUTH.observation * 1000))
    with pytest.raises(parimutuel.InputError, match="other units"):
        bring_in()
    assert not Hub.objects.exists()
    write("cases.csv", TRUTH)
    assert bring_in(truth=Path("cases.csv"))["contests"][0]["market"] < 20


def day(days_from_now):
    return str(date.today() + timedelta(days_from_now))


@pytest.mark.parametrize(
    ("days", "horizons", "as_of", "n_out"),
    [
        ([-10, -3, 4], [0, 1, 2], [-5, 2, 9], 1),  # The week that has just ended is not out yet.
        ([-10, -3, 4], [0, 1, 2], None, 0),  # Loaded early, and sealed.
        ([4, 11, 18], [0, 1, 2], [-5, -5, -5], 0),
        ([-30, -23, -16], [0, 1, 2], [-5, -5, -5], 0),  # An exercise on old data.
        ([-30, -23, -16], [-1, 0, 1], None, 1),
        ([-30, -23, -16], [-3, -2, -1], None, 0),  # A nowcast.
    ],
)
def test_which_questions_were_already_out(days, horizons, as_of, n_out):
    hosted = Hosted("number", entrants="ab", id=["step", "date"], horizon_column="step")
    questions = pd.DataFrame({"step": horizons, "date": map(day, days)})
    hosted.open("r1", questions)
    series = questions[["date"]].assign(value=[10, 11, 12])
    if as_of:
        series["as_of"] = list(map(day, as_of))
    hosted.must("post", "truth", file=as_file(series))
    hosted.submit("a", "r1", questions.assign(guess=[10, 14, 15]))
    hosted.submit("b", "r1", questions[1:].assign(guess=[10, 11]))
    hosted.close("r1")
    standings = hosted.standings()
    assert standings["already_out"] == n_out
    assert standings["entrants"]["a"]["score"] == pytest.approx(18 / (3 - n_out))
    assert standings["entrants"]["b"]["coverage"] == pytest.approx(2 / (3 - n_out))


@pytest.mark.parametrize(("horizon", "n_held"), [(-1, 0), (0, 1)])
def test_only_a_truth_that_would_be_scored_is_counted_as_held(horizon, n_held):
    options = {"id": ["step", "date"], "horizon_column": "step", "public": True}
    hosted = Hosted("number", entrants="ab", **options)
    questions = pd.DataFrame({"step": [-1, 0, 1, 2], "date": map(day, [-30, -23, -16, -9])})
    truth = questions.assign(truth=[10, 11, 12, 13])
    truth.loc[truth.step == horizon, "truth"] = 10_000
    hosted.open("r1", questions)
    hosted.submit("a", "r1", questions.assign(guess=[10, 12, 13, 14]))
    hosted.submit("b", "r1", questions.assign(guess=[10, 10, 11, 12]))
    hosted.truth("r1", truth)
    hosted.close("r1")
    assert hosted.standings()["held"] == n_held
    page = content(browser().get(hosted.page + "standings/"))
    assert ("waiting for the organisers" in page) == bool(n_held)
    # Either way, the slip is neither learned from nor drawn.
    assert hosted.contest.rounds.get().truths.last().counts["held"] == 1

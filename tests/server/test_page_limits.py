"""The public pages keep to their own series and limits, and never hold up a contest."""

import pandas as pd
import pytest
from hosted import Hosted, as_file, browser, content, frame

from parimutuel.server.dashboard import score_table
from parimutuel.server.scoring import standings

DAYS = [f"2024-03-{day:02}" for day in range(1, 21)]


def play(hosted, round, questions, n_truths=None):
    hosted.open(round, questions)
    for who, guess in zip("abc", (9, 11, 13), strict=True):
        hosted.submit(who, round, questions.assign(guess=guess))
    hosted.close(round)
    hosted.truth(round, questions[:n_truths].assign(truth=10))
    hosted.work()


def sales(shops, days, **others):
    rows = pd.MultiIndex.from_product([shops, days], names=["shop", "day"]).to_frame(index=False)
    return rows.assign(**others)


@pytest.mark.parametrize(
    ("shops", "other"), [(["north"], {"shop": "south"}), (["north", "west"], {"item": "jam"})]
)
def test_a_chart_has_no_observation_of_a_series_that_is_not_asked_for(shops, other):
    hosted = Hosted("number", id=["shop", "day", "item"])
    play(hosted, "r0", sales(shops, DAYS[5:7], item="tea"))
    own = sales(shops, DAYS[:5], item="tea", truth=10)
    others = own.assign(truth=900, **other).drop_duplicates()
    hosted.must("post", "truth", file=as_file(pd.concat([own, others])))
    points = frame(browser(hosted.organiser).get(hosted.page + "chart.csv"))
    assert points[points.what == "observed now"].value.tolist() == [10] * 7


def test_names_that_are_no_entrants_are_not_copied_into_every_link():
    hosted = Hosted("number", id=["shop", "day"])
    play(hosted, "r0", sales(["north", "west"], DAYS[:2]))
    page = content(
        browser(hosted.organiser).get(hosted.page + "forecast/", {"with": ["nobody", "b"]})
    )
    assert "series=west&amp;with=b" in page
    assert "with=nobody" not in page


def test_questions_that_have_no_truth_do_not_make_a_small_contest_too_large(monkeypatch):
    monkeypatch.setattr(score_table, "MOST_PREPARED", 20)
    monkeypatch.setattr(score_table, "MOST_AT_ONCE", 100)
    hosted = Hosted("number", id=["shop", "day"])
    play(hosted, "r0", sales(["north"], DAYS), n_truths=2)
    assert frame(browser(hosted.organiser).get(hosted.page + "scores.csv")).n.tolist() == [2, 2, 2]


def test_a_failure_to_prepare_pages_is_no_failure_of_the_contest(monkeypatch, caplog):
    def fail(contest):
        raise MemoryError

    monkeypatch.setattr("parimutuel.server.worker.loop.prepare_pages", fail)
    hosted = Hosted("number", id=["shop", "day"])
    play(hosted, "r0", sales(["north"], DAYS[:2]))
    assert hosted.contest.attempts == 0
    assert "Could not prepare the pages of 'pets'" in caplog.text
    assert frame(browser(hosted.organiser).get(hosted.page + "scores.csv")).score.max() == 9


def test_a_round_may_be_scored_while_the_front_page_is_made(monkeypatch):
    hosted = Hosted("number", id=["shop", "day"])
    for number in range(2):
        play(hosted, f"r{number}", sales(["north"], [DAYS[number]]))
    read_first = standings.read(hosted.contest)
    play(hosted, "r2", sales(["north"], [DAYS[2]]))
    monkeypatch.setattr(standings, "read", lambda contest: read_first)
    assert "lead over time" in content(browser(hosted.organiser).get(hosted.page))


@pytest.mark.parametrize("day", ["0001-01-01", "9999-12-31"])
def test_a_date_at_the_end_of_the_calendar_is_drawn(day):
    hosted = Hosted("number", id=["shop", "day"])
    play(hosted, "r0", sales(["north"], [DAYS[0], day]))
    assert "1 Mar 2024" in content(browser(hosted.organiser).get(hosted.page))


def test_scores_wait_for_the_worker_after_a_scored_round_is_cancelled():
    hosted = Hosted("number", id=["shop", "day"])
    play(hosted, "r0", sales(["north"], DAYS[:2]))
    unanswered = sales(["north"], DAYS[2:4])
    hosted.open("r1", unanswered)
    hosted.close("r1")
    hosted.truth("r1", unanswered.assign(truth=10))
    hosted.work()
    hosted.must("post", "rounds/r1/cancel")
    visitor = browser(hosted.organiser)
    assert "Try again in a moment" in content(visitor.get(hosted.page + "scores/?by=month"))
    hosted.work()
    assert "By month" in content(visitor.get(hosted.page + "scores/?by=month"))

"""With totals, a contest's market adds up as `forecast` does, and nothing else changes."""

import json
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hosted import LEVELS, Hosted, as_file, browser, content
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import parimutuel
from parimutuel.server import limits
from parimutuel.server.models import Blob
from parimutuel.server.transfer import commands
from parimutuel.workflows.contest import closed_rounds, outcome

LEAVES = {"01": 40, "02": 90, "03": 20, "04": 150}
PARTS = {"north": ["01", "02"], "=all": ["north", "03", "04"]}
TOTALS = pd.DataFrame([(a, b) for a in PARTS for b in PARTS[a]], columns=["total", "part"])
ERRORS = {"a": 0.03, "b": 0.06, "c": 0.1}
DAYS = pd.date_range("2030-01-01", periods=12).strftime("%Y-%m-%d")
SERIES = pd.DataFrame(
    np.random.default_rng(0).poisson(list(LEAVES.values()), (12, 4)), DAYS, LEAVES
)
for total, parts in PARTS.items():
    SERIES[total] = SERIES[parts].sum(axis=1)
MEDIAN = {"number": "prediction", "quantiles": "0.5"}


class Summed(Hosted):
    """Its places are in the column `id`. With dates, each round asks about two."""

    def __init__(self, kind="number", name="pets", ids=("id",)):
        super().__init__(kind, name, id=list(ids), public=True)
        self.ids = list(ids)
        self.lines = []

    def asked(self, number, without=()):
        horizons = [0, 1] if "date" in self.ids else [0]
        rows = [
            (place, horizon, DAYS[number + horizon], SERIES[place].iloc[number + horizon])
            for place, horizon in product(SERIES.columns.drop(list(without)), horizons)
        ]
        return pd.DataFrame(rows, columns=["id", "horizon", "date", "truth"])[[*self.ids, "truth"]]

    def start(self, number, without=(), unanswered=()):
        truth = self.asked(number, without)
        self.open(f"r{number}", truth[self.ids])
        for seed, (name, error) in enumerate(ERRORS.items()):
            noise = np.random.default_rng([number, seed]).normal(size=len(truth))
            guess = truth.truth * (1 + error * noise)
            quantiles = {str(level): guess * (0.5 + level) for level in LEVELS}
            columns = {"guess": guess} if self.kind == "number" else quantiles
            answers = truth.assign(**columns)[~truth.id.isin(unanswered)]
            self.submit(name, f"r{number}", answers.drop(columns="truth"))
            self.lines.append(answers.assign(model=name, day=number))

    def finish(self, number, without=()):
        self.close(f"r{number}")
        self.truth(f"r{number}", self.asked(number, without))
        self.work()

    def run(self, *numbers, without=()):
        for number in numbers:
            self.start(number, without)
            self.finish(number, without)

    def set_totals(self, table=TOTALS):
        return self.must("post", "totals", file=as_file(table))

    def published(self, number):
        market = self.market(f"r{number}")
        return market.assign(id=market.id.str.removeprefix("'"))

    def gaps(self, number):
        """By total, the largest between it and the sum of its parts."""
        market = self.published(number).assign(all=0)
        index = "date" if "date" in self.ids else "all"
        wide = market.pivot(index=index, columns="id", values=MEDIAN[self.kind])
        wide = wide.reindex(columns=SERIES.columns)
        return pd.Series(
            {t: (wide[t] - wide[own].sum(axis=1)).abs().max() for t, own in PARTS.items()}
        )

    def log(self, number):
        entries = self.contest.entries.filter(round__name=f"r{number}")
        return entries.get(text__startswith="Published").text


def with_totals(*arguments, **options):
    """Its first round is open."""
    hosted = Summed(*arguments, **options)
    hosted.start(0)
    hosted.set_totals()
    return hosted


def refusal(hosted, table):
    response = hosted.ask("post", "totals", file=as_file(table))
    assert response.status_code == 422
    assert hosted.contest.totals is None
    return response.json()["errors"][0]["message"]


@pytest.mark.parametrize("kind", ["number", "quantiles"])
@pytest.mark.parametrize("delay", [0, 2])
@pytest.mark.parametrize("ids", [["id"], ["id", "horizon", "date"]])
def test_it_publishes_what_forecast_writes(kind, delay, ids):
    """`forecast` is given every truth, and so this also shows that no late one is used."""
    hosted = with_totals(kind, ids=ids)
    for number in range(7):
        if number:
            hosted.start(number)
        hosted.close(f"r{number}")
        if number >= delay:
            hosted.truth(f"r{number - delay}", hosted.asked(number - delay))

    keys = ids[:2]
    written = parimutuel.forecast(
        pd.concat(hosted.lines).drop(columns="date", errors="ignore"),
        target="truth",
        time="day",
        key=keys,
        expert="model",
        delay=delay,
        metric=hosted.contest.score,
        totals=TOTALS,
    ).predictions
    n_columns = len(hosted.contest.target.columns)
    for number in range(7):
        assert_allclose(hosted.gaps(number), 0, atol=1e-9)
    for number in range(1, 7):
        published = hosted.published(number)
        expected = written[written.day == number].astype(dict.fromkeys(keys, str))
        expected = published[keys].astype(str).merge(expected)
        assert_allclose(published.iloc[:, -n_columns:], expected.iloc[:, -n_columns:], atol=1e-6)


def test_each_date_adds_up_where_a_series_has_several_and_no_horizon():
    hosted = with_totals(ids=["date", "id"])
    hosted.finish(0)
    hosted.run(1, 2)
    for number in range(3):
        assert_allclose(hosted.gaps(number), 0, atol=1e-9)
        assert "It adds up, in 4 totals." in hosted.log(number)


def test_only_the_markets_of_later_rounds_change():
    plain, summed = Summed(name="plain"), Summed()
    plain.run(*range(6))
    summed.run(0, 1)
    summed.set_totals()
    summed.run(2, 3, 4)
    assert summed.must("delete", "totals")["contests"] == ["pets"]
    summed.run(5)

    for number in (0, 1, 5):
        assert_frame_equal(summed.published(number), plain.published(number))
    for number in (2, 3, 4):
        assert plain.gaps(number).max() > 0.1
        assert_allclose(summed.gaps(number), 0, atol=1e-9)
    before, after = plain.standings(), summed.standings()
    assert before["market"]["score"] != after["market"]["score"]
    assert before["mean"]["score"] == after["mean"]["score"]
    for name, field in product(ERRORS, ["score", "skill", "credit", "rank"]):
        assert after["entrants"][name][field] == before["entrants"][name][field] is not None
    log = summed.contest.entries.filter(actor=summed.organiser, text__contains="total")
    assert [entry.text for entry in log] == [
        "Removed the totals.",
        "Set 2 totals of 5 parts, from 'table.csv'. The market adds up from the next close on.",
    ]


@pytest.mark.parametrize("gap", ["without", "unanswered"])
def test_a_total_that_lacks_a_part_is_left_alone(gap):
    """Even once the part has long had no truth, when it could be taken for 0."""
    plain, summed = Summed(name="plain"), with_totals()
    plain.start(0)
    without = ["04"] if gap == "without" else []
    for hosted in (plain, summed):
        hosted.finish(0)
        for number in (1, 2, 3):
            hosted.start(number, **{gap: ["04"]})
            hosted.finish(number, without)
    before, after = (own.published(3).set_index("id").prediction for own in (plain, summed))
    assert after["=all"] == before["=all"]
    assert after["north"] == pytest.approx(after["01"] + after["02"])
    assert "It leaves 1 total alone" in summed.log(3)


def test_a_round_with_no_whole_total_or_no_answer_still_closes():
    hosted = with_totals()
    hosted.finish(0)
    hosted.run(1, without=["01"])
    assert "not made to add up: no total has a sound prediction along" in hosted.log(1)
    assert hosted.published(1).prediction.notna().all()
    assert "market adds up" not in content(browser().get(hosted.page + "rounds/r1/"))
    hosted.open("r2", hosted.asked(2)[["id"]])
    hosted.close("r2")
    assert "not made to add up: it has no prediction" in hosted.log(2)


def test_truths_that_turn_out_not_to_add_up_stop_it():
    hosted = with_totals()
    hosted.close("r0")
    truth = hosted.asked(0)
    hosted.truth("r0", truth.assign(truth=truth.truth.mask(truth.id == "north", 1.2 * truth.truth)))
    hosted.run(1)
    assert "the truths of 'north' are not the sums of its parts'" in hosted.log(1)
    assert hosted.gaps(1).max() > 0.1


def test_rates_are_not_forced_to_add_up_while_there_is_no_truth():
    hosted = Summed()
    rates = hosted.asked(0)[["id"]].assign(guess=0.2)
    hosted.open("r0", rates[["id"]])
    hosted.set_totals()
    hosted.submit("a", "r0", rates)
    hosted.close("r0")
    assert_allclose(hosted.published(0).prediction, 0.2)
    assert "no truth yet shows them to add" in hosted.log(0)


@pytest.mark.parametrize("answer", [450, 1e9])
def test_a_lone_absurd_answer_does_not_spread_through_the_sums(answer):
    hosted = with_totals()
    hosted.finish(0)
    hosted.start(1, unanswered=["04"])
    truth = hosted.asked(1)
    hosted.submit("c", "r1", truth[["id"]].assign(x=truth.truth.mask(truth.id == "04", answer)))
    hosted.close("r1")
    is_sound = truth.id != "04"
    assert_allclose(hosted.published(1).prediction[is_sound], truth.truth[is_sound], rtol=0.15)


def test_a_part_that_only_one_entrant_answers_is_added_like_any_other():
    hosted = with_totals()
    hosted.finish(0)
    hosted.start(1, unanswered=["04"])
    hosted.submit("c", "r1", hosted.asked(1).rename(columns={"truth": "guess"}))
    hosted.close("r1")
    assert_allclose(hosted.gaps(1), 0, atol=1e-9)


@pytest.mark.parametrize("fault", ["arithmetic", "storage"])
def test_a_fault_in_adding_up_costs_the_market_nothing_else(fault):
    plain, summed = Summed(name="plain"), Summed()
    plain.run(0, 1)
    summed.run(0)
    summed.set_totals()
    if fault == "storage":
        Blob.objects.filter(pk=summed.contest.totals_id).update(packed=b"spoilt")
        summed.run(1)
        assert "damaged" in content(browser(summed.organiser).get(summed.page + "manage/totals/"))
    else:
        with mock.patch.object(outcome, "add_up_market", side_effect=np.linalg.LinAlgError):
            summed.run(1)
    assert_frame_equal(summed.published(1), plain.published(1))
    assert "Adding up failed" in summed.log(1)
    assert "Learning failed" not in summed.log(1)


def test_a_round_that_is_taken_in_parts_adds_up_across_them(monkeypatch):
    monkeypatch.setattr(closed_rounds, "MOST_NUMBERS", 4 * len(ERRORS) * len(LEVELS))
    hosted = with_totals("quantiles", ids=["id", "horizon", "date"])
    hosted.finish(0)
    hosted.run(1)
    hosted.start(2)
    with mock.patch.object(outcome, "publish", wraps=outcome.publish) as publish:
        hosted.close("r2")
    assert publish.call_count == 3
    assert_allclose(hosted.gaps(2), 0, atol=1e-9)
    assert_allclose(hosted.published(2)["0.5"], hosted.asked(2).truth, rtol=0.15)


@pytest.mark.parametrize("as_hub", [False, True])
def test_an_export_replays_each_round_with_the_totals_that_it_closed_with(folder, as_hub):
    hosted = Summed("quantiles")
    hosted.run(0)
    hosted.set_totals()
    hosted.run(1, 2)
    hosted.set_totals(TOTALS[TOTALS.total == "north"])
    hosted.run(3)
    hosted.must("delete", "totals")
    hosted.run(4)
    commands.take_out("pets", Path("out"), as_hub=as_hub)
    assert max(parimutuel.forecast("out").summary["differences"].values()) < 1e-12

    (path,) = Path("out").rglob("replay.json")
    record = json.loads(path.read_text())
    assert [round.pop("totals") for round in record["rounds"]] == [None, 0, 0, 1, None]
    del record["totals"]  # It is now as an earlier release wrote it.
    path.write_text(json.dumps(record))
    differences = parimutuel.forecast("out").summary["differences"]
    assert [name for name in differences if differences[name] > 1e-6] == ["r1", "r2", "r3"]


@pytest.mark.parametrize(
    ("table", "says"),
    [
        ("total,part\nnorth,01\nnorth,09\n", "no series is called '09'; the series are '01', '02'"),
        ("total,part\nnorth,01\n01,north\n", "a total is among its own parts"),
        ("total,part\nnorth,01\nnorth,03\n", "the truths of 'north' are not the sums"),
        ("total,part\nsouth,01\nsouth,02\n", "none of the totals, such as 'south'"),
        ("total,part\nnorth,\n", "is empty"),
        ("total,piece\nnorth,01\n", "'part'"),
        ("total,part\n", "no rows"),
    ],
)
def test_a_faulty_table_sets_nothing(table, says):
    hosted = Summed(ids=["id", "horizon", "date"])
    hosted.run(0)
    assert says in refusal(hosted, table)


def test_a_table_that_is_too_large_is_refused():
    hosted = Summed()
    hosted.start(0)
    many_parts = pd.DataFrame({"total": "all", "part": range(limits.ROWS_OF_TOTALS + 1)})
    assert "more than 10,000 rows" in refusal(hosted, many_parts)
    many_totals = pd.DataFrame({"total": range(limits.TOTALS + 1), "part": "x"})
    assert "more than 1,000 totals" in refusal(hosted, many_totals)


@pytest.mark.parametrize(
    ("kind", "options", "says"),
    [
        ("classes", {}, "only numbers"),
        ("samples", {}, "only numbers"),
        ("cdf", {}, "only numbers"),
        ("quantiles", {"levels": [0.8, 0.9]}, "span the median"),
        ("number", {"fixed": True}, "a fixed test set are no series"),
    ],
)
def test_some_contests_cannot_add_up(kind, options, says):
    hosted = Hosted(kind, **options)
    hosted.open("r0", pd.DataFrame({"id": SERIES.columns}))
    assert says in refusal(hosted, TOTALS)
    page = content(browser(hosted.organiser).get(hosted.page + "manage/totals/"))
    assert "asks for neither" in page


def test_the_questions_must_be_series_that_are_asked_together():
    hosted = Hosted("number")
    assert hosted.ask("post", "totals", file=as_file(TOTALS)).status_code == 409
    hosted.open("r0", pd.DataFrame({"id": SERIES.columns}))
    hosted.open("r1", "id\n7\n8\n", hours=2)
    assert "the questions are no series" in refusal(hosted, TOTALS)

    apart = Hosted("number", "apart", id=["id", "row"])
    apart.open("r0", pd.DataFrame({"id": SERIES.columns, "row": list("uvwxyz")}))
    assert "no round asks for a total and all its parts" in refusal(apart, TOTALS)


def test_the_table_survives_a_spreadsheet():
    hosted = with_totals()
    stored = hosted.contest.totals_id
    downloaded = content(hosted.ask("get", "totals.csv", None))
    assert "'=all" in downloaded
    hosted.must("delete", "totals")
    assert hosted.ask("get", "totals.csv").status_code == 404
    hosted.set_totals(downloaded.replace("0", ""))
    assert hosted.contest.totals_id == stored


def test_a_total_that_is_not_asked_only_groups_its_parts():
    hosted = Summed()
    hosted.start(0, without=["north"])
    (note,) = hosted.set_totals()["notes"]
    assert "No question asks for 'north'" in note
    hosted.close("r0")
    market = hosted.published(0).set_index("id").prediction
    assert market["=all"] == pytest.approx(market[list(LEAVES)].sum())


@pytest.mark.parametrize(
    ("kind", "says"),
    [("number", "the total is their sum"), ("quantiles", "move with their median")],
)
def test_the_page_sets_them_and_visitors_are_told(kind, says):
    hosted = Summed(kind)
    hosted.run(0)
    refused = hosted.manage("manage/totals/", 422, do="set", file=as_file("total,part\nall,<b>\n"))
    assert "No series is called &#x27;&lt;b&gt;" in content(refused)
    hosted.manage("manage/totals/", do="set", file=as_file(TOTALS))
    page = content(browser(hosted.organiser).get(hosted.page + "manage/totals/"))
    assert f'href="{hosted.page}totals.csv">2 totals of 5 parts' in page
    assert f"{hosted.page}totals.csv" in content(browser().get(hosted.page + "about/"))

    hosted.run(1)
    hosted.manage("manage/totals/", do="remove")
    assert hosted.contest.totals is None
    for path, is_told in {"": True, "rounds/r1/": True, "rounds/r0/": False}.items():
        assert (says in content(browser().get(hosted.page + path))) == is_told


def test_they_go_when_the_contest_becomes_one_that_cannot_add_up():
    hosted = Hosted("number")
    hosted.open("r0", pd.DataFrame({"id": SERIES.columns}))
    hosted.must("post", "totals", file=as_file(TOTALS))
    terms = {"name": "pets", "kind": "quantiles", "style": "rolling", "score": "wis"}
    hosted.manage("manage/terms/", do="terms", id="place", levels="0.1, 0.5", **terms)
    assert hosted.contest.totals
    hosted.manage("manage/terms/", do="terms", id="place", levels="0.1, 0.2", **terms)
    assert hosted.contest.totals is None

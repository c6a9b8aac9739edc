"""Every number on a hub's public pages equals an independent sum over its downloads."""

import copy
import re
from contextlib import nullcontext
from unittest.mock import patch

import outbreak
import pandas as pd
import pytest
from django.db import transaction
from hosted import person
from imported import Imported, bring_in
from outbreak import BENCHMARK, CODES, PLACES, ROUNDS
from parsed import assert_shows, assert_verdict, chart, lines_of, links_of, of_class, table, text_of
from recount import Recount
from recounted_pages import (
    assert_entrant,
    assert_headline,
    assert_scores,
    assert_scores_file,
    assert_standings,
)

BANDS = {50: ("0.25", "0.75"), 80: ("0.1", "0.9"), 95: ("0.025", "0.975")}
# In the last round, two weeks ahead.
PROVISIONAL = ["01", "02", "03"]
VOID = "04"
HELD = "05"


@pytest.fixture(scope="module")
def hosted(django_db_setup, django_db_blocker, tmp_path_factory):
    """No test may change it."""
    hub = outbreak.write_outbreak(tmp_path_factory.mktemp("hub"))
    no_thread = patch("parimutuel.server.worker.heartbeats.beating", lambda _: nullcontext())
    with django_db_blocker.unblock(), transaction.atomic(), no_thread:
        person("organiser", can_organise=True)
        bring_in(folder=hub, benchmark=[BENCHMARK])
        hosted = Imported("flu")
        rows = outbreak.truth().query(f"target_end_date == '{outbreak.WEEKS[-1]}'")
        rows = rows.rename(columns={"observation": "truth"}).assign(horizon=2, status="final")
        rows.loc[rows.location.isin(PROVISIONAL), "status"] = "provisional"
        rows.loc[rows.location == VOID, "status"] = "void"
        rows.loc[rows.location == HELD, "truth"] *= 10_000
        hosted.truth(ROUNDS[-1], rows)
        hosted.work()
        yield hosted
        transaction.set_rollback(True)


@pytest.fixture(scope="module")
def downloaded(hosted):
    return Recount(hosted)


@pytest.fixture
def recount(downloaded):
    return copy.copy(downloaded)


def test_the_hub_has_all_that_could_upset_a_sum(recount):
    statuses = recount.truths[ROUNDS[-1]].status.value_counts()
    assert statuses.drop("final").to_dict() == {"provisional": 3, "void": 1, "held": 1}
    n_questions = {model: recount.of(model).n for model in recount.entrants}
    assert n_questions["all-round"] == len(ROUNDS) * len(PLACES) * 3 - 2  # None at horizon -1.
    assert n_questions["part-timer"] < n_questions["all-round"] / 2 < n_questions["local-hero"]


def test_the_headline(recount):
    assert_headline(recount)


def test_the_standings(recount):
    assert_standings(recount)


def test_the_hubs_overview(recount):
    (row,) = table(recount.visitor.page("/hubs/flu/"), "Targets")
    assert_shows(row["The market"], recount.of("The market").mean())
    assert "provisional" in row["The market"]
    for name in ("mean", "median"):
        assert_verdict(row[f"Beside the {name}"], *recount.pair("The market", f"The {name}").scores)
    assert row["Leader"] == "all-round"


@pytest.mark.parametrize("by", ["horizon", "location", "target_end_date", "round"])
def test_scores_by_each_column(recount, by):
    assert_scores(recount, by, PLACES)
    assert_scores_file(recount, [by])


def test_scores_by_place_and_horizon_are_the_same_from_the_api(recount):
    assert_scores_file(recount, ["location", "horizon"])
    query = "scores.csv?by=location&by=horizon"
    assert recount.visitor.read(f"/api/contests/flu/{query}") == recount.visitor.read(query)


def test_a_month_is_that_of_the_deadline(hosted, recount):
    months = {round["name"]: round["closes"][:7] for round in hosted.must("get", "rounds")}
    recount.losses = recount.losses.assign(month=recount.losses["round"].map(months))
    assert_scores(recount, "month")
    assert_scores_file(recount, ["month"])


@pytest.mark.parametrize(
    ("query", "is_kept"),
    [
        ({"from": ROUNDS[3]}, lambda rows: rows["round"] >= ROUNDS[3]),
        ({"from": ROUNDS[1], "to": ROUNDS[2]}, lambda rows: rows["round"].isin(ROUNDS[1:3])),
        ({"series": "03"}, lambda rows: rows.location == "03"),
        ({"series": "US"}, lambda rows: rows.location == "US"),
    ],
)
def test_scores_on_some_of_the_questions(recount, query, is_kept):
    recount.keep(is_kept)
    assert_scores(recount, "horizon", **query)
    assert_scores_file(recount, ["horizon"], **query)


@pytest.mark.parametrize("against", ["median", "mean", BENCHMARK, "local-hero", "part-timer"])
def test_scores_beside_another_reference(recount, against):
    reference = against if against in recount.entrants else f"The {against}"
    assert_scores(recount, "horizon", reference=reference, against=against)
    assert_scores_file(recount, ["horizon"], reference, against=against)


def test_scores_on_the_log_scale_with_every_other_choice(hosted):
    recount = Recount(hosted, in_logs=True)
    assert_scores(recount, "location", PLACES, scale="log")
    assert_scores_file(recount, ["location"], scale="log")

    recount.keep(lambda rows: (rows.location == "02") & (rows["round"] <= ROUNDS[2]))
    query = {"scale": "log", "series": "02", "to": ROUNDS[2], "against": BENCHMARK}
    assert_scores(recount, "horizon", reference=BENCHMARK, **query)
    assert_scores_file(recount, ["horizon"], BENCHMARK, **query)


def test_the_combinations_are_not_counted_as_entrants(recount):
    said = text_of(recount.visitor.page("scores/"))
    assert f"{len(recount.entrants)} entrants, the market, the mean and the median" in said
    assert "The best entrant in each column is boxed" in said


def test_it_says_when_one_series_holds_most_of_the_loss(recount):
    losses = recount.of("The market").rows.groupby("location").loss.sum()
    said = re.search(r"The Nation alone holds (\S+)", text_of(recount.visitor.page("scores/")))
    assert_shows(said[1], losses["US"] / losses.sum())
    assert "alone holds" not in recount.visitor.read("scores/", scale="log")
    assert "alone holds" not in recount.visitor.read("scores/", series="US")


@pytest.mark.parametrize("model", outbreak.ERRORS)
def test_an_entrants_page(recount, model):
    assert_entrant(recount, model, "location", PLACES)


def test_an_entrants_costliest_question_has_what_was_said_and_what_came(recount):
    page = recount.visitor.page(links_of(recount.visitor.page("standings/"))["high-flyer"])
    place, round, horizon = outbreak.BLUNDER
    worst = table(page, "Its costliest questions")[0]
    for heading, model in {"It said": "high-flyer", "The market said": "The market"}.items():
        assert_prediction(worst[heading], of_place(recount, round, model, place).loc[str(horizon)])
    assert_shows(worst["Truth"], at(recount.truths[round], place).truth[str(horizon)])


def test_calibration_is_on_the_questions_that_both_answered(recount):
    page = recount.visitor.page(links_of(recount.visitor.page("standings/"))["part-timer"])
    for model, line in chart(page, "Calibration").items():
        is_below = []
        for round in ROUNDS:
            truth = recount.scored(round).truth
            shared = truth.index.intersection(recount.predictions[round]["part-timer"].index)
            is_below.append(recount.predictions[round][model].loc[shared].ge(truth[shared], axis=0))
        shares = pd.concat(is_below).mean()
        for (level, (said,)), (name, share) in zip(line.items(), shares.items(), strict=True):
            assert_shows(f"{level} {said}", float(name), share)


def at(rows, place):
    """One place's, by horizon."""
    rows = rows.reset_index()
    return rows[rows.location == CODES[place]].set_index("horizon").sort_values("target_end_date")


def of_place(recount, round, model, place):
    return at(recount.predictions[round][model], place)


def assert_prediction(text, row):
    assert_shows(text, row["0.5"], 0.95, row["0.025"], row["0.975"])


def in_words(date):
    day = pd.Timestamp(date)
    return f"{day.day} {day:%b %Y}"


def assert_fan(line, rows, chances):
    assert list(line) == list(map(in_words, rows.target_end_date))
    for (middle, *bands), (_, row) in zip(line.values(), rows.iterrows(), strict=True):
        assert_shows(middle, row["0.5"])
        for said, chance in zip(bands, chances, strict=True):
            assert_shows(said, chance / 100, *row[list(BANDS[chance])])


def answering(recount, round, place):
    """Each entrant's rows, for those that have any."""
    rows = {model: of_place(recount, round, model, place) for model in outbreak.ERRORS}
    return {model: own for model, own in rows.items() if len(own)}


@pytest.mark.parametrize("round", [ROUNDS[2], ROUNDS[-1]])
@pytest.mark.parametrize("place", ["Lakeside", "Marsh End", "Oakham", "The Nation"])
def test_a_forecast_its_table_and_its_files(recount, place, round):
    page = recount.visitor.page("forecast/", series=CODES[place], round=round)
    market = of_place(recount, round, "The market", place)
    entrants = answering(recount, round, place)
    lines = chart(page, "Weekly hospital admissions")
    assert_fan(lines["The market's median"], market, BANDS)
    assert lines.keys() == {"The market's median", "Known then", "Known now", *entrants}
    for model, rows in entrants.items():
        assert_fan(lines[model], rows, [95])

    used = [rows for model, rows in entrants.items() if model != BENCHMARK]
    n_entrants = pd.concat(used).index.value_counts()[market.index]
    truths = at(recount.truths[round], place)
    for row, horizon in zip(table(page, "Questions"), market.index, strict=True):
        assert_prediction(row["The market says"], market.loc[horizon])
        assert (row["horizon"], row["Entrants"]) == (horizon, str(n_entrants[horizon]))
        assert_truth(row["Truth"], truths.loc[horizon])

    links = links_of(page)
    file = recount.visitor.file(links["Download this forecast"], recount.ids).set_index("horizon")
    pd.testing.assert_frame_equal(file[market.columns], market)
    assert (set(file.series), list(file.entrants)) == ({place}, list(n_entrants))

    points = recount.visitor.file(links["Download the chart's data"]).fillna({"entrant": ""})
    for model, rows in (entrants | {"": market}).items():
        own = points[(points.entrant == model) & points.what.isin(["market", "entrant"])]
        assert list(own.date) == list(rows.target_end_date)
        assert list(own.value) == list(rows["0.5"])
        for chance, (low, high) in BANDS.items():
            assert list(own[f"lower_{chance}"]) == list(rows[low])
            assert list(own[f"upper_{chance}"]) == list(rows[high])


def assert_truth(text, truth):
    if truth.status in {"void", "held"}:
        assert text == {"void": "void", "held": "waiting for the organisers"}[truth.status]
        return
    assert_shows(text, truth.truth)
    assert ("provisional" in text) == (truth.status == "provisional")


@pytest.mark.parametrize("round", ROUNDS)
def test_known_then_is_what_had_been_reported_by_the_deadline(recount, round):
    versions = outbreak.time_series().query("location == '07'").sort_values("as_of")
    versions = versions[versions.target_end_date <= outbreak.WEEKS[outbreak.WEEKS.index(round) + 2]]
    deadline = pd.Timestamp(round) - pd.Timedelta(days=3)
    reported = {"then": versions[pd.to_datetime(versions.as_of) <= deadline], "now": versions}
    query = {"series": "07", "round": round}
    lines = chart(recount.visitor.page("forecast/", **query), "Weekly hospital admissions")
    points = recount.visitor.file("chart.csv", **query)
    for when, rows in reported.items():
        expected = rows.groupby("target_end_date").observation.last()
        said = {in_words(date): [f"{value:,.0f}"] for date, value in expected.items()}
        assert lines[f"Known {when}"] == said
        in_file = points[points.what == f"observed {when}"].set_index("date").value
        assert in_file.to_dict() == expected.to_dict()
    assert any(lines["Known now"][date] != said for date, said in lines["Known then"].items())


def test_a_void_or_held_truth_is_not_drawn_and_a_provisional_one_says_so(recount):
    def last_week(place):
        page = recount.visitor.page("forecast/", series=place)
        return chart(page, "Weekly hospital")["Known now"].get(in_words(outbreak.WEEKS[-1]))

    assert last_week(VOID) is None
    assert last_week(HELD) is None
    assert last_week(PROVISIONAL[0])[0].endswith("(provisional)")
    assert last_week("07")[0].isdecimal()


def test_every_place_at_a_glance(recount):
    (tiles,) = of_class(recount.visitor.page("forecast/all/", round=ROUNDS[2]), "tiles")
    assert sorted(links_of(tiles)) == sorted(CODES)
    for tile in tiles:
        ((place, address),) = links_of(tile).items()
        market = of_place(recount, ROUNDS[2], "The market", place)
        assert address.endswith(f"/forecast/?round={ROUNDS[2]}&series={CODES[place]}")
        assert_fan(lines_of(of_class(tile, "plot")[0])["The market's median"], market, BANDS)
        said = text_of(of_class(tile, "says")[0])
        date = in_words(market.target_end_date.iloc[-1])
        assert_prediction(said.removeprefix(date), market.iloc[-1])


def test_a_rounds_page_with_an_entrant_beside_the_market(recount):
    round = ROUNDS[-1]
    rows = table(recount.visitor.page(f"rounds/{round}/", **{"with": "part-timer"}), "Questions")
    own = recount.predictions[round]["part-timer"]
    for row, (ids, truth) in zip(rows, recount.truths[round].iterrows(), strict=True):
        assert [row[name].split()[-1] for name in recount.ids] == list(ids)
        assert_prediction(row["The market says"], recount.predictions[round]["The market"].loc[ids])
        assert_truth(row["Truth"], truth)
        if ids in own.index:
            assert_prediction(row["part-timer says"], own.loc[ids])
        else:
            assert row["part-timer says"] == "No answer"


@pytest.mark.parametrize(
    ("words", "n_found"),
    [("lakeside", 4), ("ÉAST", 4), ("anne's 2024-02-24", 1), ("us", 4), ("end marsh", 4), ("x", 0)],
)
def test_questions_are_found_by_name_and_by_id(recount, words, n_found):
    page = recount.visitor.page(f"rounds/{ROUNDS[-1]}/", search=words)
    assert f"{n_found} of 52 questions" in text_of(page)
    for row in table(page, "Questions") if n_found else []:
        ids = " ".join(row[name] for name in recount.ids).lower()
        assert all(word in ids for word in words.lower().split())

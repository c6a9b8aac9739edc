"""The public pages, given odd names, odd queries and odd rounds."""

import csv
import io
import re
from itertools import product

import pandas as pd
import pytest
import shops
from crawling import crawl, pages_in
from hosted import Hosted, as_file, content
from parsed import chart, figures, links_of, of_class, table, text_of
from recount import Recount, Visitor
from recounted_pages import assert_all_add_up
from shops import Shops

MARKUP = ["<b id=x>bold</b>", "\"'><b id=x>", "=1+1", "@a&amp;b=c#d{{ 7 }}\\"]


def play(hosted, round, ids, entrants, seed=0):
    truth, answers = shops.made_up(hosted.kind, ids, seed)
    hosted.open(round, ids)
    for name, given in zip(entrants, answers.values(), strict=False):
        hosted.submit(name, round, given)
    hosted.close(round)
    hosted.truth(round, truth)
    hosted.work()


def test_names_stay_text_in_pages_charts_and_files():
    models = [f"{name} model" for name in MARKUP[1:]]
    hosted = Hosted("quantiles", entrants=models, id=["shop", "day"], public=True, title=MARKUP[1])
    for number in range(2):
        play(hosted, f"r+{number}: a", shops.questions(number, shops=MARKUP), models, number)
    names = {cell: f"{name} place" for cell, name in zip(MARKUP, MARKUP[::-1], strict=True)}
    hosted.must(
        "post", "names", file=as_file(pd.DataFrame(names.items(), columns=["shop", "name"]))
    )

    visitor = Visitor(hosted)
    found = crawl(visitor, hosted.page)
    for address, page in pages_in(found).items():
        assert page.find(".//*[@id='x']") is None, address
    for address in found.keys() - pages_in(found).keys():
        cells = [cell for row in csv.reader(io.StringIO(found[address])) for cell in row]
        assert not [cell for cell in cells if cell.startswith(("=", "@"))], address

    for cell, name in names.items():
        page = visitor.page(links_of(visitor.page("forecast/all/"))[name])
        assert set(models[:2]) < chart(page, f"{MARKUP[1]}: {name}").keys()
        file = visitor.file(links_of(page)["Download this forecast"])
        assert set(file.shop.str.removeprefix("'")) == {cell}
    scores = visitor.page("scores/", by="shop", against=models[0])
    assert set(table(scores, "Heat map")[0]) == {"Model", *names.values()}
    assert set(models) < {row["Model"] for row in table(scores, "Scores")}
    for path, field in [("rounds/r+0: a/", "search"), ("scores/", "by"), ("scores/", "series")]:
        assert "<b id" not in content(visitor.get(path, **{field: MARKUP[1]}))


@pytest.mark.parametrize("name", ["market", "median", "The market", "(market)", "Known now"])
def test_an_entrant_with_one_of_the_pages_own_names_is_not_taken_for_it(name):
    def scores(hosted, **query):
        return Visitor(hosted).file("scores.csv", **query).drop(columns="entrant")

    plain = Shops(n_rounds=1)
    hosted = Hosted(
        "quantiles", entrants=[name, "bob", "cy"], id=["shop", "day"], public=True, score="wis"
    )
    play(hosted, "r0", shops.questions(0), [name, "bob", "cy"])
    crawl(Visitor(hosted), hosted.page)
    pd.testing.assert_frame_equal(scores(hosted), scores(plain))
    pd.testing.assert_frame_equal(scores(hosted, against="median"), scores(plain, against="median"))


@pytest.mark.parametrize("column", ["round", "month", "entrant", "n", "series", "entrants"])
def test_an_id_column_with_one_of_the_files_own_names(column):
    hosted = Hosted("number", entrants=shops.ERRORS, id=[column, "day"], public=True)
    truth, answers = shops.made_up("number", shops.questions(0), 0)
    hosted.open("r0", shops.questions(0).rename(columns={"shop": column}))
    for name, given in answers.items():
        hosted.submit(name, "r0", given.rename(columns={"shop": column}))
    hosted.close("r0")
    hosted.truth("r0", truth.rename(columns={"shop": column}))
    hosted.work()
    visitor = Visitor(hosted)
    crawl(visitor, hosted.page)
    assert set(visitor.file("scores.csv", by=column).iloc[:, 1]) == set(shops.SHOPS)
    assert set(visitor.file("forecast.csv", series="west")[column]) == {"west"}


PATHS = ["", "forecast/", "forecast/all/", "forecast.csv", "chart.csv", "scores/", "scores.csv"]
PATHS += ["rounds/r0/", "/api/contests/shops/scores.csv"]
FIELDS = ["series", "round", "with", "page", "columns", "search", "by", "from", "to", "scale"]
FIELDS += ["against"]
ODD = ["", "\0", "-1", "9" * 5000, "²", "1e400", "%ff\\(", ["north", "south"], ["r1", "r0"], "day"]


@pytest.mark.parametrize(("kind", "is_dated"), [("quantiles", True), ("labels", False)])
def test_no_query_is_a_fault_of_the_server(kind, is_dated):
    visitor = Visitor(Shops(kind, is_dated=is_dated))
    for path, value in product(PATHS, ODD):
        for query in [dict.fromkeys(FIELDS, value), *({name: value} for name in fields_of(path))]:
            assert visitor.get(path, **query).status_code in {200, 404, 422}, (path, query)


def fields_of(path):
    if "scores" in path:
        return set(FIELDS) - {"round", "with", "search"}
    return ["search", "page", "with"] if "rounds" in path else ["series", "round", "with", "page"]


def test_a_wrong_query_is_told_what_is_wrong():
    hosted = Shops(n_rounds=1)
    hosted.start_round(1)
    visitor = Visitor(hosted)
    refusals = {
        "scores/?by=colour": (422, "cannot be grouped by 'colour', only by 'shop', 'day'"),
        "scores/?scale=cubic": (422, "The scale is natural or log."),
        "scores/?from=r1": (422, "No round named 'r1' has been scored."),
        "scores/?against=nobody": (422, "or the name of an entrant that has been scored."),
        "scores/?series=north&series=south": (422, "Give a cell for each of the series' columns"),
        "scores/?series=mars": (422, "no series 'mars'"),
        "scores.csv?series=mars": (422, "no series 'mars'"),
        "forecast/?series=mars": (404, "no such series"),
        "forecast/?round=r1": (404, "no such forecast"),
        "chart.csv?round=r9": (404, "no such forecast"),
    }
    for address, (status, words) in refusals.items():
        response = visitor.get(address)
        assert response.status_code == status, address
        assert words in content(response).replace("&#x27;", "'"), address


def test_the_log_scale_is_refused_for_negative_truths():
    hosted = Shops("number", n_rounds=1)
    hosted.truth("r0", shops.questions(0)[:1].assign(truth=-1))
    hosted.work()
    assert "Log" not in links_of(Visitor(hosted).page("scores/"))
    assert Visitor(hosted).get("scores/", scale="log").status_code == 422


def test_with_no_median_the_bold_prediction_is_the_whole_interval():
    hosted = Hosted("quantiles", entrants="a", levels=[0.1, 0.9], public=True)
    truth = pd.DataFrame({"id": ["x"], "truth": 45})
    hosted.play("r0", truth, {"a": "id,0.1,0.9\nx,40,60\n"})
    (cell,) = of_class(Visitor(hosted).page(), "says")
    assert text_of(cell.find("strong")) == "40 to 60"
    assert text_of(cell) == "40 to 60 80% interval"


@pytest.mark.parametrize("value", ["45", "0.0000464", "12,346"])
def test_counts_and_small_shares_are_written_plainly(value):
    hosted = Hosted("number", entrants="a", public=True)
    rows = pd.DataFrame({"id": ["x"], "truth": float(value.replace(",", ""))})
    hosted.play("r0", rows, {"a": rows.rename(columns={"truth": "guess"})})
    (row,) = table(Visitor(hosted).page(), "Questions")
    assert (row["The market says"], row["Truth"]) == (value, value)


@pytest.mark.parametrize("is_dated", [True, False])
def test_a_round_that_nobody_answered_does_not_take_over_the_front_page(is_dated):
    hosted = Shops(n_rounds=1, is_dated=is_dated)
    before = table(Visitor(hosted).page(), "Questions")
    play(hosted, "r1", shops.questions(1, is_dated=is_dated), entrants=[])
    page = Visitor(hosted).page()
    assert table(page, "Questions") == before
    assert "The market could make no prediction for r1" in text_of(page)
    crawl(Visitor(hosted), hosted.page)


def test_a_series_that_only_some_rounds_ask_for():
    hosted = Shops(n_rounds=1)
    play(hosted, "r1", shops.questions(1, shops=["east", "north", "south"]), shops.ERRORS)
    crawl(Visitor(hosted), hosted.page)
    assert "made no forecast for west" in Visitor(hosted).read("forecast/", series="west")
    assert_all_add_up(Recount(hosted), "shop")


def test_a_downloaded_submission_names_its_model():
    visitor = Visitor(Shops(n_rounds=1))
    response = visitor.get(links_of(visitor.page("rounds/r0/"))["bob"])
    assert 'filename="shops-r0-bob.csv"' in response["Content-Disposition"]


def test_the_standings_file_ends_with_the_market():
    hosted = Shops(n_rounds=1)
    last = Visitor(hosted).file("standings.csv").iloc[-1]
    assert (last["name"], last.score) == (
        "(market)",
        pytest.approx(hosted.standings()["market"]["score"]),
    )
    assert pd.isna(last["rank"])


def test_a_benchmark_has_no_credit_to_show():
    hosted = Shops(n_rounds=0)
    hosted.contest.entrants.filter(name="bob").update(is_benchmark=True)
    hosted.play_round(0)
    visitor = Visitor(hosted)
    credits = {
        row["Entrant"]: row["Credit"] for row in table(visitor.page("standings/"), "Standings")
    }
    assert credits["bob benchmark"] == "not in the market"
    assert (
        figures(visitor.page(hosted.entrant("bob").get_absolute_url()))["Credit"]
        == "not in the market"
    )


def test_the_terms_are_explained_wherever_the_standings_are_shown():
    hosted = Shops(n_rounds=1)
    for path in ("", "standings/", hosted.entrant("ann").get_absolute_url()):
        terms = of_class(Visitor(hosted).page(path), "explained")[0].find("dl")
        meanings = dict(zip(map(text_of, terms[::2]), map(text_of, terms[1::2]), strict=True))
        assert "standard error" in meanings["±"]
        assert "The market does not use it" in meanings["A benchmark"]
        assert "base rates" in meanings["The house"]
        assert re.search("weighted interval score.*Lower is better", meanings["WIS"], re.IGNORECASE)


def test_an_answer_that_was_set_aside_is_not_counted_behind_a_prediction():
    hosted = Shops("number", n_rounds=0)
    _, answers = shops.made_up("number", shops.questions(0), 0)
    answers["bob"].loc[0, "guess"] = 1e9
    hosted.open("r0", shops.questions(0))
    for name, given in answers.items():
        hosted.submit(name, "r0", given)
    hosted.close("r0")
    assert list(Visitor(hosted).file("forecast.csv", series="north").entrants) == [2, 3, 3, 3]

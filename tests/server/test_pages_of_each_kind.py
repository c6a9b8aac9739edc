"""Every kind of target goes through every public page, and its numbers add up."""

import re

import numpy as np
import pandas as pd
import pytest
import shops
from crawling import crawl, pages_in
from hosted import TARGETS, Hosted
from parsed import assert_shows, assert_verdict, chart, links_of, of_class, parse, table, text_of
from recount import Recount, Visitor
from recounted_pages import assert_all_add_up, assert_scores, assert_scores_file
from shops import Shops
from sklearn.metrics import roc_auc_score

DRAWN = {"number", "quantiles", "samples", "cdf"}


def assert_all_can_be_read(hosted):
    found = crawl(Visitor(hosted), hosted.page)
    for address, page in pages_in(found).items():
        assert not re.search(r"\b(nan|inf|None|n/a)\b|\de-\d", text_of(page)), address
    return found


@pytest.mark.parametrize("kind", TARGETS)
def test_a_contest_about_time(kind):
    hosted = Shops(kind)
    found = assert_all_can_be_read(hosted)
    for shop in shops.SHOPS:
        page = parse(found[f"{hosted.page}forecast/?round=r0&series={shop}"])
        assert [row["day"] for row in table(page, "Questions")] == shops.DAYS[:4]
        assert bool(of_class(page, "plot")) == (kind in DRAWN)
    assert_all_add_up(Recount(hosted), "shop")


@pytest.mark.parametrize("kind", TARGETS)
def test_a_contest_with_no_dates(kind):
    hosted = Shops(kind, is_dated=False)
    found = assert_all_can_be_read(hosted)
    assert not [address for address in found if "forecast" in address]
    rows = table(Visitor(hosted).page(), "Questions")
    assert [row["Entrants"] for row in rows] == ["3"] * 8 + ["2"] * 4
    assert_all_add_up(Recount(hosted), "shop")


@pytest.mark.parametrize("kind", ["number", "samples"])
def test_the_log_scale(kind):
    recount = Recount(Shops(kind), in_logs=True)
    assert_scores(recount, "shop", scale="log")
    assert_scores_file(recount, ["shop"], scale="log")


def test_samples_are_drawn_and_split_by_their_quantiles():
    recount = Recount(Shops("samples"))
    samples = recount.predictions["r1"]["The market"].filter(regex=r"sample_\d").loc["south"]
    lines = chart(recount.visitor.page("forecast/", series="south"), "Shops")
    for said, own in zip(lines["The market's median"].values(), samples.to_numpy(), strict=True):
        middle, narrowest, *_ = said
        lower, upper = np.sort(own)[9:11].round(2)
        assert lower <= float(middle) <= upper
        low, high = map(float, narrowest.removeprefix("50% interval: ").split(" to "))
        assert np.mean((low <= own) & (own <= high)) == pytest.approx(0.5, abs=0.11)
    file = recount.visitor.file("scores.csv")
    assert list(file.spread + file.too_high + file.too_low) == pytest.approx(list(file.score))


def test_the_questions_of_labels_are_counted_once_each():
    hosted = Shops("labels", n_rounds=1, is_dated=False)
    visitor = Visitor(hosted)
    counts = {row["Model"]: row["Questions"] for row in table(visitor.page("scores/"), "Scores")}
    assert (counts["ann"], counts["cy"], counts["The market"]) == ("12", "8", "12")
    entrant = visitor.page(hosted.entrant("ann").get_absolute_url())
    assert table(entrant, "Round by round")[0]["Questions"] == "12"
    assert "over 12 questions" in text_of(visitor.page())
    assert "ann12 answered" in text_of(visitor.page("rounds/r0/"))


def test_a_fixed_set_under_auc():
    hosted = Hosted(classes=["ham", "spam"], entrants="ab", score="auc", fixed=True, public=True)
    random = np.random.default_rng(0)
    is_spam = random.random(120) < 0.4
    ids = pd.DataFrame({"id": [f"mail-{number}" for number in range(120)]})
    truth = ids.assign(truth=np.where(is_spam, "spam", "ham"), usage=["public", "private"] * 60)
    hosted.open("test", ids)
    hosted.truth("test", truth)
    for name, noise in {"a": 1.3, "b": 2.5}.items():
        chances = (0.1 + is_spam + noise * random.random(120)) / (1.2 + noise)
        hosted.submit(name, "test", ids.assign(spam=chances))
    hosted.work()
    before = assert_all_can_be_read(hosted)
    assert "Nothing is scored yet" in before[f"{hosted.page}scores/"]
    assert Visitor(hosted).file("scores.csv", by="id").empty

    hosted.close("test")
    assert_all_can_be_read(hosted)
    recount = Recount(hosted)
    auc = {
        name: roc_auc_score(is_spam[1::2], given.spam.iloc[1::2])
        for name, given in recount.predictions["test"].items()
    }
    for row in table(recount.visitor.page("standings/"), "Standings"):
        scores = auc[row["Entrant"]], auc["The market"]
        assert_shows(row["AUC"], scores[0])
        assert_verdict(row["Beside the market"], *scores, higher_is_better=True)
    (rivals,) = of_class(recount.visitor.page(), "rivals")
    for (verdict, _), name in zip(rivals, ["The mean", "The median", "a"], strict=True):
        assert_verdict(text_of(verdict), auc["The market"], auc[name], higher_is_better=True)

    page = recount.visitor.page("scores/")
    assert "AUC cannot be split by question, so this page uses log loss" in text_of(page)
    for row in table(page, "Scores"):
        assert_shows(row["Its log loss"], recount.of(row["Model"]).mean())
        assert row["Questions"] == "60"
    assert_scores_file(recount, ["round"])
    assert set(recount.visitor.file("scores.csv").metric) == {"log"}


@pytest.mark.parametrize("kind", TARGETS)
def test_every_question_is_reached_by_paging_and_by_search(kind):
    hosted = Shops(kind, n_rounds=0, is_dated=False)
    ids = pd.DataFrame({"shop": ["north"] * 200 + ["south"] * 30})
    ids["id"] = [f"item{number}x" for number in range(len(ids))]
    hosted.open("r0", ids)
    hosted.submit("ann", "r0", shops.made_up(kind, ids, 0)[1]["ann"])
    hosted.close("r0")
    visitor = Visitor(hosted)

    def every_row(address):
        while address:
            page = visitor.page(address)
            yield from table(page, "Questions")
            address = links_of(page).get("Next")

    rows = list(every_row(links_of(visitor.page())["See all 230 questions"]))
    assert [row["id"] for row in rows] == list(ids.id)
    assert {row["Entrants"] for row in rows} == {"1"}
    assert list(every_row("rounds/r0/?search=NORTH")) == rows[:200]
    assert list(every_row("rounds/r0/?search=item229x+sou")) == rows[-1:]

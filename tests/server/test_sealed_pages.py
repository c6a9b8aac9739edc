"""Nothing of an open or scheduled round reaches a public page, chart or file."""

import re

import pandas as pd
import pytest
import shops
from crawling import crawl
from hosted import as_file, content, in_hours
from parsed import chart
from recount import Visitor
from shops import DAYS, Shops


def everything(hosted, *others):
    """And those of these other addresses, whether they are refused or not."""
    visitor = Visitor(hosted)
    found = crawl(visitor, hosted.page)
    return found | {address: content(visitor.get(address)) for address in others}


def asking_for(round):
    pages = ["forecast/", "forecast/all/", "forecast.csv", "chart.csv"]
    addresses = [f"{page}?round={round}&series=north&with=ann" for page in pages]
    addresses += [f"{page}?to={round}" for page in ("scores/", "scores.csv")]
    return [*addresses, f"rounds/{round}/?with=ann", f"rounds/{round}/?search=north"]


def assert_same(now, before):
    """Apart from a round's history, which says that a truth was recorded."""
    assert now.keys() == before.keys()
    for address in now:
        texts = [
            re.sub(r'(?s)<ul class="history">.*?</ul>', "", own[address]) for own in (now, before)
        ]
        assert texts[0] == texts[1], address


@pytest.mark.parametrize(("kind", "is_dated"), [("quantiles", True), ("classes", False)])
def test_an_open_rounds_predictions_and_truths_change_nothing_that_is_shown(kind, is_dated):
    hosted = Shops(kind, n_rounds=1, is_dated=is_dated)
    ids = shops.questions(1, is_dated=is_dated)
    hosted.open("r1", ids)
    before = everything(hosted, *asking_for("r1"))
    truth, answers = shops.made_up(kind, ids, 1)
    for name, table in answers.items():
        hosted.submit(name, "r1", table)
    hosted.truth("r1", truth)
    hosted.work()
    assert_same(everything(hosted, *asking_for("r1")), before)

    hosted.close("r1")
    assert "ann says" in Visitor(hosted).read("rounds/r1/?with=ann")


@pytest.mark.parametrize("state", ["open", "scheduled"])
def test_an_observation_that_a_round_still_asks_for_is_hidden(state):
    """One is before the closed round's dates, and the other after them."""
    hosted = Shops(n_rounds=0, date_column="day")
    hosted.play_round(1)
    asked = pd.DataFrame({"shop": "north", "day": [DAYS[2], DAYS[9]]})
    opens = {"opens": in_hours(1)} if state == "scheduled" else {}
    hosted.must("post", "rounds", name="r2", closes=in_hours(2), file=as_file(asked), **opens)
    free = pd.DataFrame({"shop": "north", "day": DAYS[:2], "truth": 41})
    hosted.must("post", "truth", file=as_file(free))
    hosted.work()
    before = everything(hosted, *asking_for("r2"))
    assert observed(hosted, "Known now")["1 Mar 2024"] == ["41"]

    hosted.must("post", "truth", file=as_file(asked.assign(truth=777)))
    hosted.work()
    assert_same(everything(hosted, *asking_for("r2")), before)
    if state == "scheduled":
        assert not [address for address in before if DAYS[9] in before[address]]
        hosted.must("post", "rounds/r2/cancel")
    else:
        hosted.close("r2")
    assert observed(hosted, "Known now", round="r1")["3 Mar 2024"] == ["777"]


def test_an_open_rounds_truth_does_not_revise_what_a_closed_round_has():
    hosted = Shops(n_rounds=1)
    hosted.open("r1", shops.questions(0))
    before = everything(hosted)
    hosted.truth("r1", shops.questions(0).assign(truth=777))
    hosted.work()
    assert_same(everything(hosted), before)


def test_a_round_that_has_closed_but_is_not_yet_combined_is_still_sealed():
    hosted = Shops(n_rounds=1)
    hosted.truth("r1", hosted.start_round(1).assign(truth=777))
    hosted.must("post", "rounds/r1/close")
    found = everything(hosted, *asking_for("r1"))
    assert not [address for address in found if re.search(r'[>",]777[<",]', found[address])]
    assert "says" not in found["rounds/r1/?with=ann"]


def observed(hosted, line, **query):
    return chart(Visitor(hosted).page("forecast/", series="north", **query), "Shops")[line]


@pytest.mark.parametrize("path", ["rounds/r0/truth", "truth"], ids=["by round", "observations"])
def test_known_then_keeps_what_was_revised_after_the_deadline(path):
    def record(value):
        hosted.must("post", path, file=as_file(shops.questions(0).assign(truth=value)))
        hosted.work()

    def values(line, round):
        return [said for (said,) in observed(hosted, line, round=round).values()]

    hosted = Shops(n_rounds=0, date_column="day")
    hosted.start_round(0)
    hosted.close("r0")
    record(48)
    record(49)
    hosted.start_round(1)
    hosted.close("r1")
    assert values("Observed", "r1") == ["49"] * 4
    record(52)
    assert values("Known then", "r1") == ["49"] * 4
    assert values("Known now", "r1") == values("Known now", "r0") == ["52"] * 4
    assert '"Known then"' not in Visitor(hosted).read("forecast/", round="r0")


def test_known_then_keeps_a_rounds_truths_once_observations_are_uploaded_too():
    hosted = Shops(n_rounds=2, date_column="day")
    before = observed(hosted, "Known then")
    assert len(before) == 4
    hosted.must("post", "truth", file=as_file(shops.questions(0).assign(truth=50)))
    hosted.work()
    assert observed(hosted, "Known then") == before

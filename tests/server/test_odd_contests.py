"""However odd a contest is, its rounds are published and scored, and all of its pages open."""

from itertools import cycle

import numpy as np
import pytest
from hosted import Hosted, answers_to, browser, content, truth_of

KINDS = ["classes", "number", "quantiles"]


def field(truth, kind):
    return {name: answers_to(truth, kind, 1, n) for n, name in enumerate("abc")}


def saying(table, value):
    """The same on every question; for classes, certainty of the first."""
    first, *others = table.columns[1:]
    if first == "cat":
        return table.assign(cat=1.0, **dict.fromkeys(others, 0.0))
    return table.assign(**dict.fromkeys([first, *others], value))


def constant(truth):
    return truth.assign(truth="cat" if isinstance(truth.truth[0], str) else 0.0)


# From a round's number, truth and answers, to the truth and answers that are played.
ODDITIES = {
    "one entrant": lambda n, y, given: (y, {"a": given["a"]}),
    "no submissions": lambda n, y, given: (y, {}),
    "an empty round": lambda n, y, given: (y, given if n else {}),
    "one question": lambda n, y, given: (y[:1], {k: it[:1] for k, it in given.items()}),
    "constant truth": lambda n, y, given: (constant(y), given),
    "all perfect": lambda n, y, given: (constant(y), {k: saying(it, 0) for k, it in given.items()}),
    "disjoint rows": lambda n, y, given: (y, {k: given[k][i::3] for i, k in enumerate(given)}),
    "taking turns": lambda n, y, given: (y, {"abc"[n]: given["a"]}),
    "truth only where nobody answered": lambda n, y, given: (
        y.assign(truth=y.truth.where(y.index >= 6)),
        {k: it[:6] for k, it in given.items()},
    ),
    "huge": lambda n, y, given: (y, {k: saying(it, -1e50) for k, it in given.items()}),
    "tiny": lambda n, y, given: (constant(y), given | {"a": saying(given["a"], 5e-324)}),
}


def check_that_the_answers_counted(hosted, round, answers):
    counted = hosted.contest.rounds.get(name=round).submissions.filter(is_counted=True)
    sent = {who: len(table) for who, table in answers.items()}
    assert dict(counted.values_list("entrant__name", "n_answered")) == sent


def check_that_the_market_answers_the_same_questions(hosted, round, answers):
    answered = {question for table in answers.values() for question in table.id}
    assert set(hosted.market(round).dropna().id) == answered


def open_every_page(hosted):
    round, entrant = f"rounds/{hosted.contest.rounds.last().name}/", hosted.entrant("a").pk
    hosted.contest.entrants.update(owner=hosted.organiser)
    pages = ["", "standings/", "standings.csv", "manage/people/", round, f"{round}truth.csv"]
    client = browser(hosted.organiser)
    for page in [*pages, f"entrants/{entrant}/", f"entrants/{entrant}/submit/"]:
        response = client.get(hosted.page + page)
        assert response.status_code == 200, page
        assert not {"nan", "inf", "None"} & set(content(response).replace(",", " ").split()), page
    assert not hosted.contest.entries.filter(text__contains="Learning failed")
    told = hosted.standings()
    assert told["current"]
    if told["house"] is not None:
        credits = [it["credit"] for it in told["entrants"].values()]
        assert told["house"] + sum(credits) == pytest.approx(1)
    return told


# To be quick, each oddity meets two of the kinds: one in each style of contest.
@pytest.mark.parametrize(("oddity", "kind"), list(zip(ODDITIES, cycle(KINDS))))
def test_rolling_rounds(oddity, kind):
    hosted = Hosted(kind)
    for n in range(2):
        truth = truth_of(kind, 12, n)
        truth, answers = ODDITIES[oddity](n, truth, field(truth, kind))
        hosted.play(f"r{n}", truth, answers)
        check_that_the_answers_counted(hosted, f"r{n}", answers)
    open_every_page(hosted)
    check_that_the_market_answers_the_same_questions(hosted, "r1", answers)


@pytest.mark.parametrize(("oddity", "kind"), list(zip(ODDITIES, cycle(KINDS[1:] + KINDS[:1]))))
def test_a_fixed_test_set(oddity, kind):
    hosted, truth = Hosted(kind, fixed=True), truth_of(kind, 24)
    truth, answers = ODDITIES[oddity](0, truth, field(truth, kind))
    hosted.open("test", truth[["id"]])
    hosted.truth("test", truth.assign(usage=np.resize(["private", "public"], len(truth))))
    for who, table in answers.items():
        hosted.submit(who, "test", table)
    hosted.work()
    open_every_page(hosted)
    hosted.close("test")
    open_every_page(hosted)
    check_that_the_answers_counted(hosted, "test", answers)
    check_that_the_market_answers_the_same_questions(hosted, "test", answers)


def test_everyone_disqualified_at_the_close_and_then_everything_void():
    kind = "number"
    hosted = Hosted(kind)

    def rule(**fields):
        for name in "abc":
            hosted.manage(f"entrants/{hosted.entrant(name).pk}/manage/", do="ruling", **fields)

    for n in range(2):
        rule(reinstate="1")
        truth = truth_of(kind, 12, n)
        answers = field(truth, kind)
        hosted.open(f"r{n}", truth[["id"]])
        for who, table in answers.items():
            hosted.submit(who, f"r{n}", table)
        hosted.truth(f"r{n}", truth)
        rule()
        hosted.close(f"r{n}")
        check_that_the_answers_counted(hosted, f"r{n}", answers)
    assert open_every_page(hosted)["entrants"] == {}
    rule(reinstate="1")
    hosted.work()
    told = open_every_page(hosted)
    assert (told["market"]["score"], told["entrants"]["a"]["coverage"]) == (None, 1)
    for n in range(2):
        hosted.manage(f"rounds/r{n}/manage/", do="void")
    hosted.work()
    assert open_every_page(hosted)["entrants"]["a"]["score"] is None

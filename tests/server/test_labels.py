"""A contest on several labels, in which an entrant may answer only some."""

import numpy as np
import pandas as pd
import pytest
from hosted import CLASSES, Hosted, as_file, browser, content, frame
from scipy.special import expit
from sklearn.metrics import log_loss


def round_of(seed):
    """A cat is never a dog. Entrant c knows only of foxes."""
    random = np.random.default_rng(seed)
    y = np.array([[1, 0, 0], [0, 1, 0], [1, 0, 1], [0, 1, 1]])[random.integers(0, 4, 120)]

    def table(values):
        return pd.DataFrame(values, columns=CLASSES).assign(id=[f"{seed}-{n}" for n in range(120)])

    answers = {it: table(expit(2 * y - 1 + 1.5 * random.normal(size=y.shape))) for it in "abc"}
    return table(y), answers | {"c": answers["c"][["id", "fox"]]}


def loss(truth, table):
    labels = [it for it in CLASSES if it in table]
    return log_loss(truth[labels].to_numpy().ravel(), table[labels].to_numpy().ravel())


def test_rounds_are_scored_by_label_and_the_market_learns():
    hosted, (truth, answers), (later, more) = (
        Hosted("labels", public=True),
        round_of(0),
        round_of(1),
    )
    hosted.play("r1", truth, answers)
    told = hosted.standings()["entrants"]
    for name, table in answers.items():
        assert told[name]["score"] == pytest.approx(loss(truth, table))
    assert (told["a"]["coverage"], told["c"]["coverage"]) == pytest.approx((1, 1 / 3))
    hosted.play("r2", later, more)
    mean = pd.concat(more.values()).groupby("id", sort=False).mean()
    assert loss(later, hosted.market("r2")) < 0.8 * loss(later, mean)
    assert "Learning failed" not in content(browser().get(hosted.page + "rounds/r2/"))
    assert frame(hosted.ask("get", "rounds/r1/truth.csv"))[CLASSES].equals(truth[CLASSES])
    assert "than the mean" in content(browser().get(hosted.page))


def test_faults_and_a_fixed_set_with_a_label_that_nobody_answers():
    hosted, (truth, answers) = Hosted("labels", fixed=True, public=True), round_of(0)
    hosted.open("r1", truth[["id"]])
    wrong = as_file("id,cat,dog,fox\n0-0,1,0,\n0-1,2,0,0\n0-2,yes,no,TRUE\n")
    errors = hosted.ask("post", "rounds/r1/truth", file=wrong).json()["errors"]
    assert [(it["line"], it["column"]) for it in errors] == [(2, "fox"), (3, "cat")]
    hosted.truth("r1", truth)
    assert (
        hosted.try_to_submit("c", "r1", "id,wolf\n0-0,1\n").json()["errors"][0]["column"] == "wolf"
    )
    hosted.submit("c", "r1", answers["c"])
    hosted.work()
    assert 0.5 < hosted.standings()["entrants"]["c"]["score"] < 0.8
    hosted.close("r1")
    assert hosted.market("r1")[CLASSES].notna().all().tolist() == [False, False, True]
    assert "fox" in content(browser().get(hosted.page))

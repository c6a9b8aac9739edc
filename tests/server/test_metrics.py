"""Contests under any metric that suits them, against scikit-learn's scores."""

import numpy as np
import pandas as pd
import pytest
from hosted import Hosted, as_file, browser, content
from kinds import make_rows
from parsed import assert_verdict, chart, parse, text_of
from scipy.special import expit
from sklearn import metrics

N_ROWS = 400
NOISE = {"poor": 3.0, "good": 0.3, "fair": 1.5}
IS_PUBLIC = np.arange(N_ROWS) % 2 == 0
REFERENCES = {
    "auc": metrics.roc_auc_score,
    "f1": lambda y, p: metrics.f1_score(y, p > 0.5),
    "accuracy": lambda y, p: metrics.accuracy_score(y, p > 0.5),
    "mcc": lambda y, p: metrics.matthews_corrcoef(y, p > 0.5),
}


def spam(seed=0):
    random = np.random.default_rng(seed)
    signal = 3 * random.normal(size=N_ROWS) - 1
    is_spam = random.random(N_ROWS) < expit(signal)
    truth = pd.DataFrame({"id": [f"{seed}-{n}" for n in range(N_ROWS)]})
    chances = {name: expit(signal + random.normal(0, size, N_ROWS)) for name, size in NOISE.items()}
    answers = {name: truth.assign(spam=chance) for name, chance in chances.items()}
    return truth.assign(truth=np.where(is_spam, "spam", "ham")), is_spam, answers


def fixed_set(score, truth):
    hosted = Hosted(classes=["ham", "spam"], entrants=NOISE, score=score, fixed=True, public=True)
    hosted.open("r1", truth[["id"]])
    hosted.truth("r1", truth.assign(usage=np.where(IS_PUBLIC, "public", "private")))
    return hosted


@pytest.mark.parametrize("score", REFERENCES)
def test_a_fixed_test_set_takes_any_metric(score):
    truth, y, answers = spam()
    hosted = fixed_set(score, truth)
    for name, table in answers.items():
        hosted.submit(name, "r1", table)
    hosted.work()
    public = hosted.standings()["entrants"]
    assert list(public) == ["good", "fair", "poor"]
    for name, table in answers.items():
        expected = REFERENCES[score](y[IS_PUBLIC], table.spam[IS_PUBLIC])
        assert public[name]["score"] == float(f"{expected:.3g}")

    hosted.close("r1")
    final = hosted.standings()
    assert list(final["entrants"]) == ["good", "fair", "poor"]
    scores = {
        name: REFERENCES[score](y[~IS_PUBLIC], table.spam[~IS_PUBLIC])
        for name, table in (answers | {"market": hosted.market("r1")}).items()
    }
    assert final["market"]["score"] == pytest.approx(scores["market"])
    for name, row in final["entrants"].items():
        assert row["score"] == pytest.approx(scores[name])
        assert row["skill"] == pytest.approx(
            1 - (1 - scores[name]) / (1 - final["median"]["score"])
        )
    assert 0 < final["entrants"]["good"]["skill_error"] < 0.3
    page = content(browser().get(hosted.page))
    assert "Higher is better" in page
    assert 'class="better"' in page or 'class="worse"' in page


@pytest.mark.parametrize("score", ["auc", "f1"])
def test_changing_one_row_never_moves_the_public_score(score):
    truth, _, answers = spam()
    hosted = fixed_set(score, truth)
    hosted.submit("fair", "r1", answers["fair"])
    hosted.work()
    before = hosted.standings()["entrants"]["fair"]["score"]
    is_wrong = (answers["fair"].spam > 0.5) != (truth.truth == "spam")
    for row in np.flatnonzero(is_wrong & IS_PUBLIC)[:4]:
        probe = answers["fair"].copy()
        probe.loc[row, "spam"] = float(truth.truth[row] == "spam")
        hosted.submit("fair", "r1", probe)
        hosted.work()
        assert hosted.standings()["entrants"]["fair"]["score"] == before


def test_a_rolling_contest_on_accuracy_takes_labels():
    hosted = Hosted(classes=["ham", "spam"], entrants=NOISE, score="accuracy", public=True)
    hits = []
    for seed in range(2):
        truth, y, answers = spam(seed)
        said = answers["fair"].spam > 0.5
        answers["fair"] = truth[["id"]].assign(label=np.where(said, "spam", "ham"))
        hosted.play(f"r{seed}", truth, answers)
        hits.append(said == y)
    standings = hosted.standings()["entrants"]
    assert list(standings) == ["good", "fair", "poor"]
    assert standings["fair"]["score"] == pytest.approx(np.mean(hits))
    page = parse(content(browser().get(hosted.page)))
    assert "Higher is better" in text_of(page)
    scores = hosted.standings()["market"]["score"], standings["good"]["score"]
    (lead,) = chart(page, "The market's lead over time")["good"]["r1"]
    assert_verdict(lead, *scores, higher_is_better=True)


@pytest.mark.parametrize(
    ("score", "reference"),
    [
        ("rmse", metrics.root_mean_squared_error),
        ("square", metrics.mean_squared_error),
        ("rmsle", metrics.root_mean_squared_log_error),
        ("mape", lambda y, x: 100 * metrics.mean_absolute_percentage_error(y, x)),
        ("pinball@0.9", lambda y, x: metrics.mean_pinball_loss(y, x, alpha=0.9)),
    ],
)
def test_rolling_rounds_take_any_metric_with_a_loss_for_each_row(score, reference):
    hosted = Hosted("number", entrants="ac", score=score)
    rounds = [make_rows("number", 40, seed, level=5) for seed in range(2)]
    for number, rows in enumerate(rounds):
        hosted.play(f"r{number}", rows.truth, {name: rows.models[name] for name in "ac"})
    y = np.concatenate([rows.truth.truth for rows in rounds])
    guesses = np.concatenate([rows.models["c"].guess for rows in rounds])
    assert hosted.standings()["entrants"]["c"]["score"] == pytest.approx(reference(y, guesses))
    assert hosted.must("get", f"/api/contests/{hosted.name}")["score"] == score


def test_a_metric_that_does_not_suit_is_refused_with_those_that_do():
    hosted = Hosted("number", entrants="", score="mape")

    def refusal(**options):
        made = {"name": "other", "kind": "classes", "id": ["id"], "classes": ["a", "b", "c"]}
        response = hosted.ask("post", "/api/contests", json=made | options)
        assert response.status_code == 422
        return response.json()["errors"][0]["message"]

    assert refusal(score="auc").startswith("Only a fixed test set can be scored by AUC.")
    assert "macro_f1" in refusal(score="f1", fixed=True)
    assert "log, brier, accuracy" in refusal(score="rmse")
    hosted.open("r1", "id\n1\n2\n")
    response = hosted.ask("post", "rounds/r1/truth", file=as_file("id,truth\n1,5\n2,0\n"))
    (error,) = response.json()["errors"]
    assert error["line"] == 3
    assert "no percentage error" in error["message"]


def test_the_pages_say_what_holds_for_the_score():
    truth, _, answers = spam()
    hosted = fixed_set("f1", truth)
    for name, table in answers.items():
        hosted.submit(name, "r1", table)
    hosted.close("r1")
    assert "99.9%" not in content(browser().get(f"{hosted.page}rounds/r1/"))
    assert "scored as the base rate" in content(browser().get(f"{hosted.page}about/"))

    rolling = Hosted("number", "rolling", entrants="ab", score="rmse", public=True)
    rows = make_rows("number", 30, seed=0)
    rolling.play("r1", rows.truth, {name: rows.models[name] for name in "ab"})
    for page in ("about/", "standings/"):
        assert "as the base rate" not in content(browser().get(rolling.page + page))

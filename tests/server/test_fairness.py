"""Ranks, skill and credit are what the pages say that they are."""

import numpy as np
import pandas as pd
import pytest
from hosted import Hosted, answers_to, browser, content, frame, truth_of
from parsed import assert_shows, of_class, text_of
from parsed import table as rows_of
from recount import Visitor

import parimutuel

ERRORS = {"a": 0.5, "b": 1, "c": 1.5, "d": 2}
PLACES = [f"place-{n}" for n in range(20)]


def usual_answers(truth):
    return {
        name: answers_to(truth, "number", error, seed)
        for seed, (name, error) in enumerate(ERRORS.items())
    }


def with_a_lucky_few(**options):
    hosted = Hosted("number", entrants=[*ERRORS, "lucky", "most"], public=True, **options)
    truth = truth_of("number", 100)
    answers = usual_answers(truth)
    answers["lucky"] = truth[:1].rename(columns={"truth": "guess"})
    answers["most"] = answers_to(truth, "number", 0.2, seed=9)[:60]
    hosted.play("r1", truth, answers)
    return hosted


def test_only_those_who_answer_half_are_ranked_and_the_rest_come_below():
    hosted = with_a_lucky_few()
    ranks = {name: row["rank"] for name, row in hosted.standings()["entrants"].items()}
    assert list(ranks.items()) == [
        *zip(["most", *ERRORS], range(1, 6), strict=True),
        ("lucky", None),
    ]
    page = content(browser().get(f"{hosted.page}standings/"))
    assert page.index(">d<") < page.index("having answered under 50%") < page.index(">lucky<")
    assert "Unranked" in content(browser().get(hosted.entrant("lucky").get_absolute_url()))


def test_the_organiser_may_ask_for_another_share():
    hosted = with_a_lucky_few()
    contest = hosted.contest
    contest.least_coverage = 0.7
    contest.save()
    contest.outdate_standings()
    hosted.work()
    assert hosted.standings()["entrants"]["most"]["rank"] is None


@pytest.mark.parametrize("score", ["square", "rmse", "mae"])
def test_skill_can_be_checked_from_the_downloads(score):
    hosted = with_a_lucky_few(score=score)

    def download(name):
        return frame(hosted.ask("get", f"rounds/r1/{name}.csv", None)).set_index("id").iloc[:, 0]

    def score_of(errors):
        squares = (errors**2).mean()
        return {"square": squares, "rmse": squares**0.5, "mae": errors.abs().mean()}[score]

    truth, median = download("truth"), download("median")
    standings = hosted.standings()["entrants"]
    for receipt in hosted.must("get", "rounds/r1/submissions", None):
        own = download(f"submissions/{receipt['receipt']}")
        of_median = score_of((median - truth)[own.index])
        row = standings[receipt["entrant"]]
        assert row["median_score"] == pytest.approx(of_median)
        assert row["compared_score"] == pytest.approx(score_of((own - truth).dropna()))
        assert row["skill"] == pytest.approx(1 - score_of((own - truth).dropna()) / of_median)


def with_lone_answers():
    """Only "a" answers the third question, and only the benchmark the fourth."""
    hosted = Hosted("number", entrants="abc", public=True, score="mae")
    hosted.contest.entrants.filter(name="c").update(is_benchmark=True)
    truth = truth_of("number", 4).assign(truth=100)
    ids = truth[["id"]]
    answers = {
        "a": ids[:3].assign(guess=[102, 104, 112]),
        "b": ids[:2].assign(guess=[106, 108]),
        "c": ids.assign(guess=[101, 101, 101, 109]).drop(2),
    }
    hosted.play("r1", truth, answers)
    return Visitor(hosted)


def test_a_score_is_beside_the_medians_on_the_same_questions():
    visitor = with_lone_answers()
    rows = {row["Entrant"]: row for row in rows_of(visitor.page("standings/"), "Standings")}
    _, _, skill, score, median, *_ = rows["a"].values()
    assert_shows(f"{skill.split()[0]} {score} {median}", 1 - 3 / 5, 3, 6, 5)
    assert score.endswith("on all that it answered")
    assert_shows(list(rows["b"].values())[3], 7)
    in_file = visitor.file("standings.csv").set_index("name").loc["a"]
    assert in_file[["score", "compared_score", "median_score"]].tolist() == [6, 3, 5]


def test_the_pages_count_the_questions_that_the_market_answered():
    visitor = with_lone_answers()
    front = visitor.page()
    assert "over 3 of the 4 questions" in text_of(front)
    benchmark = of_class(front, "rivals")[0][-1]
    assert "against 1.000, on the 50% that both answered" in text_of(benchmark)
    assert "on the 3 that it answered" in text_of(visitor.page("standings/"))
    assert "on 4 questions. The market answered 3 of them." in text_of(visitor.page("scores/"))


def test_a_question_that_nobody_else_answers_does_not_water_down_a_deficit():
    skills = []
    for name, n_own in {"without": 0, "with": 1}.items():
        hosted = Hosted("number", name, entrants=ERRORS)
        truth = truth_of("number", 50)
        answers = {who: table[1:] for who, table in usual_answers(truth).items()}
        answers["d"] = pd.concat([truth[["id"]][:n_own].assign(guess=130), answers["d"]])
        hosted.play("r1", truth, answers)
        skills.append(hosted.standings()["entrants"]["d"]["skill"])
    assert skills[0] == pytest.approx(skills[1])


def test_questions_that_nobody_else_answers_do_not_make_a_lucky_row_enough():
    hosted = Hosted("number", entrants=[*ERRORS, "lucky"])
    truth = truth_of("number", 100)
    answers = {who: table[:50] for who, table in usual_answers(truth).items()}
    answers["lucky"] = truth[["id"]][49:].assign(guess=[truth.truth[49], *[70] * 50])
    hosted.play("r1", truth, answers)
    ranks = {name: row["rank"] for name, row in hosted.standings()["entrants"].items()}
    assert (ranks["a"], ranks["lucky"]) == (1, None)


def test_the_markets_score_leaves_out_a_row_that_only_an_absurd_entrant_answers():
    hosted = Hosted("number", entrants=[*ERRORS, "absurd"])
    truth = truth_of("number", 50)
    answers = {who: table[1:] for who, table in usual_answers(truth).items()}
    hosted.play("r1", truth, answers | {"absurd": truth[["id"]].assign(guess=1e9)})
    standings = hosted.standings()
    assert hosted.market("r1").prediction.isna().tolist() == [True] + 49 * [False]
    assert max(standings[name]["score"] for name in ("market", "mean", "median")) < 10


@pytest.mark.parametrize(("on_public", "on_private"), [(0, 3), (0, 12), (0.6, 6)])
def test_one_who_fits_the_public_rows_does_not_take_the_market(on_public, on_private):
    hosted = Hosted("number", entrants=[*ERRORS, "fitter"], fixed=True)
    truth = truth_of("number", 1000)
    is_public = np.arange(1000) % 3 == 0
    hosted.open("r1", truth[["id"]])
    hosted.truth("r1", truth.assign(usage=np.where(is_public, "public", "private")))
    errors = np.random.default_rng(7).normal(0, np.where(is_public, on_public, on_private))
    fitter = truth[["id"]].assign(guess=truth.truth + errors)
    for name, table in (usual_answers(truth) | {"fitter": fitter}).items():
        hosted.submit(name, "r1", table)
    hosted.close("r1")
    standings = hosted.standings()
    assert standings["market"]["score"] < standings["median"]["score"]
    assert "made without 'fitter'" in hosted.contest.entries.first().text


def series(extra):
    """Eight weeks of growing series, as a long table. `extra` adds models to a week's."""
    random = np.random.default_rng(0)
    sizes = random.lognormal(5, 0.5, len(PLACES))
    lines = []
    for week in range(8):
        y = sizes * 1.2**week * random.lognormal(0, 0.05, len(PLACES))
        models = {
            name: y * random.lognormal(0, 0.1 * size, len(y)) for name, size in ERRORS.items()
        }
        models |= extra(y, models, np.random.default_rng(week))
        lines += [
            pd.DataFrame({"week": week, "id": PLACES, "model": name, "guess": guess, "truth": y})
            for name, guess in models.items()
        ]
    return pd.concat(lines)


def credit_in_forecast(table):
    result = parimutuel.forecast(table, target="truth", time="week", key="id", expert="model")
    return result.summary["credit"]["shares"]


def credit_in_contest(table):
    names = table.model.unique()
    hosted = Hosted("number", f"with-{names[-1]}", entrants=names)
    for week, rows in table.groupby("week"):
        answers = {name: own[["id", "guess"]] for name, own in rows.groupby("model")}
        hosted.play(f"r{week}", rows.drop_duplicates("id")[["id", "truth"]], answers)
    return {name: row["credit"] for name, row in hosted.standings()["entrants"].items()}


@pytest.mark.parametrize("credit", [credit_in_forecast, credit_in_contest])
def test_credit_on_series_rewards_only_what_the_market_could_use(credit):
    honest = credit(series(lambda *_: {}))
    assert sorted(honest, key=honest.get, reverse=True) == list(ERRORS)
    assert sum(honest.values()) == pytest.approx(1)

    assert credit(series(lambda y, *_: {"half": y / 2}))["half"] < 0.01
    noise = credit(series(lambda y, _, random: {"noise": random.lognormal(6, 0.7, len(y))}))
    assert noise["noise"] == 0

    def copies(y, models, random):
        return {f"copy-{n}": models["b"] + random.normal(0, 0.3 * n, len(y)) for n in range(3)}

    copied = credit(series(copies))
    family = sum(share for name, share in copied.items() if name == "b" or "copy" in name)
    assert family == pytest.approx(honest["b"], abs=0.02)


def test_a_contests_credit_is_that_of_forecast():
    table = series(lambda *_: {})
    assert credit_in_contest(table) == pytest.approx(credit_in_forecast(table))


def test_overstated_confidence_earns_no_credit_on_series():
    def credit(narrowing):
        table = series(lambda *_: {})
        widths = 0.128 * table.model.map(ERRORS) * np.where(table.model == "b", narrowing, 1)
        for level, side in {"q0.1": -1, "q0.5": 0, "q0.9": 1}.items():
            table[level] = table.guess * np.exp(side * widths)
        return credit_in_forecast(table.drop(columns="guess"))["b"]

    assert max(credit(0.6), credit(0.25)) < credit(1) + 0.005

"""Contests on samples, CDFs and ordered classes, from a hub or made here."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scoringrules
from full_hub import OBSERVED, add_joined_target, file_of, samples, trajectories, write_full_hub
from hosted import CLASSES, Hosted, as_file, browser, content, person, truth_of
from hubs import ROUNDS, path_of, write
from imported import Imported, bring_in
from numpy.testing import assert_allclose
from scipy.special import ndtr

import parimutuel
from parimutuel.server.models import Contest

pytestmark = pytest.mark.usefixtures("importing")

ALL = ["quantile", "sample", "cdf", "pmf"]
ERRORS = {"a": 1, "b": 3, "c": 9}
COLUMNS = [f"sample_{number}" for number in range(1, 21)]
PAGES = ["", "standings/", "about/", "rounds/", "rounds/{}/", "manage/", "manage/log/"]


def answers(kind, truth, error):
    random = np.random.default_rng([error, int(truth.id.iloc[0][:2])])
    y = truth.truth.map(CLASSES.index) * 10 + 40 if kind == "ordered" else truth.truth
    guess = y.to_numpy()[:, None] + error * random.normal(size=(len(truth), 1))
    if kind == "samples":
        values = pd.DataFrame(guess + error * random.normal(size=(len(y), 20)), columns=COLUMNS)
    elif kind == "cdf":
        values = pd.DataFrame(ndtr(([40, 50, 60] - guess) / error), columns=[40, 50, 60])
    else:
        values = np.diff(ndtr(([45, 55] - guess) / error), prepend=0, append=1)
        values = pd.DataFrame(values, columns=CLASSES)
    return pd.concat([truth[["id"]], values], axis=1)


def replayed(hosted, name):
    response = browser(hosted.organiser).get(f"{hosted.page}manage/{name}.zip")
    assert response.status_code == 200, content(response)
    folder = Path(f"{hosted.name}-{name}")
    zipfile.ZipFile(io.BytesIO(response.getvalue())).extractall(folder)
    result = parimutuel.forecast(folder)
    assert result.summary["reproduced"]
    return folder, result.predictions


def visit(hosted, round):
    for page in PAGES:
        assert browser(hosted.organiser).get(hosted.page + page.format(round)).status_code == 200


@pytest.mark.parametrize("kind", ["samples", "cdf", "ordered"])
def test_a_contest_is_played_scored_shown_and_replayed(kind):
    hosted = Hosted(kind)
    for number in range(4):
        truth = truth_of("classes" if kind == "ordered" else "number", 30, number)
        given = {name: answers(kind, truth, error) for name, error in ERRORS.items()}
        hosted.play(f"r{number}", truth, given)
    standings = hosted.standings()
    entrants = standings["entrants"]
    assert hosted.contest.score == ("crps" if kind == "samples" else "rps")
    assert [entrants[name]["rank"] for name in "abc"] == [1, 2, 3]
    assert entrants["a"]["credit"] > entrants["c"]["credit"]
    assert standings["market"]["score"] < standings["mean"]["score"]
    visit(hosted, "r3")
    replayed(hosted, "export")
    replayed(hosted, "hub")

    if kind == "samples":
        assert "is one trajectory" in content(browser(hosted.organiser).get(hosted.page + "about/"))
        sent = {tuple(own[name].round(6)) for own in given.values() for name in COLUMNS}
        assert {tuple(hosted.market("r3")[name].round(6)) for name in COLUMNS} <= sent


@pytest.mark.parametrize("kind", ["samples", "cdf", "ordered"])
def test_a_fixed_test_set_learns_from_its_public_rows(kind):
    hosted = Hosted(kind, fixed=True)
    truth = truth_of("classes" if kind == "ordered" else "number", 200)
    hosted.open("test", truth[["id"]])
    hosted.truth("test", truth.assign(usage=["public", "private"] * 100))
    for name, error in {"a": 3, "b": 4, "c": 12}.items():
        hosted.submit(name, "test", answers(kind, truth, error))
    hosted.work()
    assert hosted.standings()["entrants"]["a"]["rank"] == 1
    hosted.close("test")
    standings = hosted.standings()
    assert standings["market"]["score"] < standings["mean"]["score"]
    visit(hosted, "test")
    replayed(hosted, "export")


def test_copies_of_an_entrant_win_it_no_more_of_the_markets_samples():
    hosted = Hosted("samples", entrants=[*"abcde", "copy1", "copy2", "copy3"])
    truth = truth_of("number", 30)
    given = {name: answers("samples", truth, 4 + place) for place, name in enumerate("abcde")}
    shuffled = given["c"].set_axis(["id", *COLUMNS[::-1]], axis=1)
    hosted.play("r1", truth, given | dict.fromkeys(["copy1", "copy2", "copy3"], shuffled))
    first = hosted.market("r1").loc[0, COLUMNS].astype(float).round(6)
    assert first.isin(given["c"].loc[0, COLUMNS].astype(float).round(6)).sum() == 20 / 5


@pytest.mark.parametrize(
    ("kind", "file", "words"),
    [
        ("samples", "id,sample_1,sample_2\nx,1,2\ny,1,\n", "more or fewer samples"),
        ("samples", "id,sample_1,sample_2,sample_3\nx,1,,3\n", "follows a gap"),
        ("samples", "id,sample_1,sample_21\nx,1,2\n", "is none of sample_group"),
        ("samples", "id,sample_group,sample_1\nx,0.5,2\n", "is not a whole number"),
        ("cdf", "id,40,50,60\nx,0.2,0.1,0.9\n", "fall as the threshold rises"),
        ("cdf", "id,40,50,60\nx,20,50,90\n", "outside 0 to 1"),
        ("cdf", "id,40,50\nx,0.2,0.5\n", "no column for the threshold"),
    ],
)
def test_a_faulty_upload_is_refused(kind, file, words):
    hosted = Hosted(kind)
    hosted.open("r1", "id\nx\ny\n")
    response = hosted.try_to_submit("a", "r1", file)
    assert response.status_code == 422
    assert words in content(response)


def test_thresholds_that_are_dates_take_any_date_as_the_truth():
    hosted = Hosted("cdf", thresholds=["2025-02-01", "2025-01-01"])
    truth = pd.DataFrame({"id": list("xyz"), "truth": ["2025-01-01", "2025-01-15", "2026-01-01"]})
    hosted.play("r1", truth, {"a": "id,2025-01-01,2025-02-01\nx,.5,1\ny,0,.5\nz,0,.5\n"})
    assert hosted.standings()["entrants"]["a"]["score"] == pytest.approx(0.25)
    assert "beyond" in content(hosted.ask("get", "rounds/r1/truth.csv"))
    response = hosted.ask("post", "rounds/r1/truth", file=as_file("id,truth\nx,soon\n"))
    assert "is neither 'beyond' nor one of the thresholds" in content(response)
    replayed(hosted, "hub")


@pytest.mark.parametrize(
    ("kind", "field", "text", "columns"),
    [
        ("samples", "samples", "2", ["sample_group", "sample_1", "sample_2"]),
        ("cdf", "thresholds", "10\n2.5", ["2.5", "10"]),
        ("ordered", "classes", "low\nhigh", ["low", "high"]),
    ],
)
def test_an_organiser_makes_one_in_the_browser(kind, field, text, columns):
    form = {"do": "contest", "name": "new", "style": "rolling", "kind": kind, "id": "id"}
    form |= {"access": "private", "zone": "UTC", "models_each": 3}
    client = browser(person("olga", can_organise=True))
    assert "Give " in content(client.post("/new/", form))
    assert client.post("/new/", form | {field: text}).status_code == 302
    assert Contest.objects.get().target.columns == columns


def test_a_hubs_contests_publish_what_forecast_writes_and_replay():
    write_full_hub(ALL)
    write(path_of("b-fair", 2), file_of("b-fair", 2, ALL, count=33))
    told = {contest["name"]: contest for contest in bring_in()["contests"]}
    assert set(told) == {"flu-cases", "flu-trend", "flu-cases-sample", "flu-cases-cdf"}
    written = parimutuel.forecast("hub", round="all").predictions.astype({"reference_date": str})
    written = dict(list(written.groupby("output_type")))

    for name, kind in {"flu-trend": "pmf", "flu-cases-cdf": "cdf"}.items():
        hosted = Imported(name)
        assert hosted.contest.score == "rps"
        published = hosted.markets()[hosted.contest.target.columns]
        assert_allclose(published.to_numpy().ravel(), written[kind].value, atol=1e-9)
        visit(hosted, ROUNDS[0])
        replayed(hosted, "hub")

    hosted = Imported("flu-cases-sample")
    visit(hosted, ROUNDS[0])
    replayed(hosted, "export")
    folder, published = replayed(hosted, "hub")
    for round in ROUNDS:
        own = published[published.reference_date == round]
        expected = written["sample"][written["sample"].reference_date == round]
        assert set(trajectories(own)) == set(trajectories(expected))
    kept = pd.read_parquet(folder / f"model-output/b-fair/{ROUNDS[2]}-b-fair.parquet")
    assert set(trajectories(kept)) == set(trajectories(samples("b-fair", 2, count=33)))

    rows = pd.concat(samples("a-good", week) for week in range(5)).merge(OBSERVED)
    y, drawn = (rows[name].to_numpy().reshape(-1, 20) for name in ("observation", "value"))
    crps = scoringrules.crps_ensemble(y[:, 0], drawn, estimator="nrg", backend="numpy")
    assert hosted.standings()["entrants"]["a-good"]["score"] == pytest.approx(crps.mean())


@pytest.mark.parametrize("kind", ["sample", "cdf", "pmf"])
def test_an_exported_contest_imports_again_to_the_same_scores(kind):
    write_full_hub([kind])
    (before,) = bring_in()["contests"]
    folder, _ = replayed(Imported(before["name"]), "hub")
    (after,) = bring_in("again", folder)["contests"]
    assert after["market"] == pytest.approx(before["market"])


def test_samples_that_run_over_two_targets_are_one_contest():
    add_joined_target()
    (told,) = bring_in()["contests"]
    hosted = Imported(told["name"])
    assert "target" in hosted.contest.id_columns
    assert told["market"] == pytest.approx(
        parimutuel.forecast("hub").summary["combination"]["score"]
    )
    folder, _ = replayed(hosted, "hub")
    (again,) = bring_in("again", folder)["contests"]
    assert again["market"] == pytest.approx(told["market"])


def test_samples_and_cdfs_do_not_rename_a_hubs_only_other_contest():
    write_full_hub(["quantile", "sample", "cdf"])
    assert {own["name"] for own in bring_in()["contests"]} == {"flu", "flu-sample", "flu-cdf"}


def test_categories_that_were_imported_as_classes_stay_so():
    write_full_hub(["pmf"], target_type="nominal")
    bring_in()
    write_full_hub(["pmf"], target_type="ordinal")
    (told,) = bring_in()["contests"]
    contest = Contest.objects.get()
    assert (told["new_rounds"], contest.kind_name, contest.score) == (0, "classes", "log")

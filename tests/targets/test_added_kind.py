"""A kind of target and a metric, added as one file each, work in every job."""

import io
import sys
import zipfile
from pathlib import Path
from unittest import mock

import hosted
import numpy as np
import pandas as pd
import pytest
from commands import read, run, summary
from numpy.testing import assert_allclose

import parimutuel
from parimutuel import targets
from parimutuel.server import limits
from parimutuel.targets.metric import METRICS
from parimutuel.targets.target import KINDS

ERRORS = {"good": 1.0, "fair": 2.0, "poor": 6.0}


@pytest.fixture(autouse=True)
def _added_files(monkeypatch, folder):
    added = Path(__file__).parent / "added"
    for package, name in [(targets.kinds, "kinds"), (targets.metrics, "metrics")]:
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(added / name)])
    with mock.patch.dict(KINDS), mock.patch.dict(METRICS):
        targets.enrol_all()
        yield
    del sys.modules["parimutuel.targets.kinds.interval"]
    del sys.modules["parimutuel.targets.metrics.winkler"]


def questions(n_rows, seed):
    """The truth, and each model's intervals."""
    random = np.random.default_rng(seed)
    ids = [f"{seed}-{row}" for row in range(n_rows)]
    y = random.normal(50, 10, n_rows)
    models = {}
    for name, error in ERRORS.items():
        guess = y + random.normal(0, error, n_rows)
        ends = {"upper": guess + 1.28 * error, "lower": guess - 1.28 * error}
        models[name] = pd.DataFrame({"id": ids, **ends})
    return pd.DataFrame({"id": ids, "truth": y}), models


def winkler(table, y):
    misses = (table.lower - y).clip(lower=0) + (y - table.upper).clip(lower=0)
    return (table.upper - table.lower + 10 * misses).mean()


def mean_of(models):
    return sum(table[["lower", "upper"]] for table in models.values()) / len(models)


def test_in_blend_and_its_saved_file():
    truth, held_out = questions(300, 0)
    new_truth, tests = questions(300, 1)
    truth.to_csv("truth.csv", index=False)
    for role, models in {"oof": held_out, "test": tests}.items():
        Path(role).mkdir()
        for name, table in models.items():
            table.to_csv(f"{role}/{name}.csv", index=False)
    fitting = "blend oof --truth truth.csv --target truth --metric winkler --save saved.json"
    told = summary(f"{fitting} --test test --out out.csv")
    assert told["models"]["fair"]["winkler"] == pytest.approx(
        winkler(held_out["fair"], truth.truth)
    )
    written = read("out.csv")
    assert winkler(written, new_truth.truth) < 0.6 * winkler(mean_of(tests), new_truth.truth)
    run("blend --load saved.json --test test --out again.csv")
    assert read("again.csv").equals(written)


@pytest.mark.parametrize("is_long", [False, True])
def test_in_forecast(is_long):
    truth, models = questions(200, 0)
    lines = pd.concat(
        table.drop(columns="id").assign(day=range(200), model=name, y=truth.truth)
        for name, table in models.items()
    )
    table = lines
    if not is_long:
        table = lines.pivot(index=["day", "y"], columns="model")
        table.columns = [f"{model}_{end}" for end, model in table.columns]
        table = table.reset_index()
    expert = "model" if is_long else None
    result = parimutuel.forecast(table, target="y", time="day", expert=expert, metric="winkler")
    score = winkler(result.predictions, truth.truth)
    assert result.summary["combination"]["score"] == pytest.approx(score)
    assert result.summary["mean"]["score"] == pytest.approx(winkler(mean_of(models), truth.truth))
    assert score < 0.7 * result.summary["mean"]["score"]
    result.save("report.html")


@pytest.mark.django_db
def test_in_a_contest_up_to_its_standings_and_its_export(monkeypatch):
    limits.counts.reset()
    monkeypatch.setitem(hosted.TARGETS, "interval", {})
    contest = hosted.Hosted("interval", entrants=ERRORS, public=True)
    first_truth, first = questions(150, 0)
    second_truth, second = questions(150, 1)
    contest.play("r1", first_truth, first)
    contest.play("r2", second_truth, second)

    standings = contest.standings()
    assert list(standings["entrants"]) == list(ERRORS)
    for name, row in standings["entrants"].items():
        both = winkler(first[name], first_truth.truth), winkler(second[name], second_truth.truth)
        assert row["score"] == pytest.approx(np.mean(both))
    assert standings["entrants"]["good"]["credit"] > 0.5
    blended = parimutuel.blend(first, first_truth, target="truth", metric="winkler", test=second)
    ends = ["lower", "upper"]
    assert_allclose(contest.market("r2")[ends], blended.predictions[ends])
    for page in ("", "standings/", "rounds/r2/", f"entrants/{contest.entrant('good').pk}/"):
        assert "Winkler score" in hosted.content(hosted.browser().get(contest.page + page))

    zipfile.ZipFile(io.BytesIO(contest.ask("get", "export.zip").getvalue())).extractall("export")
    (record,) = Path("export").rglob("replay.json")
    assert parimutuel.forecast(record.parent).summary["reproduced"]

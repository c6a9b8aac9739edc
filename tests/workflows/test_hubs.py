"""`forecast` on a hubverse folder."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
from commands import refusal, run
from hubs import (
    MODELS,
    PLACES,
    ROUNDS,
    TRENDS,
    TRUTH,
    later,
    path_of,
    read,
    submission,
    write,
    write_hub,
)
from numpy.testing import assert_allclose

from parimutuel import forecast

pytestmark = pytest.mark.usefixtures("folder")

SERIES, ORACLE = "hub/target-data/time-series.csv", "hub/target-data/oracle-output.parquet"
REAL = Path(__file__).parents[3] / "shared/data/forecasts/rsv_hub_folder.tar.gz"


def season(**options):
    return forecast("hub", round="all", **options)


def told(result, words):
    return any(words in note for note in result.summary["notes"])


@pytest.fixture
def _hub(folder):
    write_hub()
    write(SERIES, TRUTH)


@pytest.mark.usefixtures("_hub")
def test_a_hub_gives_what_its_long_table_gives():
    table = pd.concat(
        submission(model, week, ("quantile",)).assign(model=model)
        for model in MODELS
        for week in range(len(ROUNDS))
    ).merge(TRUTH)
    expected = forecast(
        table.drop(columns=["target", "output_type"]),
        target="observation",
        time="reference_date",
        known_at="target_end_date",
        key=["horizon", "location"],
        expert="model",
        quantile="output_type_id",
    )
    result = season()
    assert_allclose(result.predictions.value, expected.predictions.iloc[:, 3:].to_numpy().ravel())
    for name in ("combination", "median", "last_truth"):
        assert result.summary[name] == pytest.approx(expected.summary[name])


def test_the_file_is_one_rounds_submission_with_every_output_type():
    kinds = ["quantile", "mean", "median", "pmf"]
    write_hub(kinds, value={"type": "integer", "minimum": 0})
    trends = TRUTH.merge(pd.Series(TRENDS, name="output_type_id"), how="cross")
    trends = trends.assign(target="trend", output_type="pmf", observation=[0, 0, 1] * len(TRUTH))
    oracle = pd.concat([TRUTH.assign(target="cases", output_type="quantile"), trends])
    write(ORACLE, oracle.rename(columns={"observation": "oracle_value"}))
    assert f"{ROUNDS[-1]}-TEAM-MODEL.csv" in run("forecast hub --out o.csv")

    written, theirs = read("o.csv"), read(path_of("a-good", -4))
    ids = list(theirs)[:-1]
    assert list(written) == list(theirs)
    assert sorted(written[ids].to_numpy().tolist()) == sorted(theirs[ids].to_numpy().tolist())
    is_pmf = written.output_type == "pmf"
    assert (written.value[~is_pmf] % 1 == 0).all()
    assert_allclose(written[is_pmf].groupby(["horizon", "location"]).value.sum(), 1, atol=1e-12)

    result = forecast("hub")
    metrics = {it["output_type"]: it["metric"] for it in result.summary["targets"]}
    assert metrics == {"quantile": "WIS", "pmf": "log loss", "median": "MAE", "mean": "RMSE"}
    ups = season(target="trend").predictions.query("output_type_id == 'up'").value
    assert result.summary["targets"][1]["combination"]["score"] == pytest.approx(
        -np.log(ups).mean()
    )
    result.save("o.parquet")
    types = [
        "date32[day]",
        "string",
        "int32",
        "string",
        "date32[day]",
        "string",
        "string",
        "double",
    ]
    assert list(map(str, pyarrow.parquet.read_schema("o.parquet").types)) == types


def test_other_task_columns_and_a_truth_in_partitions():
    write_hub()
    write(SERIES, TRUTH)
    expected = season().predictions.value
    shutil.rmtree("hub")
    names = {"reference_date": "origin_date", "location": "age_group", "target_end_date": None}
    write_hub(renamed=names)
    for place, part in TRUTH.rename(columns={"target_end_date": "week_end"}).groupby("location"):
        write(f"hub/target-data/time-series/age_group={place}/0.csv", part.drop(columns="location"))
    assert_allclose(season().predictions.value, expected)
    shutil.rmtree("hub")
    write_hub(renamed={"horizon": None})
    write(SERIES, TRUTH)
    assert_allclose(np.sort(season().predictions.value), np.sort(expected))


def test_each_round_learns_from_what_was_out_when_it_closed_and_is_scored_on_the_latest():
    write_hub()
    first = TRUTH.assign(as_of=later(TRUTH.target_end_date, 4), observation=TRUTH.observation - 7)
    versions = pd.concat([first, TRUTH.assign(as_of=later(TRUTH.target_end_date, 12))])
    write(SERIES, versions)
    result = season()
    ours = result.predictions.astype({"reference_date": str, "target_end_date": str})
    errors = ours.value - ours.merge(TRUTH, "left").observation
    wis = 2 * (((errors > 0) - ours.output_type_id) * errors).mean()
    assert result.summary["combination"]["score"] == pytest.approx(wis)
    for name, last_day in zip(ROUNDS[3:], later(pd.Series(ROUNDS[3:]), -3), strict=True):
        then = versions[versions.as_of <= last_day]
        write(SERIES, then.drop_duplicates(list(TRUTH)[:2], keep="last").drop(columns="as_of"))
        live = forecast("hub", round=name).predictions
        assert_allclose(live.value, ours.value[ours.reference_date == name])


SPOILERS = {
    "not text": lambda it: b"\x00\x01 junk",
    "no rows of data": lambda it: b"",
    "no column 'horizon'": lambda it: it.drop(columns="horizon"),
    "line 2, column 'value': '1O' is not a number": lambda it: it.assign(value="1O"),
    "not a finite number": lambda it: it.assign(value=np.inf),
    "is not the round in the file's name": lambda it: it.assign(reference_date=ROUNDS[4]),
    "does not ask for location '6'": lambda it: it.assign(location=6),
    "output_type_id '0.7'": lambda it: it.assign(output_type_id=0.7),
    "below 0, the least allowed": lambda it: it.assign(value=-999),
    "beyond 1e+100": lambda it: it.assign(value=1e300),
    "quantiles fall": lambda it: it.assign(value=500 - it.value),
    "a value is missing": lambda it: it.assign(value=np.nan),
    "line 2: a row is repeated": lambda it: pd.concat([it, it]),
    "not the usual one": lambda it: it.assign(target_end_date=later(it.target_end_date, -7)),
}


@pytest.mark.usefixtures("_hub")
def test_a_malformed_file_is_named_and_costs_only_itself():
    expected = season().predictions
    for n, spoil in enumerate(SPOILERS.values()):
        write(
            f"hub/model-output/team{n}-x/{ROUNDS[2]}-team{n}-x.csv",
            spoil(read(path_of("a-good", 2))),
        )
    result = season()
    assert result.predictions.equals(expected)
    for n, words in enumerate(SPOILERS):
        assert any(words in it and f"team{n}-x" in it for it in result.summary["notes"]), words


@pytest.mark.usefixtures("_hub")
def test_ensembles_are_scored_and_not_used_and_an_unasked_output_type_is_left_out():
    expected = forecast("hub").predictions
    for name in ("FluHub-ensemble", "d-stack"):
        shutil.copytree("hub/model-output/a-good", f"hub/model-output/{name}")
    Path("hub/model-metadata").mkdir()
    Path("hub/model-metadata/d-stack.yml").write_text("ensemble_of_hub_models: true")
    table = read(path_of("b-fair", 0))
    write(path_of("b-fair", 0), pd.concat([table, table.assign(output_type="sample")]))
    result = forecast("hub")
    assert result.predictions.equals(expected)
    assert list(result.summary["benchmarks"]) == ["FluHub-ensemble", "d-stack"]
    assert told(result, "the hub does not ask for output_type 'sample' here")
    assert list(forecast("hub", benchmark="a-good", ignore="c-poor").summary["experts"]) == [
        "b-fair"
    ]


def test_what_is_missing_is_said():
    write_hub()
    config = Path("hub/hub-config/tasks.json")
    tasks = json.loads(config.read_text())
    task = tasks["rounds"][0]["model_tasks"][0]
    task["task_ids"]["location"] = {"required": ["US", "72"], "optional": PLACES}
    task["output_type"]["quantile"]["is_required"] = True
    config.write_text(json.dumps(tasks))
    result = forecast("hub")
    assert told(result, "also requires quantile forecasts for '72'")
    assert told(result, "nothing is learned")
    write(SERIES, TRUTH.assign(target_end_date=later(TRUTH.target_end_date, 1)))
    assert told(forecast("hub"), "no row of target-data matches 6 series")
    write(SERIES, TRUTH.replace({"06": "6"}))
    assert told(forecast("hub"), "matches 2 series, as for '06'")
    write(SERIES, TRUTH[TRUTH.location == "US"].drop(columns="location"))
    assert told(forecast("hub"), "has no column 'location', so it was not used")
    for options, words in [
        ("--time reference_date", "takes no --time"),
        ("--round 2020-01-01", "has no round"),
        ("--target deaths", "only of 'cases'"),
        ("--benchmark nobody", "no model 'nobody'"),
    ]:
        assert words in refusal(f"forecast hub {options}")
    assert "the hub's own folder is" in refusal("forecast hub/model-output")
    config.write_text("{}")
    assert "tasks.json: it lacks 'rounds'" in refusal("forecast hub")


@pytest.mark.skipif(not REAL.exists(), reason="needs the shared data")
def test_a_real_hub():
    with tarfile.open(REAL) as archive:
        archive.extractall(filter="data")
    result = forecast("rsv-hub", target="wk inc rsv hosp", round="2025-11-22")
    assert set(result.predictions.location) == {"06", "25", "36", "56", "US"}
    assert list(result.summary["benchmarks"]) == ["RSVHub-ensemble"]
    assert result.summary["left_out"] == []
    assert result.summary["already_out"] == result.summary["rounds"] / 5  # Horizon -1, of five.
    assert result.summary["combination"]["rounds"] == result.summary["rounds"] * 4 / 5

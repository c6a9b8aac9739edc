"""`forecast` on a hub's samples, CDFs and ordered categories."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from full_hub import (
    OBSERVED,
    THRESHOLDS,
    TREND,
    add_joined_target,
    cdf,
    marks,
    replace_in_tasks,
    samples,
    trajectories,
    with_deaths,
    write_full_hub,
)
from hubs import MODELS, ROUNDS, TRENDS, WEEKS, path_of, read, submission, write

from parimutuel import InputError, blend, forecast

pytestmark = pytest.mark.usefixtures("folder")

LAST = len(ROUNDS) - 1
SERIES = Path("hub/target-data/time-series.csv")


def told(result, words):
    return any(words in note for note in result.summary["notes"])


def scores(result):
    return {part["output_type"]: part for part in result.summary["targets"]}


def test_every_output_type_is_written_and_the_summary_is_still_of_the_quantiles():
    write_full_hub(["sample", "cdf", "pmf", "quantile"])
    result = forecast("hub")
    assert result.summary["output_type"] == "quantile"
    metrics = {kind: part["metric"] for kind, part in scores(result).items()}
    assert metrics == {"quantile": "WIS", "pmf": "RPS", "cdf": "RPS", "sample": "CRPS"}
    for kind in ("sample", "cdf"):
        assert scores(result)[kind]["combination"]["score"] < scores(result)[kind]["mean"]["score"]

    written = dict(list(result.predictions.groupby("output_type")))
    cumulative = written["cdf"].value.to_numpy().reshape(-1, len(THRESHOLDS))
    assert (np.diff(cumulative, prepend=0, append=1) >= 0).all()
    assert written["pmf"].value.sum() == pytest.approx(6)
    drawn = trajectories(written["sample"])
    given = {model: set(trajectories(samples(model, LAST))) for model in MODELS}
    assert len(drawn) == 3 * 20
    assert set(drawn) <= set.union(*given.values())
    assert len(given["a-good"] & set(drawn)) > len(given["c-poor"] & set(drawn))


def test_samples_that_join_places_are_pooled_so_whatever_the_names_and_order():
    write_full_hub(["sample"], joins_places=True)
    expected = forecast("hub").predictions
    given = [own for m in MODELS for own in trajectories(samples(m, LAST, joins_places=True))]
    assert len(trajectories(expected)) == 20
    assert set(trajectories(expected)) <= set(given)

    shutil.rmtree("hub/model-output")
    for model, name in zip(MODELS, ["z-z", "y-y", "x-x"], strict=True):
        for week in range(len(ROUNDS)):
            rows = samples(model, week, joins_places=True).sample(frac=1, random_state=week)
            rows["output_type_id"] = 500 - rows.output_type_id.astype(int)
            write(f"hub/model-output/{name}/{ROUNDS[week]}-{name}.csv", rows)
    assert forecast("hub").predictions.equals(expected)


def test_a_trajectory_runs_over_targets_if_the_hub_joins_them():
    add_joined_target()
    result = forecast("hub")
    given = [with_deaths(samples(model, LAST), "value") for model in MODELS]
    drawn = trajectories(result.predictions)
    assert len(drawn) == 3 * 20
    assert set(drawn) <= {own for rows in given for own in trajectories(rows)}
    assert result.summary["target"] == "cases and deaths"
    assert result.summary["combination"]["rounds"] == 2 * 30


def test_a_horizon_that_one_model_alone_gives_is_left_out_with_a_note():
    write_full_hub(["sample"])
    for model in ("a-good", "b-fair"):
        write(path_of(model, 0), samples(model, 0).query("horizon == 0"))
    result = forecast("hub", round=ROUNDS[0])
    assert set(result.predictions.horizon) == {0}
    assert told(result, "left out the samples for 3 tasks")


def test_one_absurd_sample_keeps_its_model_out_of_that_place():
    write_full_hub(["sample"])
    rows = samples("a-good", LAST)
    rows.loc[0, "value"] = 1e9
    write(path_of("a-good", LAST), rows)
    result = forecast("hub")
    assert result.predictions.value.max() < 1000
    assert len(trajectories(result.predictions)) == 3 * 20
    assert result.summary["set_aside"]["predictions"] == 1


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda rows: rows[rows.output_type_id.astype(int) % 1000 < 9], "samples is not 10 to 40"),
        (lambda rows: rows.drop(index=0), "a trajectory is not whole"),
        (lambda rows: pd.concat([rows, rows[:1]]), "a row is repeated"),
        (lambda rows: rows.assign(value=-rows.value), "a value is below 0, the least allowed"),
        (lambda rows: rows.replace({"output_type_id": {"1": "NA"}}), "has no output_type_id"),
    ],
)
def test_faulty_samples_are_left_out_with_a_note(spoil, words):
    write_full_hub(["sample"])
    write(path_of("b-fair", 0), spoil(samples("b-fair", 0)))
    assert told(forecast("hub", round=ROUNDS[0]), words)


def test_sample_ids_fit_the_hubs_type_and_length():
    write_full_hub(["sample"], count=40, params={"type": "character", "max_length": 2})
    write(path_of("a-good", 0), samples("a-good", 0, count=10))
    ids = forecast("hub", round=ROUNDS[0]).predictions.output_type_id
    assert ids.str.len().max() == 2
    assert ids.value_counts().tolist() == [2] * 3 * 40


def test_a_cdf_scores_the_same_by_a_series_and_by_an_oracles_marks():
    write_full_hub(["cdf"])
    rows = pd.concat(cdf("b-fair", week) for week in range(len(ROUNDS))).merge(OBSERVED)
    errors = rows.value - (rows.observation <= rows.output_type_id.astype(float))
    assert (rows.observation > THRESHOLDS[-1]).any()

    def score():
        result = forecast("hub", benchmark="b-fair")
        assert not told(result, "differ")
        return result.summary["benchmarks"]["b-fair"]["score"]

    by_series = score()
    write("hub/target-data/oracle-output.csv", marks("cdf"))
    by_both = score()
    SERIES.unlink()
    assert by_series == by_both == score() == pytest.approx(len(THRESHOLDS) * (errors**2).mean())


def test_a_cdf_over_dates_is_the_same_as_one_over_numbers():
    write_full_hub(["cdf"])
    expected = forecast("hub")
    dates = dict(zip(map("{:g}".format, THRESHOLDS), WEEKS, strict=False))
    replace_in_tasks(str(THRESHOLDS), str(list(dates.values())[::-1]).replace("'", '"'))
    for model in MODELS:
        for week in range(len(ROUNDS)):
            write(path_of(model, week), cdf(model, week).replace({"output_type_id": dates}))
    write("hub/target-data/oracle-output.csv", marks("cdf").replace({"output_type_id": dates}))
    result = forecast("hub")
    assert result.predictions.value.equals(expected.predictions.value)
    assert result.summary["combination"] == expected.summary["combination"]


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda rows: rows.assign(value=1 - rows.value), "fall as the threshold rises"),
        (lambda rows: rows.drop(index=1), "it lacks a threshold"),
    ],
)
def test_a_faulty_cdf_is_left_out_with_a_note(spoil, words):
    write_full_hub(["cdf"])
    write(path_of("b-fair", 0), spoil(read(path_of("b-fair", 0))))
    assert told(forecast("hub", round=ROUNDS[0]), words)


def test_only_ordered_categories_have_the_rps_and_they_may_have_another_loss():
    write_full_hub(["pmf"])
    rows = pd.concat(submission("b-fair", week, ("pmf",)) for week in range(5)).merge(TREND)
    below = rows.groupby(["reference_date", "horizon", "location"]).value.cumsum()
    errors = below - (rows.trend <= rows.output_type_id.map(TRENDS.index))
    score = forecast("hub", benchmark="b-fair").summary["benchmarks"]["b-fair"]["score"]
    assert score == pytest.approx(len(TRENDS) * (errors**2).mean())

    by_log = forecast("hub", loss="log")
    assert forecast("hub", loss="brier").summary["metric"] == "Brier score"
    replace_in_tasks("ordinal", "nominal")
    nominal = forecast("hub")
    assert nominal.summary["metric"] == by_log.summary["metric"] == "log loss"
    assert nominal.predictions.equals(by_log.predictions)


def test_numbers_that_are_categories_are_put_in_order():
    write_full_hub(["pmf"])
    expected = forecast("hub").summary["combination"]
    replace_in_tasks("ordinal", "discrete")
    replace_in_tasks('["down", "flat", "up"]', "[10, 2, 9]")
    numbers = {"output_type_id": {"down": "2", "flat": "9", "up": "10"}}
    for model in MODELS:
        for week in range(len(ROUNDS)):
            write(path_of(model, week), submission(model, week, ("pmf",)).replace(numbers))
    write("hub/target-data/oracle-output.csv", marks("pmf").replace(numbers))
    assert forecast("hub").summary["combination"] == expected


def test_a_table_is_told_that_samples_need_a_hub_or_a_contest():
    table = pd.DataFrame({"day": range(9), "y": 1.0, "a": 2.0, "b": 3.0})
    with pytest.raises(InputError, match="only in a hub's folder, or in a contest"):
        forecast(table, target="y", time="day", metric="crps")
    with pytest.raises(InputError, match="only in a hub's folder, or in a contest"):
        blend(table, target="y", metric="crps")


def test_tables_of_grades_are_scored_by_the_rps():
    grades = ["low", "mid", "high"]
    y = np.resize(grades, 60)
    beliefs = {"a": [0.2, 0.5, 0.3], "b": [0.6, 0.1, 0.3]}
    tables = {
        name: pd.DataFrame([own] * len(y), columns=grades).assign(id=range(len(y)))
        for name, own in beliefs.items()
    }
    of_b = np.mean([0.4**2 + 0.3**2, 0.6**2 + 0.3**2, 0.6**2 + 0.7**2])
    long = pd.concat(table.assign(model=name, y=y) for name, table in tables.items())
    result = forecast(long, target="y", time="id", expert="model", metric="rps", benchmark="b")
    assert result.summary["benchmarks"]["b"]["score"] == pytest.approx(of_b)
    truth = pd.DataFrame({"id": range(len(y)), "y": y})
    result = blend(tables, truth, target="y", metric="rps", grades=grades)
    assert result.summary["models"]["b"]["rps"] == pytest.approx(of_b)

"""`blend` on quantiles, and `forecast` under each metric that has a loss for each row."""

import numpy as np
import pandas as pd
import pytest
from commands import read, refusal, run, summary, wide_table
from kinds import COLUMNS, LEVELS, MODELS, make_rows
from numpy.testing import assert_allclose
from sklearn import metrics

import parimutuel

QUANTILES = COLUMNS["quantiles"]


@pytest.fixture
def quantiles(folder):
    past = make_rows("quantiles", 400, seed=0)
    new = make_rows("quantiles", 2000, seed=1)
    past.truth.to_csv("truth.csv", index=False)
    for role, rows in {"oof": past, "test": new}.items():
        (folder / role).mkdir()
        for name, table in rows.models.items():
            table.to_csv(f"{role}/{name}.csv", index=False)
    run(
        "blend oof --truth truth.csv --target truth --metric wis --test test --out out.csv "
        "--save blend.json"
    )
    return past, new, read("out.csv")


def test_blended_quantiles_rise_cover_and_beat_every_model(quantiles):
    _, new, written = quantiles
    assert list(written) == ["id", *QUANTILES]
    assert (np.diff(written[QUANTILES]) >= 0).all()
    below = new.truth[["truth"]].to_numpy() <= written[QUANTILES].to_numpy()
    assert_allclose(below.mean(axis=0), LEVELS, atol=0.05)
    assert new.loss(written) < 0.9 * min(map(new.loss, new.models.values()))


def test_a_saved_blend_of_quantiles_writes_the_same(quantiles):
    run("blend --load blend.json --test test --out again.csv")
    assert read("again.csv").equals(quantiles[2])


def test_arrays_of_quantiles_need_only_their_levels(quantiles):
    past, new, written = quantiles
    held_out, test = (
        {name: rows.models[name][QUANTILES].to_numpy() for name in MODELS} for rows in (past, new)
    )
    y = past.truth.truth.to_numpy()
    result = parimutuel.blend(held_out, y, test=test, quantiles=LEVELS, metric="wis")
    assert_allclose(result.predictions, written[QUANTILES], rtol=1e-5)
    with pytest.raises(ValueError, match="give the levels with quantiles"):
        parimutuel.blend(held_out, y, test=test, metric="wis")


def test_a_sample_may_spell_the_levels_in_its_own_way_and_want_only_some(quantiles):
    _, new, written = quantiles
    new.truth[["id"]].assign(p90=0, p10=0).to_csv("sample.csv", index=False)
    run("blend --load blend.json --test test --like sample.csv --out again.csv")
    assert_allclose(read("again.csv")[["p10", "p90"]], written[["q0.1", "q0.9"]])
    new.truth[["id"]].assign(p25=0, p10=0).to_csv("sample.csv", index=False)
    assert "must predict its levels" in refusal(
        "blend --load blend.json --test test --like sample.csv --out again.csv"
    )


def test_columns_of_quantiles_may_be_named_in_words(quantiles):
    past, new, written = quantiles
    words = dict(zip(QUANTILES, ["lower", "median", "upper"], strict=True))
    held_out, test = (
        {name: table.rename(columns=words) for name, table in rows.models.items()}
        for rows in (past, new)
    )
    result = parimutuel.blend(
        held_out, past.truth, target="truth", test=test, quantiles=LEVELS, metric="wis"
    )
    assert_allclose(result.predictions[QUANTILES], written[QUANTILES], rtol=1e-5)


def test_a_metric_of_one_number_does_not_take_each_quantile_for_an_expert():
    table = wide_table()[["date", "y"]]
    table = table.assign(**{f"{m}_q{level}": table.y + level for m in "ab" for level in LEVELS})
    with pytest.raises(ValueError, match=r"several quantiles, and pinball@0\.9 is for one number"):
        parimutuel.forecast(table, target="y", time="date", metric="pinball@0.9")


REFERENCES = {
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "mape": lambda y, x: 100 * metrics.mean_absolute_percentage_error(y, x),
    "rmsle": metrics.root_mean_squared_log_error,
    "pinball@0.9": lambda y, x: metrics.mean_pinball_loss(y, x, alpha=0.9),
}


@pytest.mark.parametrize("metric", REFERENCES)
def test_forecast_scores_by_the_metric(metric, folder):
    table = wide_table(150)
    table.to_csv("table.csv", index=False)
    told = summary(f"forecast table.csv --target y --time date --metric {metric} --out out.csv")
    score = REFERENCES[metric]
    mean = table[["good", "fair", "poor"]].mean(axis=1)
    combined = read("out.csv").iloc[:, -1]
    assert told["combination"]["score"] == pytest.approx(score(table.y, combined), rel=1e-4)
    assert told["mean"]["score"] == pytest.approx(score(table.y, mean))
    assert told["combination"]["score"] < told["mean"]["score"]


def test_forecast_refuses_a_metric_of_whole_sets(folder):
    wide_table().to_csv("table.csv", index=False)
    assert "no loss for each row" in refusal(
        "forecast table.csv --target y --time date --metric r2"
    )


def test_forecasts_baselines_go_without_what_was_set_aside():
    table = wide_table(200)
    summaries = []
    for value in (-999, np.nan):
        table.loc[100, "poor"] = value
        summaries.append(parimutuel.forecast(table, target="y", time="date").summary)
    for rival in ("mean", "median"):
        assert summaries[0][rival]["score"] == pytest.approx(summaries[1][rival]["score"])


def test_a_leader_who_starts_to_send_zeros_costs_no_more_than_one_who_leaves():
    random = np.random.default_rng(0)
    chances = random.uniform(0.15, 0.85, 500)
    noise = random.normal(size=(500, 3)) * [0.01, 0.1, 0.1]
    table = pd.DataFrame((chances[:, None] + noise).clip(0.02, 0.98), columns=["best", "a", "b"])
    table = table.assign(day=range(500), y=1 * (random.random(500) < chances))
    scores = []
    for value in (0, np.nan):
        table.loc[400:, "best"] = value
        result = parimutuel.forecast(table, target="y", time="day", loss="log")
        scores.append(result.summary["combination"]["score"])
    assert scores[0] < 1.03 * scores[1]


def test_a_constant_model_that_is_left_out_leaves_no_bias_behind():
    random = np.random.default_rng(1)
    signal = random.normal(100, 6, 150)
    models = {name: signal + random.normal(0, 4, 150) for name in "abc"}
    result = parimutuel.blend(
        models | {"zero": np.zeros(150)},
        signal,
        metric="rmse",
        test=models | {"zero": np.zeros(150)},
    )
    assert result.summary["models"]["zero"]["weight"] == 0
    assert result.predictions.iloc[:, 0].mean() == pytest.approx(signal.mean(), abs=0.2)

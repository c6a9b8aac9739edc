"""`forecast` on Nixtla's frames, and on experts who give different quantile levels."""

import numpy as np
import pandas as pd
import pytest
from commands import read, refusal, run, wide_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

from parimutuel import Aggregator, forecast
from parimutuel.targets.kinds.quantiles.levels import complete_levels

pytestmark = pytest.mark.usefixtures("folder")

MODELS = ["ETS", "ARIMA"]


def cross_validation(dated=True):
    random, rows = np.random.default_rng(0), []
    for name in ("H1", "H2"):
        y = 100 + random.normal(size=20).cumsum()
        rows += [
            (name, t + h, t, y[t + h], *(y[t + h] + random.normal(0, [h, 3])))
            for t in range(12)
            for h in (1, 2, 3)
        ]
    table = pd.DataFrame(rows, columns=["unique_id", "ds", "cutoff", "y", *MODELS])
    for name in ("ds", "cutoff") if dated else ():
        table[name] = pd.Timestamp("2024-01-01") + pd.to_timedelta(table[name], "D")
    return table.sort_values("cutoff", kind="stable", ignore_index=True)


def with_intervals(table):
    ends = {"lo-90": -4, "hi-90": 4}
    return table.assign(**{f"{m}-{end}": table[m] + it for m in MODELS for end, it in ends.items()})


@pytest.mark.parametrize("dated", [True, False])
def test_a_cross_validation_frame_needs_no_options_and_uses_the_truth_of_its_cutoff(dated):
    table, days = cross_validation(dated), cross_validation(dated=False)
    timing = {"time": days.cutoff, "known_at": days.ds - 0.5, "series": days.unique_id}
    result = forecast(table)
    assert list(result.predictions) == ["cutoff", "unique_id", "forecast", "ds"]
    assert result.predictions.ds.equals(table.ds)
    expected = Aggregator().run(table[MODELS], table.y, **timing).forecasts
    assert_array_equal(result.predictions.forecast, expected)
    assert [it["rounds"] for it in result.summary["by_key"]["horizon"]] == [24, 24, 24]
    long = table.melt(["unique_id", "ds", "cutoff", "y"], var_name="model")
    assert_allclose(forecast(long, expert="model").predictions.forecast, expected)


@pytest.mark.parametrize(("option", "first_moved"), [("known_by", 6), ("known_at", 7)])
def test_a_truth_is_used_at_its_time_or_after_it(option, first_moved):
    table = cross_validation(dated=False).rename(columns={"ds": "due"})
    options = {"target": "y", "time": "cutoff", "key": "unique_id", option: "due"}
    before = forecast(table, **options).predictions
    after = forecast(table.assign(y=table.y + 2 * (table.due == 6)), **options).predictions
    assert before.cutoff[before.forecast != after.forecast].min() == first_moved
    assert list(before) == ["cutoff", "unique_id", "forecast", "due"]


def test_dates_among_the_forecasts_are_never_said_to_be_ignorable():
    cross_validation().rename(columns={"ds": "due"}).to_csv("t.csv", index=False)
    command = "forecast t.csv --target y --key unique_id --time"
    for time, wanted in [("cutoff", "as --known-at, or as --known-by"), ("due", "as --time")]:
        message = refusal(f"{command} {time}")
        assert wanted in message
        assert "--ignore" not in message
    assert "truths are used before their date in 'due'" in run(f"{command} cutoff --ignore due")


def test_a_plain_table_is_asked_for_what_it_lacks():
    wide_table().to_csv("t.csv", index=False)
    assert "name the truth's with --target, and the one" in refusal("forecast t.csv")
    assert "--target" not in refusal("forecast t.csv --target y")


def test_intervals_are_quantiles_and_never_point_experts():
    table = with_intervals(cross_validation())
    table.to_csv("t.csv", index=False)
    run("forecast t.csv --target y --time cutoff --known-at ds --key unique_id --out o.csv")
    written = read("o.csv")
    assert list(written) == ["cutoff", "unique_id", "forecast", "q0.05", "q0.5", "q0.95", "ds"]
    cube = table[MODELS].to_numpy()[:, :, None] + [-4, 0, 4]
    expected = Aggregator(loss="pinball", quantiles=[0.05, 0.5, 0.95]).run(
        cube, table.y, time=table.cutoff, known_at=table.ds, series=table.unique_id
    )
    assert_allclose(written.iloc[:, 2:6], expected.forecasts[:, [1, 0, 1, 2]])
    points = forecast(table, loss="square").predictions
    assert points.equals(forecast(cross_validation()).predictions)
    assert list(forecast(table, ignore="ETS").summary["experts"]) == ["ARIMA"]


def test_a_point_expert_borrows_the_others_spread():
    table = wide_table()
    ends = {f"fair_q{level}": table.fair + it for level, it in [(0.1, -9), (0.5, 0), (0.9, 20)]}
    table = table[["date", "y", "good"]].assign(**ends)
    result = forecast(table, target="y", time="date")
    spelled = table.assign(**{"good_q0.1": table.good - 9, "good_q0.9": table.good + 20})
    expected = forecast(spelled, target="y", time="date", loss="pinball").predictions
    assert_allclose(result.predictions[list(expected)[1:]], expected.iloc[:, 1:])
    assert any("by 'good' gave one number" in note for note in result.summary["notes"])


def test_any_two_levels_of_a_normal_forecast_give_the_rest():
    levels, random = [0.01, 0.1, 0.25, 0.5, 0.8, 0.975], np.random.default_rng(0)
    full = norm.ppf(levels, random.normal(50, 1, (40, 3, 1)), random.uniform(1, 3, (40, 3, 1)))
    hidden = random.random(full.shape).argsort(axis=2) >= random.integers(2, 7, (40, 3, 1))
    hidden[0, 0], full[0, 0] = True, np.nan
    assert_allclose(complete_levels(np.where(hidden, np.nan, full), levels, 3), full)
    counts = complete_levels(np.array([[[np.nan, 0, np.nan, 9, np.nan, np.nan]]]), levels, 1)
    assert counts.min() == 0


def test_a_mistyped_level_is_not_written():
    long = wide_table().melt(["date", "y"], var_name="model")
    table = pd.concat([long.assign(level=it, value=long.value + it) for it in (0.1, 0.5, 0.9)])
    table.iloc[0, -1] = 0.11
    result = forecast(table, target="y", time="date", expert="model", quantile="level")
    assert list(result.predictions) == ["date", "q0.1", "q0.5", "q0.9"]
    assert any("'q0.11'" in note for note in result.summary["notes"])

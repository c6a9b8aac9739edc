"""WAPE, MASE, RMSSE, sMAPE and bias, against their formulas."""

import numpy as np
import pandas as pd
import plans
import pytest
from commands import refusal
from numpy.testing import assert_allclose
from plans import has_note

from parimutuel import InputError, blend, forecast

pytestmark = pytest.mark.usefixtures("folder")

SERIES, _ = plans.sales(level=2)
TESTED = plans.backtest(SERIES, step=2)
LOSSES = {"wape": "absolute", "mase": "absolute", "smape": "absolute"}
LOSSES |= {"rmsse": "square", "bias": "square"}


def by_formula(table, column, past, season=1):
    errors = table[column] - table.y
    changes = past.diff(season)
    sizes = table[column].abs() + table.y.abs()
    return {
        "wape": 100 * errors.abs().sum() / table.y.sum(),
        "mase": (errors.abs().groupby(table.unique_id).mean() / changes.abs().mean()).mean(),
        "rmsse": np.sqrt((errors**2).groupby(table.unique_id).mean() / (changes**2).mean()).mean(),
        "smape": 200 * (errors.abs() / sizes).fillna(0).mean(),
        "bias": 100 * errors.sum() / table.y.sum(),
    }


@pytest.mark.parametrize("metric", LOSSES)
def test_each_can_be_fitted_to_and_all_are_reported(metric):
    result = forecast(TESTED, metric=metric)
    assert result.predictions.equals(forecast(TESTED, loss=LOSSES[metric]).predictions)
    table = TESTED.merge(result.predictions)
    past = SERIES[TESTED.ds.min() :]
    expected = by_formula(table, "forecast", past)
    told = result.summary
    assert told["measures"]["combination"] == pytest.approx(expected)
    assert told["combination"]["score"] == pytest.approx(abs(expected[metric]))
    of_ets = abs(by_formula(table, "ETS", past)[metric])
    assert told["experts"]["ETS"]["score"] == pytest.approx(of_ets)
    first = table[table.ds - table.cutoff == pd.Timedelta(days=1)]
    of_first = abs(by_formula(first, "forecast", past)[metric])
    assert told["by_key"]["horizon"][0]["combination"] == pytest.approx(of_first)
    ratio = told["combination"]["score"] / told["mean"]["score"]
    assert told["gains"]["mean"]["ratio"] == pytest.approx(ratio)
    result.save("report.html")


@pytest.mark.parametrize("metric", ["mase", "rmsse"])
def test_the_scale_is_that_of_the_history_before_the_backtest_if_the_truth_has_one(metric):
    result = forecast(TESTED, truth=plans.history(SERIES), metric=f"{metric}@7")
    earlier = SERIES[: TESTED.cutoff.min()]
    expected = by_formula(TESTED.merge(result.predictions), "forecast", earlier, season=7)
    assert result.summary["combination"]["score"] == pytest.approx(expected[metric])


def test_a_series_that_never_changes_is_left_out_of_a_scaled_error():
    dead = TESTED[TESTED.unique_id == "Total"].assign(unique_id="dead", y=0.0, ETS=0.1, Theta=0.0)
    result = forecast(pd.concat([TESTED, dead.assign(Naive=0.0)]), metric="mase")
    alone = forecast(TESTED, metric="mase").summary
    assert result.summary["experts"]["ETS"]["score"] == pytest.approx(
        alone["experts"]["ETS"]["score"]
    )
    assert has_note(result, "MASE leaves out 1 series")


def test_mape_points_to_them():
    TESTED.to_csv("t.csv", index=False)
    for option in ("--metric mape", "--loss percentage"):
        assert "pass --metric wape, or mase" in refusal(f"forecast t.csv {option}")


def test_a_blend_takes_those_that_need_no_series():
    table = TESTED[[*plans.MODELS, "y"]]
    results = [blend(table, target="y", test=table, metric=name) for name in ("wape", "mae")]
    assert_allclose(*(result.predictions for result in results))
    with pytest.raises(InputError, match="mase is for series"):
        blend(table, target="y", metric="mase")


@pytest.mark.parametrize("season", [1, 5])
def test_each_series_has_its_own_calendar(season):
    random = np.random.default_rng(0)
    calendars = {"workdays": "B", "sundays": "W-SUN", "mondays": "W-MON", "months": "ME"}
    table = pd.concat(
        pd.DataFrame({"unique_id": name, "ds": pd.date_range("2024-01-01", periods=40, freq=freq)})
        for name, freq in calendars.items()
    ).reset_index(drop=True)
    table["y"] = random.normal(100, 5, len(table))
    table = table.assign(a=table.y + 1, b=table.y - 2)
    scales = table.groupby("unique_id").y.diff(season).abs().groupby(table.unique_id).mean()
    told = forecast(table, metric=f"mase@{season}", delay=0).summary
    assert told["experts"]["a"]["score"] == pytest.approx((1 / scales).mean())
    assert told["measures"]["combination"]["mase"] == told["combination"]["score"]

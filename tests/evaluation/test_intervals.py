"""Intervals around point forecasts, and recalibrated quantiles."""

import numpy as np
import pandas as pd
import pytest
from commands import read, refusal, run, summary, wide_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

from parimutuel import forecast
from parimutuel.evaluation.conformal import Timing, conformal_quantiles, expert_spread
from parimutuel.evaluation.recalibration import recalibrated
from parimutuel.experts.schedule import make_schedule

LEVELS, N_TIMES, N_SERIES, DELAY = [0.05, 0.25, 0.5, 0.75, 0.95], 400, 5, 2
TIME, SERIES = np.divmod(np.arange(N_TIMES * N_SERIES), N_SERIES)
SCHEDULE = make_schedule(TIME >= 0, TIME, SERIES, DELAY, None)
TIMING = Timing(np.arange(N_TIMES + 1) * N_SERIES, SCHEDULE.settlements, SERIES, 0 * SERIES)
NOISE = np.random.default_rng(0).standard_t(4, len(TIME))


def around(y, units=1.0):
    ones = np.ones(len(y)) * units
    return (
        conformal_quantiles(-ones, (y - 1) * units, ones, TIMING, np.array(LEVELS)) / ones[:, None]
        + 1
    )


def covered(quantiles, y):
    return (quantiles[:, 0] <= y) & (y <= quantiles[:, -1])


def test_intervals_cover_each_series_through_a_change_of_scale():
    y = NOISE * 10.0**SERIES * np.where(TIME < 200, 1, 30)
    quantiles = around(y)
    is_settled = TIME % 200 >= 40
    assert_allclose(
        pd.Series(covered(quantiles, y))[is_settled].groupby(SERIES[is_settled]).mean(),
        0.9,
        atol=0.05,  # Three standard errors.
    )
    assert (np.diff(quantiles) >= 0).all()


def test_a_series_units_change_only_its_own_intervals():
    assert_allclose(around(NOISE, 1024.0**SERIES), around(NOISE), atol=1e-9)


def test_a_truth_moves_no_interval_before_it_is_known_and_a_wild_one_does_little():
    spoiled = np.where(np.arange(len(TIME)) == 100 * N_SERIES, 1e9, NOISE)
    before, after = around(NOISE), around(spoiled)
    assert TIME[(before != after).any(axis=1)].min() == 100 + DELAY + 1
    assert (np.ptp(after, axis=1) / np.ptp(before, axis=1))[TIME > 130].max() < 1.25


def test_the_spread_leaves_out_one_wild_expert():
    forecasts = np.array([[1, 2, 3, 1e9], [1, 3, np.nan, np.nan], [5, np.nan, np.nan, np.nan]])
    assert_allclose(expert_spread(forecasts), [2.5 / 3, 1, 0])


@pytest.mark.parametrize("width", [0.4, 3])
def test_recalibration_follows_its_formula_to_the_right_coverage(width):
    levels, given = np.array(LEVELS), np.tile(width * norm.ppf(LEVELS), (len(TIME), 1))
    plain, tail = given.copy(), np.minimum(levels, 1 - levels)
    stretches, total, count = np.zeros((N_TIMES, 5)), np.zeros(5), 0
    for time in range(DELAY + 1, N_TIMES):
        issued = time - DELAY - 1
        known, y = plain[issued == TIME], NOISE[issued == TIME, None]
        missed = np.where(levels < 0.5, y < known, y > known).mean(axis=0)
        excess = (missed + missed[::-1]) / 2 - tail
        total = 0.99 * total + stretches[issued] + 1.5 * excess / np.sqrt(tail * (1 - tail))
        count = 0.99 * count + 1
        stretches[time] = total / (count + max(10 * 0.99 ** (time - DELAY), 1 / N_SERIES))
        plain[time == TIME] = np.sort(given[0] * np.exp(stretches[time]))
    quantiles = recalibrated(given, NOISE, TIMING, LEVELS)
    assert_allclose(quantiles, plain, atol=1e-12)
    assert covered(quantiles, NOISE)[TIME > 150].mean() == pytest.approx(0.9, abs=0.02)


@pytest.mark.usefixtures("folder")
def test_the_command_adds_intervals_and_scores_them():
    table, command = wide_table(), "forecast t.csv --target y --time date"
    table.to_csv("t.csv", index=False)
    told = summary(f"{command} --interval 90 --interval 0.5 --out o.csv --report r.html")
    written = read("o.csv")
    assert list(written) == ["date", "forecast", "q0.05", "q0.25", "q0.75", "q0.95"]
    assert_array_equal(
        written.forecast, forecast(table, target="y", time="date").predictions.forecast
    )
    low, high, y = written["q0.05"], written["q0.95"], table.y
    score = high - low + 20 * (low - y).clip(0) + 20 * (y - high).clip(0)
    (found,) = (it for it in told["intervals"] if it["nominal"] == 0.9)
    assert found["coverage"] == y.between(low, high).mean()
    assert found["interval_score"] == pytest.approx(score.mean())
    assert "1 early round had no interval" in run(
        f"{command} --interval 90 --ignore good --ignore fair"
    )
    assert "between 1 and 100" in refusal(f"{command} --interval 100")
    assert "see --interval" in refusal(f"{command} --recalibrate")


def test_recalibrated_quantiles_are_the_ones_written_and_scored():
    long = wide_table().melt(["date", "y"], var_name="model")
    table = long.assign(**{"q0.1": long.value - 1, "q0.5": long.value, "q0.9": long.value + 1})
    options = {"target": "y", "time": "date", "expert": "model", "ignore": "value"}
    before, after = (forecast(table, recalibrate=it, **options) for it in (False, True))
    assert after.summary["uncalibrated"]["score"] == before.summary["combination"]["score"]
    errors = after.predictions.iloc[:, 1:].to_numpy() - wide_table()[["y"]].to_numpy()
    wis = 2 * (((errors > 0) - np.array([0.1, 0.5, 0.9])) * errors).mean()
    assert after.summary["combination"]["score"] == pytest.approx(wis)
    assert wis < before.summary["combination"]["score"]

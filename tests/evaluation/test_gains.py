"""What the summary of `forecast` says about rivals, keys, noise and regret."""

import numpy as np
import pandas as pd
import pytest
from commands import wide_table
from scipy.signal import lfilter

from parimutuel import InputError, forecast
from parimutuel.evaluation.significance import mean_difference

EXPERTS = ["good", "fair", "poor"]
ROLES = {"target": "y", "time": "date"}


def rmse(errors):
    return np.sqrt((errors**2).mean())


def test_the_median_the_keys_and_the_scale_free_score():
    parts = [wide_table(seed=n).assign(place=place) for n, place in enumerate(["big", "small"])]
    parts[0][[*EXPERTS, "y"]] *= 1000
    table = pd.concat(parts).sort_values(["date", "place"], ignore_index=True)
    result = forecast(table, key="place", **ROLES)
    told = result.summary
    ours, median = result.predictions.forecast - table.y, table[EXPERTS].median(axis=1) - table.y
    assert told["median"]["score"] == pytest.approx(rmse(median))
    by_place = [it.groupby(table.place).apply(rmse) for it in (ours, median)]
    totals = pd.DataFrame(told["by_key"]["place"]).set_index("value")
    assert dict(totals.combination) == pytest.approx(dict(by_place[0]))
    assert dict(totals["median"]) == pytest.approx(dict(by_place[1]))
    gain = told["gains"]["median"]
    assert gain["scale_free"] == pytest.approx(np.sqrt((by_place[0] / by_place[1]).prod()))
    assert gain["low"] < gain["ratio"] == pytest.approx(rmse(ours) / rmse(median))
    assert (gain["high"] < 1) == (gain["p_value"] < 0.05)


@pytest.mark.parametrize("long", [False, True])
def test_a_benchmark_is_scored_and_not_used(long):
    table, options = wide_table(), ROLES | {"delay": 2}
    expected = rmse((table.good - table.y).drop(5))
    table.loc[5, ["fair", "poor"]] = np.nan
    if long:
        table = table.melt(["date", "y"], var_name="model").dropna()
        options |= {"expert": "model"}
    result = forecast(table, benchmark="good", **options)
    assert result.predictions.equals(forecast(table, ignore="good", **options).predictions)
    assert result.summary["benchmarks"]["good"]["score"] == pytest.approx(expected)
    assert list(result.summary["experts"]) == ["fair", "poor"]
    with pytest.raises(InputError, match="no expert 'god'"):
        forecast(table, benchmark="god", **options)
    with pytest.raises(InputError, match="leaves no expert"):
        forecast(table, benchmark=EXPERTS, **options)


def test_regret_and_its_bound_are_given_in_the_scores_units():
    result = forecast(wide_table(), rule="mlpol", **ROLES)
    told = result.summary
    best, found = told["experts"]["good"], told["regret_in_score"]
    assert found["regret"] == pytest.approx(told["combination"]["score"] - best["score"])
    assert (best["score"] + found["bound"]) ** 2 == pytest.approx(best["loss"] + told["bound"] / 40)
    assert f"{told['bound']:.6g}" not in repr(result)


@pytest.mark.parametrize(("n_times", "overlap"), [(30, 1), (30, 4), (200, 4)])
def test_the_test_keeps_its_size_under_dependence_and_finds_a_real_gain(n_times, overlap):
    random, counts = np.random.default_rng(0), np.full(n_times, 10)
    shocks = random.normal(size=(600, n_times + 9, 1)) + random.normal(size=(600, n_times + 9, 10))
    noise = lfilter(np.ones(overlap) / overlap, 1, shocks, axis=1)[:, 9:]
    for gain, least, most in [(0, 0.02, 0.085), (1.5, 0.85, 1)]:
        totals = (noise - gain).sum(axis=2)
        found = [mean_difference(it, counts, overlap).p_value < 0.05 for it in totals]
        assert least <= np.mean(found) <= most

"""`totals`: forecasts that add up."""

import numpy as np
import pandas as pd
import plans
import pytest
from commands import read, refusal, run
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from plans import MODELS, gaps, has_note
from scipy import sparse

from parimutuel import InputError, forecast
from parimutuel.combining.totals.projection import Covariance, project, shrinkage

pytestmark = pytest.mark.usefixtures("folder")

SERIES, TOTALS = plans.sales()
TESTED = plans.backtest(SERIES)


@given(st.integers(0, 10**6), st.booleans())
def test_the_projection_is_generalised_least_squares(seed, is_sparse):
    random = np.random.default_rng(seed)
    summing = 1.0 * (random.random((4, 7)) < 0.5)
    own, shared = random.uniform(0.1, 2, 11), random.normal(size=(seed % 4, 11))
    forecasts = random.normal(size=(3, 11))
    whole = np.vstack([summing, np.eye(7)])
    weighted = whole.T @ np.linalg.inv(np.diag(own) + shared.T @ shared)
    expected = np.linalg.solve(weighted @ whole, weighted @ forecasts.T).T
    summing = sparse.csr_array(summing) if is_sparse else summing
    assert_allclose(project(forecasts, summing, Covariance(own, shared)), expected, atol=1e-9)


def test_the_shrinkage_is_what_the_pairs_of_series_give():
    random = np.random.default_rng(0)
    errors = random.normal(size=(20, 6)) + random.normal(size=(20, 1))
    standard = errors / np.sqrt((errors**2).mean(axis=0))
    products = (standard[:, :, None] * standard[:, None])[:, ~np.eye(6, dtype=bool)]
    expected = (products.var(axis=0, ddof=1) / 20).sum() / (products.mean(axis=0) ** 2).sum()
    assert shrinkage(standard / np.sqrt(20)) == pytest.approx(expected)


@pytest.mark.parametrize(("n_items", "level"), [(4, 40), (4, 0.2), (70, 3)])
def test_crossed_and_nested_totals_add_up_and_none_is_negative(n_items, level):
    series, totals = plans.sales(n_items, level=level)
    tested = plans.backtest(series)
    assert np.abs(gaps(forecast(tested).predictions, totals)).max() > 0.1
    for options in ({}, {"future": plans.future(series, 9), "interval": 80}):
        plan = forecast(tested, totals=totals, **options).predictions
        assert_allclose(gaps(plan, totals), 0, atol=1e-9)
        assert (plan.select_dtypes("float") >= 0).all(axis=None)


def test_series_that_can_be_negative_stay_so():
    series = SERIES - SERIES.mean()
    plan = forecast(plans.backtest(series), totals=TOTALS).predictions
    assert_allclose(gaps(plan, TOTALS), 0, atol=1e-9)
    assert (plan.forecast[plan.unique_id.str.contains("/")] < 0).mean() > 0.3


def test_only_errors_that_were_known_are_used():
    tested = plans.backtest(SERIES, n_cutoffs=12, step=2)
    day = tested.cutoff.unique()[6]
    changed = tested.assign(y=tested.y * np.where(tested.ds > day, 1.2, 1))
    before, after = (forecast(own, totals=TOTALS).predictions for own in (tested, changed))
    assert before.cutoff[before.forecast != after.forecast].min() == tested.cutoff.unique()[7]


def test_the_series_that_was_forecast_best_is_trusted_most():
    is_total = TESTED.unique_id == "Total"
    table = TESTED.assign(
        **{m: TESTED[m].mask(is_total, TESTED.y + k) for k, m in enumerate(MODELS)}
    )
    plan = table.merge(forecast(table, totals=TOTALS).predictions)
    late = plan[is_total & (plan.cutoff > plan.cutoff.min())]
    assert (late.forecast - late.y).abs().mean() < 1.5


def test_neither_the_names_nor_the_order_nor_the_unit_matters():
    expected = TESTED.merge(forecast(TESTED, totals=TOTALS, rule="mlpol").predictions).forecast
    renamed = TESTED.assign(unique_id=TESTED.unique_id.str[::-1])
    renamed[[*MODELS, "y"]] *= 1e120
    totals = TOTALS.map(lambda name: name[::-1])[::-1]
    found = renamed.merge(forecast(renamed[::-1], totals=totals, rule="mlpol").predictions)
    assert_allclose(found.forecast / 1e120, expected, rtol=1e-6)


def test_a_total_may_be_listed_by_each_of_its_groupings():
    again = pd.DataFrame({"total": "Total", "part": [f"item{n}" for n in range(4)]})
    twice = forecast(TESTED, totals=pd.concat([TOTALS, again])).predictions
    assert twice.equals(forecast(TESTED, totals=TOTALS).predictions)


@pytest.mark.parametrize("level", [40, 0.2])
def test_of_quantiles_the_medians_add_up(level):
    series, totals = plans.sales(level=level)
    tested = plans.with_intervals(plans.backtest(series))
    result = forecast(tested, totals=totals)
    plan = result.predictions
    assert_allclose(gaps(plan, totals, "q0.5"), 0, atol=1e-9)
    assert (np.diff(plan[["q0.1", "q0.5", "q0.9"]], prepend=0) >= 0).all()
    assert not plan["q0.1"][forecast(tested).predictions["q0.1"] == 0].any()
    assert has_note(result, "Quantiles do not add, so only the medians do")

    ends = forecast(tested.drop(columns=MODELS), totals=totals).predictions
    assert_allclose(gaps(ends, totals), 0, atol=1e-9)
    assert (np.diff(ends[["q0.1", "q0.9"]], prepend=0) >= -1e-12).all()
    with pytest.raises(InputError, match="span the median"):
        forecast(TESTED, totals=TOTALS, quantile=0.9)


def test_the_hierarchy_repeats_for_each_value_of_another_key():
    table = TESTED.assign(horizon=(TESTED.ds - TESTED.cutoff).dt.days)
    table = table.rename(columns={"unique_id": "place", "ds": "due", "cutoff": "made"})
    options = {"target": "y", "time": "made", "known_by": "due", "key": ["horizon", "place"]}
    plan = forecast(table, totals=TOTALS, **options).predictions
    plan = plan.rename(columns={"made": "cutoff", "horizon": "ds", "place": "unique_id"})
    assert_allclose(gaps(plan, TOTALS), 0, atol=1e-9)


def test_a_part_that_is_not_yet_sold_counts_as_zero():
    leaves = [name for name in SERIES if "/" in name]
    series = SERIES[leaves].copy()
    series.iloc[:70, 0] = 0
    for total, parts in TOTALS.groupby("total", sort=False)["part"]:
        series[total] = series[list(parts)].sum(axis=1)
    tested = plans.backtest(series)
    tested = tested[(tested.unique_id != leaves[0]) | (tested.ds > series.index[69])]
    plan = forecast(tested, totals=TOTALS).predictions
    assert_allclose(gaps(plan[plan.cutoff > plan.cutoff.min()], TOTALS), 0, atol=1e-9)


def test_a_part_that_is_no_longer_forecast_does_not_pull_its_totals_down():
    tested = TESTED[(TESTED.unique_id != "item0/shop0") | (TESTED.cutoff == TESTED.cutoff.min())]
    plan = tested.merge(forecast(tested, totals=TOTALS).predictions)
    total = (
        plan[plan.unique_id.str.startswith("item0")].groupby("unique_id")[["forecast", "y"]].sum()
    )
    assert_allclose(total.forecast.drop("item0/shop0"), total.y.drop("item0/shop0"), rtol=0.06)


def test_a_part_that_nobody_forecast_is_not_taken_out_of_its_totals():
    future = plans.future(SERIES)
    whole = forecast(TESTED, future=future, totals=TOTALS).predictions
    result = forecast(TESTED, future=future[future.unique_id != "item0/shop0"], totals=TOTALS)
    both = result.predictions.merge(whole, on=plans.INDEX)
    assert_allclose(both.forecast_x, both.forecast_y, rtol=0.1)
    assert has_note(result, "15 forecasts of totals include a part that nobody forecast")


def test_a_total_with_no_series_only_groups_its_parts():
    result = forecast(TESTED[~TESTED.unique_id.str.fullmatch(r"shop\d")], totals=TOTALS)
    wide = result.predictions.pivot(index="ds", columns="unique_id", values="forecast")
    assert_allclose(wide.Total, wide.filter(like="/").sum(axis=1))
    assert has_note(result, "No series is called 'shop0'")


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([("Total", "shop0"), ("Total", "shop9")], "no series is called 'shop9'"),
        ([("Total", "shop0"), ("Total", "shop1")], "truths of 'Total' are not the sums"),
        ([("Total", "shop0"), ("shop0", "Total")], "totals.csv: a total is among its own parts"),
        ([("All", "shop0"), ("All", "shop1")], "none of the totals"),
        ([("Total", "")], "totals.csv, line 2, column 'part': the cell is empty"),
    ],
)
def test_a_hierarchy_that_does_not_fit_is_refused(pairs, message):
    TESTED.to_csv("t.csv", index=False)
    pd.DataFrame(pairs, columns=["total", "part"]).to_csv("totals.csv", index=False)
    assert message in refusal("forecast t.csv --totals totals.csv")


def test_the_command_writes_and_reports_the_same():
    TESTED.to_csv("t.csv", index=False)
    TOTALS.to_csv("totals.csv", index=False)
    told = run("forecast t.csv --totals totals.csv --out o.csv --report r.html")
    assert "before adding up" in told
    expected = forecast("t.csv", totals=TOTALS).predictions.forecast
    assert_array_equal(read("o.csv").forecast, expected)


def test_on_tourism_adding_up_costs_nothing(shared):
    data = shared / "data"
    table, totals = data / "plans/tourism_backtest.csv.gz", data / "plans/tourism_totals.csv"
    result = forecast(table, totals=totals)
    assert_allclose(gaps(result.predictions, pd.read_csv(totals)), 0, atol=1e-8)
    without = forecast(table).summary
    assert result.summary["before_totals"]["score"] == without["combination"]["score"]
    assert result.summary["combination"]["score"] < without["combination"]["score"]
    for name in ("wape", "mase", "rmsse"):
        ours = result.summary["measures"]["combination"]
        assert ours[name] < without["measures"]["combination"][name]


def test_one_day_out_of_stock_does_not_make_a_part_idle():
    series = SERIES.copy()
    holders = ["item0/shop0", "item0", "shop0", "Total"]
    series.loc[series.index[-1], holders] -= series["item0/shop0"].iloc[-1]
    future = plans.future(SERIES)
    future = future[future.unique_id != "item0/shop0"]
    assert has_note(forecast(plans.backtest(series), future=future, totals=TOTALS), "nobody")


def test_hierarchicalforecasts_summing_matrix_is_a_table_of_totals():
    leaves = [name for name in SERIES if "/" in name]
    marks = {
        leaf: [name in {leaf, "Total", *leaf.split("/")} for name in SERIES] for leaf in leaves
    }
    matrix = pd.DataFrame(marks, dtype=float).assign(unique_id=list(SERIES))
    expected = forecast(TESTED, totals=TOTALS).predictions
    assert forecast(TESTED, totals=matrix).predictions.equals(expected)

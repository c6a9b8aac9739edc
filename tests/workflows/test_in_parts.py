"""A large table is followed in parts, here or through Dask, for the same results as in one."""

import dask
import dask.dataframe as dd
import pandas as pd
import plans
import pytest
from in_parts import assert_same_results, ragged, small_parts

from parimutuel import InputError, forecast

pytestmark = pytest.mark.usefixtures("folder")

SERIES, TOTALS = plans.sales(n_items=15, level=8)
FUTURE = plans.future(SERIES, horizon=7)
TESTED = plans.backtest(SERIES)
ONE_STEP = plans.backtest(SERIES, horizon=1, n_cutoffs=30)
JOBS = {
    "ragged": (ragged(SERIES), {"benchmark": "Naive"}),
    "overlapping": (ragged(SERIES, step=2), {"metric": "rmsse", "interval": 80}),
    "quantiles": (plans.with_intervals(ragged(SERIES)), {"recalibrate": True}),
    "narrow quantiles": (plans.with_intervals(TESTED, share=0.01), {}),
    "a plan": (TESTED, {"future": FUTURE, "totals": TOTALS, "interval": 90}),
    "one series' future": (TESTED, {"future": FUTURE[:7], "interval": 90}),
    "an expert of one series": (
        TESTED.assign(Theta=TESTED.Theta.where(TESTED.unique_id == "shop0")),
        {"future": FUTURE},
    ),
    "truth apart": (TESTED.drop(columns="y"), {"truth": plans.history(SERIES), "metric": "mase"}),
    "a delay": (ONE_STEP.drop(columns="cutoff"), {"delay": 2, "future": FUTURE}),
    "a guarantee": (ONE_STEP, {}),
    "long": (ragged(SERIES).melt([*plans.INDEX, "cutoff", "y"]).dropna(), {"expert": "variable"}),
    "another rule": (ragged(SERIES, step=2), {"rule": "mlpol"}),
    "a pool": (plans.backtest(SERIES, step=2), {"rule": "mlpol", "pool": True}),
}


def parts_of(result):
    (test,) = result._summary.data["series"].args
    return test.parts


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize(("table", "options"), JOBS.values(), ids=JOBS)
def test_parts_give_what_one_gives(table, options):
    expected = forecast(table, **options)
    with small_parts():
        here = forecast(table, **options)
        spread = forecast(dd.from_pandas(table, npartitions=4), **options)
    assert len(parts_of(here)) > 1
    assert spread.predictions.npartitions > 1
    assert_same_results(here, expected)
    assert_same_results(spread, expected)


def test_a_frame_that_is_split_by_series_keeps_its_partitions():
    table = ragged(SERIES).assign(year=2024)
    frame = dd.from_pandas(table.set_index("unique_id"), npartitions=5)
    with small_parts():
        result = forecast(frame)
    assert result.predictions.npartitions == 5
    assert_same_results(result, forecast(table))
    assert plans.has_note(result, "column 'y': '10000000' is far from every forecast")
    result.save("report.html")
    result.save("plan.parquet")
    assert len(pd.read_parquet("plan.parquet")) == len(table)


def test_a_small_dask_frame_is_combined_as_any_frame_is():
    result = forecast(dd.from_pandas(TESTED, npartitions=3), share=True)
    assert_same_results(result, forecast(TESTED, share=True))
    assert result.predictions.npartitions == 1


@pytest.mark.parametrize(
    ("options", "message"), [({}, "state it with delay"), ({"share": True}, "drop share")]
)
def test_what_needs_the_whole_table_is_refused(options, message):
    frame = dd.from_pandas(ONE_STEP.drop(columns="cutoff"), npartitions=3)
    with small_parts(), pytest.raises(InputError, match=message):
        forecast(frame, **options)

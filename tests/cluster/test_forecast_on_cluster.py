"""`forecast` on a real cluster of two worker processes."""

import dask.dataframe as dd
import plans
import pytest
from distributed import Client, LocalCluster
from in_parts import assert_same_results, ragged, small_parts

from parimutuel import InputError, forecast

pytestmark = pytest.mark.xdist_group("cluster")

SERIES, TOTALS = plans.sales(n_items=15, level=8)


@pytest.fixture(scope="module", autouse=True)
def _cluster():
    forecast(plans.backtest(SERIES))  # What is compiled here, the workers load from the disk.
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster):
        yield


def test_the_workers_give_the_same_plan():
    table = ragged(SERIES, step=2)
    options = {"future": plans.future(SERIES, 7), "totals": TOTALS, "interval": 80}
    with small_parts():
        result = forecast(dd.from_pandas(table, npartitions=4), **options)
    assert result.predictions.npartitions > 1
    assert_same_results(result, forecast(table, **options))


def test_a_fault_on_a_worker_names_its_cell():
    table = plans.backtest(SERIES).astype({"ETS": str})
    table.loc[2000, "ETS"] = "12 or so"
    with small_parts(), pytest.raises(InputError, match=r"partition \d, row .*'12 or so'"):
        forecast(dd.from_pandas(table, npartitions=4))

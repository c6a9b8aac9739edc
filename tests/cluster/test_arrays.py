"""Dask arrays of every chunking, faulty ones too, on Dask's own scheduler with no cluster."""

import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from markets import noisy_agents
from numpy.testing import assert_allclose, assert_array_equal

from parimutuel import Market, Utility, equilibrium, trades

beliefs, y = noisy_agents(0, 300)
beliefs[::7, 1] = np.nan
weight = np.random.default_rng(0).random(300) * (np.arange(300) >= 100)
features = np.random.default_rng(1).normal(size=(300, 2))
CHUNKS = {
    "one": -1,
    "rows": (100, -1, -1),
    "every axis": (170, 2, 1),
    "uneven": ((1, 0, 250, 49), -1, -1),
    "many": (16, -1, -1),
}


@pytest.fixture(autouse=True)
def _no_cluster():
    with dask.config.set(scheduler="synchronous"):
        yield


def spread(array, rows=100):
    return da.from_array(array, chunks=(rows, *array.shape[1:]))


def unreadable(shape):
    def fail(block):
        raise AssertionError("the array was read")

    return da.zeros(shape, chunks=(100, *shape[1:])).map_blocks(
        fail, meta=np.empty([0] * len(shape))
    )


@pytest.mark.parametrize("chunks", CHUNKS.values(), ids=CHUNKS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_prices_equal_the_local_ones(chunks, dtype):
    local, terms = beliefs.astype(dtype), {"eta": [0.5, 3, 8], "wealth": [1, 2, 3]}
    found = equilibrium(da.from_array(local, chunks), **terms)
    assert_array_equal(found.compute(), equilibrium(local, **terms), strict=True)


@pytest.mark.parametrize(
    "options",
    [{"eta": [1, 2, np.inf]}, {"solver": "tatonnement"}, {"utility": Utility(np.reciprocal)}],
)
def test_the_slow_solvers_take_dask_arrays(options):
    found = equilibrium(spread(beliefs[:3], 2), **options)
    assert_array_equal(found.compute(), equilibrium(beliefs[:3], **options))


@pytest.mark.parametrize("chunks", CHUNKS.values(), ids=CHUNKS)
@pytest.mark.parametrize("learn", ["batch", "online"])
def test_wealth_updates_in_any_chunking(chunks, learn):
    def wealth(*data):
        return Market(learn=learn, eta=2).fit(*data).partial_fit(*data).wealth_

    found = wealth(da.from_array(beliefs, chunks), spread(y, 70), spread(weight, 100))
    assert_allclose(found, wealth(beliefs, y, weight), rtol=1e-12)


@pytest.mark.parametrize(
    ("big", "small"),
    [(spread, np.asarray), (spread, lambda it: spread(it, 70)), (np.asarray, spread)],
)
def test_labels_weights_and_features_may_be_of_either_kind(big, small):
    labels = np.array(["ant", "bee", "cat"], object)[y]
    local = Market().fit(beliefs, labels, weight, features=features)
    data, extra = (big(beliefs), small(labels), small(weight)), {"features": small(features)}
    market = Market().fit(*data, **extra)
    expected = local.predict_proba(beliefs, features=features)
    assert_allclose(market.predict_proba(data[0], **extra), expected, atol=1e-6)
    assert_array_equal(market.predict(data[0], **extra), local.classes_[expected.argmax(axis=1)])
    expected = local.importance(beliefs, labels, weight, features=features)
    assert_allclose(market.importance(*data, **extra), expected, atol=1e-6)


def test_the_same_rows_are_sampled_from_many():
    many, labels = noisy_agents(1, 11_000)
    market = Market().fit(spread(many, (1, 2, 10_997)), labels)
    expected = Market().fit(many, labels).predict_proba(beliefs)
    assert_allclose(market.predict_proba(beliefs), expected, atol=1e-6)


def test_named_tables_stay_lazy_and_dismissed_agents_are_not_needed():
    local = dict(zip("abc", beliefs.swapaxes(0, 1), strict=True))
    named = {"a": spread(local["a"]), "b": da.from_array(local["b"], (70, 2)), "c": local["c"]}
    options = {"learn": "batch", "eta": 2, "max_agents": 2}
    market = Market(**options).fit(named, spread(y[:, None]))
    del named["c"]
    expected = Market(**options).fit(local, y).predict_proba(local)
    assert_allclose(market.predict_proba(named).compute(), expected, rtol=1e-12)


def test_masked_blocks_abstain():
    masked = da.ma.masked_array(spread(np.nan_to_num(beliefs, nan=1 / 3)), np.isnan(beliefs))
    assert_array_equal(equilibrium(masked).compute(), equilibrium(beliefs))


def test_no_rows_give_no_prices():
    assert equilibrium(spread(beliefs)[:0]).compute().shape == (0, 3)


def test_predictions_are_lazy():
    market, lazy = Market(learn="none"), unreadable((300, 3, 3))
    for price in (equilibrium, market.predict_proba, market.predict_log_proba, market.predict):
        assert price(lazy).chunks[0] == (100, 100, 100)
    assert market.predict_proba({"a": unreadable((300, 3))}).chunks == ((100, 100, 100), (3,))


def test_a_lazy_prediction_outlives_a_new_fit():
    market = Market(learn="batch", eta=2).fit(beliefs, y)
    lazy, expected = market.predict_proba(spread(beliefs)), market.predict_proba(beliefs)
    market.fit(beliefs, 2 - y)
    assert_array_equal(lazy.compute(), expected)


def test_joined_blocks_keep_within_the_chunk_size():
    with dask.config.set({"array.chunk-size": 2400}):
        prices = equilibrium(da.from_array(beliefs, (100, 1, 3)))
    assert prices.chunksize[0] * beliefs[0].nbytes <= 2400
    assert_array_equal(prices.compute(), equilibrium(beliefs))


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("beliefs", -1, "row 234, agent 0: .*negative"),
        ("y", np.nan, "label of row 234 is missing"),
        ("y", 7, "row 234 has the label 7"),
        ("sample_weight", -1, "-1.0 in row 234"),
        ("features", np.inf, "row 234: feature 0 is infinite"),
    ],
)
def test_errors_name_the_row_of_the_whole_array(name, value, message):
    data = {"beliefs": beliefs, "y": y, "sample_weight": weight, "features": features}
    data[name] = data[name].astype(float)
    data[name][234] = value
    with pytest.raises(ValueError, match=message):
        Market(classes=[0, 1, 2] if value == 7 else None).fit(
            **{key: spread(it, 100 if key == "beliefs" else 70) for key, it in data.items()}
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"beliefs": spread(beliefs)[spread(y) >= 0]}, "beliefs are unknown.*compute_chunk_sizes"),
        ({"y": spread(y)[spread(y) >= 0]}, "y are unknown"),
        ({"sample_weight": spread(weight)[spread(y) >= 0]}, "sample_weight are unknown"),
        ({"features": spread(features)[spread(y) >= 0]}, "features are unknown"),
        ({"y": dd.from_array(y)}, "y must be a Dask array.*to_dask_array"),
        ({"beliefs": {"a": dd.from_array(beliefs[:, 0])}}, "'a' must be a Dask array"),
        ({"beliefs": unreadable((300, 3, 3)) + 0j}, "real numbers"),
        ({"beliefs": unreadable((300, 3))}, r"shape \(rows, agents, classes\)"),
        ({"y": unreadable((300, 3))}, "one label a row"),
        ({"y": spread(y[:200])}, "300 rows and y 200"),
        ({"sample_weight": unreadable((200,))}, "there are 300 rows"),
        ({"sample_weight": da.zeros(300, chunks=100)}, "every sample_weight is zero"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(ValueError, match=message):
        Market().fit(**{"beliefs": spread(beliefs), "y": y} | change)


def test_what_takes_one_row_reads_no_dask_array():
    explain = Market(learn="none").explain
    for call, row in [(trades, unreadable((3, 3))), (explain, {"a": unreadable((300, 3))})]:
        with pytest.raises(ValueError, match="one row in memory"):
            call(row)


def test_local_work_never_imports_dask():
    code = """
import sys
from parimutuel import Market, equilibrium
Market(learn="none").fit({"a": equilibrium([[[0.5, 0.5]]])}, [1]).predict({"a": [[1, 0]]})
print("dask" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"

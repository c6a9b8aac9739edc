"""Making small tables go the way of large ones, and comparing the results."""

from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
import plans
import pytest
from numpy.testing import assert_allclose

_SMALL = {
    "combining.parts._ROUNDS_A_PART": 150,
    "combining.parts._LEAST_AT_A_TIME": 1,
    "workflows.forecast.MOST_IN_ONE_PART": 0,
    "workflows.forecasts.in_memory.MOST_IN_ONE_PART": 0,
    "workflows.forecasts.partitions._ROWS_A_PARTITION": 600,
}
_EXACT = ("rounds", "combination", "mean", "median", "last_truth", "experts", "benchmarks")
_EXACT += ("regret", "bound", "set_aside", "measures", "intervals", "gains", "regret_in_score")


@contextmanager
def small_parts():
    with ExitStack() as stack:
        for name, value in _SMALL.items():
            stack.enter_context(mock.patch(f"parimutuel.{name}", value))
        yield


def ragged(series, step=None):
    """With gaps, wild cells, a model that joins, and series that start late or have other dates."""
    table = plans.backtest(series, step=step)
    random = np.random.default_rng(0)
    table = table[random.random(len(table)) > 0.05].reset_index(drop=True)
    is_late = table.unique_id.str.startswith("item1/") & (table.cutoff < table.cutoff.median())
    table = table[~is_late & ((table.unique_id != "shop1") | (table.cutoff.dt.day % 2 == 0))].copy()
    table.loc[table.cutoff == table.cutoff.min(), "Theta"] = np.nan
    table.loc[table.unique_id < "item2", "Naive"] = np.nan
    for column, value in [("ETS", np.nan), ("y", np.nan), ("ETS", -9999), ("y", 1e7)]:
        table.loc[table.sample(6, random_state=random).index, column] = value
    return table


def assert_same_results(result, expected):
    frame = result.predictions
    frame = frame.compute() if hasattr(frame, "compute") else frame
    assert list(frame) == list(expected.predictions)
    numbers = list(expected.predictions.select_dtypes("float"))
    keys = [name for name in frame if name not in numbers]
    ours, theirs = (own.sort_values(keys) for own in (frame, expected.predictions))
    assert (
        ours[keys].astype(str).to_numpy().tolist() == theirs[keys].astype(str).to_numpy().tolist()
    )
    assert_allclose(ours[numbers], theirs[numbers], rtol=1e-8, atol=1e-8)
    for key in _EXACT:
        _assert_close(result.summary.get(key), expected.summary.get(key), key)
    by_key = [{str(own["key"]): own for own in it.summary["series"]} for it in (result, expected)]
    _assert_close(*by_key, "series")


def _assert_close(ours, theirs, key):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        ours, theirs = [ours[key] for key in theirs], list(theirs.values())
    if isinstance(theirs, list):
        for pair in zip(ours, theirs, strict=True):
            _assert_close(*pair, key)
    elif not isinstance(theirs, float):
        assert ours == theirs, key
    else:
        assert ours == pytest.approx(theirs, rel=1e-7, abs=1e-9), key

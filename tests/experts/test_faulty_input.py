"""Bad input gets an error that names the cause, and changes no state."""

import numpy as np
import pandas as pd
import pytest
from experts.tables import LEVELS, ONE_WORKER, SETUPS, make_table

from parimutuel import Aggregator

pytestmark = ONE_WORKER

PAIR, ROWS = {"a": 1.0, "b": 2.0}, [[1.0, 2.0]] * 3


def assert_refused(aggregator, call, message, folder, error=ValueError):
    aggregator.save(folder / "before")
    with pytest.raises(error, match=message):
        call(aggregator)
    aggregator.save(folder / "after")
    assert (folder / "after").read_text() == (folder / "before").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": "best"}, "rule must be one of"),
        ({"loss": "own"}, "loss must be one of"),
        ({"loss": "pinball"}, "needs the forecasts' levels"),
        ({"loss": "pinball", "quantiles": [0.9, 0.1]}, "rising levels"),
        ({"loss": "pinball", "quantiles": [10, 90]}, "between 0 and 1"),
        ({"quantiles": [0.5]}, "quantiles are for"),
        ({"classes": [0, 1]}, "classes are for"),
        ({"loss": "log", "classes": ["a"]}, "two or more"),
        ({"loss": "log", "classes": ["a", "a"]}, "must not repeat"),
        ({"loss": "log", "classes": {"a", "b"}}, "classes must be a list"),
        ({"loss": "log", "bounds": (0, 1)}, "not of probabilities"),
        ({"bounds": (1, 1)}, "rising pair"),
        ({"bounds": (0, np.inf)}, "finite"),
        ({"experts": "ab"}, "experts must be a list"),
        ({"experts": 3}, "experts must be a list"),
        ({"experts": ["a", "a"]}, "names that differ"),
        ({"experts": []}, "names that differ"),
        ({"pool": "no"}, "pool must be True or False"),
        ({"rule": "hedge", "learning_rate": 0}, "learning_rate must be in"),
        ({"rule": "hedge", "gradient": True, "randomized": True}, "no gradient"),
        ({"rule": "wsu", "learning_rate": 0.6}, "at most 0.5"),
        ({"rule": "fixed-share", "tax": 0}, "first round's winner"),
        ({"rule": "market", "loss": "log", "eta": np.inf}, "eta must be in"),
        ({"rule": "ridge", "experts": range(2001)}, "limit is 2,000"),
    ],
)
def test_bad_options_are_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        Aggregator(**options)


def test_options_stay_as_they_were_given():
    names = ["a", "b"]
    aggregator = Aggregator(rule="mlpol", experts=names)
    names.append("c")
    with pytest.raises(AttributeError, match="rule cannot be changed"):
        aggregator.rule = "boa"
    assert repr(aggregator) == "Aggregator(rule='mlpol', experts=['a', 'b'])"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda it: it.update({"a": 1, "b": np.inf}, 1), "expert 'b': inf"),
        (lambda it: it.issue({"a": 1, "new": 1e200}, key=1), r"expert 'new': 1e\+200"),
        (lambda it: it.update({"a": 1, "new": 2}, np.inf, series="new"), "the truth inf"),
        (lambda it: it.update({"a": "high"}, 1), "must be real numbers"),
        (lambda it: it.update(PAIR, "high"), "y must be real numbers"),
        (lambda it: it.update(PAIR, [1, 2]), "y has shape"),
        (lambda it: it.update([1, 2, 3], 1), "3 forecasts for 2 experts"),
        (lambda it: it.update([[1, 2], [3, 4]], 1), r"must have shape \(\)"),
        (lambda it: it.update({"a": [1, 2], "b": 3}, 1), "regular array"),
        (lambda it: it.update(5, 1), "one round's forecasts"),
        (lambda it: it.update(PAIR, 1, series=np.nan), "has a missing value"),
        (lambda it: it.issue(PAIR, key="open"), "already open"),
        (lambda it: it.issue(PAIR, key=("a", pd.NaT)), "could not be settled"),
        (lambda it: it.settle("open", -np.inf), "the truth -inf"),
        (lambda it: it.run([1, 2], [1, 2]), r"shape \(rounds, experts\)"),
        (lambda it: it.run(ROWS, [1, 2]), "3 rounds, but y"),
        (lambda it: it.run(ROWS, [np.inf, 2, 3], time=[3, 2, 1]), "round 0: the truth inf"),
        (lambda it: it.run({"a": [1, 2], "b": [1]}, [1, 2]), "of one shape"),
        (lambda it: it.run(pd.DataFrame(ROWS, columns=["a", "a"]), [1, 2, 3]), "must differ"),
        (lambda it: it.run(pd.DataFrame({"a": pd.to_datetime(["2024"])}), [1]), "real numbers"),
        (lambda it: it.run(ROWS, [1, 2, 3], delay=-1), "delay must be"),
        (lambda it: it.run(ROWS, [1, 2, 3], time=[1, 2]), "time has shape"),
        (lambda it: it.run(ROWS, [1, 2, 3], time=[1, None, 2]), "time is missing in round 1"),
        (lambda it: it.run(ROWS, [1, 2, 3], time=["01/02/2024"] * 3), "ISO 8601"),
        (lambda it: it.run(ROWS, [1, 2, 3], known_at=[1, 2, 3]), "needs time"),
        (lambda it: it.run(ROWS, [1, 2, 3], time=[1, 2, 3], known_at=["2024"] * 3), "both be"),
        (
            lambda it: it.run(ROWS, [1, 2, 3], time=[3, 1, 2], known_at=[None, 4, 4]),
            "known_at is missing in round 0",
        ),
        (lambda it: it.run(ROWS, [1, 2, 3], series=["a"]), "series has 1"),
        (lambda it: it.run(ROWS, [1, 2, 3], series=["a", None, "a"]), "missing in round 1"),
        (
            lambda it: it.run(ROWS, [1, 2, 3], series=pd.DataFrame({"k": 1, "h": [1, 1, np.nan]})),
            "series is missing in round 2",
        ),
    ],
)
def test_bad_rounds(call, message, tmp_path):
    aggregator = Aggregator(rule="mlpol", pool=True)
    aggregator.update(PAIR, 1.8)
    aggregator.issue(PAIR, key="open")
    assert_refused(aggregator, call, message, tmp_path)


@pytest.mark.parametrize(
    ("options", "forecasts", "y", "message"),
    [
        ({"loss": "percentage"}, [1, 2], 0, "0 has no percentage error"),
        ({"loss": "percentage"}, [1e10, 2], 1e-300, "has no percentage error"),
        ({"rule": "aggregating"}, [0.5, 7], 1, r"outside the bounds \(0, 1\); pass bounds"),
        ({"rule": "wsu", "bounds": (0, 5)}, [1, 2], 6, "the truth 6.0 is outside"),
        ({"loss": "log"}, [0.5, 40], 1, "40.0 is not a probability"),
        ({"loss": "log"}, [0.5, 0.4], 0.5, "not one of the classes 0, 1"),
        ({"loss": "log"}, [0.5, 0.4], "rain", "name them with classes="),
        ({"loss": "log"}, [[0.5, 0.1]], 1, "sum to 0.6"),
        ({"loss": "log"}, [[0.5, np.nan]], 1, "partly missing"),
        ({"loss": "log", "classes": [1, 2, 3]}, [0.5], 1, "for 2 classes"),
        ({"loss": "pinball", "quantiles": LEVELS}, [[1, 2, np.nan]], 1, "give every quantile"),
        ({"loss": "pinball", "quantiles": LEVELS}, [[1, 2]], 1, "must be 2 rising levels"),
        ({}, [[1, 2]], 1, "the square loss takes one"),
    ],
)
def test_rounds_that_the_loss_cannot_take(options, forecasts, y, message, tmp_path):
    aggregator = Aggregator(**{"rule": "mlpol"} | options)
    assert_refused(aggregator, lambda it: it.update(forecasts, y), message, tmp_path)
    assert_refused(aggregator, lambda it: it.run([forecasts], [y]), message, tmp_path)


def test_unknown_keys_series_and_names(tmp_path):
    aggregator = Aggregator(rule="mlpol")
    aggregator.issue([1, 2], key="once", series="east")
    aggregator.settle("once", None)
    assert_refused(
        aggregator, lambda it: it.settle("once", 1), "no round is open", tmp_path, KeyError
    )
    assert_refused(aggregator, lambda it: it.weights("west"), "only 'east'", tmp_path, KeyError)
    assert_refused(aggregator, lambda it: it.update(PAIR, 1), "had no names", tmp_path)


@pytest.mark.parametrize("name", ["auto", "auto-log", "auto-pinball"])
def test_the_callers_arrays_are_neither_changed_nor_kept(name):
    forecasts, y = make_table(**SETUPS[name])
    reused, fresh = Aggregator(**SETUPS[name]), Aggregator(**SETUPS[name])
    forecasts.flags.writeable = y.flags.writeable = False
    buffer = forecasts[0].copy()
    np.asarray(reused.issue(buffer, key=0))[...] = 0
    buffer[:] = forecasts[1]
    reused.settle(0, y[0])
    fresh.update(forecasts[0], y[0])
    assert reused.run(forecasts, y).loss == fresh.run(np.asfortranarray(forecasts), y).loss

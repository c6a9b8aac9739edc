"""Files saved by any release open in every later one; damaged or newer ones are refused.

The files in `tests/saved` and `tests/experts/saved` are never to be written again.
"""

import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from experts.tables import ONE_WORKER, SETUPS
from numpy.testing import assert_allclose

from parimutuel import Aggregator, Market
from parimutuel.core.state import load_state, save_state

pytestmark = ONE_WORKER

FIRST = Path(__file__).parents[1] / "saved" / "aggregator-v1.json"
EACH_RULE = Path(__file__).parent / "saved"


def test_the_first_releases_file_goes_on_much_as_it_did():
    aggregator = Aggregator.load(FIRST)
    assert (aggregator.rule, aggregator.experts_) == ("auto", ["gam", "ar", "gbm"])
    assert aggregator.open_keys_ == [datetime.date(2026, 1, 31)]
    assert aggregator.predict({"gam": 52, "ar": 55, "gbm": 47}) == pytest.approx(50.73, abs=0.5)
    aggregator.settle(datetime.date(2026, 1, 31), 51)
    run = aggregator.run(
        {"gam": [52, 50, 49], "ar": [55, 54, 53], "new": [47, 51, 45]}, [51, 49, 50]
    )
    assert_allclose(run.forecasts, [54.06, 52.01, 49.39], atol=1)


def carry_on(aggregator):
    """Settle the open round, and forecast two more."""
    aggregator.settle("open", 1)
    advice = np.array([[0.2, 0.7, 0.4], [0.9, 0.5, 0.6]])
    if aggregator.loss != "square":
        advice = np.stack([advice / 4, advice / 2, 1 - 0.75 * advice], axis=2)
    return aggregator.run(advice, [0, 1]).forecasts[-1]


@pytest.mark.parametrize("name", [name for name, it in SETUPS.items() if "rule" in it])
def test_each_rules_file_gives_its_forecasts(name):
    """`auto` is redesigned since; see `test_migration.py`."""
    expected = json.loads((EACH_RULE / "forecasts.json").read_text())[name]
    assert_allclose(carry_on(Aggregator.load(EACH_RULE / f"{name}-v1.json")), expected, rtol=1e-9)


def test_keys_names_and_options_keep_their_types(tmp_path):
    keys = [
        7,
        "7",
        ("east", 2),
        pd.Timestamp("2026-01-01", tz="UTC"),
        np.datetime64("2026-01"),
        None,
    ]
    aggregator = Aggregator(rule="mlpol", loss="pinball", quantiles=np.array([0.1, 0.9]), pool=True)
    for key in keys:
        aggregator.issue({1: [0, 1], ("a", 2): [2, 3]}, key=key, series=key)
    aggregator.save(tmp_path / "state.json")
    loaded = Aggregator.load(tmp_path / "state.json")
    assert (repr(loaded), loaded.experts_) == (repr(aggregator), [1, ("a", 2)])
    for key in keys:
        loaded.settle(key, 5)
        assert loaded.weights(key).tolist() == [[0, 0], [1, 1]]


def test_a_save_that_fails_leaves_the_last_one(tmp_path):
    aggregator = Aggregator.load(FIRST)
    aggregator.save(path := tmp_path / "state.json")
    aggregator.issue([1, 2, 3], key=object())
    with pytest.raises(TypeError, match="cannot save"):
        aggregator.save(path)
    assert len(Aggregator.load(path).open_keys_) == 1


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:500], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: text.replace("gam", "gum"), "do not match their checksum"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "newer parimutuel"),
    ],
)
def test_a_spoilt_file_is_refused(spoil, message, tmp_path):
    (path := tmp_path / "state.json").write_text(spoil(FIRST.read_text()))
    with pytest.raises(ValueError, match=message):
        Aggregator.load(path)


def test_a_file_of_another_kind_is_refused():
    with pytest.raises(ValueError, match=r"but a parimutuel\.Aggregator"):
        Market.load(FIRST)


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["design"], 1000, "newer parimutuel's form of the rule 'auto'"),
        (["design"], 0, "damaged"),
        (["options", "rule"], "future", "newer parimutuel's form of the rule 'future'"),
        (["options", "future"], 1, "upgrade"),
        (["options", "rule"], "mlpol", "does not fit its rule"),
        (["desk", "n_experts"], 4, "does not fit its rule"),
        (["desk", "names"], ["gam"], "does not fit its rule"),
        (["desk", "n_learners"], 2, "does not fit its rule"),
        (["desk", "learners"], {None: [5]}, "does not fit its rule"),
        (["desk", "totals"], np.zeros((1, 3)), "does not fit its rule"),
        (["desk"], {"shape": ()}, "damaged"),
        (["open", 0, 1], 9, "does not fit its rule"),
        (["open", 0, 2], np.zeros((3, 8)), "does not fit its rule"),
        (["open", 0, 3], np.zeros(2), "does not fit its rule"),
    ],
)
def test_a_whole_file_that_this_release_cannot_use_is_refused(place, value, message, tmp_path):
    part = state = load_state(FIRST, "Aggregator", dict)
    for step in place[:-1]:
        part = part[step]
    part[place[-1]] = value
    save_state(tmp_path / "state.json", "Aggregator", state)
    with pytest.raises(ValueError, match=message):
        Aggregator.load(tmp_path / "state.json")

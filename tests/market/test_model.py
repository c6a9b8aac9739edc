"""`Market` as an object: labels, names, options, saving and loading."""

import datetime
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from markets import BELIEFS, WEALTH, noisy_agents
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from parimutuel import Market, equilibrium

SAVED = Path(__file__).parents[1] / "saved"
beliefs, y = noisy_agents(0, 60)
named = dict(zip("abc", beliefs.swapaxes(0, 1), strict=True))
LABELS = {
    "text": ["zebra", "ant", "Ému"],
    "numbers": [7, -1, 2**40],
    "fractions": [0.5, 1.5, 0.25],
    "mixed": [1, "1", 2.5],
    "tuples": [(1, "a"), (0, "b"), (1, "c")],
    "bytes": [b"x", b"y", b"z"],
    "dates": [datetime.date(2020, 1, day) for day in (3, 1, 2)],
    "days": np.array(["2020-01-03", "2020-01-01", "2020-01-02"], "datetime64[D]"),
    "nanoseconds": np.array(["2020-01-03", "2020-01-01", "2020-01-02"], "datetime64[ns]"),
    "durations": np.array([3, 1, 2], "timedelta64[h]"),
    "index": pd.Index(["b", "a", "c"]),
}


def reloaded(market, folder):
    market.save(folder / "market.json")
    return Market.load(folder / "market.json")


@pytest.mark.parametrize("classes", LABELS.values(), ids=LABELS)
def test_labels_of_any_type_are_learned_predicted_and_saved(classes, tmp_path):
    plain = Market(learn="batch", eta=2).fit(beliefs, y)
    market = Market(learn="batch", eta=2, classes=classes).fit(beliefs, [classes[k] for k in y])
    for it in (market, reloaded(market, tmp_path)):
        assert_array_equal(it.wealth_, plain.wealth_)
        assert list(it.predict(beliefs)) == [classes[k] for k in plain.predict(beliefs)]


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pd.Categorical, pl.Series])
def test_classes_default_to_the_sorted_labels(column):
    market = Market(learn="batch", eta=2).fit(beliefs, column(["abc"[k] for k in y]))
    assert market.classes_.tolist() == ["a", "b", "c"]
    assert_array_equal(market.wealth_, Market(learn="batch", eta=2).fit(beliefs, y).wealth_)


def test_positions_may_skip_a_class_but_names_may_not():
    assert Market().fit(beliefs[:2], [0, 2]).classes_.tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="classes="):
        Market().fit(beliefs[:2], ["a", "c"])


@pytest.mark.parametrize("method", ["fit", "partial_fit", "importance"])
@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0, None, 1], "row 1 is missing"),
        ([0, 1, 5], "row 2 has the label 5"),
        ([0, 1], "3 rows and y 2"),
        (None, "one label a row"),
    ],
)
def test_faulty_labels(method, labels, message):
    market = Market(classes=[0, 1, 2]).partial_fit(beliefs, y)
    with pytest.raises(ValueError, match=message):
        getattr(market, method)(beliefs[:3], labels)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_agents_and_classes_are_matched_by_name(frame):
    def table(agent, order):
        return frame({str(k): named[agent][:, k] for k in order})

    market = Market().fit({"a": table("a", [2, 0, 1]), "b": table("b", [0, 1, 2])}, y)
    found = market.predict_proba({"b": table("b", [1, 2, 0]), "a": table("a", [0, 2, 1])})
    expected = Market().fit(beliefs[:, :2], y).predict_proba(beliefs[:, :2])
    assert_allclose(found, expected[:, market.classes_], rtol=1e-6)


def test_a_series_of_options_is_matched_by_name_also_once_saved(tmp_path):
    market = Market(learn="none", wealth=pd.Series({"c": 3, "b": 1, "a": 0})).fit(named, y)
    assert_allclose(market.wealth_, [0, 0.25, 0.75])
    assert_allclose(reloaded(market, tmp_path).fit(named, y).wealth_, [0, 0.25, 0.75])


def test_unknown_and_absent_agents_are_refused():
    market = Market().fit(named, y)
    with pytest.raises(ValueError, match="no agent 'd'"):
        market.predict(named | {"d": named["a"]})
    with pytest.raises(ValueError, match="'c' are missing"):
        market.predict({"a": named["a"], "b": named["b"]})
    with pytest.raises(ValueError, match="2 agents and 3 classes"):
        market.predict(beliefs[:, :2])


def test_an_exponential_agent_is_needed_even_without_wealth():
    market = Market(learn="none", wealth=[1, 1, 0], eta=[1, 1, np.inf]).fit(named, y)
    with pytest.raises(ValueError, match="'c' are missing"):
        market.predict({"a": named["a"], "b": named["b"]})


def test_an_exponential_agent_left_alone_has_all_the_wealth():
    market = Market(learn="none", wealth=[0, 0, 1], eta=[np.inf, 1, 1], max_agents=1)
    assert_array_equal(market.fit(beliefs, y).wealth_, [1, 0, 0])
    assert_allclose(market.predict_proba(beliefs), beliefs[:, 0], atol=1e-9)


@pytest.mark.parametrize(("learn", "message"), [("bach", "one of"), ("online", "exponential")])
def test_partial_fit_checks_an_option_set_since_the_fit(learn, message):
    market = Market(learn="none", eta=[1, 2, np.inf]).fit(beliefs, y).set_params(learn=learn)
    with pytest.raises(ValueError, match=message):
        market.partial_fit(beliefs, y)


def test_only_a_market_that_learns_needs_a_fit(tmp_path):
    options = {"wealth": WEALTH, "eta": [1, 4, np.inf]}
    found = Market(learn="none", **options).predict_proba([BELIEFS])
    assert_allclose(found, equilibrium([BELIEFS], **options), rtol=1e-9)
    with pytest.raises(NotFittedError):
        Market().predict([BELIEFS])
    with pytest.raises(NotFittedError):
        Market().save(tmp_path / "market.json")
    with pytest.raises(AttributeError, match="not fitted"):
        _ = Market().wealth_


def test_options_can_be_cloned_set_and_shown():
    market = clone(Market(learn="batch", n_epochs=3)).set_params(eta=2)
    assert repr(market) == "Market(learn='batch', eta=2, n_epochs=3)"
    with pytest.raises(ValueError, match="no option 'speed'"):
        market.set_params(speed=1)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_agents": 2},
        {"learn": "online", "random_state": np.random.RandomState(0), "stake": np.float32(0.5)},
        {"learn": "batch", "wealth": {"a": 1, "b": 0, "c": 2}, "classes": range(3)},
        {"learn": "none", "eta": pd.Series([1, 2, np.inf])},
    ],
)
def test_a_saved_or_pickled_market_resumes_exactly(options, tmp_path):
    extra = {} if "learn" in options else {"features": beliefs[:, 0]}
    market = Market(**options).fit(named, y, **extra)
    copies = [reloaded(market, tmp_path), pickle.loads(pickle.dumps(market))]
    expected = market.partial_fit(named, y, **extra).predict_proba(named, **extra)
    for copy in copies:
        assert copy.agent_names_ == ["a", "b", "c"]
        copy.partial_fit(named, y, **extra)
        assert_array_equal(copy.predict_proba(named, **extra), expected)


def test_a_file_of_the_first_format_keeps_its_predictions():
    market = Market.load(SAVED / "market-v1.json")
    rows = {"left": [[0.8, 0.15, 0.05]] * 2, "right": [[0.1, 0.3, 0.6]] * 2}
    assert market.classes_.tolist() == ["ant", "bee", "cat"]
    expected = [[0.831027904, 0.133250428, 0.035721668], [0.136414047, 0.335701403, 0.52788455]]
    assert_allclose(market.predict_proba(rows, features=[[-1, 0], [1, 0]]), expected, rtol=1e-7)


def test_damaged_and_newer_files_are_refused(tmp_path):
    path = tmp_path / "market.json"
    Market().fit(beliefs, y).save(path)
    text = path.read_text()
    for changed, message in [
        (text[:-40], "damaged"),
        (text.replace('"n_skipped": 0', '"n_skipped": 1'), "checksum"),
        (json.dumps(json.loads(text) | {"version": 99}), "newer parimutuel"),
    ]:
        path.write_text(changed)
        with pytest.raises(ValueError, match=rf"market\.json.*{message}"):
            Market.load(path)

"""A data frame of features is matched by its columns' names."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from parimutuel import Market

random = np.random.default_rng(0)
FEATURES = pd.DataFrame(random.normal(size=(300, 3)), columns=["region", "age", "size"])
Y = random.integers(2, size=300)
# The first agent knows the truth in one region, and the second in the other.
KNOWS = np.c_[FEATURES.region > 0, FEATURES.region <= 0]
BELIEFS = 0.1 + 0.8 * np.eye(2)[np.where(KNOWS, Y[:, None], random.integers(2, size=(300, 2)))]
MUDDLED = FEATURES[["size", "age", "region"]].assign(remark="none")


def fit(features=FEATURES):
    return Market().fit(BELIEFS, Y, features=features)


def predict(market, features):
    return market.predict_proba(BELIEFS, features=features)


@pytest.fixture(scope="module")
def market():
    return fit()


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_the_order_of_columns_and_further_columns_do_not_matter(market, frame):
    expected = predict(market, FEATURES.to_numpy())
    assert np.abs(predict(market, FEATURES.to_numpy()[:, ::-1]) - expected).max() > 0.5
    assert_allclose(predict(market, frame(MUDDLED)), expected)
    assert_allclose(predict(fit(frame(FEATURES)), MUDDLED), expected)


def test_every_method_matches_by_name(market):
    for row in (MUDDLED.iloc[7], MUDDLED.iloc[[7]], FEATURES.to_numpy()[7]):
        explained = market.explain(BELIEFS[7], features=row)
        assert_allclose(explained.prediction, predict(market, FEATURES)[7])
    both = FEATURES, MUDDLED
    assert_array_equal(*(market.importance(BELIEFS, Y, features=it) for it in both))
    assert_array_equal(*(fit().partial_fit(BELIEFS, Y, features=it).wealth_ for it in both))


def test_the_names_are_saved_and_pickled(market, tmp_path):
    market.save(tmp_path / "market.json")
    for loaded in (Market.load(tmp_path / "market.json"), pickle.loads(pickle.dumps(market))):
        assert_array_equal(predict(loaded, MUDDLED), predict(market, FEATURES))


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (FEATURES.rename(columns={"age": "Age"}), "no column 'age', .* it has 'region', 'Age'"),
        (FEATURES[["age"]], "no column 'region', 'size'"),
        (FEATURES[["age", "region", "size", "age"]], "more than one column named 'age'"),
    ],
)
def test_columns_that_cannot_be_matched_are_named(market, features, message):
    with pytest.raises(ValueError, match=message):
        predict(market, features)


@pytest.mark.parametrize("columns", [None, ["x", "x", "y"]])
def test_a_fit_without_usable_names_goes_by_position(market, columns):
    refitted = fit().fit(BELIEFS, Y, features=pd.DataFrame(FEATURES.to_numpy(), columns=columns))
    renamed = FEATURES.set_axis(["size", "age", "region"], axis=1)
    assert_array_equal(predict(refitted, renamed), predict(market, FEATURES))

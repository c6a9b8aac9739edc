"""Experts are matched by name, and may sleep, join and retire."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from experts.tables import LEVELS, ONE_WORKER, SETUPS, each_setup, make_table
from numpy.testing import assert_allclose, assert_array_equal

from parimutuel import Aggregator
from parimutuel.experts.rules import RULES

pytestmark = ONE_WORKER

NAMES = ["a", "b", "c", "d"]


def awake(advice):
    return {name: it for name, it in zip(NAMES, advice, strict=True) if not np.isnan(it).all()}


@each_setup
def test_sleepers_get_no_weight_and_a_round_with_nobody_harms_nothing(options):
    forecasts, y = make_table(1, **options, asleep=0.2)
    forecasts[[0, 17, 18]] = np.nan
    asleep = np.isnan(forecasts.reshape(60, 4, -1)[..., 0])
    run, empty = Aggregator(**options).run(forecasts, y), asleep.all(axis=1)
    assert run.n_missing == empty.sum()
    assert np.isnan(run.forecasts[empty]).all()
    assert not run.weights[asleep & ~empty[:, None]].any()
    assert_allclose(run.weights[~empty].sum(axis=1), 1)
    without = Aggregator(**options).run(forecasts[~empty], y[~empty])
    assert_array_equal(run.weights[~empty], without.weights)
    if not options.get("randomized"):  # Draws go by the round's number.
        assert_array_equal(run.forecasts[~empty], without.forecasts)
        assert (run.loss, run.regret) == (without.loss, without.regret)


@each_setup
def test_one_who_joins_is_one_who_slept_even_with_rounds_open(options, tmp_path):
    forecasts, y = make_table(2, **options)
    forecasts[:10, 2], forecasts[:25, 3], forecasts[40:, 0], forecasts[30] = [np.nan] * 4
    run = Aggregator(**options).run(forecasts, y, delay=3)
    joins = RULES[options.get("rule", "auto")].joins
    service = Aggregator(**options, experts=None if joins else NAMES)
    for t, advice in enumerate(forecasts):
        assert_allclose(service.issue(awake(advice), key=t), run.forecasts[t], atol=1e-9)
        if t == 25:
            service.save(tmp_path / "state.json")
            service = Aggregator.load(tmp_path / "state.json")
        if t >= 3:
            service.settle(t - 3, y[t - 3])
    assert service.experts_ == NAMES
    assert service.open_keys_ == [57, 58, 59]


@pytest.mark.parametrize("name", ["mlpol", "aggregating", "market", "regret-matching"])
def test_the_bound_covers_those_who_join(name):
    forecasts, y = make_table(3, **SETUPS[name])
    forecasts[:30, 3] = np.nan
    run, service = Aggregator(**SETUPS[name]).run(forecasts, y), Aggregator(**SETUPS[name])
    for advice, truth in zip(forecasts, y, strict=True):
        service.update(awake(advice), truth)
    assert (service.regret_, service.bound_) == pytest.approx((run.regret, run.bound))


def test_an_expert_who_never_attends_is_not_regretted():
    run = Aggregator().run([[0, 2, np.nan]], [1])
    assert run.regret == -1


def test_tables_are_matched_by_name_whatever_their_type():
    forecasts, y = make_table(4, asleep=0.1)
    expected = Aggregator().run(forecasts, y).forecasts
    frame = pd.DataFrame(forecasts, columns=NAMES)
    backwards = frame[NAMES[::-1]][30:]
    for rest in (
        backwards,
        backwards.astype("Float64"),
        backwards.to_dict("list"),
        pl.from_pandas(backwards),
        np.ma.masked_invalid(forecasts[30:]),
    ):
        aggregator = Aggregator()
        assert aggregator.run(frame[:30], pd.Series(y[:30], dtype="Float64")).experts == NAMES
        assert aggregator.predict(backwards.iloc[0]) == expected[30]
        assert_array_equal(aggregator.run(rest, y[30:]).forecasts, expected[30:])


def test_predicting_changes_nothing():
    aggregator = Aggregator()
    assert aggregator.predict({"a": 1, "b": 3}) == 2
    assert not hasattr(aggregator, "experts_")
    aggregator.update({"c": 1}, 1)
    aggregator.predict({"a": 1, "b": 3}, series="new")
    assert aggregator.experts_ == ["c"]


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, [np.nan] * 3])
def test_one_gap_puts_a_vector_to_sleep(gap):
    aggregator = Aggregator(rule="mlpol", loss="pinball", quantiles=LEVELS)
    assert_array_equal(aggregator.predict({"a": gap, "b": [1, 2, 3]}), [1, 2, 3])
    assert_array_equal(aggregator.predict([gap, [1, 2, 3]]), [1, 2, 3])
    aggregator.update({"a": [0, 1, 2]}, 1)
    assert_array_equal(aggregator.predict({"a": gap}), [np.nan] * 3, strict=True)


@pytest.mark.parametrize("blank", [{}, {"a": None}])
@pytest.mark.parametrize("name", ["mlpol", "mlpol-log", "mlpol-pinball"])
def test_a_service_may_start_with_a_round_that_nobody_attends(name, blank, tmp_path):
    forecasts, y = make_table(5, **SETUPS[name])
    service = Aggregator(**SETUPS[name])
    service.update(blank, y[0])
    assert np.isnan(service.predict(blank)).all()
    assert np.isnan(service.issue(blank, key="blank")).all()
    service.save(tmp_path / "state.json")
    service = Aggregator.load(tmp_path / "state.json")
    service.update(awake(forecasts[0]), y[0])
    service.settle("blank", y[0])
    expected = Aggregator(**SETUPS[name]).run(forecasts, y).forecasts[1]
    assert_allclose(service.predict(awake(forecasts[1])), expected)


def test_classes_may_be_words():
    forecasts, y = make_table(6, "log")
    expected = Aggregator(**SETUPS["mlpol-log"]).run(forecasts, y).forecasts
    named = Aggregator(**SETUPS["mlpol-log"], classes=["home", "draw", "away"])
    assert_array_equal(
        named.run(forecasts, np.take(named.classes, y.astype(int))).forecasts, expected
    )
    inferred = Aggregator(**SETUPS["mlpol-log"]).run(
        forecasts, np.take(["x", "y", "z"], y.astype(int))
    )
    assert_array_equal(inferred.forecasts, expected)

"""What the earlier designs of `auto` saved goes on under today's, and loses nothing."""

import pickle

import numpy as np
import pytest
from experts.tables import ONE_WORKER, at_most, loss_of
from numpy.testing import assert_allclose, assert_array_equal
from release.objects import CASES, NAMES, by_name, rounds_for
from release.recorded import entries

from parimutuel import Aggregator
from parimutuel.core.state import load_state
from parimutuel.experts.loop import ACCOUNTS, REGRET, SETTLED
from parimutuel.experts.rules.auto.state import Memory

pytestmark = ONE_WORKER


def has_open_rounds(name):
    return name.startswith("rule-auto") and not name.endswith(("unused", "panel"))


each_file = entries("numbers", only=has_open_rounds)


def opened(saved, name):
    """The aggregator, and its file as it was written."""
    path = saved / f"{name}.json"
    return CASES[name].load(path), load_state(path, "Aggregator", dict)


@each_file
def test_the_books_are_as_they_were(saved, name, released):
    aggregator, state = opened(saved, name)
    old, now = state["desk"], aggregator._learners
    assert aggregator.experts_ == NAMES
    assert aggregator.open_keys_ == ["first", ("second", 2)]
    assert now.n_issued == old["n_issued"]
    assert now.by_series.keys() == old["learners"].keys()
    assert len(now.busy) == len(old["busy"])
    for series, pool in old["learners"].items():
        places = now.by_series[series]
        assert_array_equal(now.each[places, :ACCOUNTS], old["each"][pool, :ACCOUNTS])
        assert_array_equal(now.totals[places, :ACCOUNTS], old["totals"][pool, :ACCOUNTS])


@each_file
def test_the_anchor_has_learned_what_mlpol_has(saved, name, released):
    aggregator, state = opened(saved, name)
    now, width = aggregator._learners, aggregator._learners.problem.width
    # Before it in the second design: the screen's four rows, and skill's two.
    first_row = ACCOUNTS + (6 if state["design"] == 2 else 0)
    for series, (then, *_) in state["desk"]["learners"].items():
        place = now.by_series[series][0]
        memory = Memory(now.each[place, ACCOUNTS:], now.totals[place, ACCOUNTS:], width)
        regrets = state["desk"]["each"][then, first_row : first_row + 2]
        assert regrets.any()
        assert_array_equal(memory.records.regrets.each, regrets)


@entries("numbers", only=lambda name: has_open_rounds(name) and "own" not in name)
def test_an_open_round_is_scored_by_the_forecast_that_was_given(saved, name, released):
    aggregator, state = opened(saved, name)
    table, y = rounds_for(aggregator)
    width = aggregator._learners.problem.width
    given = state["open"][0][3][2 : 2 + width]
    before = aggregator._learners.each[:, REGRET].sum(axis=0)
    aggregator.settle("first", y[20])
    ours = loss_of(aggregator.loss, given if width > 1 else given[0], y[20])
    expected = before + ours - loss_of(aggregator.loss, table[20], y[20])
    assert_allclose(aggregator._learners.each[:, REGRET].sum(axis=0), expected)
    assert aggregator._learners.totals[:, SETTLED].sum() == 21


@each_file
def test_the_guarantee_still_holds(saved, name, released):
    aggregator, _ = opened(saved, name)
    table, y = rounds_for(aggregator)
    aggregator.settle(("second", 2), None)
    aggregator.settle("first", y[20])
    for t in range(22, 48):
        aggregator.update(by_name(table, t), y[t], series="east")
        assert at_most(aggregator.regret_, aggregator.bound_)


@each_file
def test_a_new_series_starts_from_what_was_learned(saved, name, released):
    aggregator, _ = opened(saved, name)
    table, y = rounds_for(aggregator)
    run = aggregator.run(by_name(table, slice(22, 23)), y[22:23], series=["new"])
    weights = run.weights.reshape(len(NAMES), -1).mean(axis=1)
    assert weights[0] > 1.5 * weights[-1]  # The first expert was the best, and the last the worst.


@entries("numbers", only=lambda name: name == "rule-auto")
def test_it_is_saved_again_in_todays_design(saved, name, released, tmp_path):
    Aggregator().save(tmp_path / "new.json")
    pickle.loads((saved / f"{name}.pickle").read_bytes()).save(tmp_path / "old.json")
    new, old = (load_state(tmp_path / it, "Aggregator", dict) for it in ("new.json", "old.json"))
    assert old["design"] == new["design"]
    assert np.isfinite(old["desk"]["totals"]).all()


@pytest.mark.parametrize("rule", ["auto", "mlpol"])
def test_what_is_saved_today_is_not_migrated(rule):
    aggregator = Aggregator(rule=rule)
    aggregator.run([[1, 2], [2, 4], [3, 5]], [1, 2, 3])
    assert pickle.loads(pickle.dumps(aggregator)).predict([1, 2]) == aggregator.predict([1, 2])

"""A user's function as the loss."""

import math
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from experts.tables import ONE_WORKER, make_table
from numpy.testing import assert_allclose

from parimutuel import Aggregator, oracle

pytestmark = ONE_WORKER


@dataclass
class Lopsided:
    """Falling short costs more. Being a dataclass, it has no hash."""

    factor: float

    def __call__(self, forecast, truth):
        return (forecast - truth) ** 2 * (self.factor if forecast < truth else 1)


def qlike(forecast, truth):
    return truth / forecast - math.log(truth / forecast) - 1


@pytest.mark.parametrize("rule", ["mlpol", "boa", "hedge", "adahedge", "fixed-share"])
def test_the_square_loss_written_out_gives_the_same(rule):
    forecasts, y = make_table(asleep=0.1)
    own, usual = (
        Aggregator(rule=rule, loss=it).run(forecasts, y) for it in (Lopsided(1), "square")
    )
    assert_allclose(own.forecasts, usual.forecasts, atol=1e-7)
    assert (own.loss, own.regret, own.bound) == pytest.approx(
        (usual.loss, usual.regret, usual.bound)
    )
    assert "if the loss is convex" in own.guarantee


def test_auto_learns_what_the_loss_asks_for():
    y = np.random.default_rng(0).normal(size=500)
    forecasts, loss = np.tile([-3.0, 3.0], (500, 1)), Lopsided(20)
    run, best = Aggregator(loss=loss).run(forecasts, y), oracle(forecasts, y, loss=loss)
    assert run.forecasts[250:].mean() == pytest.approx(best.forecasts[0], abs=0.25)
    assert best.forecasts[0] > 1
    assert run.loss == pytest.approx(np.mean(list(map(loss, run.forecasts, y))))


def test_a_loss_is_not_asked_about_numbers_outside_its_domain():
    aggregator = Aggregator(loss=qlike)
    aggregator.run(*make_table())
    assert aggregator.weights().sum() == pytest.approx(1)
    bounded = Aggregator(rule="mlpol", loss=qlike, bounds=(1e-9, 100))
    assert bounded.run([[1e-6, 2e-6]] * 2, [50, 50]).forecasts[1] == 2e-6


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        (lambda: 1 / 0, ZeroDivisionError, "division"),
        (lambda: math.nan, ValueError, "for 13.0 is nan"),
    ],
)
def test_a_loss_that_fails_is_reported_and_changes_nothing(fault, error, message):
    aggregator = Aggregator(loss=lambda x, y: fault() if y == 13 else abs(x - y))
    aggregator.run(*make_table())
    aggregator.issue([1, 2, 3, 4], key="open")
    before = aggregator.predict([1, 2, 3, 4]), aggregator.regret_
    for call in (
        lambda: aggregator.update([1, 2, 3, 4], 13),
        lambda: aggregator.settle("open", 13),
        lambda: aggregator.run([[1, 2, 3, 4]] * 2, [1, 13]),
        lambda: oracle([[1, 2]], [13], loss=aggregator.loss),
    ):
        with pytest.raises(error, match=message):
            call()
    assert (aggregator.predict([1, 2, 3, 4]), aggregator.regret_) == before
    assert aggregator.open_keys_ == ["open"]


def test_the_loss_is_pickled_but_must_be_passed_to_load(tmp_path):
    forecasts, y = make_table()
    aggregator = Aggregator(loss=Lopsided(3))
    aggregator.run(forecasts, y)
    aggregator.save(path := tmp_path / "state.json")
    copies = pickle.loads(pickle.dumps(aggregator)), Aggregator.load(path, loss=Lopsided(3))
    expected = aggregator.run(forecasts, y).loss
    del aggregator
    assert [it.run(forecasts, y).loss for it in copies] == [expected] * 2
    with pytest.raises(ValueError, match="pass that function again"):
        Aggregator.load(path)
    Aggregator().save(path)
    with pytest.raises(ValueError, match="saved with the square loss"):
        Aggregator.load(path, loss=qlike)

"""What `auto` does for quantiles: waves, intervals that hold, and counts."""

import numpy as np
import pytest
from experts.tables import LEVELS, ONE_WORKER, grid, loss_of
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm, poisson

from parimutuel import Aggregator
from parimutuel.experts.rules.auto.corrections import WAVES
from parimutuel.experts.rules.auto.settings import RESPONSE
from parimutuel.experts.rules.auto.state import Memo

pytestmark = ONE_WORKER

SHAPE = norm.ppf(LEVELS)
PAIR = np.array([[99.5], [100.5]]) + 10 * SHAPE
SHARE_OF_WAVES = 160 / 177  # Its prior odds, over all the corrections'.


def new(**options):
    return Aggregator(loss="pinball", quantiles=LEVELS, **options)


def covers(forecasts, y):
    return ((forecasts[:, 0] <= y) & (y <= forecasts[:, -1])).mean()


def test_before_any_truth_only_the_tails_are_widened():
    stretch = 1 + SHARE_OF_WAVES * np.expm1(RESPONSE.tails * 0.8**4)
    assert_allclose(new().predict(PAIR), 100 + 10 * SHAPE * stretch)


def test_a_surprise_on_other_series_moves_a_new_one_by_its_formula():
    """The experts change sides from series to series, so that neither comes to lead."""
    aggregator, n_series = new(), 40
    sides = np.resize([0, 1], n_series)
    tables = np.array([PAIR, PAIR[::-1]])[sides]
    aggregator.run(tables, np.full(n_series, 110.25), **grid(1, n_series))
    error = 10.25 / (np.abs(10 * SHAPE).mean() + 0.5)
    surprise = error * n_series / (n_series + 1)
    shift = RESPONSE.surprise * surprise * 10.25 / error
    moved = aggregator.predict(PAIR, series="new")[1] - 100
    issued = aggregator._learners.issue(PAIR.T, aggregator._learners.n_learners)[1]
    ruling = Memo(issued.rows, issued.values[2 + len(LEVELS) :], len(LEVELS)).corrections
    assert ruling.forecasts[WAVES, 1] - 100 == pytest.approx(shift)
    assert moved > 0.75 * shift
    # On its own series, the lag takes some of that back.
    assert aggregator.predict(PAIR, series=0)[1] - 100 < 0.7 * moved


@pytest.mark.parametrize("width", [0.4, 1, 2.5])
@pytest.mark.parametrize("delay", [0, 4])
def test_intervals_come_to_hold_whatever_the_experts_say(width, delay):
    rng = np.random.default_rng(0)
    y = rng.standard_t(5, 6000)
    forecasts = rng.normal(0, 0.1, (6000, 4, 1)) + width * SHAPE
    run = new().run(forecasts, y, **grid(300, 20), delay=delay)
    assert covers(run.forecasts[4000:], y[4000:]) == pytest.approx(0.8, abs=0.03)


def test_sound_experts_on_steady_series_are_not_harmed():
    rng = np.random.default_rng(0)
    y = rng.normal(100, 1, 4000)
    forecasts = rng.normal(100, 0.2, (4000, 5, 1)) + SHAPE
    ours = new().run(forecasts, y, **grid(100, 40)).loss
    assert ours < 1.01 * loss_of("pinball", np.median(forecasts, axis=1), y).mean()


def sparse_sales(unit):
    """One expert is right, and the other is a little high, and never says 0."""
    rng = np.random.default_rng(0)
    right = np.tile(poisson.ppf(LEVELS, 0.5), (300, 1))
    high = right + rng.uniform(0.05, 0.6, (300, 1))
    return unit * np.stack([right, high], axis=1), unit * rng.poisson(0.5, 300)


@pytest.mark.parametrize("unit", [1, 0.37])
def test_a_small_weight_does_not_lift_a_bound_off_zero(unit):
    forecasts, y = sparse_sales(unit)
    run = new().run(forecasts, y)
    assert_array_equal(run.forecasts[10:, 0], 0)
    assert covers(run.forecasts, y) > 0.75
    assert run.regret <= run.bound


def test_the_quantiles_of_counts_are_whole_until_a_truth_is_not():
    forecasts, y = sparse_sales(1.0)
    y[200] = 0.5
    is_whole = (new().run(forecasts, y).forecasts % 1 == 0).all(axis=1)
    assert is_whole[30:201].all()
    assert not is_whole[201:].any()


def test_a_run_of_zeros_does_not_make_small_shares_whole():
    forecasts = np.tile([[0.001, 0.002, 0.004], [0.002, 0.003, 0.005]], (20, 1, 1))
    assert (new().run(forecasts, np.zeros(20)).forecasts[:, -1] > 0).all()


def test_a_share_is_not_rounded_because_other_series_or_a_steady_rate_were_whole():
    aggregator = new()
    for _ in range(8):
        aggregator.update(PAIR, 100.0, series="rate")
    assert aggregator.predict(PAIR / 100 - 0.85, series="share")[1] == pytest.approx(0.15, abs=0.02)
    assert aggregator.predict(PAIR / 100 + 99.3, series="rate")[1] == pytest.approx(100.3, abs=0.1)


def test_truths_of_zero_do_not_forbid_a_frost():
    aggregator = new()
    for truth in (3.0, 1.0, 0.0, 0.0, 2.0, 0.0, 1.0, 0.0, 0.0):
        aggregator.update(truth + np.array([[-0.2], [0.2]]) + SHAPE, truth)
    assert aggregator.predict(np.array([[-4.2], [-3.8]]) + SHAPE)[-1] < 0


def test_rounding_keeps_to_the_bounds():
    rng = np.random.default_rng(0)
    forecasts = rng.uniform(0, 0.1, (40, 2, 1)) + np.array([0.5, 2, 3.4])
    run = new(bounds=(0.5, 3.5)).run(forecasts, rng.integers(1, 4, 40))
    assert 0.5 <= run.forecasts.min() <= run.forecasts.max() <= 3.5


def test_crossed_quantiles_give_what_sorted_ones_do():
    rng = np.random.default_rng(0)
    forecasts, y = rng.normal(size=(80, 3, 3)), rng.normal(size=80)
    given = forecasts.copy()
    assert_array_equal(
        new().run(forecasts, y).forecasts, new().run(np.sort(forecasts), y).forecasts
    )
    assert_array_equal(forecasts, given)


def test_a_lone_expert_is_passed_on_as_it_is():
    forecasts, y = sparse_sales(1.0)
    assert_array_equal(new().run(forecasts[:, 1:], y).forecasts, forecasts[:, 1])

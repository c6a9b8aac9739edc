"""A wild number costs `auto` about what an empty cell would, and a real surprise is followed."""

import numpy as np
import pytest
from experts.tables import LEVELS, ONE_WORKER, loss_of
from numpy.testing import assert_allclose, assert_array_equal

from parimutuel import Aggregator

pytestmark = ONE_WORKER

T = 160
SPOILERS = {"sentinel": lambda x: 0 * x - 999, "typo": lambda x: 1000 * x}
SPOILERS["huge"] = lambda x: 0 * x + 1e300
each_spoiler = pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
each_loss = pytest.mark.parametrize("loss", ["square", "absolute", "pinball"])


def load(loss="square", n_experts=3):
    rng = np.random.default_rng(0)
    y = 60_000 + 5000 * np.sin(np.arange(T) / 8) + rng.normal(0, 1000, T)
    forecasts = y[:, None] + rng.normal(0, np.linspace(500, 2000, n_experts), (T, n_experts))
    return (forecasts[..., None] + [-1000, 0, 1000] if loss == "pinball" else forecasts), y


def run(forecasts, y, loss="square", **timing):
    levels = LEVELS if loss == "pinball" else None
    return Aggregator(loss=loss, quantiles=levels).run(forecasts, y, **timing)


def changed(values, where, spoil):
    """With those cells spoilt, and with them empty."""
    spoilt, empty = values.copy(), values.copy()
    spoilt[where], empty[where] = spoil(values[where]), np.nan
    return spoilt, empty


@each_loss
@each_spoiler
@pytest.mark.parametrize(
    "where", [np.s_[0, 0], np.s_[20, 0], np.s_[T - 1, 2], np.s_[:, 1], np.s_[50:, 0]], ids=str
)
def test_a_wild_forecast_is_an_empty_cell(loss, spoil, where):
    forecasts, y = load(loss)
    spoilt, empty = (run(it, y, loss) for it in changed(forecasts, where, spoil))
    expected = np.zeros((T, 3), bool)
    expected[where] = True
    assert_array_equal(spoilt.wild_forecasts, expected)
    assert not spoilt.weights[expected].any()
    assert spoilt.loss == pytest.approx(empty.loss, rel=0.01)
    assert not spoilt.wild_truths.any()


def test_an_expert_who_keeps_being_wild_has_no_weight_until_it_is_sound_again():
    forecasts, y = load()
    forecasts[50:100, 0] *= 1000
    aggregator = Aggregator()
    aggregator.run(forecasts[:100], y[:100])
    assert aggregator.weights()[0] == 0
    aggregator.run(forecasts[100:110], y[100:110])
    assert aggregator.weights()[0] > 0.5


def test_one_wild_quantile_sets_the_whole_forecast_aside():
    forecasts, y = load("pinball")
    forecasts[30, 1, 2] *= 1000
    assert np.argwhere(run(forecasts, y, "pinball").wild_forecasts).tolist() == [[30, 1]]


@pytest.mark.parametrize("start", [0, 40])
@pytest.mark.parametrize("expert", [0, 1])
def test_of_two_experts_the_right_one_is_kept(start, expert):
    forecasts, y = load(n_experts=2)
    forecasts[start:, expert] *= 1000
    if start:
        forecasts[start - 5, 1 - expert] = np.nan  # So the sound one has less experience.
    assert np.abs(run(forecasts, y).forecasts - y).max() < 10_000


def test_a_wild_expert_who_was_first_and_alone_does_not_outvote_those_who_join():
    forecasts, y = load("pinball")
    forecasts[:, 0] *= [0, 1000, 10_000]
    forecasts[0, 1:] = np.nan
    assert run(forecasts, y, "pinball").wild_forecasts[1:, 0].all()


@pytest.mark.parametrize("n_newcomers", [1, 30])
def test_newcomers_in_another_unit_cannot_outvote_the_rest(n_newcomers):
    forecasts, y = load()
    newcomers = 1000 * load(n_experts=n_newcomers)[0]
    newcomers[:40] = np.nan
    flooded = run(np.hstack([forecasts, newcomers]), y, delay=2)
    assert flooded.loss == pytest.approx(run(forecasts, y, delay=2).loss, rel=0.01)
    assert flooded.wild_forecasts[40:, 3:].all()


@pytest.mark.parametrize("start", [0, 40])
def test_a_majority_that_changes_its_unit_costs_one_round(start):
    forecasts, y = load()
    spoilt, empty = (
        loss_of("square", run(it, y).forecasts, y)[start + 1 :].mean()
        for it in changed(forecasts, np.s_[start:, 1:], SPOILERS["typo"])
    )
    assert spoilt < 1.2 * empty


@each_loss
@each_spoiler
@pytest.mark.parametrize("where", [[0], [20], [20, 90]], ids=str)
def test_a_wild_truth_is_an_empty_cell(loss, spoil, where):
    forecasts, y = load(loss)
    spoilt, empty = (run(forecasts, it, loss) for it in changed(y, where, spoil))
    assert np.flatnonzero(spoilt.wild_truths).tolist() == where
    assert_allclose(spoilt.forecasts, empty.forecasts)
    assert spoilt.regret <= spoilt.bound


def test_a_truth_between_the_crowd_and_a_bold_planner_is_not_wild():
    forecasts, y = with_promotions(0, lift=1)
    forecasts[50, -1], y[50] = 310, 240
    assert not run(forecasts, y).wild_truths.any()


@pytest.mark.parametrize("rate", [0.05, 1, 20])
def test_counts_are_not_wild_by_chance_even_before_any_error_is_known(rate):
    rng = np.random.default_rng(0)
    y = rng.poisson(rate * rng.gamma(4, 1 / 4, 3000)).astype(float)
    forecasts = rate * rng.normal(1, 0.02, (3000, 3))
    forecasts[:, 0] = np.roll(y, 1)
    series, time = np.divmod(np.arange(3000), 30)
    result = run(forecasts, y, time=time // 10, series=series)
    assert not result.wild_truths.any()
    assert not result.wild_forecasts.any()


def test_a_sentinel_does_not_confirm_itself():
    forecasts, y = load()
    y[20:23] = -999
    assert np.flatnonzero(run(forecasts, y).wild_truths).tolist() == [20, 21, 22]


def test_a_jump_that_all_foresee_is_not_wild():
    forecasts, y = load()
    forecasts[80:], y[80:] = 100 * forecasts[80:], 100 * y[80:]
    result = run(forecasts, y)
    assert not result.wild_forecasts.any()
    assert not result.wild_truths.any()
    assert_allclose(result.forecasts, y, rtol=0.1)


def test_a_jump_that_none_foresee_is_learnt_once_the_next_truth_confirms_it():
    forecasts, y = load()
    y[60:] += 100_000
    result = run(forecasts, y)
    assert np.flatnonzero(result.wild_truths).tolist() == [60]
    assert np.abs(result.forecasts - y)[120:].mean() < 30_000


@pytest.mark.parametrize("start", [0, 80])
def test_a_jump_that_one_foresees_is_followed_from_the_next_round(start):
    forecasts, y = load(n_experts=5)
    forecasts[start:, 0], y[start:] = 10 * forecasts[start:, 0], 10 * y[start:]
    result = run(forecasts, y)
    assert_allclose(result.forecasts[start + 1 :], y[start + 1 :], rtol=0.05)
    assert not result.wild_truths.any()
    assert result.regret <= result.bound


def test_a_lone_expert_who_foresees_spikes_comes_to_lead():
    forecasts, y = load(n_experts=5)
    spikes = np.arange(15, T, 15)
    forecasts[spikes, 2] += 600_000
    y[spikes] += 600_000
    result = run(forecasts, y)
    assert np.argwhere(result.wild_forecasts).tolist() == [[15, 2]]
    assert_allclose(result.forecasts[spikes[3:]], y[spikes[3:]], rtol=0.1)


def with_promotions(seed, lift=5.0):
    """Only the last expert knows of them."""
    rng = np.random.default_rng(seed)
    y = rng.normal(100, 4, T)
    forecasts = rng.normal(100, 3, (T, 4))
    weeks = np.arange(12 + 3 * seed, T, 14)
    y[weeks] *= lift
    forecasts[weeks, -1] *= lift
    return forecasts, y


@pytest.mark.parametrize("lift", [0.4, 1.5, 3, 6])
@pytest.mark.parametrize("seed", range(3))
def test_a_planner_who_alone_foresees_promotions_is_followed_as_mlpol_follows_it(seed, lift):
    forecasts, y = with_promotions(seed, lift)
    result = run(forecasts, y)
    assert not result.wild_forecasts.any()
    assert result.loss < 1.02 * Aggregator(rule="mlpol").run(forecasts, y).loss


def test_a_planner_who_was_right_on_one_product_is_believed_on_the_next():
    products = [with_promotions(seed) for seed in range(4)]
    forecasts, y = (np.concatenate(parts) for parts in zip(*products, strict=True))
    series, time = np.divmod(np.arange(len(y)), T)
    result = run(forecasts, y, time=time, series=series)
    later = (y > 300) & (time > 14)
    assert_allclose(result.forecasts[later], y[later], rtol=0.25)


@pytest.mark.parametrize("value", [999, 1000, -999])
def test_a_code_or_a_slipped_decimal_point_is_no_promotion(value):
    forecasts, y = with_promotions(0, lift=1)
    level = 2 if value == 999 else 1
    forecasts, y = level * forecasts, level * y
    forecasts[50, -1] = value
    assert np.argwhere(run(forecasts, y).wild_forecasts).tolist() == [[50, 3]]


def test_a_planner_who_was_right_and_then_keeps_slipping_is_soon_disbelieved():
    forecasts, y = with_promotions(0, lift=1)
    forecasts[[20, 40], -1] *= 3
    y[[20, 40]] *= 3
    typos = np.arange(60, T, 10)
    forecasts[typos, -1] *= 7
    assert_allclose(run(forecasts, y).forecasts[typos[2:]], 100, rtol=0.25)


@pytest.mark.parametrize("lift", [0, 12])
def test_a_closure_or_a_huge_promotion_is_wild_only_the_first_time(lift):
    forecasts, y = with_promotions(1, lift)
    weeks = np.arange(15, T, 14)
    result = run(forecasts, y)
    assert np.argwhere(result.wild_forecasts).tolist() == [[15, 3]]
    assert not result.wild_truths.any()
    assert_allclose(result.forecasts[weeks[2:]], y[weeks[2:]], rtol=0.2, atol=15)


@pytest.mark.parametrize("loss", ["square", "absolute"])
def test_however_messy_the_table_someone_is_kept(loss):
    forecasts = [[1, 0], [0, 1], [100, 0.5], [0, 1], [-999, 300], [1, 101]]
    assert np.isfinite(run(forecasts, [101, 1, 1, 0, 1, 101], loss).forecasts).all()
    rng = np.random.default_rng(0)
    for _ in range(2000):
        table = rng.choice([0, 1, 0.5, 100, 101, 300, -999], (8, 3))
        assert np.isfinite(run(table[:, :2], table[:, 2], loss).forecasts).all()


def test_with_nothing_else_a_number_too_large_for_the_loss_gives_no_forecast():
    result = run([[1e300, np.nan], [1, 2]], [1, 1])
    assert (result.n_missing, result.forecasts[1]) == (1, 1.5)


@pytest.mark.parametrize(("options", "value"), [({}, np.inf), ({"bounds": (0, 9)}, 10)])
def test_infinity_and_the_users_bounds_are_still_refused(options, value):
    with pytest.raises(ValueError, match="round 1, expert 0"):
        Aggregator(**options).run([[1, 2], [value, 2]], [1, 1])
    with pytest.raises(ValueError, match="round 1: the truth"):
        Aggregator(**options).run([[1, 2], [1, 2]], [1, value])


def test_a_service_sets_aside_what_a_table_does(tmp_path):
    forecasts, y = (it[:30] for it in load())
    forecasts[5, 0], forecasts[9, 1], y[12], y[15] = -999, 1e300, -999, 1e300
    service = Aggregator()
    for t, expected in enumerate(run(forecasts, y, delay=1).forecasts):
        assert service.issue(forecasts[t], key=t) == expected
        if t:
            service.settle(t - 1, y[t - 1])
        service.save(tmp_path / "state.json")
        service = Aggregator.load(tmp_path / "state.json")


def test_other_rules_set_nothing_aside():
    forecasts, y = load()
    forecasts[20, 0] *= 1000
    result = Aggregator(rule="mlpol").run(forecasts, y)
    assert_array_equal(result.wild_forecasts, np.zeros((T, 3), bool), strict=True)
    assert_array_equal(result.wild_truths, np.zeros(T, bool), strict=True)

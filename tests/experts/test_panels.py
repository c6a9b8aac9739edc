"""`auto` on many series: what it learns across them, and what must not matter."""

import numpy as np
import pytest
from experts import plain_auto
from experts.tables import LEVELS, ONE_WORKER, SETUPS, at_most, grid, loss_of, make_table
from numpy.testing import assert_allclose, assert_array_equal

from parimutuel import Aggregator

pytestmark = ONE_WORKER

KINDS = {name: SETUPS[name] for name in ("auto", "auto-pinball", "auto-log")}
each_kind = pytest.mark.parametrize(
    "options", [*KINDS.values(), {"loss": "absolute"}], ids=[*KINDS, "absolute"]
)


def test_it_matches_its_formulas():
    rng = np.random.default_rng(0)
    y = rng.normal(size=150).cumsum() - 100
    forecasts = y[:, None] + rng.normal([2, 1, 0.5, 1], [0.7, 1, 2, 3], (150, 4))
    expected = plain_auto.forecasts_of(forecasts, y)
    assert_allclose(Aggregator().run(forecasts, y).forecasts, expected, rtol=1e-10)


@each_kind
@pytest.mark.parametrize("rule", ["auto", "weighted-median"])
@pytest.mark.parametrize("shared", [False, True])
def test_the_order_of_experts_and_of_series_does_not_matter(options, rule, shared):
    forecasts, y = make_table(1, **options, n_rounds=240, n_experts=6, asleep=0.2)
    if options.get("loss") != "log":
        forecasts = forecasts.round(1)  # Ties.
        forecasts[50::7, 2] *= 1000
        y[100:103] = -999, 999, 500
    timing, rng = grid(30, 8), np.random.default_rng(0)
    timing["known_at"] = timing["time"] + timing["series"] % 3
    rows, columns = np.lexsort([rng.random(240), timing["time"]]), rng.permutation(6)
    usual = Aggregator(**options, rule=rule, shared=shared).run(forecasts, y, **timing)
    other = Aggregator(**options, rule=rule, shared=shared).run(
        forecasts[rows][:, columns], y[rows], **{name: it[rows] for name, it in timing.items()}
    )
    assert_allclose(other.forecasts, usual.forecasts[rows], rtol=1e-8, atol=1e-9)
    assert_allclose(other.weights, usual.weights[rows][:, columns], atol=1e-8)
    assert_array_equal(other.wild_forecasts, usual.wild_forecasts[rows][:, columns])
    assert_array_equal(other.wild_truths, usual.wild_truths[rows])


@pytest.mark.parametrize("name", ["auto", "auto-pinball"])
def test_each_series_may_have_its_own_unit(name):
    forecasts, y = make_table(2, **SETUPS[name], n_rounds=120, asleep=0.1)
    timing = grid(30, 4)
    units = np.array([1, 1e9, 1e-9, 7])[timing["series"]]
    usual = Aggregator(**SETUPS[name]).run(forecasts, y, **timing)
    scaled = Aggregator(**SETUPS[name]).run((forecasts.T * units).T, y * units, **timing)
    assert_allclose(scaled.forecasts.T / units, usual.forecasts.T, atol=1e-8)


def test_a_new_series_starts_from_what_the_others_taught():
    rng = np.random.default_rng(0)
    y, aggregator = rng.normal(size=300), Aggregator()
    aggregator.run(y[:, None] + rng.normal(0, [0.2, 1, 1, 1], (300, 4)), y, **grid(3, 100))
    assert aggregator.predict([1, 2, 3, 4], series="new") < 1.5 < Aggregator().predict([1, 2, 3, 4])


@pytest.mark.parametrize("loss", ["square", "absolute"])
def test_series_that_differ_are_learnt_apart_unless_they_share(loss):
    rng, timing = np.random.default_rng(0), grid(150, 3)
    y = rng.normal(size=450)
    noise = np.where(np.eye(3)[timing["series"]], 0.1, 1)
    forecasts = y[:, None] + rng.normal(0, noise)
    apart, shared = Aggregator(loss=loss), Aggregator(loss=loss, shared=True)
    assert apart.run(forecasts, y, **timing).loss < 0.5 * shared.run(forecasts, y, **timing).loss
    assert all(apart.weights(it)[it] > 0.8 for it in range(3))
    assert_array_equal(shared.weights(0), shared.weights(1))


@pytest.mark.parametrize("name", ["auto", "auto-pinball"])
def test_a_bias_that_all_share_is_corrected_beyond_their_range(name):
    rng = np.random.default_rng(0)
    y = rng.normal(50, 10, 400)
    forecasts = y[:, None] + rng.normal(5, 1, (400, 4))
    if name == "auto-pinball":
        forecasts = forecasts[..., None] + [-0.5, 0, 0.5]
    run = Aggregator(**SETUPS[name]).run(forecasts, y)
    assert np.abs(run.forecasts.T - y)[..., 200:].mean() < 1.5


def test_quantiles_that_are_too_narrow_are_widened():
    rng = np.random.default_rng(0)
    forecasts = rng.normal(0, 0.1, (1500, 3, 1)) + np.array([-0.4, 0, 0.4])
    run = Aggregator(**SETUPS["auto-pinball"]).run(forecasts, rng.normal(size=1500))
    low, _, high = run.forecasts[1000:].mean(axis=0)
    assert 2 * 0.8 < high - low < 2 * 1.28  # Twice as wide as given, and no wider than is right.


def test_probabilities_that_are_too_timid_are_sharpened():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, 1500)
    y = rng.random(1500) < 1 / (1 + np.exp(-logits))
    timid = 1 / (1 + np.exp(rng.normal(-logits[:, None] / 3, 0.1, (1500, 3))))
    auto, mlpol = (Aggregator(rule=it, loss="log").run(timid, y * 1) for it in ("auto", "mlpol"))
    assert auto.loss < 0.87 * mlpol.loss


def test_a_correction_keeps_to_the_bounds_and_keeps_counts_from_going_negative():
    rng = np.random.default_rng(0)
    level = rng.uniform(0, 10, 300)
    forecasts, y = level[:, None] + rng.uniform(0, 0.5, (300, 3)), (level - 3).clip(0)
    assert Aggregator().run(forecasts - 1, y - 1).forecasts.min() < -1.1
    assert Aggregator().run(forecasts, y).forecasts.min() >= 0
    assert Aggregator(bounds=(-1, 10)).run(forecasts - 1, y - 1).forecasts.min() >= -1


@each_kind
@pytest.mark.parametrize("jitter", [0, 0.01])
def test_many_copies_of_a_bad_expert_cost_little(options, jitter):
    forecasts, y = make_table(3, **options, n_rounds=400)
    rng = np.random.default_rng(0)
    bad = np.roll(forecasts[:, [0] * 40], 7, axis=0)
    bad = bad * rng.uniform(1 - jitter, 1 + jitter, bad.shape)
    if options.get("loss") == "log":
        bad /= bad.sum(axis=2, keepdims=True)
    clean, flooded = (
        loss_of(options.get("loss", "square"), Aggregator(**options).run(it, y).forecasts, y)
        for it in (forecasts, np.concatenate([forecasts, bad], axis=1))
    )
    settled = np.r_[20:200, 260:400]  # The best expert turns into the worst in round 200.
    # A lone series stays near ML-Poly until it is surely ahead, and noisy copies triple that loss.
    is_held_back = jitter and not options
    assert flooded[settled].mean() < (1.5 if is_held_back else 1.25) * clean[settled].mean()


@pytest.mark.parametrize("loss", ["square", "absolute"])
def test_an_opponent_cannot_push_it_far_behind_mlpol(loss):
    """Truth sides with ML-Poly, in any range that the forecasts allow; the guard must give way."""
    rng = np.random.default_rng(0)
    auto, mlpol = Aggregator(loss=loss), Aggregator(rule="mlpol", loss=loss)
    ours, theirs = [], []
    for advice in rng.uniform(-1, 1, (600, 5)):
        x, anchor = auto.predict(advice), mlpol.predict(advice)
        y = anchor + np.sign(anchor - x) * rng.uniform(0, 0.5)
        ours.append(loss_of(loss, x, y))
        theirs.append(loss_of(loss, anchor, y))
        for it in (auto, mlpol):
            it.update(advice, y)
    ours, theirs = np.array(ours), np.array(theirs)
    assert at_most(np.cumsum(ours - 1.005 * theirs), 7 * np.maximum.accumulate(ours - theirs))
    assert auto.regret_ <= auto.bound_


@pytest.mark.parametrize("loss", ["square", "absolute"])
@pytest.mark.parametrize("seed", range(10))
def test_a_lone_series_never_trails_mlpol_by_much(loss, seed):
    """One expert is far the best, so every other blend is a loss."""
    rng = np.random.default_rng(seed)
    y = rng.standard_t(5, 400).cumsum()
    forecasts = y[:, None] + rng.standard_t(5, (400, 5)) * [1, 3, 3, 4, 8]
    auto, mlpol = (Aggregator(rule=it, loss=loss).run(forecasts, y) for it in ("auto", "mlpol"))
    assert auto.loss < 1.01 * mlpol.loss


def test_a_bad_first_round_does_not_tie_a_lone_series_to_mlpol():
    rng = np.random.default_rng(0)
    y = rng.normal(50, 1, 200)
    forecasts = y[:, None] + rng.normal(3, 0.5, (200, 5))
    forecasts[0] = y[0] + np.array([-30, -30.5, -29.5, 40, 50])  # Their mean is right.
    run = Aggregator(loss="absolute").run(forecasts, y)
    assert np.abs(run.forecasts - y)[150:].mean() < 1.5


def test_a_crowd_that_joins_a_lone_series_is_not_left_to_mlpol():
    rng = np.random.default_rng(0)
    y = rng.normal(50, 5, 60)
    forecasts = y[:, None] + rng.normal(0, [1, 1, 4], (60, 3))
    crowd = forecasts[:, [2] * 12] + rng.normal(0, 0.2, (60, 12))
    crowd[:45] = np.nan
    flooded = np.hstack([forecasts, crowd])
    auto, mlpol = (Aggregator(rule=it).run(flooded, y).forecasts for it in ("auto", "mlpol"))
    assert np.mean((auto - y)[45:] ** 2) < 0.8 * np.mean((mlpol - y)[45:] ** 2)


def test_one_bad_date_of_many_rounds_does_not_hand_over_to_mlpol():
    rng = np.random.default_rng(0)
    forecasts = np.tile([0.0, 1, 2, 3, 10], (150, 1)) + rng.normal(0, 0.01, (150, 5))
    time = np.arange(150) // 50
    run = Aggregator(loss="absolute", shared=True).run(forecasts, np.where(time, 2, 5), time=time)
    assert (run.weights[50] > 0).all()


@pytest.mark.parametrize("n_experts", [1, 4, 5, 230])
def test_the_median_is_numpys(n_experts):
    forecasts, y = make_table(4, "pinball", n_experts=n_experts)
    forecasts = forecasts.round(1)
    forecasts[::3, 1:3] = np.nan
    run = Aggregator(rule="median", loss="pinball", quantiles=LEVELS).run(forecasts, y)
    assert_allclose(run.forecasts, np.nanmedian(forecasts, axis=1), atol=1e-12)
    assert_allclose(run.weights.sum(axis=1), 1)
    assert run.bound is None


def test_the_median_of_probabilities_sums_to_one():
    forecasts, y = make_table(5, "log")
    forecasts[0] = np.eye(3)[[0, 1, 2, 2]]
    medians = np.median(forecasts, axis=1)
    run = Aggregator(rule="median", loss="brier").run(forecasts, y)
    assert_allclose(run.forecasts, medians / medians.sum(axis=1, keepdims=True), atol=1e-9)


def test_the_weighted_median_minimises_the_weighted_distance():
    forecasts, y = make_table(6, n_experts=7)
    run = Aggregator(rule="weighted-median", loss="absolute").run(forecasts, y)
    losses = np.abs(forecasts - y[:, None])
    weights = (1 + np.cumsum(losses / losses.mean(axis=1, keepdims=True), axis=0)) ** -4.0
    for x, w, forecast in zip(forecasts[1:], weights, run.forecasts[1:], strict=False):
        assert forecast == x[np.argmin(np.abs(x[:, None] - x) @ w)]

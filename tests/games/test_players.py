"""Players keep their bounds against any opponent, and against each other near an equilibrium."""

import pickle

import numpy as np
import pytest
from numpy import log, sqrt
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from parimutuel import Player, solve_game

pytestmark = pytest.mark.xdist_group("experts")

T = 400
LIMITS = {"hedge": lambda n: sqrt(T * log(n)), "regret-matching": lambda n: sqrt(T * n)}


@pytest.mark.parametrize("rule", LIMITS)
@pytest.mark.parametrize("seed", range(4))
def test_the_gap_in_self_play_is_the_mean_regret(rule, seed):
    rng = np.random.default_rng(seed)
    game = rng.normal(size=(n := rng.integers(2, 12), m := rng.integers(2, 12)))
    row = Player(n, rule=rule, bounds=(game.min(), game.max()))
    column = Player(m, rule=rule, bounds=(-game.max(), -game.min()))
    for _ in range(T):
        p, q = row.strategy, column.strategy
        row.update(game @ q)
        column.update(-p @ game)
    upper, lower = (row.average_strategy @ game).max(), (game @ column.average_strategy).min()
    assert upper - lower == pytest.approx((row.regret_ + column.regret_) / T)
    assert lower <= solve_game(game, tol=1e-8).value <= upper
    for player, size in [(row, n), (column, m)]:
        assert player.regret_ <= player.bound_ <= np.ptp(game) * LIMITS[rule](size)


@pytest.mark.parametrize("scale", [1, 1e-100, 1e100])
@pytest.mark.parametrize("rule", LIMITS)
def test_the_bound_holds_against_one_who_sees_the_strategy(rule, scale):
    game = scale * np.random.default_rng(0).normal(size=(6, 9))
    player, regrets = Player(6, rule=rule), 0
    for _ in range(T):
        losses = game[:, (player.strategy @ game).argmax()]
        regrets += player.strategy @ losses - losses
        player.update(losses)
        assert player.regret_ <= player.bound_
    assert player.regret_ / scale == pytest.approx(regrets.max() / scale)
    assert player.bound_ <= np.ptp(game) * LIMITS[rule](6)


@pytest.mark.parametrize("seed", range(3))
def test_exp3_follows_its_formula_and_keeps_its_inequality(seed):
    n, player = 4, Player(4, rule="exp3", bounds=(-5, 5), random_state=seed)
    estimates, played, second_order = np.zeros(n), 0, 0
    for t in range(1, T + 1):
        rate = sqrt(log(n) / (n * t))
        assert_allclose(p := player.strategy, softmax(-rate * estimates))
        i = player.act()
        loss = 1.0 if i == p.argmax() else 0.1 * i
        player.update(10 * loss - 5)
        estimates[i] += (estimate := loss / (p[i] + rate / 2))
        played, second_order = (
            played + p[i] * estimate,
            second_order + rate * p[i] * estimate**2 / 2,
        )
        assert played - estimates.min() <= log(n) / rate + second_order
    assert player.regret_ is None
    assert player.bound_ == pytest.approx(30 * sqrt(n * T * log(n)))


def test_exp3_finds_the_best_arm_within_its_mean_bound():
    losses, regrets = np.random.default_rng(0).random((2000, 3)) < [0.9, 0.1, 0.9], []
    for seed in range(4):
        player, total = Player(3, rule="exp3", random_state=seed), 0
        for row in losses:
            player.update(loss := row[player.act()])
            total += loss
        regrets.append(total - losses.sum(axis=0).min())
    assert np.mean(regrets) <= player.bound_ < losses.mean(axis=1).sum() - losses[:, 1].sum()


@pytest.mark.parametrize("rule", [*LIMITS, "exp3"])
def test_a_pickled_player_plays_on_alike(rule):
    def play(player):
        for losses in np.random.default_rng(0).random((20, 3)):
            i = player.act()
            player.update(losses[i] if rule == "exp3" else losses)
        return player

    first = play(Player(3, rule=rule, random_state=1))
    second = pickle.loads(pickle.dumps(first))
    assert_array_equal(play(first).average_strategy, play(second).average_strategy)


@pytest.mark.parametrize("rule", [*LIMITS, "exp3"])
def test_a_player_with_one_action_has_no_regret(rule):
    player = Player(1, rule=rule, bounds=(0, 1))
    assert (player.act(), player.bound_, player.average_strategy.tolist()) == (0, 0, [1])
    player.update(1 if rule == "exp3" else [1])
    assert (player.act(), player.bound_) == (0, 0)


@pytest.mark.parametrize(
    ("options", "losses", "message"),
    [
        ({}, [1, 2, 3], "takes 2 losses"),
        ({}, [1, np.nan], "must be finite"),
        ({"bounds": (0, 1)}, [1, 2], r"within the bounds \(0, 1\)"),
        ({"rule": "exp3"}, [0, 1], "the played action's loss"),
        ({"rule": "exp3"}, 2, "within the bounds"),
        ({"rule": "exp3"}, 0.5, "call act before update"),
    ],
)
def test_bad_losses_change_nothing(options, losses, message):
    player = Player(2, **options)
    with pytest.raises(ValueError, match=message):
        player.update(losses)
    assert (player.strategy.tolist(), player.bound_) == ([0.5, 0.5], 0)


@pytest.mark.parametrize(
    ("n", "options", "message"),
    [
        (0, {}, "n_actions"),
        (10**9, {}, "n_actions"),
        (2, {"rule": "ucb"}, "rule"),
        (2, {"bounds": (1, 0)}, "bounds"),
    ],
)
def test_bad_options(n, options, message):
    with pytest.raises(ValueError, match=f"{message} must be"):
        Player(n, **options)


def test_a_mixture_may_leave_the_bounds_by_rounding():
    player = Player(2, bounds=(0, 0.3))
    player.update([0.1 + 0.2, 0])
    assert player.regret_ == pytest.approx(0.15)

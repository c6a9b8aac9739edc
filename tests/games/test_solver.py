"""`solve_game`, against the linear program."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from parimutuel import solve_game

pytestmark = pytest.mark.xdist_group("experts")


def value_of(game):
    n, m = game.shape
    constraints = np.column_stack([game.T, -np.ones(m)]), np.zeros(m), [[1] * n + [0]], [1]
    return linprog([0] * n + [1], *constraints, [(0, None)] * n + [(None, None)]).fun


@pytest.mark.parametrize("tol", [1e-2, 1e-8])
@pytest.mark.parametrize("seed", range(20))
def test_the_value_lies_within_the_gap_which_is_true(seed, tol):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 25, 2)
    game = rng.normal(-3, 2, shape) if seed % 2 else rng.integers(3, size=shape)  # Many ties.
    found = solve_game(game, tol=tol)
    for strategy in (found.row, found.column):
        assert strategy.min() >= 0
        assert strategy.sum() == pytest.approx(1)
    lower, upper = (game @ found.column).min(), (found.row @ game).max()
    assert found.gap == pytest.approx(upper - lower, abs=1e-12)
    assert found.gap <= tol * np.ptp(game)
    assert abs(found.value - value_of(game)) <= found.gap / 2 + 1e-9


@pytest.mark.parametrize(("scale", "shift"), [(1e200, 0), (1e-200, 0), (1, 1e9)])
def test_the_scale_does_not_matter(scale, shift):
    found = solve_game(scale * np.array([[2, -1], [-1, 1]]) + shift, tol=1e-9)
    assert_allclose([found.row, found.column], [[0.4, 0.6]] * 2, atol=1e-6)
    assert (found.value - shift) / scale == pytest.approx(0.2, abs=1e-6)


def test_games_with_nothing_to_decide():
    constant, saddle = solve_game(np.full((2, 3), 7)), solve_game([[1, 2], [3, 4]])
    assert (constant.value, constant.gap) == (7, 0)
    assert (saddle.row.tolist(), saddle.column.tolist(), saddle.value) == ([1, 0], [0, 1], 2)


def test_running_out_of_rounds_warns_and_reports_the_gap():
    game = np.random.default_rng(0).random((30, 30))
    with pytest.warns(UserWarning, match="after 3 rounds"):
        found = solve_game(game, max_iter=3)
    assert found.gap == pytest.approx((found.row @ game).max() - (game @ found.column).min())


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        ([1, 2], {}, "must be a matrix"),
        ([[]], {}, "must be a matrix"),
        ([[1, 2], [3]], {}, "regular array"),
        ([[1, np.nan]], {}, "row 0, column 1 is nan"),
        ([[1], [-np.inf]], {}, "row 1, column 0 is -inf"),
        ([[1]], {"tol": -1}, "tol must be"),
        ([[1]], {"max_iter": 0}, "max_iter must be"),
    ],
)
def test_bad_input(game, options, message):
    with pytest.raises(ValueError, match=message):
        solve_game(game, **options)

"""Zero-sum games by alternating predictive regret matching+ (Farina, Kroer & Sandholm 2021)."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from parimutuel.core.arrays import Floats
from parimutuel.core.checks import as_floats, check_count, check_range, refuse_first
from parimutuel.core.jit import compiled, kernel
from parimutuel.core.vectors import dot, total

# The rows of a player's state.
_REGRET, _STRATEGY, _SUM, _LOSSES = range(4)
_FIRST_STEPS, _MOST_WORK_UNCHECKED = 20, 10**8


@dataclass(frozen=True)
class GameSolution:
    """What `solve_game` returns.

    Attributes:
        row: The row player's mixed strategy.
        column: The column player's.
        value: The row player's loss at the equilibrium, to within half the gap.
        gap: The duality gap: what the two could gain in all by leaving these strategies.
    """

    row: Floats
    column: Floats
    value: float
    gap: float


def solve_game(losses: ArrayLike, *, tol: float = 1e-6, max_iter: int = 10**6) -> GameSolution:
    """Solve a zero-sum game by letting two learners play it.

    Args:
        losses: The row player's losses, which are the column player's gains.
        tol: Stop when the gap is at most this share of the losses' range.
        max_iter: Stop after this many rounds anyway, with a warning.

    Examples:
        >>> solution = solve_game([[0, 1, -1], [-1, 0, 2], [1, -2, 0]])
        >>> solution.row.round(3)
        array([0.5 , 0.25, 0.25])
    """
    game = as_floats(losses, "losses")
    if game.ndim != 2 or not game.size:
        raise ValueError(f"losses must be a matrix, not an array of shape {game.shape}")
    refuse_first(
        ~(np.abs(game) < 1e300),
        lambda i, j: f"the loss in row {i}, column {j} is {game[i, j]}; it must be finite",
    )
    check_range(tol, "tol", 0, 1)
    check_count(max_iter, "max_iter")
    low, spread = game.min(), np.ptp(game)
    scaled = np.ascontiguousarray((game - low) / (spread or 1))
    gains = np.ascontiguousarray(-scaled.T)
    row, column = (np.zeros((4, n)) for n in game.shape)
    row[_STRATEGY], column[_STRATEGY] = 1 / game.shape[0], 1 / game.shape[1]

    # Each player's best strategy so far, with the most that it can lose.
    best = [(np.inf, row[_SUM]), (np.inf, column[_SUM])]
    step = 0
    while best[0][0] + best[1][0] > tol and step < max_iter:
        more = min(max(_FIRST_STEPS, step // 10), 1 + _MOST_WORK_UNCHECKED // game.size)
        _play(scaled, gains, row, column, step, step := min(step + more, max_iter))
        for n, (player, own) in enumerate([(row, scaled), (column, gains)]):
            for strategy in (player[_SUM] / player[_SUM].sum(), player[_STRATEGY].copy()):
                best[n] = min(best[n], ((strategy @ own).max(), strategy), key=lambda it: it[0])

    (upper, p), (minus_lower, q) = best
    if (gap := max(upper + minus_lower, 0.0)) > tol:
        message = f"after {step:,} rounds the gap is still {gap:.2g} of the range; raise max_iter"
        warnings.warn(message, stacklevel=2)
    return GameSolution(p, q, float(low + spread * (upper - minus_lower) / 2), float(spread * gap))


@kernel
def _play(losses: Any, gains: Any, row: Any, column: Any, start: int, stop: int) -> None:
    for t in range(start + 1, stop + 1):
        _respond(row, column[_STRATEGY], gains)
        for player in (row, column):
            for i in range(player.shape[1]):
                player[_SUM, i] += float(t) ** 2 * player[_STRATEGY, i]
        _respond(column, row[_STRATEGY], losses)


@compiled
def _respond(player: Any, opponent: Any, opponents_losses: Any) -> None:
    """Q ← (Q + r)₊, and play ∝ (Q + r)₊, as if the opponent will do the same again."""
    regret, p, losses = player[_REGRET], player[_STRATEGY], player[_LOSSES]
    losses[:] = 0
    for j in range(len(opponent)):
        share = opponent[j]
        if share:  # Most actions are soon never played.
            theirs = opponents_losses[j]
            for i in range(len(losses)):
                losses[i] -= share * theirs[i]
    expected = dot(p, losses, 0.0)
    for i in range(len(p)):
        r = expected - losses[i]
        regret[i] = max(regret[i] + r, 0.0)
        p[i] = max(regret[i] + r, 0.0)
    mass = total(p)
    for i in range(len(p)):
        p[i] = p[i] / mass if mass else 1 / len(p)
